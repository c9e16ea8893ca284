/* What each user and each client holds, against the limits. Any thread may use these. */
#pragma once

#include "daemon/memory/pool.h"

#include <sys/types.h>

typedef enum quota_kind {
    QUOTA_CONNECTIONS,
    QUOTA_DESCRIPTORS,
    QUOTA_MAPPINGS,
    QUOTA_OVERHEAD,
    QUOTA_CONSTANT,
    QUOTA_PINNED,
    QUOTA_DEVICE,
    QUOTA_KINDS
} quota_kind;

typedef enum quota_payers { QUOTA_BOTH_PAY, QUOTA_USER_PAYS, QUOTA_CLIENT_PAYS } quota_payers;

typedef struct quota_claim {
    uint64_t of[QUOTA_KINDS];
    const pool *pool; /* that device memory comes from */
    quota_payers payers;
    /* For what only saves time: it may take no more than the first half of a limit. */
    bool is_cache;
} quota_claim;

/* Device memory has an entry for each pool. */
typedef struct quota_tally {
    uint64_t held[QUOTA_DEVICE + BACKEND_MAX_DEVICES];
} quota_tally;

typedef struct quota_book {
    pthread_mutex_t lock;
    struct quota_user *users;
    quota_tally total;
    const pool *pools[BACKEND_MAX_DEVICES];
} quota_book;

/* A client's. It lasts as long as its charges. */
typedef struct quota_account quota_account;

/* A claim that counts against an account until the last reference goes. */
typedef struct quota_charge quota_charge;

void quota_book_init(quota_book *self);

ck_status quota_open(quota_book *book, uid_t user, pid_t process, quota_account **out,
                     ck_error *err);

/* Charges for a connection, its socket and its ring, until the account is closed. */
ck_status quota_connect(quota_account *self, ck_error *err);

/* In the remaining calls, NULL stands for an account without limits, and for a charge to it. */

void quota_close(quota_account *self);

/* Takes all of the claim, or none. */
ck_status quota_take(quota_account *self, const quota_claim *wanted, quota_charge **out,
                     ck_error *err);
quota_charge *quota_retain(quota_charge *self);
void quota_release(quota_charge *self);

/* For the daemon's own memory. */
static inline ck_status quota_take_overhead(quota_account *self, uint64_t bytes, quota_charge **out,
                                            ck_error *err)
{
    return quota_take(self, &(quota_claim){{[QUOTA_OVERHEAD] = bytes}}, out, err);
}

/* Valid while the charge is. */
quota_account *quota_payer(const quota_charge *self);

/* What the client itself holds. */
uint64_t quota_held(quota_account *self, quota_kind kind);

bool quota_same_user(const quota_account *a, const quota_account *b);

/* Refuses a run whose scratch memory alone is past a limit on device memory. It takes no lock. */
ck_status quota_check_scratch(const quota_account *self, const pool *from, uint64_t bytes,
                              ck_error *err);
