/* Work for libuv's threads, of which one user may occupy only some. For the loop's thread. */
#pragma once

#include <uv.h>

typedef struct turn {
    void (*work)(void *owner);  /* on a worker */
    void (*after)(void *owner); /* on the loop's thread; it may queue or free the turn */
    void *owner;
    uid_t user;

    uv_work_t request;
    struct turn *prev, *next;
} turn;

void turn_queue(uv_loop_t *loop, turn *self);
