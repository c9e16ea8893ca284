/* Which kernel and schedule suit a GEMM, by a cost model. No GPU is needed. */
#pragma once

#include "daemon/backend/hip/target.h"

/* How a and b are multiplied. The Hopper pipeline has the middle two. */
typedef enum gemm_method {
    METHOD_PLAIN,
    METHOD_TF32,
    METHOD_PROMOTING,
    METHOD_STREAMING
} gemm_method;

/* What a kernel faces, once the operands are staged. It has no padding, so that equal problems have
 * equal bytes. */
typedef struct gemm_problem {
    int64_t m, n, k, layers;
    int type, b_type;
    int method;
    short scale_type, scale_group; /* for METHOD_STREAMING; the group is at most a run */
    int a_layout, b_layout;
    abi_fusion fusion;
    int exit;               /* the best of the Hopper pipeline's that d allows */
    int a_ragged, b_ragged; /* whether its rows start off the lines of the cache */
    short on_host, to_host; /* whether a or b is read over the bus, and d written over it */
    int schedule, reduction, splits; /* as the caller asked */
    int channels;   /* of an a of windows, if the copy engine can gather them; otherwise 0 */
    int lined_term; /* 1 + the index of a term that has d's type, of 16 bits, and aligned rows */
} gemm_problem;

typedef struct gemm_choice {
    kernel_spec spec;
    abi_schedule schedule; /* but for its addresses */
    ck_schedule kind;
    double nanoseconds; /* as the model predicts */
} gemm_choice;

#define CHOICE_MAX_CANDIDATES 256

/* Lists the ways to run a problem whose m and n are not zero; there is at least one. They follow a
 * forced schedule where the problem allows it, and are atomic only if the problem asks for that. */
size_t choice_candidates(const target *gpu, uint32_t processors, const gemm_problem *problem,
                         gemm_choice out[CHOICE_MAX_CANDIDATES]);

gemm_choice choice_best(const target *gpu, uint32_t processors, const gemm_problem *problem);

/* The best schedule for the general kernel, on a problem of METHOD_PLAIN. */
gemm_choice choice_general(const target *gpu, uint32_t processors, const gemm_problem *problem);

#define CHOICE_MAX_DEFAULTS 512

/* Lists the kernels that load at the start, then one for each type, tile and pair of layouts. */
size_t choice_default_kernels(const target *gpu, kernel_spec out[CHOICE_MAX_DEFAULTS]);

/* Whether the Hopper pipeline could take a problem of these sizes. */
bool choice_fits_hopper(const target *gpu, int64_t m, int64_t n, int64_t k);

/* A schedule of whole tiles on at most `workers`. */
abi_schedule choice_whole_tiles(const kernel_spec *spec, const gemm_problem *problem,
                                uint32_t workers);
