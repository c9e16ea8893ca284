/* Runs of several clients over one weight, which the daemon joins into a batch. */
#include "tests/conformance/gemm_case.h"

enum { CLIENTS = 6, CLIENT_WITH_NAN = 4, MAX_ROUNDS = 200, WEIGHT_SEED = 1, BIAS_SEED = 2 };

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
        const ck_ticket obstacle = gemm_trial_submit(&all->obstacle);
        ck_ticket tickets[CLIENTS];
        for (size_t i = 0; i < CLIENTS; i++)
            tickets[i] = gemm_trial_submit(&all->trials[i]);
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
        own.b.place = own.bias.place = IN_CONSTANT;
        own.b.seed = WEIGHT_SEED;
        own.bias.seed = BIAS_SEED;
        if (is->mixed)
            own.a = own.c = own.d = mixed[i];
        if (i == CLIENT_WITH_NAN)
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
        {{"a row each, wide weight", 0, 8192, 2048, SCALE_LARGE, CK_BF16, .a = {ROWS, IN_SHARED},
          .b = {COLUMNS}, .d = {ROWS, IN_SHARED}},
         .rows = {1, 1, 1, 1, 1, 1}},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        if (cases[i].common.from <= suite.scale)
            run_batch(&cases[i]);
}
