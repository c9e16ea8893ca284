/* Where a program's values lie and what is done to them, worked out once for a kind of batch.
 *
 * Each intermediate tensor is the concatenation of the runs' tensors. Sizes in which the runs may
 * differ stay symbols here. A *fixed* task is done once for all runs, on their stacked rows at
 * addresses that do not change, so that its launches can be replayed. Any other has a part for each
 * run, and is planned anew for each batch. */
#pragma once

#include "daemon/plan/run.h"

#define LAYOUT_MAX_SPACES 8

typedef enum layout_style {
    LAYOUT_STACKED, /* for any number of runs, whose inputs are gathered and outputs scattered */
    LAYOUT_ALONE,   /* the same for one run, so that no op needs to be stacked */
    LAYOUT_PINNED   /* for one run on the very same tensors, which are used where they are */
} layout_style;

/* Memory for one tensor of each run, end to end. */
typedef struct store {
    ck_type type;
    int64_t elements;     /* of one run */
    uint32_t first, last; /* tasks that touch it */
    bool is_fixed;        /* a fixed task does */
} store;

typedef enum place_kind {
    PLACE_SETTLED, /* `at` is all there is to know */
    PLACE_STORED,  /* `at` lies in the run's share of the store */
    PLACE_GIVEN,   /* the run's tensor number `index` */
    PLACE_DERIVED  /* a view that a task works out for each run, as number `index` */
} place_kind;

typedef struct place {
    place_kind kind;
    uint32_t index;
    store *store; /* that it lies in, or NULL */
    view at;
} place;

/* How the runs' views of one tensor become one: some axes shrink to 1, and the next takes all rows.
 */
typedef struct stacking {
    uint8_t shrunk; /* a bit for each axis */
    int8_t axis;    /* or IR_NO_AXIS, for a tensor that all rows share */
    int64_t stride;
} stacking;

typedef struct task {
    const ir_op *op;
    const place *tensors[STEP_TENSORS]; /* NULL where absent */
    bool is_fixed;
    int64_t rows; /* of one run; 0 unless it is stacked */
    stacking stacks[STEP_TENSORS];
} task;

typedef struct layout {
    layout_style style;
    task *tasks;
    store *stores;
    place *places;
    uint32_t task_count, store_count, place_count, derived_count;
    /* The products of sizes that fixed stores grow with, as in ir_powers(). */
    uint32_t spaces[LAYOUT_MAX_SPACES], space_count;
} layout;

/* `sizes` has numbers, and for LAYOUT_STACKED maybe symbols. `example` gives a pinned layout its
 * tensors. Whatever the outcome, release *out with layout_destroy(). */
ck_status layout_make(const program *code, layout_style style, const int64_t *sizes,
                      const run *example, layout *out, ck_error *err);
void layout_destroy(layout *self);

/* Fills in a task's rows and stacks, if its op can take the runs' tensors as one. */
bool layout_stack(task *self);

/* A size's value for one run. */
int64_t layout_evaluate(int64_t size, const int64_t *sizes);
