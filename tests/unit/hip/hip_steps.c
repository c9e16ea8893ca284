/* How a batch borrows its memory, on a driver that only counts launches. */
#include "daemon/backend/hip/stage.h"
#include "tests/unit/hip/sample.h"
#include "tests/unit/proto/expect.h"

static unsigned launches, loans;
static uint64_t spare_bytes, lent_bytes;

static queue launch_queue;
static kernel copy, convert, general;

static ck_status find_general(stage *on, const kernel_spec *spec, const kernel **out, ck_error *err)
{
    (void)on, (void)err;
    *out = spec->kind == SPEC_CONVERT ? &convert : &general;
    return CK_OK;
}

static const kernel *find_none(stage *on, const kernel_spec *spec)
{
    (void)on, (void)spec;
    return NULL;
}

static gemm_choice choose_any(stage *on, const step *gemm, const gemm_problem *problem)
{
    (void)on, (void)gemm, (void)problem;
    return (gemm_choice){0};
}

static ck_status count_launch(driver_stream *stream, const driver_launch *launch, ck_error *err)
{
    (void)stream, (void)launch, (void)err;
    launches++;
    return CK_OK;
}

static ck_status lend(stage *on, uint64_t bytes, uint64_t *address, ck_error *err)
{
    (void)on;
    if (bytes > spare_bytes)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no room");
    loans++;
    lent_bytes = bytes;
    *address = 5ULL << 40;
    return CK_OK;
}

/* Two GEMMs that need no memory, then `count` of `last`. */
static ck_status launch(sample_shape last, uint32_t count, uint64_t spare)
{
    static const driver counter = {.launch = count_launch};
    static const stage_source source = {find_general, find_none, lend, choose_any,
                                        stage_pick_present};
    static const gpu counting = {.vendor.driver = &counter, .properties.processors = 4};
    static step steps[100];
    launch_queue = (queue){.gpu = &counting};
    stage on = {&launch_queue, target_find("gfx942"), 4, false, &copy, &source};
    copy.spec = spec_copy();
    convert.spec = spec_convert();
    general.spec = target_general_gemm(on.target, CK_F16);
    launches = loans = 0;
    spare_bytes = spare;

    sample rooms[2];
    steps[0] = steps[1] = sample_step((sample_shape){8, 8, 8}, &rooms[0]);
    for (uint32_t i = 0; i < count; i++)
        steps[2 + i] = sample_step(last, &rooms[1]);
    CK_TRY(stage_steps(&on, steps, 2 + count, &last_error));
    return queue_flush(&launch_queue, &last_error);
}

static const sample_shape converted = {64, 64, 64, CK_E4M3};

static void a_step_that_lacks_memory_launches_nothing(void **state)
{
    (void)state;
    EXPECT(launch(converted, 1, 0), CK_ERR_NO_MEMORY, "no room");
    assert_int_equal(launch_queue.holds, 2);
}

static void steps_share_one_loan(void **state)
{
    (void)state;
    EXPECT_OK(launch(converted, 90, UINT64_MAX));
    assert_int_equal(launches, 2 + 90 * 3);
    assert_int_equal(loans, 1);
    assert_int_equal(lent_bytes, sizeof(uint16_t) * 2 * 64 * 64);
}

static void steps_that_borrow_in_pieces_come_to_share_one_loan(void **state)
{
    static const stage_source source = {.borrow = lend};
    (void)state;
    stage on = {.source = &source};
    sample room;
    const step empty = sample_step((sample_shape){0, 8, 8}, &room);
    loans = 0;
    spare_bytes = UINT64_MAX;
    for (int i = 0; i < 50; i++) {
        uint64_t address;
        EXPECT_OK(stage_steps(&on, &empty, 1, &last_error));
        EXPECT_OK(stage_scratch(&on, 1024, &address, &last_error));
        EXPECT_OK(stage_scratch(&on, 4096, &address, &last_error));
    }
    assert_int_equal(loans, 3);
    assert_int_equal(lent_bytes, 1024 + 4096);
}

static void repacking_gives_way_when_memory_is_short(void **state)
{
    static const sample_shape odd = {64, 64, 4001};
    (void)state;
    EXPECT_OK(launch(odd, 1, UINT64_MAX));
    assert_int_equal(launches, 4);
    EXPECT_OK(launch(odd, 1, 0));
    assert_int_equal(launches, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_that_lacks_memory_launches_nothing),
        cmocka_unit_test(steps_share_one_loan),
        cmocka_unit_test(steps_that_borrow_in_pieces_come_to_share_one_loan),
        cmocka_unit_test(repacking_gives_way_when_memory_is_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
