/* Policies and cancellation. A policy is (priority, deadline_us, full_timeout_ms). */
#pragma once

#include "client/python/native/connection.h"

/* Methods of Connection. */
PyObject *scheduling_set_policy(PyObject *object, PyObject *fields);
PyObject *scheduling_cancel(PyObject *object, PyObject *ticket);

/* A function of the module, which also takes None. */
PyObject *scheduling_follow_policy(PyObject *module, PyObject *getter);

/* Call it before submitting. Tasks share a thread, so policy() is kept in Python's context, and
 * this makes it the thread's. */
bool scheduling_adopt_policy(void);

/* Until the thread's policy is next set, a submission to a full ring fails at once. */
bool scheduling_forbid_waiting(const connection *owner);
