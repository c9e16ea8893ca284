/* One attempt to connect, in steps that do not wait. */
#pragma once

#include "client/lib/channel.h"

#include <sys/types.h>

typedef struct handshake {
    channel_reply reply;
    channel_mapping *mapping; /* the new ring, once the daemon has welcomed the client */

    /* Of the last daemon that did. */
    uint64_t instance;
    uid_t user;
} handshake;

/* Connects, and posts a Hello. CK_ERR_TIMEOUT means that the listener's backlog is full. After any
 * failure, hang up. */
ck_status handshake_begin(ck_client *client, handshake *self, ck_error *err);

/* Takes the ring, and perhaps a first arena, from the reply that has arrived. */
ck_status handshake_accept(ck_client *client, handshake *self, ck_error *err);

/* Frees the reply and the mapping. */
void handshake_reset(handshake *self);
