/* What the files of softmax and the norms share. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "daemon/backend/hip/ops/walk.h"
#include "daemon/backend/rows.h"
#include "kernels/abi/rows.h"

#define ROWS_MOST_CLUSTER 8

/* The `detail` of a kernel that holds rows in registers, or a slab in LDS. */
typedef struct rows_detail {
    int kind, activation;
    int types[ABI_ROWS_TENSORS]; /* 0 where absent */
    int by_channel;              /* one scale and bias serve a stretch of the row */
    int rank;                    /* of the walk from row to row */
    int team;                    /* threads of a block that share a row, or that span a slab */
    int packets, width;          /* that each thread holds, and the elements in one */
    int fold;                    /* of a slab's columns, in each of its groups and packets */
    int hurries;                 /* it spends registers to load the scale and bias early */
} rows_detail;

static inline bool rows_is_softmax(int kind)
{
    return kind == ROWS_SOFTMAX || kind == ROWS_LOG_SOFTMAX;
}

static inline bool rows_is_weight(uint32_t tensor)
{
    return tensor == ROWS_SCALE || tensor == ROWS_BIAS;
}

/* Sets the kind, the types and the greatest width. False if no such kernel takes them. */
bool rows_begin_detail(rows_detail *detail, const rows *problem);

/* False if the rows are too long, or do not lie along contiguous memory. */
bool rows_spec(const target *arch, const step *work, kernel_spec *out);
ck_status rows_launch(stage *on, const kernel *code, const step *work, ck_error *err);

/* For a filled launch that reads all of x. It is empty where it would not pay. */
abi_lookahead rows_lookahead(const walk *launch, const view *x);

/* For a step of one part. False unless its rows lie side by side in memory. */
bool slab_spec(const target *arch, uint32_t processors, const step *work, kernel_spec *out);
kernel_spec slab_complete(const target *arch, rows_detail detail, int cluster);
ck_status slab_launch(stage *on, const kernel *code, const step *work, ck_error *err);

static inline rows_detail rows_detail_of(const kernel_spec *spec)
{
    rows_detail detail;
    memcpy(&detail, spec->detail, sizeof detail);
    return detail;
}

/* The general way, for a step of one part: each row's statistics, and then a map. */
ck_status statistics_run(stage *on, const step *work, ck_error *err);
kernel_spec statistics_spec(bool is_wide);
