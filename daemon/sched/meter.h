/* What a client's runs have come to. One device's thread at a time counts, with plain loads and
 * stores, and any thread may read. */
#pragma once

#include "daemon/counter.h"
#include "proto/latency.h"

#include <stdatomic.h>

typedef struct meter {
    _Atomic uint64_t failures;
    _Atomic uint64_t company;    /* the sizes of its runs' batches, summed */
    _Atomic uint64_t latency_ns; /* summed */
    _Atomic uint64_t latencies[LATENCY_BUCKETS];
    _Atomic unsigned lane; /* of its latest run */
} meter;

/* Sums of meters, as they stood. */
typedef struct reading {
    uint64_t runs, failures, company, latency_ns;
    uint64_t latencies[LATENCY_BUCKETS];
} reading;

/* A run has left the device. */
static inline void meter_count(meter *self, unsigned lane, uint32_t batch_size, uint64_t latency_ns)
{
    atomic_store_explicit(&self->lane, lane, memory_order_relaxed);
    counter_add(&self->company, batch_size);
    counter_add(&self->latency_ns, latency_ns);
    counter_add(&self->latencies[latency_bucket(latency_ns / 1000)], 1);
}

static inline void meter_read(const meter *self, reading *sum)
{
    for (unsigned i = 0; i < LATENCY_BUCKETS; i++) {
        const uint64_t count = self->latencies[i];
        sum->latencies[i] += count;
        sum->runs += count;
    }
    sum->failures += self->failures;
    sum->company += self->company;
    sum->latency_ns += self->latency_ns;
}
