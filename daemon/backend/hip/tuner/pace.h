/* How tuning shares the GPU, and how it is told to stop. */
#pragma once

#include "proto/clock.h"

#include <ckclient.h>

typedef struct pace pace;
struct pace {
    /* Called after each burst of GPU work with its length, and with `idle_ns` to wait for something
     * else. It may sleep. A failure means that the work must be dropped. */
    ck_status (*rest)(pace *self, uint64_t busy_ns, uint64_t idle_ns, ck_error *err);
};

static inline ck_status pace_after(pace *self, uint64_t began_ns, ck_error *err)
{
    return self->rest(self, clock_ns() - began_ns, 0, err);
}
