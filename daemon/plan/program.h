/* A program over real constants, shared by all of one user's clients that describe the same. */
#pragma once

#include "daemon/memory/buffer.h"
#include "daemon/plan/arena.h"
#include "daemon/plan/placement.h"
#include "proto/ir/program.h"
#include "proto/ir/symbol.h"
#include "proto/table.h"

#include <sys/types.h>

typedef struct program_table {
    memory *home;
    arena_set arena;
    pthread_mutex_t lock;
    pthread_cond_t built;
    struct program *programs;
    uint64_t last_id;
    _Atomic uint64_t count;
} program_table;

/* What one choice of the named sizes gives. */
typedef struct binding {
    UT_hash_handle hh;
    quota_charge *charge;
    int64_t sizes[IR_MAX_SIZES];
    uint64_t cost;
    uint64_t scratch_bytes; /* roughly, that a run's intermediate tensors take at once */
    int64_t row_class;      /* runs may share a batch if theirs are equal, and not IR_ROWS_ALONE */
    uint32_t flexible;      /* a bit for each size in which they may then differ */
    ir_shape shapes[];      /* value v's is at v - 1 */
} binding;

typedef struct program_constant {
    buffer *buffer;
    view view;
} program_constant;

typedef struct program {
    uint64_t id;                 /* never reused */
    uint64_t fingerprint;        /* the same in every daemon */
    ir_program *ir;              /* what runs */
    program_constant *constants; /* their views hold only offsets, until a run is pinned */
    placement placement;
    /* What the client described, if that has been rewritten. It says which sizes are valid, and its
     * constants stay so that an equal description still finds this program. */
    ir_program *original;
    program_constant *original_constants;
    /* These have an entry for value v at v - 1. Ops and tensors count from 1, and 0 is none. */
    uint32_t *producer, *last_use; /* the op that gives it, and the last that reads it */
    uint32_t *output_tensor;       /* the run's tensor that it goes to */
    bool *writes_input;            /* it is a cache that an append writes, or a view of one */
    bool *stays_put;               /* it is any cache, or i4, which batches use where it lies */
    bool can_fault;
    bool is_laid_out; /* see layout.h; otherwise its ops work on the runs' own tensors */
    bool batches;     /* several runs can share its steps */

    /* Only the device's thread uses these. */
    binding *bindings, *latest; /* least recent first */
    uint32_t flexible;          /* as in the first binding, which later ones try */
    bool has_flexed;
    struct kept_layout *layouts, *retired;
    int64_t last_sizes[IR_MAX_SIZES];
    uint32_t streak; /* of batches that have had those alone */

    _Atomic uint64_t references;
    program_table *table;
    quota_charge *charge; /* its payer also pays for its plans and arenas */
    uint8_t *key;
    size_t key_bytes;
    bool listed;
    bool is_built;    /* under the table's lock */
    ck_error outcome; /* of building it */
    UT_hash_handle hh;
    reaper_job destroy;
} program;

struct handle_table;

void program_table_init(program_table *table, memory *home);

/* Gives a reference to the program that `message` describes. It overwrites the message's handles.
 * If an equal one is being built, it waits for that. */
ck_status program_create(program_table *table, uid_t user, struct handle_table *handles,
                         Wire__CreateProgram *message, program **out, ck_error *err);

static inline program *program_retain(program *self)
{
    atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
    return self;
}

/* Never slow. NULL is allowed. */
void program_release(program *self);

/* Charges for one more entry in one of its caches. If not, the cache should reuse an entry. */
bool program_charge_cache(const program *self, uint64_t bytes, quota_charge **out);

/* Finds or infers the shapes for these sizes. *out is valid until the next call. */
ck_status program_bind(program *self, const int64_t *sizes, const binding **out, ck_error *err);
void program_forget_bindings(program *self);

/* Whether the runs of one batch must agree on this size. */
static inline bool binding_is_rigid(const ir_program *ir, uint32_t flexible, uint32_t size)
{
    return !ir->sizes[size].function && !(size < IR_SYMBOLS && flexible >> size & 1u);
}

/* Turns the `flexible` sizes into symbols, and those that follow from them. */
ck_status binding_symbols(const ir_program *ir, uint32_t flexible, int64_t *sizes, ck_error *err);

/* Drops all that rests on the constants' addresses. Requires that none of its runs is in flight. */
void program_forget_plans(program *self);

/* Replaces `ir` and `constants` with better ones. Slow, unless there is only one op. */
ck_status program_improve(program *self, uid_t user, quota_account *account, ck_error *err);

/* Works out the fields that describe the values and the ops. */
ck_status program_analyse(program *self, ck_error *err);
void program_forget_analysis(program *self);

/* Whether values in its operands can fail a run. */
bool program_op_can_fault(const ir_op *op);

/* Waits for the kernels that the program's first run will need. */
ck_status program_prepare(const program *self, ck_error *err);

static inline bool program_has_intermediates(const program *self)
{
    return self->ir->op_count > 1;
}
