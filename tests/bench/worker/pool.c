#include "tests/bench/worker/pool.h"

#include "client/check/check.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum { FILLERS = 8 };

typedef struct share {
    pthread_t thread;
    char *data;
    ck_type type;
    size_t count;
    uint64_t seed;
} share;

void *pool_allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        err(1, "%zu bytes", bytes);
    return memory;
}

static void *fill_share(void *argument)
{
    const share *mine = argument;
    check_fill(mine->data, mine->type, mine->count, mine->seed);
    return NULL;
}

/* Nothing repeats: were a row of a also one of b, their product would dwarf all others. */
static void fill(char *data, ck_type type, size_t bytes)
{
    share shares[FILLERS];
    for (size_t i = 0; i < FILLERS; i++) {
        shares[i] = (share){.data = data + i * (bytes / FILLERS),
                            .type = type,
                            .count = bytes / FILLERS * 8 / ck_type_bits(type),
                            .seed = (uint64_t)type * FILLERS + i};
        errno = pthread_create(&shares[i].thread, NULL, fill_share, &shares[i]);
        if (errno)
            err(1, "starting a thread");
    }
    for (size_t i = 0; i < FILLERS; i++)
        pthread_join(shares[i].thread, NULL);
}

ck_status pool_reserve(pool *ring, ck_type type, size_t bytes, ck_error *error)
{
    ring->circle = bytes;
    if (bytes <= ring->capacity)
        return CK_OK;

    /* One that has grown once leaves room for similar problems, since filling takes long. */
    const uint64_t old = ring->buffer;
    const size_t capacity = roundup(bytes + (old ? bytes / 64 : 0), POOL_ALIGNMENT);
    free(ring->mirror);
    *ring = (pool){.circle = bytes};
    if (old)
        CK_TRY(side_free(old, error));
    CK_TRY(side_allocate(capacity, &ring->buffer, error));
    if (type) {
        ring->mirror = pool_allocate(capacity);
        fill(ring->mirror, type, capacity);
        CK_TRY(side_write((place){ring->buffer}, ring->mirror, capacity, error));
    }
    ring->capacity = capacity;
    return CK_OK;
}

place pool_take(pool *ring, size_t bytes)
{
    const size_t offset = ring->cursor + bytes <= ring->circle ? ring->cursor : 0;
    ring->cursor = roundup(offset + bytes, POOL_ALIGNMENT);
    return (place){ring->buffer, offset};
}
