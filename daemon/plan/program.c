#include "daemon/plan/program.h"

#include "daemon/fail.h"
#include "daemon/plan/fingerprint.h"
#include "daemon/plan/handles.h"

#include <stdio.h>

#define PROGRAM_BYTES (16u << 10)
#define VALUE_BYTES (2u << 10) /* as described, as rewritten, and in its first plan */

void program_table_init(program_table *table, memory *home)
{
    *table = (program_table){
        .home = home, .lock = PTHREAD_MUTEX_INITIALIZER, .built = PTHREAD_COND_INITIALIZER};
    arena_init(&table->arena, &home->pool);
}

static void unlist(program *self)
{
    if (self->listed) {
        HASH_DEL(self->table->programs, self);
        self->table->count--;
    }
    self->listed = false;
}

static void release_description(ir_program *ir, program_constant *constants)
{
    for (uint32_t i = 0; constants && i < ir->constant_count; i++)
        buffer_release(constants[i].buffer);
    free(constants);
    if (ir)
        ir_program_free(ir);
}

static void destroy(void *object)
{
    program *self = object;
    pthread_mutex_lock(&self->table->lock);
    unlist(self);
    pthread_mutex_unlock(&self->table->lock);

    program_forget_plans(self);
    program_forget_bindings(self);
    program_forget_analysis(self);
    placement_destroy(&self->placement);
    release_description(self->ir, self->constants);
    release_description(self->original, self->original_constants);
    quota_release(self->charge);
    free(self->key);
    free(self);
}

void program_release(program *self)
{
    if (self && atomic_fetch_sub(&self->references, 1) == 1)
        reaper_post(&self->table->home->reaper, &self->destroy);
}

bool program_charge_cache(const program *self, uint64_t bytes, quota_charge **out)
{
    const quota_claim claim = {{[QUOTA_OVERHEAD] = bytes}, .is_cache = true};
    return quota_take(quota_payer(self->charge), &claim, out, NULL) == CK_OK;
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

/* Gives a reference to the listed program with the newcomer's key, which may be the newcomer.
 * NULL if memory ran out. */
static program *intern(program_table *table, program *newcomer)
{
    program *found = NULL;
    pthread_mutex_lock(&table->lock);
    HASH_FIND(hh, table->programs, newcomer->key, newcomer->key_bytes, found);
    if (!found || !reaper_retain_if_alive(&found->references)) {
        if (found)
            unlist(found);
        HASH_ADD_KEYPTR(hh, table->programs, newcomer->key, newcomer->key_bytes, newcomer);
        newcomer->listed = TABLE_ADDED(newcomer);
        newcomer->id = ++table->last_id;
        table->count += newcomer->listed;
        found = newcomer->listed ? program_retain(newcomer) : NULL;
    }
    pthread_mutex_unlock(&table->lock);
    return found;
}

static ck_status describe(program *self, uid_t user, handle_table *handles,
                          Wire__CreateProgram *message, ck_error *err)
{
    CK_TRY(ir_program_parse(message, &self->ir, err));
    CK_TRY(resolve_constants(self, handles, err));
    return make_key(self, user, message, err);
}

static ck_status build(program *self, uid_t user, quota_account *account, ck_error *err)
{
    const uint64_t bytes =
        PROGRAM_BYTES + self->key_bytes + (uint64_t)self->ir->value_count * VALUE_BYTES;
    CK_TRY(quota_take_overhead(account, bytes, &self->charge, err));
    CK_TRY(fingerprint_program(self, err));
    CK_TRY(program_improve(self, user, account, err));
    CK_TRY(program_analyse(self, err));
    CK_TRY(placement_create(self, err));
    return program_prepare(self, err);
}

/* A program that could not be built leaves the table, so that the next client tries afresh. */
static void announce(program *self, ck_status status)
{
    pthread_mutex_lock(&self->table->lock);
    self->outcome.status = status;
    self->is_built = true;
    if (status != CK_OK)
        unlist(self);
    pthread_cond_broadcast(&self->table->built);
    pthread_mutex_unlock(&self->table->lock);
}

static ck_status await(program *self, ck_error *err)
{
    pthread_mutex_lock(&self->table->lock);
    while (!self->is_built)
        pthread_cond_wait(&self->table->built, &self->table->lock);
    pthread_mutex_unlock(&self->table->lock);
    if (self->outcome.status != CK_OK && err)
        *err = self->outcome;
    return self->outcome.status;
}

ck_status program_create(program_table *table, uid_t user, handle_table *handles,
                         Wire__CreateProgram *message, program **out, ck_error *err)
{
    program *self = malloc(sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    *self = (program){.references = 1, .table = table, .destroy = {destroy, self, NULL, NULL}};
    ck_status status = describe(self, user, handles, message, err);
    program *shared = status == CK_OK ? intern(table, self) : NULL;
    if (status == CK_OK && !shared)
        status = fail_no_host_memory(err);
    if (shared == self)
        announce(self, build(self, user, handles->account, &self->outcome));
    program_release(self);
    if (shared)
        status = await(shared, err);
    if (status == CK_OK)
        *out = shared;
    else
        program_release(shared);
    return status;
}
