/* One device's work, a step at a time: from the rings of its active clients to its backend. It has
 * no thread, and no clock but the one that it is given. */
#pragma once

#include "daemon/sched/launcher.h"

/* How long a quiet client's ring is still polled: on an idle device, and on one that is busy. */
#define DISPATCHER_LINGER_NS 200000
#define DISPATCHER_BUSY_LINGER_NS 5000000

typedef struct dispatcher {
    client *active; /* the next to be served comes first */
    uint64_t last_busy_ns;
    run_cache cache;
    batcher batcher;
    launcher launcher;
} dispatcher;

void dispatcher_init(dispatcher *self, memory *home, uint64_t (*clock)(void));

/* Requires that no client is active. */
void dispatcher_destroy(dispatcher *self);

/* Polls the client's ring until it goes quiet. With any fate but CLIENT_STAYS, the dispatcher owns
 * the client from now on, and releases it. */
void dispatcher_activate(dispatcher *self, client *woken, client_fate fate);

/* Returns whether anything happened. Once no client is active, nothing can. */
bool dispatcher_step(dispatcher *self);
