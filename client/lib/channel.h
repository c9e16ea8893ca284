/* The connection: requests and replies on the socket, and sleeping until the daemon speaks. */
#pragma once

#include "proto/ckd.pb-c.h"
#include "proto/frame.h"
#include "proto/ring.h"

#define CHANNEL_NEVER UINT64_MAX

/* A request that this many daemons have died with may be what kills them. */
#define CHANNEL_MOST_LOSSES 3

/* recovery.c moves a channel from one to the next. */
typedef enum channel_state {
    CHANNEL_CLOSED, /* and no run is unfinished: the next call that needs a daemon connects */
    CHANNEL_DIALING,
    CHANNEL_GREETING,
    CHANNEL_REPLAYING, /* sending what the last daemon's unfinished runs need */
    CHANNEL_OPEN,
    CHANNEL_BROKEN /* for good: the daemon may be alive, and still at work on its runs */
} channel_state;

/* A thread that spins on a ring, without the lock, keeps it mapped. */
typedef struct channel_mapping {
    ring *ring;
    unsigned references;
} channel_mapping;

typedef struct channel {
    channel_state state;
    uint64_t connection; /* counts those that have opened */
    int socket;

    /* It outlives its daemon, and takes submissions, until the next connection opens. */
    ring *ring;
    channel_mapping *mapping;

    /* Handles are never used twice, so the dead ones are those of earlier connections. */
    uint64_t last_handle, last_dead_handle, last_forked_handle;

    frame_reader reader;
    struct channel_reply *awaited; /* one request is out at a time */
    bool polling;                  /* a thread sleeps on the socket: only it may read or close it */
    bool ended;                    /* nothing more will arrive */
    ck_error failure;              /* why nothing more can be sent; CK_OK until then */
} channel;

typedef struct channel_question {
    const Wire__Request *request;
    const int *fd;        /* to send with it, or NULL */
    uint64_t *new_handle; /* the request's field that takes one, or NULL */
    uint64_t connection;  /* the only one that may answer, or 0; then the one that answered */
    unsigned losses;      /* daemons that have died with it */
} channel_question;

typedef struct channel_reply {
    const Wire__Reply *message; /* NULL until it arrives */
    frame_reader frame;         /* owns the message and its descriptors */
    uint64_t handle;            /* the question's new one */
    bool was_sent;              /* a daemon may have read the question */
    bool is_lost;               /* the connection ended first */
} channel_reply;

/* A shared buffer that the daemon has made already. */
typedef struct channel_gift {
    int fd;
    uint64_t handle, bytes;
} channel_gift;

/* One round trip, which connects first if need be, and is repeated if the daemon dies. A refusal is
 * a failure. After success, a caller that passed `out` frees it with frame_reset(&out->frame). May
 * wait. */
ck_status channel_ask(ck_client *client, channel_question *question, channel_reply *out,
                      ck_error *err);

/* Its parts. Posting requires a socket on which no reply is awaited. */
ck_status channel_post(ck_client *client, const channel_question *question, channel_reply *reply,
                       ck_error *err);
void channel_await_reply(ck_client *client, const channel_reply *reply);

/* Of a reply that has arrived or is lost, which is CK_ERR_RESTARTED. */
ck_status channel_outcome(const channel_reply *reply, ck_error *err);

/* Counts a lost reply, and says whether to ask again. */
bool channel_may_repeat(const channel_reply *reply, unsigned *losses);

/* Ask the daemon to make a buffer, under a new handle. `fd` may be -1. The first may wait. */
ck_status channel_create_buffer(ck_client *client, Wire__CreateBuffer__Kind kind, uint64_t bytes,
                                int fd, uint64_t *handle, ck_error *err);
ck_status channel_post_buffer(ck_client *client, Wire__CreateBuffer__Kind kind, uint64_t bytes,
                              int fd, channel_reply *reply, ck_error *err);

bool channel_knows(const ck_client *client, uint64_t handle);

/* Keeps the handle under which the daemon has just made something. If another thread got there
 * first, this copy is released. */
void channel_settle(ck_client *client, uint64_t *kept, uint64_t handle);

/* Does nothing unless the daemon knows the handle. */
void channel_release(ck_client *client, uint64_t handle);

/* Call after ring_push(). */
void channel_wake_daemon(ck_client *client);

/* Asks for a message once the run of this number on the ring has finished, if not before. Look at
 * the completion again before sleeping. */
void channel_ask_for_wake_up(ck_client *client, ck_ticket number);

/* Takes in what has arrived and lets recovery go on, unless another thread is about to. */
void channel_receive(ck_client *client);

/* Waits until something may have changed, or until the deadline. */
void channel_sleep(ck_client *client, uint64_t deadline);

/* Ends the stream from this side. */
void channel_break(ck_client *client, const ck_error *cause);

/* Closes the socket without a word to the daemon. The ring stays. */
void channel_hang_up(ck_client *client);

/* Puts a mapping, or NULL, in place of the present one. */
void channel_use_mapping(ck_client *client, channel_mapping *mapping);
void channel_release_mapping(channel_mapping *mapping);

/* On clock_ns()'s scale. A negative time-out never ends. */
uint64_t channel_deadline(int timeout_ms);
struct timespec channel_timespec(uint64_t ns);
