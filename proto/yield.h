/* Waiting by sched_yield(), which works only among threads that all do it. One that does not keeps
 * the core for a whole time slice, whereas a sleeper would get it back when woken. */
#pragma once

#include "proto/clock.h"

#include <sched.h>
#include <stdbool.h>
#include <sys/param.h>

#define YIELD_LOST_NS 1000000u /* one that takes longer has met such a thread */
#define YIELD_REST_FACTOR 16u  /* so that trying again loses about a 16th of the time */
#define YIELD_MOST_REST_NS 100000000u

/* It starts as all zeros. */
typedef struct yielder {
    uint64_t rests_until_ns;
} yielder;

/* If not, the thread should sleep instead. */
static inline bool yield_pays(const yielder *self, uint64_t now_ns)
{
    return now_ns >= self->rests_until_ns;
}

static inline void yield_note(yielder *self, uint64_t before_ns, uint64_t after_ns)
{
    const uint64_t away_ns = after_ns - before_ns;
    if (away_ns > YIELD_LOST_NS)
        self->rests_until_ns = after_ns + MIN(away_ns * YIELD_REST_FACTOR, YIELD_MOST_REST_NS);
}

/* Returns the time afterwards. */
static inline uint64_t yield_core(yielder *self, uint64_t now_ns)
{
    sched_yield();
    const uint64_t after_ns = clock_ns();
    yield_note(self, now_ns, after_ns);
    return after_ns;
}
