/* A program over real constants, shared by all of one user's clients that describe the same. */
#pragma once

#include "daemon/memory/buffer.h"
#include "proto/ir/program.h"

#include <sys/types.h>
#include <uthash.h>

typedef struct program_table {
    memory *home;
    pthread_mutex_t lock;
    struct program *programs;
    uint64_t last_id;
    _Atomic uint64_t count;
} program_table;

/* What one choice of the named sizes gives. */
typedef struct binding {
    struct binding *prev, *next;
    int64_t sizes[IR_MAX_SIZES];
    uint64_t cost;
    int64_t row_class; /* as ir_row_class() */
    ir_shape shapes[]; /* value v's is at v - 1 */
} binding;

typedef struct program_constant {
    buffer *buffer;
    view view;
} program_constant;

typedef struct program {
    uint64_t id; /* never reused */
    ir_program *ir;
    program_constant *constants;
    uint32_t *last_use;   /* at v - 1: the number, from 1, of the last op to read value v; or 0 */
    bool batches_by_rows; /* several runs can share its steps */

    binding *bindings; /* most recent first; only the device's thread uses them */
    size_t binding_count;

    _Atomic uint64_t references;
    program_table *table;
    uint8_t *key;
    size_t key_bytes;
    bool listed;
    UT_hash_handle hh;
    reaper_job destroy;
} program;

struct handle_table;

void program_table_init(program_table *table, memory *home);

/* Gives a reference to the program that `message` describes. It overwrites the message's handles.
 */
ck_status program_create(program_table *table, uid_t user, struct handle_table *handles,
                         Wire__CreateProgram *message, program **out, ck_error *err);

static inline program *program_retain(program *self)
{
    atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
    return self;
}

/* Never slow. NULL is allowed. */
void program_release(program *self);

/* Finds or infers the shapes for these sizes. *out is valid until the next call. */
ck_status program_bind(program *self, const int64_t *sizes, const binding **out, ck_error *err);
