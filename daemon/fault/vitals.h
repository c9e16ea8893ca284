/* What a device is doing. The watchdog reads it, and so does a signal handler as the daemon dies,
 * so it is all atomics, and keeping it costs a few plain stores. It starts as all zeros. */
#pragma once

#include "daemon/counter.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define VITALS_FLIGHTS 8
#define VITALS_USERS 64
#define VITALS_NO_USER ((uid_t)-1) /* the backend's own work */

/* After the flights' posts come those of the backend's own work, which has its own streams. */
enum { VITALS_CHECK = VITALS_FLIGHTS, VITALS_TUNING, VITALS_POSTS };

/* One piece of work on the device. One thread at a time writes a post. */
typedef struct vitals_post {
    _Atomic uint32_t user_count; /* 0 while the post is vacant */
    _Atomic uint64_t fingerprint;
    _Atomic uint64_t began_ns;
    _Atomic uint64_t allowance_ns; /* the longest that it can honestly take */
    _Atomic uid_t users[VITALS_USERS];
} vitals_post;

typedef struct vitals {
    vitals_post posts[VITALS_POSTS];
    _Atomic uint64_t beats; /* of the device's thread, whenever it is awake */
    _Atomic uint64_t landings;

    /* Errands are calls into the driver, from any thread, that can wait for the device. */
    _Atomic uint64_t errands, errands_ended, errand_allowance_ns;
    _Atomic uint32_t compilers;      /* that are running */
    _Atomic uint32_t compiler_waits; /* by the device's thread, or within an errand */
} vitals;

/* The post's first `user_count` users must be there already. */
static inline void vitals_occupy(vitals_post *post, uint64_t fingerprint, uint32_t user_count,
                                 uint64_t now_ns, uint64_t allowance_ns)
{
    atomic_store_explicit(&post->fingerprint, fingerprint, memory_order_relaxed);
    atomic_store_explicit(&post->began_ns, now_ns, memory_order_relaxed);
    atomic_store_explicit(&post->allowance_ns, allowance_ns, memory_order_relaxed);
    atomic_store_explicit(&post->user_count, user_count, memory_order_release);
}

static inline void vitals_vacate(vitals_post *post)
{
    atomic_store_explicit(&post->user_count, 0, memory_order_relaxed);
}

/* Give both the same count of bytes, which the errand moves or pins. */
void vitals_begin_errand(vitals *self, uint64_t bytes);
void vitals_end_errand(vitals *self, uint64_t bytes);

/* When the oldest flight was launched, or UINT64_MAX if there is none. */
uint64_t vitals_oldest_flight_ns(const vitals *self);

/* Whether the post may be what holds the flights up. Later work of the backend's cannot be. */
bool vitals_may_hold_up(const vitals *self, const vitals_post *post);

/* How long the device may now go without finishing anything. */
uint64_t vitals_allowance_ns(const vitals *self);
