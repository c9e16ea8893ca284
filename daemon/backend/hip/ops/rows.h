/* What the files of softmax and the norms share. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "daemon/backend/rows.h"
#include "kernels/abi/rows.h"

/* The `detail` of a kernel that holds rows in registers. */
typedef struct rows_detail {
    int kind, activation;
    int types[ABI_ROWS_TENSORS]; /* 0 where absent */
    int by_channel;              /* one scale and bias serve a stretch of the row */
    int rank;                    /* of the walk from row to row */
    int team;                    /* threads of a block that share a row */
    int packets, width;          /* that each thread holds, and the elements in one */
    int hurries; /* it spends registers to load the scale and bias early: best for few rows */
} rows_detail;

/* False if the rows are too long, or do not lie along contiguous memory. */
bool rows_spec(const target *arch, const step *work, kernel_spec *out);
ck_status rows_launch(stage *on, const kernel *code, const step *work, ck_error *err);

static inline rows_detail rows_detail_of(const kernel_spec *spec)
{
    rows_detail detail;
    memcpy(&detail, spec->detail, sizeof detail);
    return detail;
}

/* The general way, for a step of one part: each row's statistics, and then a map. */
ck_status statistics_run(stage *on, const step *work, ck_error *err);
kernel_spec statistics_spec(bool is_wide);
