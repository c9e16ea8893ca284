/* A device's thread. It steps the dispatcher while any client is active, and otherwise sleeps. */
#pragma once

#include "daemon/sched/dispatcher.h"

typedef struct scheduler {
    pthread_t thread;
    dispatcher dispatcher;

    /* The mailbox. */
    pthread_mutex_t lock;
    pthread_cond_t delivered;
    client *mail;
    bool stopping, is_asleep;
    _Atomic bool has_mail; /* spares the polling thread the lock */
} scheduler;

/* The scheduler starts as all zeros. */
ck_status scheduler_start(scheduler *self, memory *home, ck_error *err);

/* Waits until the last client has gone. Requires that each has been given its fate. */
void scheduler_stop(scheduler *self);

/* Makes the thread look at a client. After any fate but CLIENT_STAYS, leave the client alone. */
void scheduler_notify(scheduler *self, client *about, client_fate fate);

/* Whether it will do nothing until it is notified. */
bool scheduler_is_idle(scheduler *self);
