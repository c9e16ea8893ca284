/* The rig as a simulation: batches take time on a fake H100, and clients come and go by themselves.
 * Nothing in it depends on real time. */
#pragma once

#include "tests/unit/daemon/rig.h"

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)
#define MODEL_MAX_LATENCIES 4096

typedef enum workload {
    MODEL_NETWORK, /* 12 layers over 128 tokens: 450 us alone, and 1.1 ms for 16 */
    MODEL_CUBE,    /* a GEMM of 8192 cubed, in 1.5 ms */
    MODEL_SLAB     /* a quarter of its rows */
} workload;

typedef struct actor {
    rig_client *who;
    workload what;
    uint32_t depth; /* a closed loop keeps this many runs unfinished; 0 for an open one */
    uint64_t
        interval_ns; /* the mean time between its arrivals, or from an answer to the next run */

    uint64_t next_ns;
    ck_ticket answered;
    uint64_t submitted_ns[RING_DEPTH];
    uint64_t latencies[MODEL_MAX_LATENCIES];
} actor;

typedef struct model {
    rig *rig;
    actor actors[RIG_MAX_CLIENTS];
    size_t count;
    uint64_t started_ns; /* the oldest unfinished batch */
    uint64_t most_in_flight, longest_ns;
    uint64_t random;
} model;

int model_set_up(void **state);
int model_tear_down(void **state);
#define MODEL_TEST(name) cmocka_unit_test_setup_teardown(name, model_set_up, model_tear_down)

actor *model_add(model *self, workload what, ck_priority priority, uint32_t depth,
                 uint64_t interval_ns);
void model_pass(model *self, uint64_t ns);

/* Over all of the actor's answered runs. */
uint64_t model_percentile(actor *self, unsigned percent);
