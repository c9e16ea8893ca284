/* All the memory that one device's clients use. */
#pragma once

#include "daemon/memory/pool.h"

typedef struct memory {
    device *dev;
    reaper reaper;
    pool pool;
    uint64_t shared_cap;
    _Atomic uint64_t shared_bytes, constant_bytes, constant_saved; /* as in ck_device_info */
    _Atomic uint64_t last_buffer_id;

    pthread_mutex_t constants_lock;
    pthread_cond_t constant_loaded;
    struct constant *constants;
} memory;

/* A `pool_cap` of 0 means nine tenths of the device. */
ck_status memory_open(memory *self, device *dev, uint64_t pool_cap, ck_error *err);

/* Requires that every buffer has been released. */
void memory_close(memory *self);
