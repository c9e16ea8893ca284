/* What the planner hands to a backend: ops over concrete memory, all of it already checked. */
#pragma once

#include "proto/ir/op.h"

/* The most runs in one batch, and so the most parts in one operand. */
#define BATCH_MAX_RUNS 64

typedef enum residence {
    RESIDES_DEVICE,   /* a device buffer or scratch memory */
    RESIDES_CONSTANT, /* on the device, and never written while a run can name it */
    RESIDES_HOST      /* a shared buffer, which a GPU reaches over its bus */
} residence;

typedef struct view {
    uint64_t address; /* of the first element, as the device sees it */
    residence residence;
    ck_type type;
    uint32_t rank;
    int64_t shape[CK_MAX_RANK];
    int64_t strides[CK_MAX_RANK]; /* in elements; never negative */
    int64_t batch_stride;         /* between the matrices of a batched GEMM; may be 0 */
} view;

/* One view for each run that shares the step, or one that serves them all; absent if `count` is 0.
 * Any part may be empty. An op is done once for each part of its result, and parts may differ in
 * every size and stride, though not in type or rank.
 *
 * A GEMM's parts are instead rows of one matrix. Only its a, c, extras, result and an a_scale of
 * one row for each of a's have several. */
typedef struct operand {
    const view *parts;
    uint32_t count;
} operand;

/* A part's view of an operand or a result that is present. */
static inline const view *operand_part(const operand *whole, uint32_t part)
{
    return &whole->parts[whole->count > 1 ? part : 0];
}

/* A 64-bit store that tells a client that its run has finished, or the daemon that it has failed.
 */
typedef struct completion {
    uint64_t address; /* in mapped host memory, as the device sees it */
    uint64_t value;
} completion;

/* Backends see no einsum and none of the ops of ops/shape.h. Sizes in attributes are stale: a
 * result's shape says what they are. An append's result is its cache.
 *
 * No two elements of a result share an address, and it overlaps no operand, except that one which
 * its rules list as `in_place` may be the very same views. A GEMM's c is absent when its beta is 0.
 *
 * A GEMM's bias has rank 1 and its other views rank 2. Its c and extras have the result's shape,
 * with zero strides where they broadcast. */
typedef struct step {
    const ir_op *op;
    operand operands[IR_MAX_OPERANDS];
    union {
        operand result;
        operand results[CK_MAX_RESULTS];
    };
    /* A GEMM is done 1 + `repeats` times, each view moving on by its batch stride. If it repeats,
     * no operand has several parts. */
    int64_t repeats;
    /* For an op whose rules name a fault, one for each part. On a bad value the backend makes that
     * store, unless the word is no longer 0, and carries on within bounds. */
    const completion *faults;
    /* If not NULL, the step stands for these, and its other fields mean nothing. */
    struct routine *routine;
} step;

/* Steps that are run many times, unchanged, so that a backend may prepare their launches once. None
 * has several parts, faults or a routine. */
typedef struct routine {
    const step *steps;
    uint32_t step_count;
    /* The backend's. Any thread may call `release`, once no batch uses the routine. */
    void *prepared;
    void (*release)(void *prepared);
    /* Lends device memory for as long as the routine lasts. Other routines share it, so nothing
     * stays there from one step to the next. */
    ck_status (*borrow)(struct routine *self, uint64_t bytes, uint64_t *address, ck_error *err);
} routine;

/* The first part, or NULL if the operand is absent. */
static inline const view *operand_view(const operand *self)
{
    return self->count ? self->parts : NULL;
}

/* 0 for those that are absent. */
static inline void step_operand_types(const step *work, ck_type types[IR_MAX_OPERANDS])
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        types[i] = work->operands[i].count ? work->operands[i].parts->type : 0;
}

static inline bool view_is_empty(const view *self)
{
    for (uint32_t i = 0; i < self->rank; i++)
        if (self->shape[i] == 0)
            return true;
    return false;
}

#define STEP_TENSORS (IR_MAX_OPERANDS + CK_MAX_RESULTS)

/* Operands, and then results. */
static inline operand *step_tensor(step *self, unsigned index)
{
    return index < IR_MAX_OPERANDS ? &self->operands[index]
                                   : &self->results[index - IR_MAX_OPERANDS];
}

/* A step of `count` of another's parts, from `first` on. */
static inline step step_parts(const step *whole, uint32_t first, uint32_t count)
{
    step some = *whole;
    for (unsigned i = 0; i < STEP_TENSORS; i++)
        if (step_tensor(&some, i)->count > 1)
            *step_tensor(&some, i) = (operand){step_tensor(&some, i)->parts + first, count};
    some.faults = whole->faults ? whole->faults + first : NULL;
    return some;
}

/* A step for which a backend chose among kernels. */
typedef struct tunable {
    uint64_t key; /* equal for steps that share a choice */
    step *step;   /* a copy of its geometry, in one allocation */
    struct tunable *next;
} tunable;

typedef struct batch batch;
struct batch {
    const step *steps;
    uint32_t step_count;
    const completion *completions;
    uint32_t completion_count; /* at most BATCH_MAX_RUNS */

    /* Its bits may depend on nothing but its operands: not on which kernels have been built, nor on
     * what the tuner has learned. */
    bool reproducible;

    /* Lends uninitialised device memory, aligned to 256 bytes, until the batch has finished. */
    ck_status (*borrow)(batch *self, uint64_t bytes, uint64_t *address, ck_error *err);

    /* If not NULL, the backend adds the steps whose keys it lacks. The owner frees them. */
    tunable **tunables;

    /* Set by the backend: what computes the last step that is no copy. The text lives as long as
     * the device. */
    const char *kernel;
    /* No batch that is still in flight writes what it touches, or touches what it writes, of the
     * clients' memory. So its copies over the bus may overlap theirs. */
    bool is_independent;
    bool is_urgent; /* an interactive client waits for it */
    /* No result of a run overlaps one of its inputs, so running it twice does no harm. */
    bool is_repeatable;
    /* Set by the backend once it may have written a result of a batch that is not repeatable, which
     * after a failure cannot be tried again. */
    bool has_written;
};

/* The view without its broadcast axes, whose elements are all that a copy needs. */
static inline view view_distinct(const view *whole)
{
    view kept = *whole;
    for (uint32_t i = 0; i < kept.rank; i++)
        kept.shape[i] = kept.strides[i] ? kept.shape[i] : kept.shape[i] > 0;
    return kept;
}

/* Whether some result is not empty. One that has none is charged nothing, and must not run. */
static inline bool step_has_result(const step *work)
{
    for (const operand *result = work->results; result < work->results + CK_MAX_RESULTS; result++)
        for (uint32_t i = 0; i < result->count; i++)
            if (!view_is_empty(&result->parts[i]))
                return true;
    return false;
}
