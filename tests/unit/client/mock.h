/* A stand-in for the daemon that grants every request, and finishes a run only when told to. */
#pragma once

#include "proto/ring.h"

#include <pthread.h>

typedef struct mock {
    char folder[32], path[64];
    int listener;
    _Atomic int socket;
    pthread_t thread;
    ring *_Atomic ring;
    uint32_t version; /* that it claims */
    uint64_t instance, head;
    char label[64];
    /* Kinds of request, or 0. */
    _Atomic int ignores, refuses, dies_on;
    _Atomic unsigned ignored;
    ck_tensor tensors[RING_MAX_TENSORS];
    _Atomic unsigned buffers, programs, releases, wakes; /* requests so far */
} mock;

/* These abort if a system call fails. */
void mock_listen(mock *self);

/* Serves one client from a thread. */
void mock_serve(mock *self);

/* Ends the connection as a daemon's death would, unless that has happened. The ring stays mapped
 * until mock_serve() starts a successor. */
void mock_die(mock *self);

/* Call once the client has disconnected. */
void mock_stop(mock *self);

/* The next entry, whose tensors last until the next call. Waits for it. */
ring_entry mock_take(mock *self);

/* A failure's message is "run N broke". */
void mock_finish(mock *self, ck_ticket ticket, ck_status status);

/* Returns once a waiter has asked to be woken. */
void mock_await_sleeper(mock *self);
