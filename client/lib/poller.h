/* The descriptor behind ck_poll_fd(). */
#pragma once

#include <ckclient.h>

/* Notes a test of `ticket`, and clears the descriptor of all stale news. Requires a poller. */
void poller_watch(ck_client *client, ck_ticket ticket);

/* The rest do nothing for a client without one. */

/* The user knows that the run has finished. */
void poller_unwatch(ck_client *client, ck_ticket ticket);

/* Call after reading the socket. */
void poller_refresh(ck_client *client);

/* Call when the channel has a new socket, and before it closes one. */
ck_status poller_add_socket(ck_client *client, ck_error *err);
void poller_remove_socket(ck_client *client);

void poller_close(ck_client *client);
