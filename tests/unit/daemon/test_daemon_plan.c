#include "proto/error.h"
#include "tests/unit/daemon/rig.h"

#define ROWS(first, count) sample_rows(RIG_DATA, first, count)

/* The dispatcher's latest plan. Its views of the runs last while those are in flight. */
static const batch *plan_of(rig *r)
{
    rig_settle(r);
    return &r->dispatcher.launcher.lanes[RUN_NORMAL].planner.draft.work;
}

static void equal_programs_of_one_user_are_one(void **state)
{
    rig *r = *state;
    rig_join(r, 1);
    const uint64_t each = r->programs.count;
    rig_join(r, 1);
    assert_int_equal(r->programs.count, each);
    rig_join(r, 2);
    assert_int_equal(r->programs.count, 2 * each);
}

static void outputs_are_staged_only_where_they_would_spoil_an_input(void **state)
{
    struct {
        const char *name;
        sample which;
        uint32_t count;
        ck_tensor tensors[3];
        uint32_t steps;
    } cases[] = {
        {"adjacent", SAMPLE_GEMM, 2, {ROWS(0, 2), ROWS(2, 2)}, 1},
        {"d is a", SAMPLE_GEMM, 2, {ROWS(0, 2), ROWS(0, 2)}, 2},
        {"d is c", SAMPLE_GEMM_ADD, 3, {ROWS(0, 2), ROWS(2, 2), ROWS(2, 2)}, 1},
        {"d is c, shifted", SAMPLE_GEMM_ADD, 3, {ROWS(0, 2), ROWS(2, 2), ROWS(3, 2)}, 2},
        {"d is both a and c", SAMPLE_GEMM_ADD, 3, {ROWS(0, 2), ROWS(0, 2), ROWS(0, 2)}, 2},
        {"a copy onto itself", SAMPLE_COPY, 2, {ROWS(0, 2), ROWS(1, 2)}, 2},
        {"gathered, run and scattered", SAMPLE_CHAIN, 2, {ROWS(0, 2), ROWS(0, 2)}, 7},
        {"a is needed later", SAMPLE_TWO_OUTPUTS, 3, {ROWS(0, 2), ROWS(0, 2), ROWS(4, 2)}, 3},
        {"empty", SAMPLE_GEMM, 2, {ROWS(0, 0), ROWS(0, 0)}, 1},
    };
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const ck_ticket ticket =
            rig_submit(r, who, cases[i].which, cases[i].tensors, cases[i].count);
        const batch *work = plan_of(r);
        uint32_t steps = 0;
        for (const step *each = work->steps; each < work->steps + work->step_count; each++)
            steps += each->routine ? each->routine->step_count : 1;
        rig_drain(r);
        if (steps != cases[i].steps || rig_outcome(who, ticket) != CK_OK)
            fail_msg("%s: %u steps: %s", cases[i].name, steps, who->ring->messages[ticket]);
    }
}

static void intermediates_take_turns_in_the_arena(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);

    rig_submit(r, who, SAMPLE_CHAIN, (ck_tensor[]){ROWS(0, 8), ROWS(8, 8)}, 2);
    const routine *body = plan_of(r)->steps[1].routine;
    assert_int_equal(r->programs.arena.blocks->memory->bytes, 2 * 8 * SAMPLE_ROW_BYTES);
    assert_int_equal(body->step_count, 5);
    for (int i = 1; i < 5; i++) {
        const uint64_t input = body->steps[i].operands[IR_GEMM_A].parts->address;
        assert_int_equal(input, body->steps[i - 1].result.parts->address);
        assert_int_not_equal(input, body->steps[i].result.parts->address);
    }
}

static const routine *stack_rows(rig *r, rig_client *const *who, const int64_t *rows)
{
    for (int i = 0; i < 2; i++)
        rig_submit(r, who[i], SAMPLE_CHAIN, (ck_tensor[]){ROWS(0, rows[i]), ROWS(100, rows[i])}, 2);
    const batch *work = plan_of(r);
    assert_int_equal(work->completion_count, 2);
    const view *gathered = work->steps[0].result.parts;
    assert_int_equal(gathered[1].address,
                     gathered[0].address + (uint64_t)rows[0] * SAMPLE_ROW_BYTES);
    const routine *body = work->steps[1].routine;
    rig_drain(r);
    return body;
}

static void ragged_batches_of_one_bucket_share_a_routine(void **state)
{
    rig *r = *state;
    rig_client *const who[] = {rig_join(r, 1), rig_join(r, 1)};
    const routine *body = stack_rows(r, who, (int64_t[]){40, 25});
    assert_int_equal(body->steps->result.parts->shape[0], 72);
    assert_ptr_equal(stack_rows(r, who, (int64_t[]){1, 71}), body);
    assert_ptr_not_equal(stack_rows(r, who, (int64_t[]){2, 71}), body);
}

static void runs_become_parts_of_one_step(void **state)
{
    rig *r = *state;
    rig_client *first = rig_join(r, 1), *second = rig_join(r, 1);
    rig_submit(r, first, SAMPLE_GEMM_ADD, (ck_tensor[]){ROWS(0, 1), ROWS(1, 1), ROWS(2, 1)}, 3);
    rig_submit(r, second, SAMPLE_GEMM_ADD, (ck_tensor[]){ROWS(0, 3), ROWS(3, 3), ROWS(0, 3)}, 3);
    const batch *work = plan_of(r);
    assert_int_equal(work->completion_count, 2);
    assert_int_equal(work->step_count, 2);

    const step *gemm = &work->steps[0], *copy = &work->steps[1];
    static const uint32_t parts[IR_MAX_OPERANDS] = {2, 1, 2, 0};
    for (size_t i = 0; i < IR_MAX_OPERANDS; i++)
        assert_int_equal(gemm->operands[i].count, parts[i]);
    assert_int_equal(gemm->result.parts[0].address, first->data_address + 2 * SAMPLE_ROW_BYTES);
    assert_int_equal(gemm->result.parts[1].shape[0], 3);
    assert_int_equal(copy->operands[IR_COPY_FROM].parts->address, gemm->result.parts[1].address);
    assert_int_equal(copy->result.parts->address, second->data_address);
}

static void a_constant_left_operand_is_repeated_for_each_run(void **state)
{
    rig *r = *state;
    for (int i = 0; i < 3; i++)
        rig_submit(r, rig_join(r, 1), SAMPLE_SQUARE_ADD, (ck_tensor[]){ROWS(0, 16), ROWS(16, 16)},
                   2);
    const step *gemm = plan_of(r)->steps;
    assert_int_equal(gemm->result.count, 3);
    assert_int_equal(gemm->operands[IR_GEMM_A].count, 3);
    assert_int_equal(gemm->operands[IR_GEMM_B].count, 1);
}

static void overlapping_outputs_are_refused(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    const ck_ticket ticket = rig_submit(r, who, SAMPLE_TWO_OUTPUTS,
                                        (ck_tensor[]){ROWS(0, 2), ROWS(2, 2), ROWS(3, 2)}, 3);
    rig_settle(r);
    assert_int_equal(rig_outcome(who, ticket), CK_ERR_INVALID);
    assert_string_equal(who->ring->messages[ticket], "outputs d and e overlap");
}

static void the_cache_of_bindings_is_capped(void **state)
{
    rig *r = *state;
    program *chain = NULL;
    handle_table *handles = &rig_join(r, 1)->inner->handles;
    assert_int_equal(handles_find_program(handles, RIG_PROGRAMS + SAMPLE_CHAIN, &chain, NULL),
                     CK_OK);
    for (int64_t i = 0; i < 3000; i++) {
        const int64_t rows = i % 2 ? i : i % 10;
        const binding *bound = NULL;
        assert_int_equal(program_bind(chain, &rows, &bound, NULL), CK_OK);
        assert_int_equal(bound->shapes[chain->ir->value_count - 1].dims[0], rows);
    }
    assert_in_range(HASH_COUNT(chain->bindings), 2, 1024);
    program_release(chain);
}

static void a_released_buffer_outlives_only_its_launched_runs(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    ck_tensor tensors[] = {ROWS(0, 1), ROWS(1, 1)};
    const ck_ticket before = rig_submit(r, who, SAMPLE_GEMM, tensors, 2);
    rig_settle(r);
    handles_release(&who->inner->handles, RIG_DATA);
    const ck_ticket after = rig_submit(r, who, SAMPLE_GEMM, tensors, 2);
    rig_drain(r);
    assert_int_equal(rig_outcome(who, before), CK_OK);
    assert_int_equal(rig_outcome(who, after), CK_ERR_HANDLE);
    reaper_flush(&r->memory.reaper);
    assert_int_equal(r->memory.pool.used, SAMPLE_WEIGHT_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(equal_programs_of_one_user_are_one),
        RIG_TEST(outputs_are_staged_only_where_they_would_spoil_an_input),
        RIG_TEST(intermediates_take_turns_in_the_arena),
        RIG_TEST(ragged_batches_of_one_bucket_share_a_routine),
        RIG_TEST(runs_become_parts_of_one_step),
        RIG_TEST(a_constant_left_operand_is_repeated_for_each_run),
        RIG_TEST(overlapping_outputs_are_refused),
        RIG_TEST(the_cache_of_bindings_is_capped),
        RIG_TEST(a_released_buffer_outlives_only_its_launched_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
