#include "daemon/memory/constant.h"

#include "daemon/fail.h"
#include "daemon/memory/residency.h"
#include "proto/memfd.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>
#include <xxhash.h>

#define SCAN_BYTES (UINT64_C(128) << 10) /* hashing and comparing stay in the processor's cache */

typedef struct constant {
    buffer base;
    int fd;
    uid_t user;
    uint64_t hash;
    /* Guarded by constants_lock. It is listed before it is read, so that equal ones wait for it. */
    enum { UNLISTED, ARRIVING, STORED } state;
    struct constant *prev, *next;
} constant;

static ck_status hash_bytes(constant *self, char *piece, ck_error *err)
{
    for (uint64_t at = 0; at < self->base.bytes; at += SCAN_BYTES) {
        const uint64_t length = MIN(SCAN_BYTES, self->base.bytes - at);
        CK_TRY(memfd_read(self->fd, at, piece, length, err));
        self->hash = XXH3_64bits_withSeed(piece, length, self->hash);
    }
    return CK_OK;
}

static bool holds_same_bytes(const constant *self, int fd, char *piece)
{
    char *other = piece + SCAN_BYTES;
    for (uint64_t at = 0; at < self->base.bytes; at += SCAN_BYTES) {
        const uint64_t length = MIN(SCAN_BYTES, self->base.bytes - at);
        if (memfd_read(self->fd, at, piece, length, NULL) != CK_OK ||
            memfd_read(fd, at, other, length, NULL) != CK_OK || memcmp(piece, other, length) != 0)
            return false;
    }
    return true;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Those that it finds equal may be. */
static int by_size(const void *one, const void *other)
{
    const constant *a = one, *b = other;
    return a->user != b->user ? COMPARE(a->user, b->user) : COMPARE(a->base.bytes, b->base.bytes);
}

static int by_hash(const void *one, const void *other)
{
    const int order = by_size(one, other);
    return order ? order : COMPARE(((const constant *)one)->hash, ((const constant *)other)->hash);
}

/* The index has the latest for each hash. One that finds no room there is just never merged. */
static void set_indexed(constant *self, bool indexed)
{
    void **index = &self->base.home->stored;
    constant **node =
        (constant **)(indexed ? tsearch(self, index, by_hash) : tfind(self, index, by_hash));
    if (node && indexed)
        *node = self;
    else if (node && *node == self)
        tdelete(self, index, by_hash);
}

static void settle(constant *self, bool stored)
{
    memory *home = self->base.home;
    pthread_mutex_lock(&home->constants_lock);
    if (self->state == ARRIVING)
        DL_DELETE(home->arriving, self);
    if (stored != (self->state == STORED)) {
        home->constant_bytes += stored ? self->base.bytes : -self->base.bytes;
        set_indexed(self, stored);
    }
    self->state = stored ? STORED : UNLISTED;
    pthread_cond_broadcast(&home->constant_settled);
    pthread_mutex_unlock(&home->constants_lock);
}

static void destroy(void *object)
{
    constant *self = object;
    settle(self, false);
    residency_forget(&self->base);
    quota_release(self->base.charge);
    close(self->fd);
    free(self);
}

static bool follows_its_like(const constant *newcomer)
{
    const constant *first = newcomer->base.home->arriving;
    while (first && by_size(first, newcomer) != 0)
        first = first->next;
    return first != newcomer;
}

/* Lists the newcomer, and returns whether an earlier one may be equal to it. */
static bool enlist(constant *newcomer)
{
    memory *home = newcomer->base.home;
    pthread_mutex_lock(&home->constants_lock);
    DL_APPEND(home->arriving, newcomer);
    newcomer->state = ARRIVING;
    const bool may_merge = follows_its_like(newcomer) || tfind(newcomer, &home->stored, by_size);
    pthread_mutex_unlock(&home->constants_lock);
    return may_merge;
}

/* Gives a reference to an earlier one with the newcomer's hash, or NULL. */
static constant *find_match(const constant *newcomer)
{
    memory *home = newcomer->base.home;
    pthread_mutex_lock(&home->constants_lock);
    while (follows_its_like(newcomer))
        pthread_cond_wait(&home->constant_settled, &home->constants_lock);
    constant *const *node = (constant *const *)tfind(newcomer, &home->stored, by_hash);
    constant *match = node && reaper_retain_if_alive(&(*node)->base.references) ? *node : NULL;
    pthread_mutex_unlock(&home->constants_lock);
    return match;
}

static ck_status charge_user(constant *self, quota_account *account, ck_error *err)
{
    const quota_claim stored = {{[QUOTA_CONSTANT] = self->base.bytes, [QUOTA_DESCRIPTORS] = 1},
                                .payers = QUOTA_USER_PAYS};
    return memory_charge(self->base.home, account, &stored, &self->base.charge, err);
}

/* A user pays before anything is read, unless it may turn out to cost nothing. */
static ck_status admit(constant *self, quota_account *account, char *piece, buffer **out,
                       ck_error *err)
{
    const bool may_merge = enlist(self);
    if (!may_merge)
        CK_TRY(charge_user(self, account, err));
    CK_TRY(hash_bytes(self, piece, err));
    if (may_merge) {
        constant *match = find_match(self);
        if (match) {
            settle(self, false); /* later ones need not wait for the comparison */
            if (holds_same_bytes(match, self->fd, piece)) {
                *out = &match->base;
                return CK_OK;
            }
            buffer_release(&match->base);
            enlist(self);
        }
        CK_TRY(charge_user(self, account, err));
    }
    settle(self, true);
    *out = buffer_retain(&self->base);
    return CK_OK;
}

ck_status constant_create_for(memory *home, uid_t user, quota_account *account, int *fd,
                              uint64_t bytes, buffer **out, ck_error *err)
{
    CK_TRY(memfd_check(*fd, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW, bytes, err));
    CK_TRY(pool_check_size(&home->pool, bytes, err));

    char *piece = malloc(2 * SCAN_BYTES);
    constant *self = calloc(1, sizeof *self);
    if (!piece || !self) {
        free(piece);
        free(self);
        return fail_no_host_memory(err);
    }
    buffer_init(&self->base, home, RESIDES_CONSTANT, bytes, destroy);
    self->user = user;
    self->fd = *fd;
    *fd = -1;

    const ck_status status = admit(self, account, piece, out, err);
    if (status != CK_OK)
        settle(self, false);
    buffer_release(&self->base);
    free(piece);
    return status;
}

int constant_file(const buffer *self)
{
    return ((const constant *)self)->fd;
}

uint64_t constant_hash(const buffer *self)
{
    return ((const constant *)self)->hash;
}

static ck_status create_and_close(memory *home, uid_t user, quota_account *account, int fd,
                                  uint64_t bytes, buffer **out, ck_error *err)
{
    const ck_status status = constant_create_for(home, user, account, &fd, bytes, out, err);
    if (fd >= 0)
        close(fd);
    return status;
}

ck_status constant_copy(const buffer *source, memory *home, quota_account *account, buffer **out,
                        ck_error *err)
{
    const int fd = fcntl(constant_file(source), F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return fail_errno(err, "cannot copy a constant's descriptor");
    return create_and_close(home, ((const constant *)source)->user, account, fd, source->bytes, out,
                            err);
}

ck_status constant_derive(memory *home, uid_t user, quota_account *account, int fd, uint64_t bytes,
                          buffer **out, ck_error *err)
{
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        return create_and_close(home, user, account, fd, bytes, out, err);
    const ck_status status = fail_errno(err, "cannot seal a derived constant");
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
