/* One device's work, a step at a time: from the rings of its active clients to its backend. It has
 * no thread, and no clock but the one that it is given. */
#pragma once

#include "daemon/sched/arbiter.h"

/* How long a quiet client's ring is still polled: on an idle device; on one that is busy; and there
 * if its last run was interactive. */
#define DISPATCHER_LINGER_NS 200000
#define DISPATCHER_BUSY_LINGER_NS 5000000
#define DISPATCHER_INTERACTIVE_LINGER_NS ARBITER_LATELY_NS

#define DISPATCHER_SPINNERS_PER_CORE 8 /* past which their turns delay the device's thread */

typedef struct dispatcher {
    rota active;
    uint32_t most_spinners;
    uint64_t last_busy_ns;
    run_cache cache;
    batcher batcher;
    arbiter arbiter;
    launcher launcher;
} dispatcher;

ck_status dispatcher_init(dispatcher *self, memory *home, uint64_t (*clock)(void), ck_error *err);

/* Requires that no client is active. */
void dispatcher_destroy(dispatcher *self);

/* Polls the client's ring until it goes quiet. With any fate but CLIENT_STAYS, the dispatcher owns
 * the client from now on, and releases it. */
void dispatcher_activate(dispatcher *self, client *woken, client_fate fate);

/* Returns whether anything happened. Once no client is active, nothing can. */
bool dispatcher_step(dispatcher *self);
