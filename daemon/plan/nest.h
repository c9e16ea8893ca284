/* A product as a nest of loops over any number of axes, and its way down to a backend's GEMM, which
 * has one axis in each group. Batched GEMMs and einsums both take it. */
#pragma once

#include "daemon/plan/draft.h"

#define NEST_MAX_AXES (2 * CK_MAX_RANK)
#define NEST_MAX_TENSORS (IR_MAX_OPERANDS + 1)
#define NEST_RESULT IR_MAX_OPERANDS /* as a tensor's position */

typedef enum nest_role { NEST_BATCH, NEST_M, NEST_N, NEST_K, NEST_FIXED } nest_role;
#define NEST_GROUPS NEST_FIXED

/* The first tensors. */
enum { NEST_A, NEST_B, NEST_D, NEST_LEADERS };

typedef struct nest_axis {
    int64_t size;
    int64_t strides[NEST_MAX_TENSORS]; /* 0 for a tensor that lacks the axis */
} nest_axis;

typedef struct nest_group {
    uint32_t count;
    bool
        gathered; /* all of its axes are to become one; otherwise the last stays, and others loop */
    nest_axis axes[NEST_MAX_AXES];
} nest_group;

typedef struct nest_tensor {
    unsigned position; /* among the GEMM's operands */
    view matrix;       /* what the backend gets, once the groups have filled in their axes */
    nest_role roles[2];
    bool shrinks; /* rows that are all the same become one row */
} nest_tensor;

typedef struct nest {
    const ir_op *op; /* a GEMM */
    uint32_t count;
    nest_tensor tensors[NEST_MAX_TENSORS];
    nest_group groups[NEST_GROUPS];
} nest;

void nest_init(nest *self, const ir_op *op);

/* Add all the tensors first. Merges the axis with others of its group where every stride allows. */
void nest_add_axis(nest *self, nest_role group, const nest_axis *added);

/* Adds the steps. Requires that the result is not empty. */
ck_status nest_lower(nest *self, draft *plan, ck_error *err);

/* The remaining calls are the stages of nest_lower(). */

static inline bool nest_chains(const nest_axis *outer, const nest_axis *inner, uint32_t tensor)
{
    return outer->strides[tensor] == inner->strides[tensor] * inner->size;
}

/* Whether the tensor moves along any of the group's axes. */
bool nest_spans(const nest_group *group, uint32_t tensor);

/* Decides which groups to gather, and orders their axes. Returns a bit for each tensor whose
 * strides do not allow that. */
unsigned nest_arrange(nest *self);

/* Gives such a tensor a place in scratch memory, and strides that do. */
typedef struct nest_move {
    view outside, inside; /* only their addresses, residences and types */
    uint32_t rank;
    struct nest_move_axis {
        int64_t size, outside, inside;
    } axes[NEST_MAX_AXES];
} nest_move;
ck_status nest_repack(nest *self, uint32_t tensor, draft *plan, nest_move *out, ck_error *err);

/* Adds the copy to that place, or from it. */
ck_status nest_add_move(draft *plan, const nest_move *move, bool inward, ck_error *err);
