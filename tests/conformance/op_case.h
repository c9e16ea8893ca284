/* One op on described tensors, run through ck_apply() on each kernel, between guard bytes, and
 * compared with the cpu backend or with known values. shape_ops.c is an example. */
#pragma once

#include "tests/conformance/specimen.h"

typedef enum spacing {
    DENSE,
    CHANNELS_LAST, /* dense, with axis 1 innermost */
    REVERSED,      /* dense, with the first axis innermost */
    PADDED,        /* with gaps, and each row aligned to 16 bytes */
    ODD,           /* every stride but the last is odd */
    SPARSE,        /* no stride is 1 */
    STRIDED        /* as `strides` says */
} spacing;

#define SHAPE(...)                                                                                 \
    .rank = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), .shape = {__VA_ARGS__}
#define STRIDES(...) .spacing = STRIDED, .strides = {__VA_ARGS__}
#define VALUES(...) .list = ((const double[]){__VA_ARGS__})

/* A dense array in this process. */
typedef struct op_array {
    void *data; /* NULL where absent */
    ck_type type;
    uint32_t rank;
    int64_t shape[CK_MAX_RANK];
    size_t count;
} op_array;

/* With only a type and a shape it is dense, aligned, in device memory, and as check_fill() makes
 * it.
 */
typedef struct op_tensor {
    ck_type type; /* 0 where an operand is absent */
    uint32_t rank;
    int64_t shape[CK_MAX_RANK];
    spacing spacing;
    int64_t strides[CK_MAX_RANK];
    place place;
    int shift; /* elements past a 256-byte boundary */

    /* An operand's elements, by the first of these that is given. For a result, `list` and `values`
     * are known answers. */
    const double *list; /* in row-major order */
    formula values;     /* of the index along the last axis, and that along all others together */
    void (*fill)(const op_array *array);
    double low, high; /* evenly from low up to, but without, high; integers round down */
} op_tensor;

typedef struct op_case op_case;

typedef struct op_outcome {
    const op_case *is;
    op_array operands[CK_MAX_OPERANDS]; /* as they were before the run */
    op_array want[CK_MAX_RESULTS], got[CK_MAX_RESULTS];
    size_t result_count;
} op_outcome;

struct op_case {
    const char *name;
    ck_op op;
    op_tensor operands[CK_MAX_OPERANDS];
    /* Types and shapes follow from the op. An append's one result is its cache. */
    op_tensor results[CK_MAX_RESULTS];
    unsigned in_place; /* 1 + the operand that is the first result too, or 0 */
    scale from;        /* the smallest that runs it */

    /* A float may be off by `ulps` units in its last place, plus `absolute`. All else is exact. */
    double ulps, absolute;

    const char *fault;  /* the run must fail with CK_ERR_RANGE and this in its message */
    const char *kernel; /* off the cpu backend, the last kernel must have this in its name */

    void (*reference)(const op_outcome *outcome); /* fills `want`, in the cpu backend's stead */
    void (*judge)(const op_outcome *outcome);     /* in the stead of op_compare() on everything */
};

/* Reports the first wrong one of a result's elements from `first` up to `end`. */
void op_compare(const op_outcome *outcome, size_t result, size_t first, size_t end);

/* The case is copied, and may stay open until the test ends, so that kernels compile side by side.
 * Its lists and its name need to last only for this call. */
void op_case_run(const op_case *is);
void op_cases_run(const op_case *cases, size_t count);

/* Submits each case from a client of its own, until most have shared a batch. They must be one
 * program: the same op, types, ranks and constants, in sizes that may differ. */
void op_cases_run_together(const op_case *cases, size_t count);
