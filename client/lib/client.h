/* A client's state. One lock guards all of it, and fork() takes that lock too.
 *
 * Internal functions that take a client need its lock held. One that "may wait" gives the lock up
 * meanwhile, so its caller retains the objects that it needs, and looks at all else again. */
#pragma once

#include "client/lib/journal.h"
#include "client/lib/recovery.h"
#include "client/lib/settings.h"
#include "client/lib/ticket.h"
#include "proto/error.h"

#include <pthread.h>

struct ck_client {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* the socket has been read, or the channel's state has changed */

    settings settings;
    ck_policy policy;

    channel channel;
    recovery recovery;
    ticket_book tickets;
    journal journal;
    struct poller *poller; /* NULL until ck_poll_fd() */
    struct arena *arenas;
    struct object *objects;  /* by the user's handles */
    struct object *retiring; /* unused, but for unfinished runs; oldest first */
    struct single *singles;  /* the one-op programs, by key */
    struct single *singles_by_use;

    ck_client *prev, *next; /* among the process's clients */
};

/* Checks that there is a client, and locks it. */
ck_status client_lock(ck_client *client, ck_error *err);

/* Returns `status`. */
ck_status client_unlock(ck_client *client, ck_status status);

/* Checks the `size` field of a struct that may grow. */
ck_status client_check_size(size_t size, size_t known, const char *initialiser, ck_error *err);

#define CLIENT_REQUIRE(pointer, err)                                                               \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return ck_fail((err), CK_ERR_INVALID, "%s is NULL", #pointer);                         \
    } while (0)
