/* A client's socket, which the loop's thread and a device's thread both write to. It stays open
 * while either holds a reference, so that its number cannot come to mean another client. */
#pragma once

#include "daemon/memory/quota.h"
#include "daemon/sched/roster.h"
#include "proto/ckd.pb-c.h"
#include "proto/frame.h"

#include <ckclient.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

typedef struct peer {
    int socket;
    uid_t user;
    pid_t pid;
    pthread_mutex_t sending;
    _Atomic unsigned references;
    frame_writer reply;     /* under `sending` */
    quota_account *account; /* from its Hello on */
    _Atomic bool is_gone;
    _Atomic(struct explanation *) explanation; /* of its latest timed run, until it asks */
    struct explanation *explained; /* the last that it asked for, of which the tunables remain */
    _Atomic(const device *) dev;   /* that serves it, from its Welcome on */
    roster_entry entry;
    meter meter;
} peer;

/* Takes the socket, even if it fails. */
ck_status peer_create(int socket, peer **out, ck_error *err);
peer *peer_retain(peer *self);
void peer_release(peer *self);

/* Whether it is root, or the daemon's own user. */
bool peer_is_privileged(const peer *self);

/* As frame_write(). */
ck_status peer_reply(peer *self, const Wire__Reply *reply, const int *fds, size_t fd_count,
                     ck_error *err);

/* It sends nothing into a full socket or a half-sent reply: those bytes will wake the client. */
void peer_wake(peer *self);

/* Logs the cause, tells the client if its socket has room, and ends the stream both ways. */
void peer_expel(peer *self, const ck_error *cause);
