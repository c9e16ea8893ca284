/* The emulated runtime refuses what a real one refuses. */
#include "daemon/backend/hip/driver/driver.h"
#include "proto/error.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum { LDS_BYTES = 60000 };

static const driver *calls;
static driver_stream *stream;
static driver_module *module;
static driver_function *store_vector;

static void expect_refusal(ck_status status, const ck_error *err, const char *says)
{
    if (status != CK_ERR_DEVICE || !strstr(err->message, says))
        fail_msg("wanted \"%s\", got \"%s\"", says, status == CK_OK ? "success" : err->message);
}

static int open_device(void **state)
{
    (void)state;
    static char code[1 << 20];
    FILE *file = fopen(KERNEL_PATH, "rbe");
    assert_non_null(file);
    const size_t bytes = fread(code, 1, sizeof code, file);
    fclose(file);

    void *library = dlopen(MODULE_PATH, RTLD_NOW);
    assert_non_null(library);
    calls = dlsym(library, DRIVER_SYMBOL);
    int count = 0;
    char version[64];
    ck_error err;
    if (calls->open(&count, version, sizeof version, &err) || calls->use(0, &err) ||
        calls->stream_create(&stream, &err) ||
        calls->load(code, bytes, "store_vector", LDS_BYTES, &module, &store_vector, &err))
        fail_msg("%s", err.message);
    return 0;
}

static int close_device(void **state)
{
    (void)state;
    calls->unload(module);
    calls->stream_destroy(stream);
    return 0;
}

static void launches_stay_within_the_limits(void **state)
{
    (void)state;
    static const char arguments[4097];
    static const struct {
        driver_launch launch;
        const char *says;
    } cases[] = {
        {{.blocks = 0, .threads = 1}, "a grid has from 1"},
        {{.blocks = 1, .threads = 1025}, "from 1 to 1024 threads"},
        {{.blocks = 1, .threads = 1, .lds_bytes = LDS_BYTES + 1}, "may have 60000 bytes of LDS"},
        {{.blocks = 3, .threads = 1, .cluster = 2}, "whole clusters"},
        {{.blocks = 1, .threads = 1, .argument_bytes = 4097}, "4097 bytes of arguments"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        driver_launch launch = cases[i].launch;
        launch.function = store_vector;
        launch.arguments = arguments;
        ck_error err;
        expect_refusal(calls->launch(stream, &launch, &err), &err, cases[i].says);
    }
}

static void tensor_maps_follow_the_rules(void **state)
{
    (void)state;
    static const struct {
        driver_tensor_map map;
        const char *says;
    } cases[] = {
        {{4104, 2, {64, 8, 1}, {128, 1024}, {64, 8, 1}}, "not aligned to 16 bytes"},
        {{4096, 2, {64, 0, 1}, {128, 1024}, {64, 8, 1}}, "the size of axis 1"},
        {{4096, 2, {64, 8, 1}, {136, 2048}, {64, 8, 1}}, "the stride of axis 1"},
        {{4096, 2, {64, 8, 1}, {128, UINT64_C(1) << 40}, {64, 8, 1}}, "the stride of axis 2"},
        {{4096, 2, {64, 8, 1}, {128, 1024}, {64, 257, 1}}, "size on axis 1"},
        {{4096, 4, {64, 8, 1}, {256, 2048}, {64, 8, 1}}, "up to 128, not 256"},
    };
    _Alignas(64) char out[DRIVER_TENSOR_MAP_BYTES];
    ck_error err;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        expect_refusal(calls->encode_tensor_map(&cases[i].map, out, &err), &err, cases[i].says);
}

static ck_status store_at(uint64_t address, ck_error *err)
{
    const driver_launch launch = {.function = store_vector,
                                  .blocks = 1,
                                  .threads = 1,
                                  .arguments = &address,
                                  .argument_bytes = sizeof address};
    assert_int_equal(calls->launch(stream, &launch, err), CK_OK);
    return calls->stream_wait(stream, err);
}

/* It comes last, as the device stays faulted. */
static void a_misaligned_vector_faults_the_device(void **state)
{
    (void)state;
    uint64_t address = 0;
    uint32_t words[8];
    ck_error err;
    assert_int_equal(calls->allocate(sizeof words, &address, &err), CK_OK);
    assert_int_equal(calls->download(stream, words, address, sizeof words, &err), CK_OK);
    assert_int_equal(store_at(address + 16, &err), CK_OK);
    assert_int_equal(words[4], UINT32_MAX); /* fresh memory, copied before the kernel ran */

    expect_refusal(store_at(address + 8, &err), &err, "misaligned access at kernel.hip:");
    expect_refusal(calls->stream_check(stream, &err), &err, "is no multiple of 16");
    calls->release(address);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_stay_within_the_limits),
        cmocka_unit_test(tensor_maps_follow_the_rules),
        cmocka_unit_test(a_misaligned_vector_faults_the_device),
    };
    setenv("CKD_SIMT_TARGET", "sm_90a", 1);
    return cmocka_run_group_tests(tests, open_device, close_device);
}
