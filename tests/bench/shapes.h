/* Problems on the device: their types, sizes and names. */
#pragma once

#include "tests/bench/bench.h"

typedef struct shape {
    int64_t m, n, k;
} shape;

typedef enum layout { NN, NT } layout; /* NT stores b as [n, k] */

/* What the operands are, for ckd and for the peer. */
typedef struct format {
    const char *name;
    ck_type type, b_type, d_type;
    ck_precision precision;
    scaling scaling;
    bool only_nt;
    const struct format *peer; /* NULL if it is this one */
} format;

enum {
    FORMAT_F16,
    FORMAT_BF16,
    FORMAT_F32,
    FORMAT_TF32,
    FORMAT_SPLIT,
    FORMAT_F64,
    FORMAT_FP8,
    FORMAT_INT8,
    FORMAT_INT4,
    FORMAT_COUNT
};

extern const format formats[FORMAT_COUNT];

typedef struct gemm_case {
    const format *format;
    shape size;
    layout layout;
} gemm_case;

typedef struct case_name {
    char text[64];
} case_name;

/* With --small, the sizes shrink, but keep their alignment. */
gemm_case shapes_case(const bench *run, const format *operands, shape size, layout order);

/* Number `index` of the f16 cases that `seed` draws: each size log-uniform from 16 to 8192 and
 * rounded to a multiple of `multiple`, and either layout. */
gemm_case shapes_draw(const bench *run, uint64_t seed, uint64_t index, int64_t multiple);

/* Prints the run's seed, and puts it in the JSON. */
void shapes_report_seed(const bench *run);

problem shapes_problem(const bench *run, const gemm_case *of, bool for_peer);
case_name shapes_name(const gemm_case *of);

/* The start of a case's entry in the JSON. */
json_t *shapes_json(const gemm_case *of);
