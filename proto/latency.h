/* The buckets in which latencies are counted: a microsecond wide at first, and then eight to each
 * doubling. The last has no end. */
#pragma once

#include <stdint.h>

#define LATENCY_STEP_BITS 3
#define LATENCY_STEPS (1u << LATENCY_STEP_BITS)
#define LATENCY_BUCKETS 208 /* to about four minutes */

static inline unsigned latency_bucket(uint64_t us)
{
    const unsigned shift = 63 - LATENCY_STEP_BITS - (unsigned)__builtin_clzll(us | LATENCY_STEPS);
    const unsigned bucket = shift * LATENCY_STEPS + (unsigned)(us >> shift);
    return bucket < LATENCY_BUCKETS ? bucket : LATENCY_BUCKETS - 1;
}

/* The least latency that a bucket counts. */
static inline uint64_t latency_start_us(unsigned bucket)
{
    const unsigned shift = bucket < LATENCY_STEPS ? 0 : bucket / LATENCY_STEPS - 1;
    return (uint64_t)(bucket - shift * LATENCY_STEPS) << shift;
}
