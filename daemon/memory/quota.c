#include "daemon/memory/quota.h"

#include "daemon/fail.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

const char *const quota_kind_names[QUOTA_KINDS] = {"device", "constant", "pinned"};

/* The book's lock guards these two. */
typedef struct quota_user {
    uid_t id;
    uint64_t held[QUOTA_KINDS];
    uint64_t accounts;
    struct quota_user *prev, *next;
} quota_user;

struct quota_account {
    quota_book *book;
    quota_user *user;
    pid_t process;
    uint64_t held[QUOTA_KINDS];
    uint64_t references;
};

struct quota_charge {
    quota_account *account;
    quota_payers payers;
    quota_kind kind;
    uint64_t bytes;
    _Atomic uint64_t references;
};

void quota_book_init(quota_book *self, const quota_limits *limits)
{
    *self = (quota_book){.limits = *limits, .lock = PTHREAD_MUTEX_INITIALIZER};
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

void quota_close(quota_account *self)
{
    if (!self)
        return;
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

static uint64_t *held_by(quota_account *self, quota_scope scope, quota_kind kind)
{
    return scope == QUOTA_CLIENT ? &self->held[kind] : &self->user->held[kind];
}

static ck_status refuse(const quota_account *self, quota_scope scope, quota_kind kind,
                        ck_error *err)
{
    error_prefix(err,
                 "process %d of user %u would pass the %s quota of %" PRIu64 " bytes of %s memory",
                 self->process, self->user->id, scope == QUOTA_CLIENT ? "client" : "user",
                 self->book->limits.bytes[scope][kind], quota_kind_names[kind]);
    return CK_ERR_LIMIT;
}

static ck_status check_room(const quota_charge *wanted, ck_error *err)
{
    quota_account *self = wanted->account;
    for (quota_scope scope = 0; scope < QUOTA_SCOPES; scope++) {
        const uint64_t limit = self->book->limits.bytes[scope][wanted->kind];
        const uint64_t held = *held_by(self, scope, wanted->kind);
        if (wanted->payers >> scope & 1 && limit && wanted->bytes > limit - held) {
            error_set(err, CK_ERR_LIMIT, "%" PRIu64 " are held, and it asks for %" PRIu64 " more",
                      held, wanted->bytes);
            return refuse(self, scope, wanted->kind, err);
        }
    }
    return CK_OK;
}

static void enter(const quota_charge *entry, bool repaid)
{
    for (quota_scope scope = 0; scope < QUOTA_SCOPES; scope++)
        if (entry->payers >> scope & 1)
            *held_by(entry->account, scope, entry->kind) += repaid ? -entry->bytes : entry->bytes;
}

ck_status quota_take(quota_account *self, quota_payers payers, quota_kind kind, uint64_t bytes,
                     quota_charge **out, ck_error *err)
{
    *out = NULL;
    if (!self)
        return CK_OK;
    quota_charge *taken = malloc(sizeof *taken);
    if (!taken)
        return fail_no_host_memory(err);
    *taken = (quota_charge){self, payers, kind, bytes, 1};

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
    quota_close(self->account);
    free(self);
}

ck_status quota_check_scratch(const quota_account *self, uint64_t bytes, ck_error *err)
{
    for (quota_scope scope = 0; self && scope < QUOTA_SCOPES; scope++) {
        const uint64_t limit = self->book->limits.bytes[scope][QUOTA_DEVICE];
        if (limit && bytes > limit) {
            error_set(err, CK_ERR_LIMIT, "the run's intermediate results need %" PRIu64, bytes);
            return refuse(self, scope, QUOTA_DEVICE, err);
        }
    }
    return CK_OK;
}
