/* How much memory each user and each client holds, over all devices, and how much they may. Any
 * thread may use these. */
#pragma once

#include <ckclient.h>

#include <pthread.h>
#include <sys/types.h>

typedef enum quota_kind { QUOTA_DEVICE, QUOTA_CONSTANT, QUOTA_PINNED, QUOTA_KINDS } quota_kind;
typedef enum quota_scope { QUOTA_CLIENT, QUOTA_USER, QUOTA_SCOPES } quota_scope;

/* Who pays for a charge. */
typedef enum quota_payers {
    QUOTA_CLIENT_PAYS = 1 << QUOTA_CLIENT,
    QUOTA_USER_PAYS = 1 << QUOTA_USER,
    QUOTA_BOTH_PAY = QUOTA_CLIENT_PAYS | QUOTA_USER_PAYS
} quota_payers;

extern const char *const quota_kind_names[QUOTA_KINDS];

typedef struct quota_limits {
    uint64_t bytes[QUOTA_SCOPES][QUOTA_KINDS]; /* 0 for no limit */
} quota_limits;

typedef struct quota_book {
    quota_limits limits;
    pthread_mutex_t lock;
    struct quota_user *users;
} quota_book;

/* A client's. It lasts as long as its charges. */
typedef struct quota_account quota_account;

/* Bytes that count against an account until the last reference goes. */
typedef struct quota_charge quota_charge;

void quota_book_init(quota_book *self, const quota_limits *limits);

ck_status quota_open(quota_book *book, uid_t user, pid_t process, quota_account **out,
                     ck_error *err);
void quota_close(quota_account *self);

/* In the remaining calls, NULL stands for an account without limits, and for a charge to it. */

ck_status quota_take(quota_account *self, quota_payers payers, quota_kind kind, uint64_t bytes,
                     quota_charge **out, ck_error *err);
quota_charge *quota_retain(quota_charge *self);
void quota_release(quota_charge *self);

/* Refuses a run whose scratch memory alone is past a quota of device memory. It takes no lock. */
ck_status quota_check_scratch(const quota_account *self, uint64_t bytes, ck_error *err);
