/* Runs of several clients over one weight, which the daemon joins into a batch. */
#include "tests/conformance/crowd.h"
#include "tests/conformance/gemm_case.h"

enum { CLIENTS = 6, CLIENT_WITH_NAN = 4 };

typedef struct batch_case {
    gemm_case common;
    int64_t rows[CLIENTS];
    bool mixed; /* each client lays out its a and d in its own way */
} batch_case;

static ck_status submit(void *trial, ck_ticket *ticket)
{
    return gemm_trial_submit(trial, ticket);
}

static bool await(void *trial, ck_ticket ticket)
{
    return suite_wait(((gemm_trial *)trial)->client, ticket);
}

static void check(void *trial)
{
    gemm_trial_check(trial);
}

static void run_batch(const batch_case *is)
{
    static const form mixed[CLIENTS] = {
        {ROWS, .place = IN_SHARED},    {PADDED_ROWS, .place = IN_DEVICE},
        {ROWS, .place = IN_DEVICE},    {ODD_ROWS, IN_SHARED, .shift = 1},
        {COLUMNS, .place = IN_DEVICE}, {SPREAD, .place = IN_SHARED},
    };
    suite_begin("%s", is->common.name);

    gemm_trial trials[CLIENTS];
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
        gemm_trial_open(&trials[i], crowd_connect(), &own);
    }

    crowd_run(&(crowd){trials, sizeof *trials, CLIENTS, NULL, submit, await, check});
    for (size_t i = 0; i < CLIENTS; i++) {
        gemm_trial_close(&trials[i]);
        ck_disconnect(trials[i].client);
    }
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
