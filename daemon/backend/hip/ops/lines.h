/* What the runners of the ops in ckclient/ops/scan.h share. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "kernels/abi/scan.h"

/* Of a spec's details. Its `type` is x's and its `b_type` the fold's; either may be 0. A kernel
 * that compacts keeps only what heads lead to, and zeroes the rest. */
enum { LINES_FOLD, LINES_HEADS, LINES_KEY_TYPE, LINES_COMPACTS, LINES_RUN, LINES_ROUNDS };

/* Each thread loads `rounds` runs of elements at once. */
typedef struct lines_block {
    int threads, rounds;
} lines_block;

#define LINES_RESIDENT_THREADS 1024 /* on a processor, which leaves each 64 registers */
#define LINES_MOST_BLOCKS (1 << 20) /* of a kernel that loops */

kernel_spec lines_with_block(kernel_spec spec, lines_block block);
void lines_name(const kernel_spec *spec, FILE *out);
void lines_configure(const kernel_spec *spec, FILE *out);

/* The elements that a block loads at once. */
static inline int64_t lines_tile(const kernel_spec *spec)
{
    return (int64_t)spec->threads * spec->detail[LINES_ROUNDS] * spec->detail[LINES_RUN];
}

/* The least power of two that is at least `count`, up to `most`, which is one. */
static inline unsigned lines_power_for(int64_t count, unsigned most)
{
    unsigned power = 1;
    while (power < count && power < most)
        power *= 2;
    return power;
}

static inline abi_lines lines_of_list(const view *list)
{
    return (abi_lines){list->address, list->strides[0]};
}

/* x and a result of its rank, as matching lines. */
typedef struct lines_pair {
    abi_lines x, result;
    abi_extent extent;
    bool by_columns;     /* neighbouring lines are closer than a line's neighbouring elements */
    int64_t columns;     /* how many lie side by side, if so */
    view stand_in, real; /* the result, if it had to be put in scratch memory */
} lines_pair;

typedef struct lines_request {
    uint32_t axes;     /* that the lines run along */
    bool is_ordered;   /* several such axes must be walked in row-major order */
    bool has_no_inner; /* the other axes must become one */
} lines_request;

/* Where the strides do not allow it, it goes through copies. Call lines_finish() after the launch.
 */
ck_status lines_prepare(stage *on, const view *x, const view *result, lines_request request,
                        lines_pair *out, ck_error *err);
ck_status lines_finish(stage *on, const lines_pair *pair, ck_error *err);

/* Cuts each line into tiles, and finds zeros for the trees over them. */
ck_status lines_plan_sweep(stage *on, const kernel_spec *spec, const abi_extent *extent,
                           abi_sweep *out, ck_error *err);

/* The LDS that tile::sweep takes. */
static inline int lines_sweep_bytes(int stretches)
{
    return (1 + stretches + ABI_SWEEP_LEVELS) * ABI_STATE_BYTES;
}

/* For checks: a list in which runs of equal elements are common. */
static inline view lines_trial_list(trial *data, int type, int64_t length)
{
    return trial_tensor(data, (ck_type)type, 1, &length, NULL);
}

/* For checks: keeps products exact, by leaving only 1 and -1. */
void lines_trial_tame(trial *data, const view *x, int fold);

/* These serve reduce by key, and unique with lengths. The first serves scan too. */
size_t scan_general(const target *path, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                    kernel_spec out[FAMILY_MAX_GENERAL]);
ck_status scan_total_runs(stage *on, const step *work, ck_error *err);
