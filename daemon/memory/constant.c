#include "daemon/memory/constant.h"

#include "daemon/fail.h"
#include "daemon/memory/memfd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <uthash.h>
#include <xxhash.h>

/* Hashing and comparing stay in the processor's cache; an upload has a cost for each call. */
#define SCAN_BYTES (UINT64_C(128) << 10)
#define UPLOAD_BYTES (UINT64_C(8) << 20)

typedef struct constant_key {
    uint64_t user, bytes, hash;
} constant_key;

typedef struct constant {
    buffer base;
    int fd;
    constant_key key;
    /* Guarded by constants_lock. It is listed while it loads, so that equal ones wait for it. */
    enum { LOADING, LOADED, FAILED } state;
    bool listed;
    UT_hash_handle hh;
} constant;

static ck_status hash_bytes(int fd, uint64_t bytes, char *piece, uint64_t *hash, ck_error *err)
{
    *hash = 0;
    for (uint64_t at = 0; at < bytes; at += SCAN_BYTES) {
        const uint64_t length = MIN(SCAN_BYTES, bytes - at);
        CK_TRY(memfd_read(fd, at, piece, length, err));
        *hash = XXH3_64bits_withSeed(piece, length, *hash);
    }
    return CK_OK;
}

static bool holds_same_bytes(const constant *self, int fd, char *piece)
{
    char *other = piece + SCAN_BYTES;
    for (uint64_t at = 0; at < self->key.bytes; at += SCAN_BYTES) {
        const uint64_t length = MIN(SCAN_BYTES, self->key.bytes - at);
        if (memfd_read(self->fd, at, piece, length, NULL) != CK_OK ||
            memfd_read(fd, at, other, length, NULL) != CK_OK || memcmp(piece, other, length) != 0)
            return false;
    }
    return true;
}

static ck_status upload(constant *self, char *piece, ck_error *err)
{
    buffer *base = &self->base;
    device *dev = base->home->dev;
    CK_TRY(memory_allocate(base->home, base->bytes, &base->block, err));
    base->address = base->block->address;
    for (uint64_t at = 0; at < base->bytes; at += UPLOAD_BYTES) {
        const uint64_t length = MIN(UPLOAD_BYTES, base->bytes - at);
        CK_TRY(memfd_read(self->fd, at, piece, length, err));
        CK_TRY(dev->ops->upload(dev, base->address + at, piece, length, err));
    }
    base->home->constant_bytes += base->bytes;
    return CK_OK;
}

static void unlist(memory *home, constant *self)
{
    if (self->listed)
        HASH_DEL(home->constants, self);
    self->listed = false;
}

static void destroy(void *object)
{
    constant *self = object;
    memory *home = self->base.home;
    pthread_mutex_lock(&home->constants_lock);
    unlist(home, self);
    pthread_mutex_unlock(&home->constants_lock);
    if (self->base.block)
        pool_free(&home->pool, self->base.block);
    if (self->state == LOADED)
        home->constant_bytes -= self->base.bytes;
    close(self->fd);
    free(self);
}

/* Gives a reference to the constant with the newcomer's key, or lists the newcomer. */
static constant *find_or_list(memory *home, constant *newcomer)
{
    constant *found = NULL;
    pthread_mutex_lock(&home->constants_lock);
    HASH_FIND(hh, home->constants, &newcomer->key, sizeof newcomer->key, found);
    if (found && !reaper_retain_if_alive(&found->base.references)) {
        unlist(home, found);
        found = NULL;
    }
    if (!found) {
        HASH_ADD(hh, home->constants, key, sizeof newcomer->key, newcomer);
        newcomer->listed = true;
    }
    pthread_mutex_unlock(&home->constants_lock);
    return found;
}

static bool await_load(memory *home, const constant *self)
{
    pthread_mutex_lock(&home->constants_lock);
    while (self->state == LOADING)
        pthread_cond_wait(&home->constant_loaded, &home->constants_lock);
    const bool loaded = self->state == LOADED;
    pthread_mutex_unlock(&home->constants_lock);
    return loaded;
}

/* NULL if the newcomer must be loaded. One whose hash merely collides stays unlisted. */
static constant *find_equal(memory *home, constant *newcomer, char *piece)
{
    for (constant *found; (found = find_or_list(home, newcomer));) {
        const bool equal = holds_same_bytes(found, newcomer->fd, piece);
        if (equal && await_load(home, found))
            return found;
        buffer_release(&found->base);
        if (!equal)
            break;
    }
    return NULL;
}

static ck_status load(memory *home, constant *self, char *piece, ck_error *err)
{
    const ck_status status = upload(self, piece, err);
    pthread_mutex_lock(&home->constants_lock);
    self->state = status == CK_OK ? LOADED : FAILED;
    if (status != CK_OK)
        unlist(home, self);
    pthread_cond_broadcast(&home->constant_loaded);
    pthread_mutex_unlock(&home->constants_lock);
    return status;
}

ck_status constant_create(memory *home, uid_t user, int *fd, uint64_t bytes, buffer **out,
                          ck_error *err)
{
    CK_TRY(memfd_check(*fd, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW, bytes, err));
    CK_TRY(pool_check_size(&home->pool, bytes, err));

    char *piece = malloc(UPLOAD_BYTES);
    constant *self = calloc(1, sizeof *self);
    if (!piece || !self) {
        free(piece);
        free(self);
        return fail_no_host_memory(err);
    }
    buffer_init(&self->base, home, RESIDES_CONSTANT, bytes, destroy);
    self->key = (constant_key){.user = user, .bytes = bytes};
    self->fd = *fd;
    *fd = -1;

    ck_status status = hash_bytes(self->fd, bytes, piece, &self->key.hash, err);
    if (status == CK_OK) {
        constant *equal = find_equal(home, self, piece);
        if (!equal)
            status = load(home, self, piece, err);
        if (status == CK_OK)
            *out = equal ? &equal->base : buffer_retain(&self->base);
    }
    buffer_release(&self->base);
    free(piece);
    return status;
}

int constant_file(const buffer *self)
{
    return ((const constant *)self)->fd;
}

ck_status constant_derive(const buffer *source, int fd, uint64_t bytes, buffer **out, ck_error *err)
{
    const uid_t user = (uid_t)((const constant *)source)->key.user;
    const ck_status status = fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) == 0
                                 ? constant_create(source->home, user, &fd, bytes, out, err)
                                 : fail_errno(err, "cannot seal a derived constant");
    if (fd >= 0)
        close(fd);
    return status;
}

void constant_handle_added(buffer *self)
{
    if (self->residence == RESIDES_CONSTANT && self->handles++ > 0)
        self->home->constant_saved += self->bytes;
}

void constant_handle_removed(buffer *self)
{
    if (self->residence == RESIDES_CONSTANT && --self->handles > 0)
        self->home->constant_saved -= self->bytes;
}
