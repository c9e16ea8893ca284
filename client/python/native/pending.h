/* The class Pending: one call that is submitted now, and finished once an event loop has seen its
 * run end. It has a Connection's ops, whose results are filled by finish(). */
#pragma once

#include "client/python/native/call.h"

typedef struct pending {
    PyObject ob_base;
    call job; /* its owner is entered, and NULL after close() */
    staging through;
    ck_ticket ticket; /* 0 until the call is submitted */
} pending;

extern PyType_Spec pending_spec;
extern PyTypeObject *pending_class;

/* Functions of the module, for a connection that a Pending keeps open. */
PyObject *pending_poll_fd(PyObject *module, PyObject *args);
PyObject *pending_has_finished(PyObject *module, PyObject *args);
