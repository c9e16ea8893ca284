/* What the tests of ckclient/ops/scan.h share. */
#pragma once

#include "tests/conformance/op_case.h"

#define REDUCE(...) ((ck_op){CK_OP_REDUCE, .with.reduce = {__VA_ARGS__}})
#define SEGMENTED(fold) ((ck_op){CK_OP_SEGMENTED_REDUCE, .with.reduce = {fold}})
#define BY_KEY(fold) ((ck_op){CK_OP_REDUCE_BY_KEY, .with.reduce = {fold}})
#define SCAN(...) ((ck_op){CK_OP_SCAN, .with.scan = {__VA_ARGS__}})
#define SELECT(partitions) ((ck_op){CK_OP_SELECT, .with.select = {partitions}})
#define UNIQUE(lengths) ((ck_op){CK_OP_UNIQUE, .with.unique = {lengths}})
#define HISTOGRAM(...) ((ck_op){CK_OP_HISTOGRAM, .with.histogram = {__VA_ARGS__}})
#define DIFFERENCE(axis) ((ck_op){CK_OP_DIFFERENCE, .with.difference = {axis}})
#define NORMAL .from = SCALE_NORMAL

static inline ck_op typed(ck_type type, ck_op op)
{
    op.type = type;
    return op;
}

static inline double ones(int64_t row, int64_t column)
{
    (void)row, (void)column;
    return 1;
}

/* From 0 up to `bound`. The first call prints the seed, which $CKD_TEST_SEED overrides. */
int64_t drawn_below(int64_t bound);

/* Whole numbers from -2 to 2, or from 0 to 4 if unsigned: their sums are exact in any order. */
void fill_small(const op_array *array);
/* Runs of equal elements, from one to thousands long. */
void fill_runs(const op_array *array);

/* Calls `test` with 0, and with lengths on both sides of each power of two that the scale allows.
 */
void around_boundaries(void (*test)(int64_t length, const char *name));

/* A few axes of random sizes, strides and alignment. */
op_tensor drawn_tensor(ck_type type);
/* The same for a result. */
op_tensor drawn_layout(void);

/* Every type but i4. */
extern const ck_type scan_types[17];
