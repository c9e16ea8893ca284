#include "daemon/plan/handles.h"

#include "daemon/fail.h"
#include "daemon/memory/constant.h"

#include <inttypes.h>

typedef struct handle {
    uint64_t id;
    buffer *buffer;
    program *program;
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

static void drop(handle *entry)
{
    if (entry->buffer)
        constant_handle_removed(entry->buffer);
    buffer_release(entry->buffer);
    program_release(entry->program);
    free(entry);
}

void handles_destroy(handle_table *table)
{
    handle *entry = table->live;
    HASH_CLEAR(hh, table->live);
    for (handle *next; entry; entry = next) {
        next = entry->hh.next;
        drop(entry);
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
    handle *entry = malloc(sizeof *entry);
    if (!entry) {
        buffer_release(a_buffer);
        program_release(a_program);
        return fail_no_host_memory(err);
    }
    *entry = (handle){.id = id, .buffer = a_buffer, .program = a_program};
    if (a_buffer)
        constant_handle_added(a_buffer);
    pthread_mutex_lock(&table->lock);
    HASH_ADD(hh, table->live, id, sizeof id, entry);
    pthread_mutex_unlock(&table->lock);
    return CK_OK;
}

void handles_release(handle_table *table, uint64_t id)
{
    pthread_mutex_lock(&table->lock);
    handle *entry = find(table, id);
    if (entry) {
        HASH_DEL(table->live, entry);
        drop(entry);
    }
    pthread_mutex_unlock(&table->lock);
}

ck_status handles_find_buffer(handle_table *table, uint64_t id, const char *name, buffer **out,
                              ck_error *err)
{
    pthread_mutex_lock(&table->lock);
    const handle *entry = find(table, id);
    *out = entry && entry->buffer ? buffer_retain(entry->buffer) : NULL;
    pthread_mutex_unlock(&table->lock);
    if (!*out)
        return ck_fail(err, CK_ERR_HANDLE, "%s: unknown buffer handle %" PRIu64, name, id);
    return CK_OK;
}

ck_status handles_find_program(handle_table *table, uint64_t id, program **out, ck_error *err)
{
    pthread_mutex_lock(&table->lock);
    const handle *entry = find(table, id);
    *out = entry && entry->program ? program_retain(entry->program) : NULL;
    pthread_mutex_unlock(&table->lock);
    if (!*out)
        return ck_fail(err, CK_ERR_HANDLE, "unknown program handle %" PRIu64, id);
    return CK_OK;
}
