/* The requests that get a reply, and what each one does. */
#pragma once

#include "daemon/server/service.h"
#include "proto/frame.h"

/* Who is asking. */
typedef struct caller {
    service_list *services;
    peer *peer;
    service *service; /* from its Hello on */
    client *client;   /* once that has succeeded */
    standing standing;
} caller;

/* It starts as all zeros. */
typedef struct request {
    frame_reader frame;
    quota_charge *charge;   /* for the frame */
    Wire__Request *message; /* in the frame */
    session *spare;         /* for a Hello */

    Wire__Reply reply;
    int reply_fds[FRAME_MAX_FDS];
    size_t reply_fd_count;

    /* What the reply points to. */
    ck_error err;
    Wire__Welcome welcome;
    Wire__Info info;
    Wire__Tuning tuning;
    Wire__Choices choices;
    Wire__Source source;
    bundle room; /* what those three point to; clear it once the reply has gone */
    Wire__DeviceInfo devices[BACKEND_MAX_DEVICES], *device_pointers[BACKEND_MAX_DEVICES];
} request;

/* Refuses a message that is out of place or that carries the wrong number of descriptors. */
ck_status request_check(const caller *from, const Wire__Request *message, size_t fd_count,
                        ck_error *err);

/* The part that must happen on the loop's thread. A failure ends the connection. */
ck_status request_admit(request *self, caller *from, ck_error *err);

/* Whether request_serve() belongs on a worker thread. */
bool request_is_slow(const request *self);

/* Does the work and fills in the reply. A caller has one request served at a time. */
void request_serve(request *self, caller *from);

/* Fills in the reply to a request that could not even be read. */
void request_refuse(request *self, const ck_error *cause);
