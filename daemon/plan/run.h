/* One submission: a program, and tensors that have been checked against it. */
#pragma once

#include "daemon/limits.h"
#include "daemon/plan/handles.h"
#include "proto/ring.h"

/* No limit goes higher, so that sums and products of costs and sizes cannot overflow. */
#define RUN_MAX_COST (UINT64_C(1) << 46)

/* Zero strides let a tiny buffer ask for any amount of work. */
ck_status run_check_cost(limit_id most, uint64_t cost, ck_error *err);

/* Bytes of one buffer, from a tensor's first element to its last. */
typedef struct span {
    uint64_t buffer_id, begin, end;
} span;

static inline bool span_overlaps(span a, span b)
{
    return a.buffer_id == b.buffer_id && a.begin < b.end && b.begin < a.end && a.begin < a.end &&
           b.begin < b.end;
}

typedef struct run_tensor {
    buffer *buffer;
    span span;
    ck_ticket created_after; /* as in the ring entry */
    view view;
    bool written; /* an output, or a cache that an append writes */
    bool staged;  /* an output that must go through scratch memory, to spare an input */
} run_tensor;

/* Priorities, the most urgent first. */
typedef enum run_lane { RUN_INTERACTIVE, RUN_NORMAL, RUN_BACKGROUND, RUN_LANES } run_lane;

typedef struct run {
    struct run *prev, *next;
    struct client *client;
    ck_ticket ticket, failure_seen;
    completion success;
    /* If its program can fault: a zeroed word, as the device sees it, for 1 + the op's index. */
    uint64_t fault_address;
    ck_status status; /* of its checks */
    run_lane lane;
    uint64_t read_ns;     /* when it left the ring */
    uint64_t deadline_ns; /* 0 for none */
    bool is_pinned;
    bool is_timed;       /* step by step, and so in a batch of its own */
    bool is_resubmitted; /* after a daemon was lost, and so alone too */

    program *program;
    uint64_t cost, scratch_bytes;
    int64_t row_class;
    uint32_t count, first_output;
    int64_t sizes[IR_MAX_SIZES];
    run_tensor tensors[];
} run;

/* Finished runs, kept so that a new one costs no malloc. For one thread. It starts as all zeros. */
typedef struct run_cache {
    struct run_shelf {
        run *runs;
        size_t count;
    } small, large;
} run_cache;

/* NULL if memory ran out. */
run *run_create(run_cache *cache, uint32_t tensor_count);
void run_free(run_cache *cache, run *self);
void run_cache_destroy(run_cache *cache);

/* Fills a new run from a ring entry and checks it. Even after a failure, the spans of its written
 * tensors cover all that it might have written. */
ck_status run_check(run *self, const ring_entry *entry, handle_table *handles, ck_error *err);

/* Whether one of the two writes bytes that the other touches. */
bool run_conflicts(const run *a, const run *b);

uint64_t run_total_cost(run *const *runs, uint32_t count);

/* `room` has a place for each of its tensors. */
constant_list run_constant_inputs(const run *self, buffer **room);

/* Keeps the constants that a checked run needs on the device, and points its views and its
 * program's at them. Only a pinned run can be planned. It fails as residency_try_pin() does. */
bool run_pin(run *self, bool insists);
void run_unpin(run *self);
