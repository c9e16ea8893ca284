#include "client/python/native/staging.h"

#include <sys/param.h>

#define SMALLEST_BYTES (UINT64_C(64) << 10)
#define KEPT_BYTES (UINT64_C(1) << 30)

static staging take_at(staging_pool *pool, unsigned index)
{
    const staging taken = pool->idle[index];
    pool->count--;
    memmove(&pool->idle[index], &pool->idle[index + 1], (pool->count - index) * sizeof taken);
    return taken;
}

static void drop_oldest(staging_pool *pool, ck_client *client)
{
    ck_buffer_free(client, take_at(pool, 0).buffer, NULL);
}

void staging_clear(staging_pool *pool, ck_client *client)
{
    while (pool->count)
        drop_oldest(pool, client);
}

/* NULL in a fork child, if the buffer is the parent's. */
static char *memory_of(ck_client *client, ck_buffer buffer)
{
    const ck_tensor first_byte = {.buffer = buffer, .type = CK_U8};
    return ck_tensor_data(client, &first_byte);
}

/* The test also reports an abandoned run's failure, which the next user would otherwise inherit. */
static bool is_free(ck_client *client, staging *self)
{
    if (self->abandoned && ck_wait(client, self->abandoned, 0, NULL) != CK_ERR_TIMEOUT)
        self->abandoned = 0;
    return !self->abandoned;
}

static bool take_idle(staging_pool *pool, ck_client *client, uint64_t bytes, staging *out)
{
    if (pool->count && !memory_of(client, pool->idle[0].buffer))
        staging_clear(pool, client);
    for (unsigned i = pool->count; i-- > 0;) {
        if (pool->idle[i].bytes >= bytes && is_free(client, &pool->idle[i])) {
            *out = take_at(pool, i);
            return true;
        }
    }
    return false;
}

static ck_status create(ck_client *client, uint64_t bytes, staging *out, ck_error *err)
{
    *out = (staging){.bytes = bytes};
    PyThreadState *thread = PyEval_SaveThread();
    const ck_status status = ck_buffer_create(client, CK_SHARED, bytes, &out->buffer, err);
    PyEval_RestoreThread(thread);
    out->memory = memory_of(client, out->buffer);
    return status;
}

bool staging_take(staging_pool *pool, ck_client *client, uint64_t bytes, staging *out)
{
    if (take_idle(pool, client, bytes, out))
        return true;
    /* The new one replaces one that is too small, with room for calls that grow by and by. */
    if (pool->count && is_free(client, &pool->idle[0]))
        drop_oldest(pool, client);
    ck_error err;
    const uint64_t roomy = bytes > KEPT_BYTES / 2 ? bytes : MAX(bytes + bytes / 4, SMALLEST_BYTES);
    ck_status status = create(client, roomy, out, &err);
    if (status == CK_ERR_LIMIT || status == CK_ERR_NO_MEMORY) {
        staging_clear(pool, client);
        status = create(client, MAX(bytes, 1), out, &err);
    }
    return module_check(status, &err);
}

static uint64_t idle_bytes(const staging_pool *pool)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < pool->count; i++)
        bytes += pool->idle[i].bytes;
    return bytes;
}

void staging_give_back(staging_pool *pool, ck_client *client, const staging *used)
{
    if (pool->count == STAGING_KEPT)
        drop_oldest(pool, client);
    pool->idle[pool->count++] = *used;
    while (idle_bytes(pool) > KEPT_BYTES)
        drop_oldest(pool, client);
}
