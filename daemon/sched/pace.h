/* What past batches say about how long the next will take. It starts as all zeros; a collision in
 * its tables only forgets something. For the device's thread. */
#pragma once

#include <stdint.h>

#define PACE_ENTRIES 256
#define PACE_UNKNOWN_NS 100000 /* at least, for a batch unlike any that has been timed */

/* A batch may take this long, or else as long as this many runs would each alone. */
#define PACE_BATCH_NS 4000000
#define PACE_BATCH_LONE_RUNS 4

typedef struct pace {
    struct pace_of_batch {
        uint64_t program_id, cost, run_ns;
    } batches[PACE_ENTRIES];
    struct pace_of_program {
        uint64_t program_id, last_cost, last_ns, lone_ns;
        double ns_per_cost[2]; /* of the last two batches, so that one stall misleads nothing */
        double slowness;
    } programs[PACE_ENTRIES];
} pace;

void pace_record(pace *self, uint64_t program_id, uint64_t cost, uint32_t runs, uint64_t run_ns);
uint64_t pace_expect(const pace *self, uint64_t program_id, uint64_t cost);

/* The most that the costs of a batch's runs should add up to. */
uint64_t pace_affordable_cost(const pace *self, uint64_t program_id);

/* How many times longer than their estimates a program's slices take. */
double pace_slowness(const pace *self, uint64_t program_id);
void pace_record_slice(pace *self, uint64_t program_id, double estimate_ns, uint64_t run_ns);
