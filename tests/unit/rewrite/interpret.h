/* Rewrites the sketch, and runs both programs op by op on the cpu. */
#pragma once

#include "daemon/plan/batch.h"
#include "daemon/plan/rewrite/rewrite.h"
#include "tests/unit/rewrite/sketch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A run of `program`, op by op. Value v is views[v - 1]: dense, in memory of its own. */
typedef struct interpretation {
    const ir_program *program;
    ir_shape *shapes;
    view *views;
    void **owned;
    uint64_t fault;
} interpretation;

/* Makes random inputs, unless the program refuses these sizes. Either way, free it. */
ck_status interpret_start(interpretation *self, const int64_t *sizes, uint64_t seed, ck_error *err);
/* `derived` holds the constants that rewriting has made, if any. */
void interpret_finish(interpretation *self, const int64_t *sizes, const char *derived);
void interpret_free(interpretation *self);

void interpret_copy(const view *from, const view *to);

/* Fails the test if dense views differ by more than `tolerance` times the largest element. */
void interpret_compare(const char *name, const view *want, const view *got, double tolerance);

typedef struct outcome {
    rewritten better;
    char *derived;
    /* Each op but the views, with its optional operands and its activation:
     * "gemm(bias,gelu) norm(residual,keeps_sum)". */
    char summary[1024];
} outcome;

outcome outcome_of_sketch(void);
void outcome_free(outcome *self);

/* Compares the two programs' outputs. False if the original refuses these sizes. */
bool outcome_compare(const outcome *self, const char *name, int64_t sequences, int64_t length,
                     double tolerance);

typedef struct pattern {
    const char *name;
    ck_value (*write)(int form); /* gives an output */
    int form;
    const char *summary;
    ck_type type; /* 0 for each of f32, f16 and bf16 */
} pattern;

/* Checks each one's summary, and its results for several sizes. */
void patterns_check(const pattern *all, size_t count);
