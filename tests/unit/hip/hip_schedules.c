/* Every schedule that may be chosen is one that kernels can follow: see abi_schedule. */
#include "daemon/backend/hip/gemm_plan.h"
#include "daemon/backend/hip/queue.h"
#include "tests/unit/proto/expect.h"

#include <sys/param.h>

static gemm_choice found[CHOICE_MAX_CANDIDATES];

#define REQUIRE(condition)                                                                         \
    if (!(condition))                                                                              \
    return #condition

/* Follows each worker through the split tiles. Returns the rule that is broken, or NULL. */
static const char *walk_splits(const abi_schedule *plan)
{
    const uint64_t total = (uint64_t)plan->split_tiles * plan->pitch;
    uint64_t tile = 0, done = 0; /* the steps of `tile` that earlier workers took */
    for (uint64_t worker = 0; worker < plan->workers; worker++) {
        const uint64_t start = worker * plan->share, stop = MIN(start + plan->share, total);
        REQUIRE(start + plan->share <= UINT32_MAX);
        unsigned pieces = 0;
        for (uint64_t at = start; at < stop; at = (at / plan->pitch + 1) * plan->pitch) {
            REQUIRE(at / plan->pitch == tile && at % plan->pitch == done);
            done = MIN(plan->steps, done + stop - at);
            /* A worker has one counter, and a slot each for ending a tile and starting one. */
            REQUIRE(++pieces == 1 || (pieces == 2 && start % plan->pitch != 0));
            tile += done == plan->steps;
            done %= plan->steps;
        }
    }
    REQUIRE(tile == plan->split_tiles && done == 0);
    return NULL;
}

static bool covers(int64_t length, int64_t pieces, int64_t each)
{
    return pieces == MAX(howmany(length, each), 1);
}

static const char *broken_rule(const target *path, const gemm_problem *problem,
                               const gemm_choice *choice)
{
    const kernel_spec *spec = &choice->spec;
    const tile_shape *tile = &spec->tile;
    const abi_schedule *plan = &choice->schedule;
    REQUIRE(covers(problem->m, plan->tile_rows, (int64_t)tile->rows * MAX(tile->cluster_down, 1)));
    REQUIRE(
        covers(problem->n, plan->tile_cols, (int64_t)tile->cols * MAX(tile->cluster_across, 1)));
    REQUIRE(covers(problem->k, plan->steps, tile_span(tile, (ck_type)spec->type)));
    REQUIRE(plan->layers == problem->layers && plan->band > 0 && plan->workers > 0);
    const uint64_t tiles = (uint64_t)plan->tile_rows * plan->tile_cols * plan->layers;
    REQUIRE(plan->split_tiles <= tiles && tiles + plan->workers <= UINT32_MAX);
    REQUIRE(spec->lds_bytes <= path->lds_bytes);
    REQUIRE(spec->splits != ABI_ATOMIC || problem->reduction == CK_REDUCTION_ATOMIC);
    REQUIRE((plan->split_tiles > 0) == (choice->kind >= CK_SCHEDULE_SPLIT_K));
    /* With nothing to split, a forced schedule becomes a persistent one. */
    REQUIRE(problem->schedule == CK_SCHEDULE_AUTO || (int)choice->kind == problem->schedule ||
            (problem->schedule >= CK_SCHEDULE_SPLIT_K && choice->kind == CK_SCHEDULE_PERSISTENT));
    if (!plan->split_tiles)
        return NULL;

    const uint64_t blocks = (uint64_t)plan->workers * (uint64_t)tile_cluster(tile);
    const uint64_t sums = (uint64_t)tile->rows * (uint64_t)tile->cols * blocks;
    static const gemm_plan bare;
    REQUIRE(spec->splits != ABI_NO_SPLITS);
    REQUIRE(blocks * (uint64_t)MAX(tile->groups, 1) <= QUEUE_COUNTERS);
    REQUIRE(gemm_scratch_bytes(&bare, spec, plan) >= 2 * sums * (uint64_t)spec_sum_bytes(spec));
    REQUIRE(problem->schedule != CK_SCHEDULE_SPLIT_K || !problem->splits ||
            howmany(plan->steps, plan->share) <= (unsigned)problem->splits);
    return walk_splits(plan);
}

static gemm_problem problem_of(const int64_t sizes[4], ck_type type, int schedule)
{
    return (gemm_problem){sizes[0],
                          sizes[1],
                          sizes[2],
                          sizes[3],
                          (int)type,
                          (int)type,
                          .a_layout = ABI_K_MAJOR,
                          .b_layout = ABI_K_MAJOR,
                          .fusion.d = CK_F32,
                          .schedule = schedule};
}

static void check_sizes(const int64_t sizes[4], uint32_t processors)
{
    static const char *const gpus[] = {"sm_90a", "sm_86", "gfx942", "gfx1100"};
    static const ck_type types[] = TARGET_GENERAL_TYPES;
    const target *path = target_find(gpus[random() % 4]);
    gemm_problem problem = problem_of(sizes, types[random() % 5], (int)(random() % 5));
    problem.a_layout = (int)(random() % 3);
    problem.reduction = (int)(random() % 2);
    problem.splits = (int)(random() % 4);
    const size_t count = choice_candidates(path, processors, &problem, found);
    assert_in_range(count, 1, CHOICE_MAX_CANDIDATES - 1); /* none was left out */
    for (size_t i = 0; i < count; i++) {
        const char *rule = broken_rule(path, &problem, &found[i]);
        if (rule)
            fail_msg("%s, %u processors, %lld of %lld x %lld x %lld, candidate %zu: not %s",
                     path->names, processors, (long long)sizes[3], (long long)sizes[0],
                     (long long)sizes[1], (long long)sizes[2], i, rule);
    }
}

static int64_t any_size(int bits)
{
    return 1 + random() % (2 << random() % bits);
}

static void ordinary_problems_are_covered_once(void **state)
{
    (void)state;
    for (int i = 0; i < 20000; i++)
        check_sizes((int64_t[]){any_size(14), any_size(14), any_size(16) - 1, any_size(3)},
                    (uint32_t)any_size(9) + 1);
}

static void extreme_problems_fit_in_32_bits(void **state)
{
    static const int64_t sizes[][4] = {{1, 1, 1LL << 34, 1},
                                       {1, 1, 1LL << 34, 609},
                                       {1, 1, 1, 1LL << 30},
                                       {1LL << 33, 1, 1, 1},
                                       {1, 1LL << 33, 64, 1}};
    (void)state;
    for (size_t i = 0; i < 300 * CK_COUNTOF(sizes); i++)
        check_sizes(sizes[i % CK_COUNTOF(sizes)], 304);
}

static void forced_schedules_are_followed(void **state)
{
    (void)state;
    for (int kind = CK_SCHEDULE_DATA_PARALLEL; kind <= CK_SCHEDULE_STREAM_K; kind++) {
        const gemm_problem problem = problem_of((int64_t[]){700, 900, 4096, 1}, CK_F16, kind);
        assert_int_equal(choice_best(target_find("sm_90a"), 132, &problem).kind, kind);
        assert_int_equal(choice_best(target_find("gfx942"), 304, &problem).kind, kind);
        assert_int_equal(choice_general(target_portable("gfx906"), 60, &problem).kind, kind);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_problems_are_covered_once),
        cmocka_unit_test(extreme_problems_fit_in_32_bits),
        cmocka_unit_test(forced_schedules_are_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
