/* The library's records and retries, over a forge that builds nothing. CKD_TEST_KERNELS sets how
 * many distinct kernels are asked for. */
#include "daemon/backend/hip/forge.h"
#include "daemon/backend/hip/library.h"
#include "tests/unit/proto/expect.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { GOOD, KILLED, REFUSED, WRONG, AT_ONCE = 128, WARM_UP = 20000 };

static library *kernels;
static _Atomic uint64_t finished;
static _Atomic long heap_bytes, builds, modules, seconds;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(free) __real_free, __wrap_free;
__typeof__(clock_gettime) __wrap_clock_gettime;

static void *counted(void *memory)
{
    heap_bytes += (long)malloc_usable_size(memory);
    return memory;
}

void *__wrap_malloc(size_t bytes)
{
    return counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    return counted(__real_calloc(count, bytes));
}

void __wrap_free(void *memory)
{
    heap_bytes -= (long)malloc_usable_size(memory);
    __real_free(memory);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *out)
{
    (void)clock;
    *out = (struct timespec){.tv_sec = seconds};
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

ck_status forge_open(forge *self, const char *cache_dir, ck_error *err)
{
    (void)self, (void)cache_dir, (void)err;
    return CK_OK;
}

void forge_close(forge *self)
{
    (void)self;
}

void forge_set_target(forge *self, const target *path)
{
    (void)self, (void)path;
}

ck_status forge_make(forge *self, kernel *code, bool is_general, bool *is_wrong, ck_error *err)
{
    (void)self, (void)is_general;
    const int fate = code->spec.detail[1];
    builds++;
    modules += fate == GOOD;
    *is_wrong = fate == WRONG;
    snprintf(code->name, sizeof code->name, "kernel_%08d", code->spec.detail[0]);
    code->module = (driver_module *)code;
    return fate == GOOD ? CK_OK
                        : ck_fail(err, fate == KILLED ? CK_ERR_SYSTEM : CK_ERR_DEVICE, "it failed");
}

static ck_status use(int ordinal, ck_error *err)
{
    (void)ordinal, (void)err;
    return CK_OK;
}

static void unload(driver_module *module)
{
    (void)module;
    modules--;
}

static int set_up(void **state)
{
    static const driver calls = {.use = use, .unload = unload};
    static const gpu nothing = {.vendor.driver = &calls};
    (void)state;
    return library_open(&nothing, &finished, NULL, &kernels, NULL) != CK_OK;
}

static int tear_down(void **state)
{
    (void)state;
    library_close(kernels);
    return modules != 0;
}

static const kernel *request(int number, int fate)
{
    kernel_spec spec = spec_copy();
    spec.detail[0] = number;
    spec.detail[1] = fate;
    return library_request(kernels, &spec, ++finished);
}

static void await_builds(void)
{
    while (library_pending(kernels) > 0)
        sched_yield();
}

static void request_many(int first, int count, int fate)
{
    const long before = builds;
    for (int i = 0; i < count; i++) {
        request(first + i, fate);
        if (i % AT_ONCE == 0)
            await_builds();
    }
    await_builds();
    assert_int_equal(builds - before, count);
}

static void distinct_kernels_leave_memory_flat(void **state)
{
    (void)state;
    const char *wanted = getenv("CKD_TEST_KERNELS");
    const int count = wanted ? (int)strtol(wanted, NULL, 10) : 20000;
    const int log = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY);
    assert_true(log >= 0 && nowhere >= 0 && dup2(nowhere, STDERR_FILENO) >= 0);

    request_many(0, 1, GOOD);
    const char *first_title = request(0, GOOD)->title;
    request_many(1, WARM_UP, GOOD);
    request_many(1, 2 * LIBRARY_MAX_FAILED, REFUSED);
    const long before = heap_bytes;
    request_many(WARM_UP + 1, count / 2, GOOD);
    request_many(WARM_UP + 1, count / 2, REFUSED);
    dup2(log, STDERR_FILENO);
    close(log);
    close(nowhere);

    print_message("%ld bytes, and %ld after %d more kernels\n", before, (long)heap_bytes, count);
    assert_true(heap_bytes <= before + (256 << 10)); /* the hash table may double */
    assert_in_range(modules, 1, LIBRARY_MAX_LOADED + AT_ONCE);
    assert_string_equal(first_title, "kernel_00000000");
}

static bool is_built_after(long wait, int fate)
{
    const long before = builds;
    seconds += wait;
    assert_null(request(0, fate));
    await_builds();
    return builds > before;
}

static void failed_builds_are_tried_again_less_and_less_often(void **state)
{
    static const long first_waits[] = {[KILLED] = 1, [REFUSED] = 60};
    (void)state;
    for (int fate = KILLED; fate <= REFUSED; fate++) {
        assert_true(is_built_after(0, fate));
        for (long wait = first_waits[fate]; wait <= 4 * first_waits[fate]; wait *= 2) {
            assert_false(is_built_after(wait - 1, fate));
            assert_true(is_built_after(1, fate));
        }
    }
    assert_true(is_built_after(0, WRONG));
    assert_false(is_built_after(1000000, WRONG));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(distinct_kernels_leave_memory_flat, set_up, tear_down),
        cmocka_unit_test_setup_teardown(failed_builds_are_tried_again_less_and_less_often, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
