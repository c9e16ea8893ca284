/* One open GPU. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/hip/choice.h"
#include "daemon/backend/hip/ferry.h"
#include "daemon/backend/hip/library.h"

typedef struct hip_device {
    device base;
    gpu gpu;
    const target *target;
    library *library;
    struct tuner *tuner; /* from tuning_ops.start on */
    const kernel *copy, *convert;
    driver_stream *transfers;

    /* A page of host memory, in which the GPU counts its finished batches. */
    _Atomic uint64_t *finished;
    uint64_t finished_address;
    _Atomic uint64_t last_urgent_ns; /* when such a batch was launched; 0 if none has been */

    /* The rest belongs to the thread that launches. */
    queue queue;
    ferry ferry;
    uint64_t launched;
    uint64_t seen_finished, waiting_since_ns;
    bool just_launched; /* since the last poll */
    bool suspect;       /* a launch has failed, perhaps from a fault */
} hip_device;

/* Returns once the general kernels are loaded and known to be right. */
ck_status hip_device_open(const platform *vendor, int ordinal, const char *cache_dir, device **out,
                          ck_error *err);
