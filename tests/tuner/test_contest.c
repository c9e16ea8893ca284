/* Who wins a contest, with real kernels and with stated timings; and what the ledger keeps. */
#include "daemon/backend/hip/tuner/job.h"
#include "tests/tuner/require.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

static hip_device *hip;
static queue launches;

static ck_status wait_only(pace *self, uint64_t busy_ns, uint64_t idle_ns, ck_error *why)
{
    (void)self, (void)busy_ns, (void)why;
    poll(NULL, 0, (int)(idle_ns / 1000000));
    return CK_OK;
}

static uint64_t spare_bytes(void *owner)
{
    (void)owner;
    return 8 << 20;
}

static ck_status lend(void *owner, uint64_t bytes, loan *out, ck_error *why)
{
    out->receipt = owner;
    return hip->base.ops->allocate(owner, bytes, &out->address, why);
}

static void take_back(void *owner, loan lent)
{
    hip->base.ops->release(owner, lent.address, 0);
}

static int open_device(void **state)
{
    (void)state;
    device_list found;
    setenv("CKD_PLATFORM", "simt", 1);
    setenv("CKD_SIMT_TARGET", "gfx942", 1);
    REQUIRE(backend_open(&(backend_options){BACKEND_HIP}, &found, &err));
    hip = (hip_device *)found.devices[0];
    return (int)queue_open(&launches, &hip->gpu, NULL);
}

static int close_device(void **state)
{
    (void)state;
    queue_close(&launches);
    hip->base.ops->close(&hip->base);
    return 0;
}

static view dense(ck_type type, int64_t rows, int64_t cols)
{
    return (view){.type = type, .rank = 2, .shape = {rows, cols}, .strides = {cols, 1}};
}

/* 96 x 128 x 512, as two runs of a batch. */
static job *make_job(ck_type type, ck_type result)
{
    const ir_op op = {.kind = IR_GEMM, .type = result, .gemm.alpha = 1};
    const view a[] = {dense(type, 16, 512), dense(type, 80, 512)}, b = dense(type, 512, 128);
    const view d[] = {dense(result, 16, 128), dense(result, 80, 128)};
    const step gemm = {&op, {{a, 2}, {&b, 1}}, .result = {d, 2}};
    gemm_plan plan;
    REQUIRE(gemm_plan_make(hip->target, &gemm, GEMM_FASTEST, &plan, &err));
    job *made = job_create(&gemm, &plan.problem, &(tuning_order){.budget_ms = CK_MAX_BUDGET_MS});
    assert_non_null(made);
    made->contest.divisions[0].problem = plan.problem;
    made->scratch_bytes = plan.scratch_bytes;
    return made;
}

/* Each cheat is the honest kernel on a schedule that leaves out steps or tiles. */
static void a_candidate_that_skips_work_is_rejected(void **state)
{
    (void)state;
    static const ck_type types[][2] = {
        {CK_F16, CK_F16}, {CK_F16, CK_E5M2}, {CK_F16, CK_I8}, {CK_I8, CK_I32}};
    for (size_t i = 0; i < CK_COUNTOF(types); i++) {
        job *work = make_job(types[i][0], types[i][1]);
        gemm_problem whole = work->problem;
        whole.schedule = CK_SCHEDULE_DATA_PARALLEL;
        const gemm_choice honest = choice_best(hip->target, 8, &whole);
        gemm_choice field[] = {honest, honest, honest, honest};
        field[1].schedule.steps = 1;
        field[2].schedule.steps--;
        field[3].schedule.tile_cols--;
        for (size_t each = 0; each < CK_COUNTOF(field); each++) {
            field[each].schedule.workers = (unsigned)each + 1; /* so that their labels differ */
            /* A cheat is the incumbent in every other case, as if it had been imported. */
            REQUIRE(contest_enter(&work->contest, CK_REDUCTION_ORDERED, &field[each], each == i % 2,
                                  &err));
        }

        ledger *book = ledger_open(&hip->gpu, hip->target, NULL);
        const lender loans = {hip, spare_bytes, lend, take_back};
        REQUIRE(job_run(work, (rehearsal){hip, &launches, &loans, &(pace){wait_only}}, book, &err));
        const entrant *entrants = work->contest.entrants;
        assert_string_equal(entrants[0].rejection, "");
        assert_ptr_equal(work->contest.divisions[0].winner, &entrants[0]);
        for (size_t each = 1; each < CK_COUNTOF(field); each++) {
            rig_expect_text(entrants[each].rejection, "differ from the general kernel's");
            assert_int_equal(entrants[each].timings, 0);
        }
        ledger_close(book);
        job_free(work);
    }
}

static void only_a_clear_win_unseats_the_incumbent(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        double ratio;   /* of the challenger's time, */
        uint32_t upset; /* but for this many rounds, which it loses */
        bool atomic, wins;
    } cases[] = {
        {"a tenth faster", 0.9, 0, false, true},
        {"the same, but for two disturbed rounds", 0.9, 2, false, true},
        {"faster in only two rounds of three", 0.5, 5, false, false},
        {"a hair faster", 0.99, 0, false, false},
        {"slower", 1.1, 0, false, false},
        {"faster, by atomics", 0.5, 0, true, false},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        entrant pair[] = {{.competes = {true, true}, .incumbent = {true, true}},
                          {.competes = {!cases[i].atomic, true}}};
        for (uint32_t round = 0; round < CONTEST_ROUNDS; round++) {
            const double clock = 1000 + 15.0 * round; /* which falls as the GPU warms */
            pair[0].nanoseconds[round] = clock;
            pair[1].nanoseconds[round] = clock * (round < cases[i].upset ? 3 : cases[i].ratio);
        }
        pair[0].racing = pair[1].racing = true;
        pair[0].timings = pair[1].timings = CONTEST_ROUNDS;
        contest field = {.entrants = pair, .count = 2};
        REQUIRE(contest_judge(&field, &err));
        if (field.divisions[CK_REDUCTION_ORDERED].winner != &pair[cases[i].wins] ||
            field.divisions[CK_REDUCTION_ATOMIC].winner != &pair[cases[i].wins || cases[i].atomic])
            fail_msg("%s: the wrong one won", cases[i].name);
    }
}

static bool is_settled(ledger *book, gemm_problem problem, int64_t m)
{
    bool settled;
    problem.m = m;
    ledger_choose(book, &problem, &settled);
    return settled;
}

static void the_ledger_drops_what_was_used_longest_ago(void **state)
{
    (void)state;
    job *work = make_job(CK_F16, CK_F16);
    gemm_problem problem = work->problem;
    ledger *book = ledger_open(&hip->gpu, hip->target, NULL);
    for (problem.m = 1; problem.m <= LEDGER_MAX_ENTRIES + 1; problem.m++) {
        const gemm_choice best = choice_best(hip->target, hip->base.processors, &problem);
        const problem_label key = label_problem(&problem);
        const choice_label label = label_choice(&best);
        ledger_note(book, &key, &label);
        assert_true(is_settled(book, problem, 1));
    }
    assert_false(is_settled(book, problem, 2));
    assert_true(is_settled(book, problem, 3));
    ledger_close(book);
    job_free(work);
}

static void count_choice(void *count, const cache_choice *choice)
{
    assert_string_not_equal(choice->problem, "0");
    ++*(size_t *)count;
}

static void the_cache_caps_its_choices(void **state)
{
    static char names[CACHE_MAX_CHOICES + 1][8];
    static cache_choice choices[CK_COUNTOF(names)];
    for (size_t i = 0; i < CK_COUNTOF(names); i++) {
        snprintf(names[i], sizeof names[i], "%zu", i);
        choices[i] = (cache_choice){names[i], "kernel", "schedule"};
    }
    test_daemon place;
    (void)state;
    test_daemon_init(&place);
    cache *store = cache_open(place.folder);
    cache_put_choices(store, (XXH128_hash_t){1}, choices, CK_COUNTOF(choices));
    size_t own = 0, others = 0;
    cache_visit_choices(store, (XXH128_hash_t){1}, count_choice, &own);
    cache_visit_choices(store, (XXH128_hash_t){2}, count_choice, &others);
    assert_int_equal(own, CACHE_MAX_CHOICES);
    assert_int_equal(others, 0);
    cache_close(store);
    test_daemon_cleanup(&place);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_candidate_that_skips_work_is_rejected),
        cmocka_unit_test(only_a_clear_win_unseats_the_incumbent),
        cmocka_unit_test(the_ledger_drops_what_was_used_longest_ago),
        cmocka_unit_test(the_cache_caps_its_choices),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
