/* The clients whose rings a device's thread polls, in the order of their turns.
 *
 * A step gives turns to those for which something has changed, and to a few of the others. So its
 * cost does not grow with the crowd. Interactive clients wait in a line of their own, so that a
 * crowd of others does not delay the reading of their rings. */
#pragma once

#include "daemon/sched/client.h"

#define ROTA_LEAST_TURNS 32 /* in a step, for each line but that of the called */
#define ROTA_TURN_NS 1000   /* and one more for each such time since the last step */

/* It starts as all zeros. */
typedef struct rota {
    client *lines[ROTA_LINES];
    uint32_t lengths[ROTA_LINES];
    uint32_t turns[ROTA_LINES]; /* that are left in this step */
    uint32_t count;
    uint64_t stepped_ns;
} rota;

/* Gives the client a turn in the next step. It joins the rota, if it is not on it. */
void rota_call(rota *self, client *changed);

void rota_remove(rota *self, client *gone);

/* Starts a step, and returns its number of turns. No client gets two. */
uint32_t rota_begin_step(rota *self, uint64_t now_ns);

client *rota_take_turn(rota *self);
