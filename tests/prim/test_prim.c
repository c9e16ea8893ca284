/* Runs the kernels of primitives.hip on the emulator, with waves of 32 and of 64. */
#include "proto/error.h"
#include "tests/simt/machine/machine.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static void primitives_match_closed_forms(void **state)
{
    (void)state;
    static const struct {
        const char *path;
        uint32_t wave_size;
    } poses[] = {{KERNEL_FOLDER "/sm_90a.so", 32},
                 {KERNEL_FOLDER "/gfx942.so", 64},
                 {KERNEL_FOLDER "/gfx1100.so", 32}};
    static const char *const kernels[] = {"lanes",     "reductions", "scans",           "loads",
                                          "exchanges", "histograms", "discontinuities", "sorts"};
    machine *gpu = machine_create(1);
    for (size_t i = 0; i < CK_COUNTOF(poses); i++) {
        void *module = dlopen(poses[i].path, RTLD_NOW);
        if (!module)
            fail_msg("%s", dlerror());
        for (size_t j = 0; j < CK_COUNTOF(kernels); j++) {
            machine_launch launch = {.name = kernels[j],
                                     .blocks = 4,
                                     .threads = 192,
                                     .cluster = 1,
                                     .lds_bytes = 8192,
                                     .wave_size = poses[i].wave_size};
            *(void **)&launch.kernel = dlsym(module, kernels[j]);
            assert_non_null(launch.kernel);
            const char *fault = machine_run(gpu, &launch);
            if (fault)
                fail_msg("%s: %s", poses[i].path, fault);
        }
        dlclose(module);
    }
    machine_destroy(gpu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(primitives_match_closed_forms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
