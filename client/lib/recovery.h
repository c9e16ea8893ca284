/* Reaching a daemon: the first one, one for a fork child, or the successor of one that has gone.
 *
 * The library has no thread, and a test must not block. So no step here waits: whichever thread
 * reads the socket next takes the next one. */
#pragma once

#include "client/lib/handshake.h"
#include "client/lib/supply.h"

typedef struct recovery {
    bool has_given_up; /* until a connection opens, a call makes one attempt only */
    uint64_t defeats;
    ck_error defeat; /* the latest */

    uint64_t give_up_at, dial_at, pause_ns;
    uint64_t answer_by;   /* 0 until something is found listening */
    bool is_last_attempt; /* it began after give_up_at */

    handshake handshake;
    supply_errand errand;
    unsigned replay_losses;
} recovery;

/* Waits until the channel is open. */
ck_status recovery_reach_daemon(ck_client *client, ck_error *err);

/* Waits only until the client has a ring to submit to. While a successor is expected, that is the
 * last daemon's. */
ck_status recovery_reach_ring(ck_client *client, ck_error *err);

/* CK_ERR_DISCONNECTED if the channel is broken. */
ck_status recovery_health(const ck_client *client, ck_error *err);

/* Call after reading the socket. */
void recovery_advance(ck_client *client);

/* When to call that even if nothing has arrived, or CHANNEL_NEVER. */
uint64_t recovery_due(const ck_client *client);

/* Lets go of the connection, its ring and its runs, without a word to the daemon. Requires that no
 * other thread is using the client. */
void recovery_abandon(ck_client *client);
