/* Measures each device's load, and moves clients from the busier ones. For the loop's thread.
 *
 * A client's load is the share of the time in which it has unfinished runs, and a device's is the
 * sum of its clients'. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* What it knows of one client. It starts as all zeros. */
typedef struct standing {
    bool is_pinned;
    bool has_failed_to_move;
    uint64_t demand_ns; /* the client's, when it was last looked at */
    uint64_t moved_ns;  /* when that was last tried */
    double load;
} standing;

typedef struct balancer {
    uv_timer_t timer;
    struct service_list *services;
    struct connection **connections;
    uint64_t measured_ns;
} balancer;

void balancer_start(balancer *self, uv_loop_t *loop, struct service_list *services,
                    struct connection **connections);
void balancer_stop(balancer *self);

/* Says that a device has work. It then runs until all are asleep. */
void balancer_stir(balancer *self);
