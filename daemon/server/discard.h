/* Getting rid of descriptors that clients have sent. Closing one can take as long as its sender
 * likes: a socket may linger, and a file may belong to a FUSE server that never answers. */
#pragma once

#include <ckclient.h>
#include <sys/types.h>

#define DISCARD_MAX_WAITING 1024

/* Closes it on a thread that serves only this user. */
void discard_descriptor(uid_t user, int fd);

/* Refuses a user who has too many waiting for that, and of whom nothing more should be read. */
ck_status discard_check_backlog(uid_t user, ck_error *err);

/* Takes no more from a client's socket, and drops what is unread with the descriptors that it
 * carries. Any thread can then close the socket without waiting. */
void discard_unread(int socket);
