/* A device that computes nothing: it records its batches, and finishes them when it is told to. */
#pragma once

#include "daemon/backend/backend.h"

#include <stdatomic.h>

#define FAKE_MAX_BATCHES 1024

typedef struct fake_device {
    device base;
    uint64_t capacity; /* allocating more fails */
    _Atomic uint64_t allocated, allocations, uploaded, next_address;
    bool lost;
    uint64_t cursed_address;                 /* a batch that writes a result here fails to launch */
    bool fails_late;                         /* and does so after it has written something */
    uint64_t (*duration)(const batch *work); /* may be NULL */

    struct fake_batch {
        uint32_t runs;
        uint64_t ns;
        completion completions[BATCH_MAX_RUNS];
    } batches[FAKE_MAX_BATCHES];
    uint64_t launched, finished;
} fake_device;

/* The caller frees it with free(). */
fake_device *fake_device_create(uint64_t capacity);

/* Stores the completions of the oldest unfinished batch. */
void fake_device_finish(fake_device *self);
