/* The class Connection: a ck_client, which outlives close() while a call or an array needs it. */
#pragma once

#include "client/python/native/staging.h"

/* How long a signal may wait for its handler. */
#define CONNECTION_SIGNAL_PERIOD_MS 50

typedef struct connection {
    PyObject ob_base;
    ck_client *client;
    bool closed;
    size_t calls;           /* in progress, perhaps without the GIL */
    struct buffer *buffers; /* all that hold a handle; each also holds a reference to this */
    staging_pool staging;
    ck_policy policy; /* as last set; its size is 0 until then */
} connection;

extern PyType_Spec connection_spec;
extern PyTypeObject *connection_class;

/* Around every use of the client. Entering fails once the connection is closed. */
bool connection_enter(connection *self);
void connection_leave(connection *self);

/* Enters, for a call that needs the daemon's answer. */
bool connection_enter_to_ask(connection *self);

/* The same around a call that may wait, which runs without the GIL. Ending it raises its failure.
 */
typedef struct connection_call {
    connection *owner;
    PyThreadState *thread;
    ck_error err;
} connection_call;

bool connection_begin(connection *self, connection_call *out);
bool connection_end(connection_call *pending, ck_status status);

/* If the connection is closed, releases all that is no longer needed. */
void connection_settle(connection *self);
