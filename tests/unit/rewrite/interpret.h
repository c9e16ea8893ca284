/* Rewrites the sketch, and runs both programs op by op on the cpu. */
#pragma once

#include "daemon/plan/rewrite/rewrite.h"
#include "tests/unit/rewrite/sketch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef struct outcome {
    rewritten better;
    char *derived;
    /* Each op but the views, with its optional operands and its activation:
     * "gemm(bias,gelu) norm(residual,keeps_sum)". */
    char summary[1024];
} outcome;

outcome outcome_of_sketch(void);
void outcome_free(outcome *self);

/* Fails the test if the programs differ by more than `tolerance` times the largest element.
 * False if the original refuses these sizes. */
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
