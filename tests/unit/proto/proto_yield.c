/* When a waiting thread gives up yielding, and for how long. */
#include "proto/yield.h"
#include "tests/unit/proto/expect.h"

#define MS UINT64_C(1000000)

static void quick_yields_go_on(void **state)
{
    (void)state;
    yielder yields = {0};
    yield_note(&yields, 0, MS);
    assert_true(yield_pays(&yields, MS));
}

static void a_lost_time_slice_earns_a_rest(void **state)
{
    (void)state;
    yielder yields = {0};
    yield_note(&yields, 10 * MS, 14 * MS);
    assert_false(yield_pays(&yields, 77 * MS));
    assert_true(yield_pays(&yields, 78 * MS));
}

static void a_process_that_was_stopped_rests_only_briefly(void **state)
{
    (void)state;
    yielder yields = {0};
    yield_note(&yields, 0, 60000 * MS);
    assert_false(yield_pays(&yields, 60099 * MS));
    assert_true(yield_pays(&yields, 60100 * MS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quick_yields_go_on),
        cmocka_unit_test(a_lost_time_slice_earns_a_rest),
        cmocka_unit_test(a_process_that_was_stopped_rests_only_briefly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
