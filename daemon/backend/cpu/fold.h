/* Elements of any type, the lines that they lie in, and their folds. */
#pragma once

#include "daemon/backend/cpu/values.h"

/* `real` is for floats, and `whole` for the other types. */
typedef struct fold_value {
    double real;
    int64_t whole;
} fold_value;

/* Offsets are in elements. */
fold_value fold_load(const view *tensor, int64_t offset);
void fold_store(const view *tensor, int64_t offset, fold_value value);

/* Whether element `index` of a list starts a run. NaNs equal one another. */
bool fold_starts_run(const view *keys, int64_t index);

/* The offset of element number `index`, in row-major order over the axes in `axes`. */
int64_t fold_offset(const view *tensor, uint32_t axes, int64_t index);
int64_t fold_count(const view *tensor, uint32_t axes);

/* The elements of a tensor from `first` on along `axis`, in line `row` of the `others`. */
values_run fold_run(const view *tensor, uint32_t others, int64_t row, uint32_t axis, int64_t first,
                    int64_t count);

/* A fold under way. Floats are summed in f64. */
typedef struct folder {
    ck_fold fold;
    ck_type type; /* of the elements */
    int64_t count, best;
    fold_value value;
} folder;

folder fold_start(int64_t fold, ck_type type);
void fold_take(folder *self, fold_value next);
/* The same for each element of a line. */
void fold_take_line(folder *self, const line *from, int64_t length);
void fold_finish(const folder *self, const view *result, int64_t offset);

/* Sums that lie side by side, so that their lines can be read across. */
typedef struct fold_columns {
    _Alignas(64) values totals;
    ck_type type; /* f64, or i64 */
} fold_columns;

/* An axis outside `axes` along which x is better read than along those inside, because its elements
 * are closer together or they are very short; else -1. */
int fold_axis_across(const view *x, uint32_t axes);

void fold_columns_start(fold_columns *self, ck_type result, int count);
void fold_columns_add(fold_columns *self, values_run x);
void fold_columns_store(const fold_columns *self, values_run to);

/* The same for a fold that compares, over elements that a block holds as floats. */
typedef struct fold_contest {
    _Alignas(64) values best, places;
} fold_contest;

/* Takes in element number `place` of each line, from 0 on. */
void fold_contest_add(fold_contest *self, ck_fold fold, int64_t place, values_run x);

/* Ends a list of which `count` elements are real. */
void fold_zero_rest(const view *list, int64_t count);
void fold_store_count(const view *result, int64_t count);
/* Copies the bits. */
void fold_copy(const view *to, int64_t place, const view *from, int64_t index);
