/* Runs of several clients over one weight, which the daemon joins into a batch. */
#include "tests/conformance/gemm_case.h"

enum { CLIENTS = 6, CLIENT_WITH_NAN = 4, MAX_ROUNDS = 200 };

typedef struct batch_case {
    gemm_case common;
    int64_t rows[CLIENTS];
    bool mixed; /* each client lays out its a and d in its own way */
} batch_case;

typedef struct crowd {
    gemm_trial obstacle; /* keeps the device busy while the others queue up */
    gemm_trial trials[CLIENTS];
} crowd;

/* How many runs so far have joined another's batch. */
static uint64_t joined_runs(void)
{
    ck_info *info = suite_info(suite.client);
    const ck_device_info *device = info->devices[info->device];
    const uint64_t joined = device->runs - device->batches;
    ck_info_free(info);
    return joined;
}

/* The scheduler decides what shares a batch, so try until most of these runs have. */
static void attempt(void *context)
{
    crowd *all = context;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        const uint64_t before = joined_runs();
        ck_ticket obstacle = 0, tickets[CLIENTS];
        suite_must(gemm_trial_submit(&all->obstacle, &obstacle));
        for (size_t i = 0; i < CLIENTS; i++)
            suite_must(gemm_trial_submit(&all->trials[i], &tickets[i]));
        suite_wait(suite.client, obstacle);
        for (size_t i = 0; i < CLIENTS; i++)
            suite_wait(all->trials[i].client, tickets[i]);
        const uint64_t joined = joined_runs() - before;
        for (size_t i = 0; i < CLIENTS; i++)
            gemm_trial_check(&all->trials[i]);
        if (joined >= CLIENTS / 2 || suite.failures)
            return;
    }
    suite_wrong("the runs never shared a batch in %d rounds", MAX_ROUNDS);
}

static void run_batch(const batch_case *is)
{
    static const form mixed[CLIENTS] = {
        {ROWS, .place = IN_SHARED},    {PADDED_ROWS, .place = IN_DEVICE},
        {ROWS, .place = IN_DEVICE},    {ODD_ROWS, IN_SHARED, .shift = 1},
        {COLUMNS, .place = IN_DEVICE}, {SPREAD, .place = IN_SHARED},
    };
    static const int64_t obstacle_sides[] = {
        [SCALE_SMALL] = 136, [SCALE_NORMAL] = 1024, [SCALE_LARGE] = 4096};
    suite_begin("%s", is->common.name);

    crowd all;
    const int64_t side = obstacle_sides[suite.scale];
    gemm_trial_open(&all.obstacle, suite.client,
                    &(gemm_case){"obstacle", side, side, side, .b = {COLUMNS}});
    for (size_t i = 0; i < CLIENTS; i++) {
        gemm_case own = is->common;
        own.m = is->rows[i];
        form *const weights[] = {&own.b, &own.bias, &own.b_scale.form};
        for (size_t j = 0; j < CK_COUNTOF(weights); j++) {
            weights[j]->place = IN_CONSTANT;
            weights[j]->seed = 100 * (j + 1);
        }
        if (is->mixed)
            own.a = own.c = own.extra[0] = own.d = mixed[i];
        own.expects_nan = i == CLIENT_WITH_NAN;
        if (own.expects_nan)
            own.a.values = own.c.values = formula_nan;
        ck_client *client = NULL;
        suite_must(ck_connect(&suite.connect, &client, &suite.err));
        gemm_trial_open(&all.trials[i], client, &own);
    }

    suite_on_each_kernel(attempt, &all);
    for (size_t i = 0; i < CLIENTS; i++) {
        gemm_trial_close(&all.trials[i]);
        ck_disconnect(all.trials[i].client);
    }
    gemm_trial_close(&all.obstacle);
}

void test_ragged_batches(void)
{
    static const batch_case cases[] = {
        {{"a row each", 0, 296, 136, .type = CK_BF16, .a = {ROWS, IN_SHARED}, .b = {COLUMNS},
          .d = {ROWS, IN_SHARED}},
         .rows = {1, 1, 1, 1, 1, 1}},
        {{"ragged, in every layout", 0, 136, 72, .b = {COLUMNS}, .beta = 1},
         .rows = {3, 17, 2, 9, 5, 1},
         .mixed = true},
        {{"one is empty", 0, 264, 520, SCALE_NORMAL, .b = {COLUMNS}, .has_bias = true,
          .activation = CK_RELU},
         .rows = {4, 0, 1, 8, 2, 31}},
        {{"across tiles, in place", 0, 264, 136, SCALE_NORMAL, .b = {ROWS}, .beta = 1,
          .aliasing = D_IS_C},
         .rows = {63, 2, 66, 1, 64, 59}},
        {{"f32", 0, 130, 70, SCALE_NORMAL, CK_F32, .has_bias = true},
         .rows = {5, 1, 3, 40, 2, 7},
         .mixed = true},
        {{"i4 weights", 0, 264, 512, SCALE_NORMAL, .b = {COLUMNS, .type = CK_I4},
          .b_scale = {128, 1}},
         .rows = {1, 2, 1, 5, 1, 3}},
        {{"fp8, a scale for each row", 0, 136, 256, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS},
          .a_scale = {1, WHOLE}, .b_scale = {WHOLE, 1}},
         .rows = {3, 17, 0, 9, 5, 1}},
        {{"fp8, scales for blocks", 0, 264, 384, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS},
          .a_scale = {1, 128}, .b_scale = {128, 128}},
         .rows = {3, 70, 2, 9, 5, 1}},
        {{"i8", 0, 136, 144, SCALE_NORMAL, CK_I8, .b = {COLUMNS}, .d = {.type = CK_I32}},
         .rows = {3, 17, 2, 9, 5, 1}},
        {{"gated, with extras", 0, 136, 72, SCALE_NORMAL, .b = {COLUMNS}, .has_gate = true,
          .activation = CK_SILU, .extras = "+*"},
         .rows = {3, 17, 2, 9, 5, 1},
         .mixed = true},
        {{"a row each, wide weight", 0, 8192, 2048, SCALE_LARGE, CK_BF16, .a = {ROWS, IN_SHARED},
          .b = {COLUMNS}, .d = {ROWS, IN_SHARED}},
         .rows = {1, 1, 1, 1, 1, 1}},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        if (cases[i].common.from <= suite.scale)
            run_batch(&cases[i]);
}
