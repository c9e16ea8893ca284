/* Reductions, scans, selection and histograms. Part of ckclient.h.
 *
 * They take every type but i4. Where a result's length depends on the data, it has the greatest
 * length that it could need, is zero past its real one, and comes with a count: an i64 of rank 0.
 */
#ifndef CKCLIENT_OPS_SCAN_H
#define CKCLIENT_OPS_SCAN_H

/* The result's type is by default x's, except as noted. Integers wrap. A NaN wins a minimum and a
 * maximum alike, and an index is that of the first among equals. */
typedef enum ck_fold {
    CK_FOLD_SUM = 0,     /* of integers and bools: i64, or u64 if unsigned; of fp8: f32 */
    CK_FOLD_PRODUCT = 1, /* likewise */
    CK_FOLD_MIN = 2,     /* of no elements: the type's highest value */
    CK_FOLD_MAX = 3,
    /* Only for CK_OP_REDUCE and CK_OP_SEGMENTED_REDUCE. */
    CK_FOLD_MEAN = 4,    /* of integers and bools: f64; of fp8: f32 */
    CK_FOLD_ARG_MIN = 5, /* i64, or i32: a row-major index among the elements that are folded */
    CK_FOLD_ARG_MAX = 6
} ck_fold;

/* CK_OP_REDUCE (x).
 *
 * CK_OP_SEGMENTED_REDUCE (x [n, ...], offsets [s + 1]) gives [s, ...]: row i folds x's rows from
 * offsets[i] up to offsets[i + 1]. Offsets are i32 or i64, and each is clamped between those before
 * it and n, and to no less than 0. An empty segment's index is -1.
 *
 * CK_OP_REDUCE_BY_KEY (x [n], keys [n]) folds each run of equal keys. It gives the folded values,
 * the first key of each run, and the count. NaNs equal one another, and -0 equals +0. */
typedef struct ck_reduce_attributes {
    int64_t fold; /* a ck_fold */
    /* Only for CK_OP_REDUCE. */
    int64_t axes;       /* bit i stands for axis i; by default all */
    int64_t keeps_axes; /* with size 1 */
} ck_reduce_attributes;

enum { CK_REDUCE_X, CK_REDUCE_OFFSETS = 1, CK_REDUCE_KEYS = 1 };

/* CK_OP_SCAN (x, offsets, keys) gives each element folded with those before it along an axis.
 *
 * With offsets (rank 1, i32 or i64) it starts afresh at each index that they hold; those that are
 * out of range do nothing. With keys (rank 1, as long as the axis) it does so wherever the key
 * changes. It takes one of the two at most. */
typedef struct ck_scan_attributes {
    int64_t axis;         /* by default -1 */
    int64_t fold;         /* a ck_fold */
    int64_t is_exclusive; /* leaves the element itself out */
} ck_scan_attributes;

enum { CK_SCAN_X, CK_SCAN_OFFSETS, CK_SCAN_KEYS };

/* CK_OP_SELECT (x [n], flags [n]) gives the elements whose flag, a bool, is true, in their order,
 * and the count. */
typedef struct ck_select_attributes {
    int64_t partitions; /* the others follow in reverse order, in place of zeros */
} ck_select_attributes;

enum { CK_SELECT_X, CK_SELECT_FLAGS };

/* CK_OP_UNIQUE (x [n]) gives the first element of each run of equal ones, and the count. */
typedef struct ck_unique_attributes {
    /* Run-length encoding: each run's length, an i64, comes between those two results. */
    int64_t gives_lengths;
} ck_unique_attributes;

/* CK_OP_HISTOGRAM (x, edges) counts all of x's elements by bin, comparing them as f64. A bin holds
 * its lower edge, and the last its upper edge too. Other elements are left out. The result is i64,
 * or any integer type of 32 or 64 bits.
 *
 * `edges`, of rank 1, rise. If they are absent, the attributes give bins of equal width. */
typedef struct ck_histogram_attributes {
    int64_t bins;
    double lower, upper;
} ck_histogram_attributes;

enum { CK_HISTOGRAM_X, CK_HISTOGRAM_EDGES };

/* CK_OP_DIFFERENCE (x) gives each element less the one before it along an axis, and the first as it
 * is. Of bools, it says whether they differ. */
typedef struct ck_difference_attributes {
    int64_t axis; /* by default -1 */
} ck_difference_attributes;

#endif
