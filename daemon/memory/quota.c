#include "daemon/memory/quota.h"

#include "daemon/fail.h"
#include "daemon/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

typedef enum scope { CLIENT, USER, EVERYONE, SCOPES } scope;

#define UNLIMITED LIMIT_COUNT

static const limit_id limits[QUOTA_KINDS][SCOPES] = {
    [QUOTA_CONNECTIONS] = {UNLIMITED, LIMIT_USER_CONNECTIONS, UNLIMITED},
    [QUOTA_DESCRIPTORS] = {UNLIMITED, LIMIT_USER_DESCRIPTORS, UNLIMITED},
    [QUOTA_MAPPINGS] = {UNLIMITED, LIMIT_USER_MAPPINGS, UNLIMITED},
    [QUOTA_OVERHEAD] = {UNLIMITED, LIMIT_USER_OVERHEAD, UNLIMITED},
    [QUOTA_CONSTANT] = {LIMIT_CLIENT_CONSTANT, LIMIT_USER_CONSTANT, UNLIMITED},
    [QUOTA_PINNED] = {LIMIT_CLIENT_PINNED, LIMIT_USER_PINNED, LIMIT_TOTAL_PINNED},
    [QUOTA_DEVICE] = {LIMIT_CLIENT_DEVICE, LIMIT_USER_DEVICE, UNLIMITED},
};

/* The book's lock guards these two. */
typedef struct quota_user {
    uid_t id;
    quota_tally tally;
    uint64_t accounts;
    struct quota_user *prev, *next;
} quota_user;

struct quota_account {
    quota_book *book;
    quota_user *user;
    pid_t process;
    quota_tally tally;
    quota_charge *connection;
    uint64_t references;
};

struct quota_charge {
    quota_account *account;
    quota_claim claim;
    _Atomic uint64_t references;
};

void quota_book_init(quota_book *self)
{
    *self = (quota_book){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static quota_user *join_user(quota_book *book, uid_t id)
{
    quota_user *found;
    pthread_mutex_lock(&book->lock);
    DL_SEARCH_SCALAR(book->users, found, id, id);
    if (!found && (found = calloc(1, sizeof *found))) {
        found->id = id;
        DL_APPEND(book->users, found);
    }
    if (found)
        found->accounts++;
    pthread_mutex_unlock(&book->lock);
    return found;
}

ck_status quota_open(quota_book *book, uid_t user, pid_t process, quota_account **out,
                     ck_error *err)
{
    quota_account *self = malloc(sizeof *self);
    quota_user *owner = self ? join_user(book, user) : NULL;
    if (!owner) {
        free(self);
        return fail_no_host_memory(err);
    }
    *self = (quota_account){.book = book, .user = owner, .process = process, .references = 1};
    *out = self;
    return CK_OK;
}

ck_status quota_connect(quota_account *self, ck_error *err)
{
    static const quota_claim each = {
        {[QUOTA_CONNECTIONS] = 1, [QUOTA_DESCRIPTORS] = 1, [QUOTA_MAPPINGS] = 1}};
    return quota_take(self, &each, &self->connection, err);
}

static void let_go(quota_account *self)
{
    quota_book *book = self->book;
    pthread_mutex_lock(&book->lock);
    if (--self->references == 0) {
        if (--self->user->accounts == 0) {
            DL_DELETE(book->users, self->user);
            free(self->user);
        }
        free(self);
    }
    pthread_mutex_unlock(&book->lock);
}

void quota_close(quota_account *self)
{
    if (!self)
        return;
    quota_release(self->connection);
    let_go(self);
}

static size_t index_of_pool(quota_book *book, const pool *wanted)
{
    size_t index = 0;
    while (book->pools[index] && book->pools[index] != wanted)
        index++;
    book->pools[index] = wanted;
    return index;
}

/* NULL if the charge does not count there. */
static uint64_t *entry_for(const quota_charge *charge, quota_kind kind, scope within)
{
    const quota_claim *claim = &charge->claim;
    quota_account *self = charge->account;
    if (!claim->of[kind] ||
        claim->payers == (within == CLIENT ? QUOTA_USER_PAYS : QUOTA_CLIENT_PAYS))
        return NULL;
    quota_tally *const tallies[SCOPES] = {&self->tally, &self->user->tally, &self->book->total};
    return &tallies[within]
                ->held[kind + (kind == QUOTA_DEVICE ? index_of_pool(self->book, claim->pool) : 0)];
}

static ck_status refuse(const quota_charge *wanted, quota_kind kind, scope within, uint64_t limit,
                        ck_error *err)
{
    static const char *const holders[SCOPES] = {"it holds", "the user holds", "all users hold"};
    error_set(err, CK_ERR_LIMIT, "process %d of user %u asks for %" PRIu64 " more, and %s %" PRIu64,
              wanted->account->process, wanted->account->user->id, wanted->claim.of[kind],
              holders[within], *entry_for(wanted, kind, within));
    return limit_refuse(limits[kind][within], limit, err);
}

static ck_status check_room(const quota_charge *wanted, ck_error *err)
{
    const quota_claim *claim = &wanted->claim;
    for (quota_kind kind = 0; kind < QUOTA_KINDS; kind++) {
        for (scope within = 0; within < SCOPES; within++) {
            const uint64_t *held = entry_for(wanted, kind, within);
            if (!held || limits[kind][within] == UNLIMITED)
                continue;
            const uint64_t limit =
                limit_in_pool(limits[kind][within], claim->pool ? claim->pool->cap : 0);
            const uint64_t usable = claim->is_cache ? limit / 2 : limit;
            if (claim->of[kind] > usable - MIN(*held, usable))
                return refuse(wanted, kind, within, limit, err);
        }
    }
    return CK_OK;
}

static void enter(const quota_charge *charge, bool repaid)
{
    for (quota_kind kind = 0; kind < QUOTA_KINDS; kind++) {
        for (scope within = 0; within < SCOPES; within++) {
            uint64_t *held = entry_for(charge, kind, within);
            if (held)
                *held += repaid ? -charge->claim.of[kind] : charge->claim.of[kind];
        }
    }
}

ck_status quota_take(quota_account *self, const quota_claim *wanted, quota_charge **out,
                     ck_error *err)
{
    *out = NULL;
    if (!self)
        return CK_OK;
    quota_charge *taken = malloc(sizeof *taken);
    if (!taken)
        return fail_no_host_memory(err);
    *taken = (quota_charge){self, *wanted, 1};

    pthread_mutex_lock(&self->book->lock);
    const ck_status status = check_room(taken, err);
    if (status == CK_OK) {
        enter(taken, false);
        self->references++;
        *out = taken;
    } else {
        free(taken);
    }
    pthread_mutex_unlock(&self->book->lock);
    return status;
}

quota_charge *quota_retain(quota_charge *self)
{
    if (self)
        self->references++;
    return self;
}

void quota_release(quota_charge *self)
{
    if (!self || --self->references > 0)
        return;
    pthread_mutex_lock(&self->account->book->lock);
    enter(self, true);
    pthread_mutex_unlock(&self->account->book->lock);
    let_go(self->account);
    free(self);
}

quota_account *quota_payer(const quota_charge *self)
{
    return self ? self->account : NULL;
}

uint64_t quota_held(quota_account *self, quota_kind kind)
{
    if (!self)
        return 0;
    pthread_mutex_lock(&self->book->lock);
    uint64_t sum = 0;
    for (size_t i = 0; i < (kind == QUOTA_DEVICE ? BACKEND_MAX_DEVICES : 1); i++)
        sum += self->tally.held[kind + i];
    pthread_mutex_unlock(&self->book->lock);
    return sum;
}

bool quota_same_user(const quota_account *a, const quota_account *b)
{
    return a && b ? a->user == b->user : a == b;
}

ck_status quota_check_scratch(const quota_account *self, const pool *from, uint64_t bytes,
                              ck_error *err)
{
    for (scope within = CLIENT; self && within <= USER; within++) {
        const uint64_t limit = limit_in_pool(limits[QUOTA_DEVICE][within], from->cap);
        if (bytes > limit) {
            error_set(err, CK_ERR_LIMIT, "the run's intermediate results need %" PRIu64, bytes);
            return limit_refuse(limits[QUOTA_DEVICE][within], limit, err);
        }
    }
    return CK_OK;
}
