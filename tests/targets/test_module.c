/* A driver module on its real runtime, with every device hidden by the environment.
 * Usage: test_module MODULE RUNTIME_NAME [STUB_LIBRARY] */
#include "daemon/backend/hip/driver/driver.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIP = 77 };

static const driver *module;
static const char *runtime_name;

static void assert_device_error(ck_status status, const ck_error *err, const char *says)
{
    if (status != CK_ERR_DEVICE || err->status != status || !strstr(err->message, says))
        fail_msg("expected a device error with \"%s\", got %d: %s", says, status, err->message);
}

static void no_device_is_not_an_error(void **state)
{
    (void)state;
    int count = -1;
    char version[64] = "";
    ck_error err = {0};
    if (module->open(&count, version, sizeof version, &err) != CK_OK)
        fail_msg("%s", err.message);
    assert_int_equal(count, 0);
    assert_ptr_equal(strstr(version, runtime_name), version);
    assert_non_null(strchr(version, '.'));
}

static void an_absent_device_is_refused(void **state)
{
    (void)state;
    ck_error err = {0};
    driver_properties properties;
    assert_device_error(module->describe(0, &properties, &err), &err, "describing device 0: ");
    assert_device_error(module->use(0, &err), &err, "opening device 0: ");
}

static void a_runtime_that_cannot_start_is_an_error(void **state)
{
    (void)state;
    int count;
    char version[64];
    ck_error err = {0};
    assert_device_error(module->open(&count, version, sizeof version, &err), &err,
                        "starting the GPU runtime: ");
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_FAILURE, "expected MODULE RUNTIME_NAME [STUB_LIBRARY]");
    runtime_name = argv[2];
    const char *stub = argv[3];
    if (stub && !dlopen(stub, RTLD_NOW))
        errx(EXIT_FAILURE, "%s", dlerror());

    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library) {
        const char *cause = dlerror();
        errx(strstr(cause, "libcuda.so.1: cannot open") ? EXIT_SKIP : EXIT_FAILURE, "%s", cause);
    }
    module = dlsym(library, DRIVER_SYMBOL);
    if (!module)
        errx(EXIT_FAILURE, "%s", dlerror());

    const struct CMUnitTest working[] = {
        cmocka_unit_test(no_device_is_not_an_error),
        cmocka_unit_test(an_absent_device_is_refused),
    };
    const struct CMUnitTest stubbed[] = {cmocka_unit_test(a_runtime_that_cannot_start_is_an_error)};
    return stub ? cmocka_run_group_tests(stubbed, NULL, NULL)
                : cmocka_run_group_tests(working, NULL, NULL);
}
