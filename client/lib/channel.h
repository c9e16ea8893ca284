/* The connection: requests and replies on the socket, and sleeping until the daemon speaks. */
#pragma once

#include "proto/ckd.pb-c.h"
#include "proto/frame.h"
#include "proto/ring.h"

#define CHANNEL_NEVER UINT64_MAX

typedef struct channel {
    enum { CHANNEL_CLOSED, CHANNEL_OPENING, CHANNEL_OPEN } state;
    int socket;
    ring *ring;

    /* Handles are never used twice, so the dead ones are those of earlier connections. */
    uint64_t last_handle, last_dead_handle;

    frame_reader reader;
    struct channel_reply *awaited; /* one request is out at a time */
    bool polling;                  /* a thread sleeps on the socket, and only it may read */
    bool ended;                    /* nothing more will arrive */
    ck_error failure;              /* why nothing more can be sent; CK_OK until then */
} channel;

typedef struct channel_reply {
    const Wire__Reply *message;
    frame_reader frame; /* owns the message and its descriptors */
} channel_reply;

/* A shared buffer that the daemon has made already. `fd` is -1 if there is none. */
typedef struct channel_gift {
    int fd;
    uint64_t handle, bytes;
} channel_gift;

/* Connects, greets the daemon and maps the ring. The caller closes gift->fd, or after a failure
 * the channel. May wait. */
ck_status channel_open(ck_client *client, channel_gift *gift, ck_error *err);
void channel_close(ck_client *client);

/* CK_ERR_DISCONNECTED once the connection is known to be broken. */
ck_status channel_health(const ck_client *client, ck_error *err);

/* One round trip, with a descriptor unless `fd` is -1. A refusal is a failure. After success, a
 * caller that passed `out` frees it with frame_reset(&out->frame). May wait. */
ck_status channel_ask(ck_client *client, const Wire__Request *request, int fd, uint64_t deadline,
                      channel_reply *out, ck_error *err);

/* Asks the daemon to make a buffer, under a new handle. May wait. */
ck_status channel_create_buffer(ck_client *client, Wire__CreateBuffer__Kind kind, uint64_t bytes,
                                int fd, uint64_t *handle, ck_error *err);

uint64_t channel_new_handle(ck_client *client);
bool channel_knows(const ck_client *client, uint64_t handle);

/* Does nothing unless the daemon knows the handle. */
void channel_release(ck_client *client, uint64_t handle);

/* Call after ring_push(). */
void channel_wake_daemon(ck_client *client);

/* Asks for a message once the run of this number on the ring has finished, if not before. Look at
 * the completion again before sleeping. */
void channel_ask_for_wake_up(ck_client *client, ck_ticket number);

/* Takes in what has arrived, unless another thread is about to. */
void channel_receive(ck_client *client);

/* Waits until something may have arrived, or until the deadline. */
void channel_sleep(ck_client *client, uint64_t deadline);

/* On clock_ns()'s scale. A negative time-out never ends. */
uint64_t channel_deadline(int timeout_ms);
