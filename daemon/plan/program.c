#include "daemon/plan/program.h"

#include "daemon/fail.h"
#include "daemon/plan/handles.h"

#include <stdio.h>
#include <sys/param.h>
#include <utlist.h>

#define MAX_BATCHED_OPS 64 /* a batch has views for each op of each run */
#define MAX_BINDINGS 64
#define MAX_BINDINGS_BYTES (4u << 20)

void program_table_init(program_table *table, memory *home)
{
    *table = (program_table){.home = home, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void unlist(program *self)
{
    if (self->listed) {
        HASH_DEL(self->table->programs, self);
        self->table->count--;
    }
    self->listed = false;
}

static void destroy(void *object)
{
    program *self = object;
    pthread_mutex_lock(&self->table->lock);
    unlist(self);
    pthread_mutex_unlock(&self->table->lock);

    binding *bound, *next;
    DL_FOREACH_SAFE (self->bindings, bound, next)
        free(bound);
    for (uint32_t i = 0; self->constants && i < self->ir->constant_count; i++)
        buffer_release(self->constants[i].buffer);
    if (self->ir)
        ir_program_free(self->ir);
    free(self->constants);
    free(self->last_use);
    free(self->key);
    free(self);
}

void program_release(program *self)
{
    if (self && atomic_fetch_sub(&self->references, 1) == 1)
        reaper_post(&self->table->home->reaper, &self->destroy);
}

static ck_status resolve_constants(program *self, handle_table *handles, ck_error *err)
{
    self->constants = calloc(self->ir->constant_count + 1, sizeof *self->constants);
    if (!self->constants)
        return fail_no_host_memory(err);
    for (uint32_t i = 0; i < self->ir->constant_count; i++) {
        const ck_tensor *tensor = &self->ir->constants[i];
        program_constant *resolved = &self->constants[i];
        char name[32];
        snprintf(name, sizeof name, "constant %u", i);
        CK_TRY(handles_find_buffer(handles, tensor->buffer, name, &resolved->buffer, err));
        if (resolved->buffer->residence != RESIDES_CONSTANT)
            return ck_fail(err, CK_ERR_INVALID, "%s: its buffer is not a constant one", name);
        uint64_t extent = 0;
        CK_TRY(buffer_view(resolved->buffer, tensor, name, &resolved->view, &extent, err));
    }
    return CK_OK;
}

static ck_status analyse(program *self, ck_error *err)
{
    const ir_program *ir = self->ir;
    self->last_use = calloc(ir_value_count(ir), sizeof *self->last_use);
    if (!self->last_use)
        return fail_no_host_memory(err);
    self->batches_by_rows = ir->output_count == 1 && ir->op_count <= MAX_BATCHED_OPS;
    for (uint32_t op = 0; op < ir->op_count; op++) {
        unsigned constant_operands = 0;
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
            const ck_value value = ir->ops[op].operands[i];
            if (value != 0)
                self->last_use[value - 1] = op + 1;
            if (value > ir->input_count && value <= ir->input_count + ir->constant_count)
                constant_operands |= 1u << i;
        }
        self->batches_by_rows &= ir_op_batches_by_rows(&ir->ops[op], constant_operands);
    }
    return CK_OK;
}

/* The key is the description itself, with what is one client's own replaced by what is shared. */
static ck_status make_key(program *self, uid_t user, Wire__CreateProgram *message, ck_error *err)
{
    message->handle = user;
    for (uint32_t i = 0; i < self->ir->constant_count; i++)
        message->constants[i]->buffer = self->constants[i].buffer->id;
    self->key_bytes = wire__create_program__get_packed_size(message);
    self->key = malloc(self->key_bytes);
    if (!self->key)
        return fail_no_host_memory(err);
    wire__create_program__pack(message, self->key);
    return CK_OK;
}

/* Gives a reference to the listed program with the newcomer's key, which may be the newcomer. */
static program *intern(program_table *table, program *newcomer)
{
    program *found = NULL;
    pthread_mutex_lock(&table->lock);
    HASH_FIND(hh, table->programs, newcomer->key, newcomer->key_bytes, found);
    if (!found || !reaper_retain_if_alive(&found->references)) {
        if (found)
            unlist(found);
        HASH_ADD_KEYPTR(hh, table->programs, newcomer->key, newcomer->key_bytes, newcomer);
        newcomer->listed = true;
        newcomer->id = ++table->last_id;
        table->count++;
        found = program_retain(newcomer);
    }
    pthread_mutex_unlock(&table->lock);
    return found;
}

static ck_status build(program *self, uid_t user, handle_table *handles,
                       Wire__CreateProgram *message, ck_error *err)
{
    CK_TRY(ir_program_parse(message, &self->ir, err));
    CK_TRY(resolve_constants(self, handles, err));
    CK_TRY(analyse(self, err));
    return make_key(self, user, message, err);
}

ck_status program_create(program_table *table, uid_t user, handle_table *handles,
                         Wire__CreateProgram *message, program **out, ck_error *err)
{
    program *self = malloc(sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    *self = (program){.references = 1, .table = table, .destroy = {destroy, self, NULL, NULL}};
    const ck_status status = build(self, user, handles, message, err);
    if (status == CK_OK)
        *out = intern(table, self);
    program_release(self);
    return status;
}

/* Takes the least recent binding out of a full cache, or else makes a new one. */
static binding *vacant_binding(program *self)
{
    const size_t bytes = sizeof(binding) + ir_value_count(self->ir) * sizeof(ir_shape);
    if (!self->bindings || self->binding_count < MIN(MAX_BINDINGS, MAX_BINDINGS_BYTES / bytes))
        return malloc(bytes);
    binding *oldest = self->bindings->prev;
    DL_DELETE(self->bindings, oldest);
    self->binding_count--;
    return oldest;
}

ck_status program_bind(program *self, const int64_t *sizes, const binding **out, ck_error *err)
{
    const size_t sizes_bytes = self->ir->size_count * sizeof *sizes;
    binding *bound;
    DL_FOREACH (self->bindings, bound)
        if (memcmp(bound->sizes, sizes, sizes_bytes) == 0)
            break;

    if (bound) {
        DL_DELETE(self->bindings, bound);
    } else {
        bound = vacant_binding(self);
        if (!bound)
            return fail_no_host_memory(err);
        memcpy(bound->sizes, sizes, sizes_bytes);
        const ck_status status = ir_infer(self->ir, sizes, bound->shapes, &bound->cost, err);
        if (status != CK_OK) {
            free(bound);
            return status;
        }
        bound->row_class =
            self->batches_by_rows ? ir_row_class(self->ir, bound->shapes) : IR_ROWS_ALONE;
        self->binding_count++;
    }
    DL_PREPEND(self->bindings, bound);
    *out = bound;
    return CK_OK;
}
