/* Reductions, scans, selection and histograms. Part of ckclient.h. */
#ifndef CKCLIENT_OPS_SCAN_H
#define CKCLIENT_OPS_SCAN_H

typedef enum ck_fold {
    CK_FOLD_SUM = 0,
    CK_FOLD_PRODUCT = 1,
    CK_FOLD_MIN = 2,
    CK_FOLD_MAX = 3,
    CK_FOLD_MEAN = 4,
    CK_FOLD_ARG_MIN = 5,
    CK_FOLD_ARG_MAX = 6
} ck_fold;

/* CK_OP_REDUCE (x). */
typedef struct ck_reduce_attributes {
    int64_t fold;       /* a ck_fold */
    int64_t axes;       /* bit i stands for axis i; by default all */
    int64_t keeps_axes; /* with size 1 */
} ck_reduce_attributes;

typedef struct ck_scan_attributes {
    int64_t axis;
} ck_scan_attributes;

typedef struct ck_select_attributes {
    int64_t axis;
} ck_select_attributes;

typedef struct ck_unique_attributes {
    int64_t axis;
} ck_unique_attributes;

typedef struct ck_histogram_attributes {
    int64_t axis;
} ck_histogram_attributes;

typedef struct ck_difference_attributes {
    int64_t axis;
} ck_difference_attributes;

#endif
