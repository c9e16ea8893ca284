/* Any ck_op. _native.pyi lists the arguments. */
#pragma once

#include "client/python/native/call.h"

typedef struct application {
    ck_op op;
    const ck_tensor *operands[CK_MAX_OPERANDS], *results[CK_MAX_RESULTS];
    size_t result_count;
    PyObject *outs;
} application;

/* Adds the inputs to `job`, and describes all but the results. */
bool apply_parse(call *job, PyObject *args, application *out);

/* Methods of Connection. */
PyObject *apply_op(PyObject *owner, PyObject *args);
PyObject *apply_copy(PyObject *owner, PyObject *args);
