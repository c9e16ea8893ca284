/* Published programs: a folder of files, and an index of them. Any thread may use these, and all
 * are slow unless they say otherwise. */
#pragma once

#include "daemon/bundle.h"
#include "daemon/plan/program.h"
#include "daemon/store/name.h"

#define STORE_KEPT_VERSIONS 4 /* of a name, besides those that are open */
#define STORE_MAX_USER_VERSIONS 1024
#define STORE_MAX_VERSIONS 8192 /* so that their list fits in a frame */

typedef struct store {
    const char *path; /* of the state folder */
    _Atomic bool is_open;
    int folder; /* once it is open */
    quota_book *memory_quotas;
    _Atomic uint64_t last_draft;

    /* Held while the folder changes. Changing `versions` takes both locks, and reading it either.
     */
    pthread_mutex_t changing;
    pthread_mutex_t lock;           /* never held for long */
    struct store_version *versions; /* by name, and then the newest first */
    struct store_version *drafts;   /* being written; under `changing` */
} store;

typedef struct store_version {
    store *home;
    char hash[CK_HASH_DIGITS + 1];
    Wire__Manifest *manifest; /* NULL if it cannot be read */
    pthread_mutex_t loading;

    /* These change as `versions` does. */
    store_label label;
    ck_readers readers;
    gid_t group;
    int64_t published_at;
    uint64_t bytes;
    bool is_listed;
    struct store_version *prev, *next;

    /* Under the store's lock. The current version stays loaded, and others while they are held. */
    uint64_t references;
    program *loaded[BACKEND_MAX_DEVICES];
    ck_error damage;
} store_version;

typedef struct store_user {
    uid_t id;
    const gid_t *groups;
    size_t group_count;
} store_user;

/* Creates the folder if need be, and reads the index. Trouble is logged, and each use of the store
 * then tries again. It borrows `path`. */
void store_open(store *self, const char *path, quota_book *memory_quotas);
ck_status store_ensure_open(store *self, ck_error *err);

/* Requires that no version is held. */
void store_close(store *self);

/* The program, which is on that device, becomes the loaded one. Gives a reference. */
ck_status store_publish(store *self, uid_t user, const Wire__Publish *wanted, program *code,
                        uint32_t device_index, store_version **out, ck_error *err);
ck_status store_unpublish(store *self, uid_t user, const char *reference, ck_error *err);

/* Gives a reference to an intact version that the user may read. Never slow once it is open. */
ck_status store_find(store *self, const store_user *user, const char *reference,
                     store_version **out, ck_error *err);

/* Gives a reference to a held version's program on a device. Slow only the first time. */
ck_status store_load(store_version *version, program_table *table, uint32_t device_index,
                     program **out, ck_error *err);

/* Never slow. NULL is allowed in both. */
store_version *store_retain(store_version *version);
void store_release(store_version *version);

/* These fill in the reply's versions: those that the user may read, or one that is held. */
ck_status store_list(store *self, const store_user *user, bundle *room, Wire__Reply *reply,
                     ck_error *err);
ck_status store_describe(store_version *version, bundle *room, Wire__Reply *reply, ck_error *err);
