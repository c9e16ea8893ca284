/* What every part of the backend needs to know of one GPU. It never changes. */
#pragma once

#include "daemon/backend/hip/platform.h"
#include "daemon/fault/vitals.h"

typedef struct gpu {
    platform vendor;
    int ordinal;
    driver_properties properties;
    bool starts_early; /* a kernel may start before the one ahead of it has ended */
    vitals *vitals;
} gpu;

/* Directs the calling thread's driver calls to this GPU. */
static inline ck_status gpu_use(const gpu *on, ck_error *err)
{
    return on->vendor.driver->use(on->ordinal, err);
}
