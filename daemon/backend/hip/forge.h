/* Makes a kernel ready to launch: from the cache, or compiled and then checked. Any thread may use
 * it. */
#pragma once

#include "daemon/backend/hip/cache.h"
#include "daemon/backend/hip/check.h"
#include "daemon/backend/hip/family.h"

#include <pthread.h>

typedef struct forge {
    check_room room; /* first, so that `lend` can find the rest */
    const gpu *gpu;
    cache *cache;
    _Atomic bool stopping; /* compilers are killed once it is set */

    /* A kernel that is loaded for good, or NULL. Checks borrow those. */
    const kernel *(*find_general)(struct forge *self, const kernel_spec *spec);

    pthread_mutex_t check_lock;
    kernel lent[FAMILY_MAX_GENERAL + 1]; /* to the check in progress, and not checked themselves */
    size_t lent_count;
} forge;

/* The forge has only its `gpu` and `find_general` set. Close it even if this fails. */
ck_status forge_open(forge *self, const char *cache_dir, ck_error *err);
void forge_close(forge *self);

void forge_set_target(forge *self, const target *path);

/* Loads a kernel that has its spec and name. *is_wrong says whether a failure was its check's. */
ck_status forge_make(forge *self, kernel *code, bool is_general, bool *is_wrong, ck_error *err);
