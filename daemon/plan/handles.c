#include "daemon/plan/handles.h"

#include "daemon/fail.h"
#include "daemon/memory/constant.h"
#include "daemon/plan/recipe.h"
#include "daemon/store/store.h"

#include <inttypes.h>

#define HANDLE_BYTES 512 /* with its buffer's records */

typedef struct handle {
    holding held;
    quota_charge *overhead;
    UT_hash_handle hh;
} handle;

void handles_init(handle_table *table)
{
    *table = (handle_table){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static handle *find(handle_table *table, uint64_t id)
{
    handle *found = NULL;
    HASH_FIND(hh, table->live, &id, sizeof id, found);
    return found;
}

void holding_release(holding *self)
{
    buffer_release(self->buffer);
    quota_release(self->charge);
    program_release(self->program);
    recipe_release(self->recipe);
    store_release(self->published);
}

static holding retain(const holding *self)
{
    return (holding){self->id,
                     self->buffer ? buffer_retain(self->buffer) : NULL,
                     quota_retain(self->charge),
                     self->program ? program_retain(self->program) : NULL,
                     recipe_retain(self->recipe),
                     store_retain(self->published)};
}

static void drop(handle_table *table, handle *entry)
{
    if (entry->held.buffer) {
        constant_handle_removed(entry->held.buffer);
        table->device_buffers -= entry->held.buffer->residence == RESIDES_DEVICE;
    }
    holding_release(&entry->held);
    quota_release(entry->overhead);
    free(entry);
}

void handles_destroy(handle_table *table)
{
    handle *entry = table->live;
    HASH_CLEAR(hh, table->live);
    for (handle *next; entry; entry = next) {
        next = entry->hh.next;
        drop(table, entry);
    }
}

ck_status handles_check_new(handle_table *table, uint64_t id, ck_error *err)
{
    pthread_mutex_lock(&table->lock);
    const bool taken = find(table, id) != NULL;
    const size_t count = HASH_COUNT(table->live);
    pthread_mutex_unlock(&table->lock);
    if (id == 0)
        return ck_fail(err, CK_ERR_HANDLE, "0 cannot be a handle");
    if (taken)
        return ck_fail(err, CK_ERR_HANDLE, "handle %" PRIu64 " is already in use", id);
    if (count >= HANDLES_MAX)
        return ck_fail(err, CK_ERR_LIMIT, "a client may hold at most %d buffers and programs",
                       HANDLES_MAX);
    return CK_OK;
}

ck_status handles_add(handle_table *table, uint64_t id, buffer *a_buffer, program *a_program,
                      ck_error *err)
{
    return handles_hold(table, &(holding){.id = id, .buffer = a_buffer, .program = a_program}, err);
}

ck_status handles_hold(handle_table *table, holding *added, ck_error *err)
{
    handle *entry = malloc(sizeof *entry);
    const ck_status status =
        entry ? quota_take_overhead(table->account, HANDLE_BYTES, &entry->overhead, err)
              : fail_no_host_memory(err);
    if (status != CK_OK) {
        free(entry);
        holding_release(added);
        return status;
    }
    entry->held = *added;
    if (added->buffer) {
        constant_handle_added(added->buffer);
        table->device_buffers += added->buffer->residence == RESIDES_DEVICE;
    }
    pthread_mutex_lock(&table->lock);
    HASH_ADD(hh, table->live, held.id, sizeof added->id, entry);
    const bool is_held = TABLE_ADDED(entry);
    pthread_mutex_unlock(&table->lock);
    if (is_held)
        return CK_OK;
    drop(table, entry);
    return fail_no_host_memory(err);
}

bool handles_has(handle_table *table, uint64_t id)
{
    pthread_mutex_lock(&table->lock);
    const bool found = find(table, id) != NULL;
    pthread_mutex_unlock(&table->lock);
    return found;
}

bool handles_find(handle_table *table, uint64_t id, holding *out)
{
    pthread_mutex_lock(&table->lock);
    const handle *entry = find(table, id);
    if (entry)
        *out = retain(&entry->held);
    pthread_mutex_unlock(&table->lock);
    return entry != NULL;
}

ck_status handles_list(handle_table *table, holding **out, size_t *count, ck_error *err)
{
    pthread_mutex_lock(&table->lock);
    *out = calloc(HASH_COUNT(table->live) + 1, sizeof **out);
    *count = 0;
    for (const handle *each = table->live; *out && each; each = each->hh.next)
        (*out)[(*count)++] = retain(&each->held);
    pthread_mutex_unlock(&table->lock);
    return *out ? CK_OK : fail_no_host_memory(err);
}

void handles_release(handle_table *table, uint64_t id)
{
    pthread_mutex_lock(&table->lock);
    handle *entry = find(table, id);
    if (entry) {
        HASH_DEL(table->live, entry);
        drop(table, entry);
    }
    pthread_mutex_unlock(&table->lock);
}

ck_status handles_find_buffer(handle_table *table, uint64_t id, const char *name, buffer **out,
                              ck_error *err)
{
    pthread_mutex_lock(&table->lock);
    const handle *entry = find(table, id);
    *out = entry && entry->held.buffer ? buffer_retain(entry->held.buffer) : NULL;
    pthread_mutex_unlock(&table->lock);
    if (!*out)
        return ck_fail(err, CK_ERR_HANDLE, "%s: unknown buffer handle %" PRIu64, name, id);
    return CK_OK;
}

ck_status handles_find_program(handle_table *table, uint64_t id, program **out, ck_error *err)
{
    pthread_mutex_lock(&table->lock);
    const handle *entry = find(table, id);
    *out = entry && entry->held.program ? program_retain(entry->held.program) : NULL;
    pthread_mutex_unlock(&table->lock);
    if (!*out)
        return ck_fail(err, CK_ERR_HANDLE, "unknown program handle %" PRIu64, id);
    return CK_OK;
}
