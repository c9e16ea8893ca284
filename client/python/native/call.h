/* What every op does: stage its inputs, submit, wait as Ctrl-C allows, and fetch its results. */
#pragma once

#include "client/python/native/connection.h"
#include "client/python/native/operand.h"

typedef struct call {
    connection *owner;
    operand *operands; /* the op provides room for as many as it may add */
    size_t count;
    struct pending *later; /* if set, call_run() only submits, and hands the call over to it */
    bool may_be_split;     /* into several runs, so that a refusal may follow the first */
} call;

/* `caller` is a Connection, or a Pending. */
call call_begin(PyObject *caller, operand *operands);

/* Runs without the GIL, once the tensors are complete. */
typedef ck_status call_submit(ck_client *client, const void *op, ck_ticket *out, ck_error *err);

/* *out is NULL if `object` is None or NULL. */
bool call_add_input(call *self, PyObject *object, const char *name, const ck_tensor **out);

/* Says that the run also writes the input that was added last. */
bool call_updates_last(call *self, const char *name);

/* Adds `out`, or if that is None a new array like `result`, of `type` unless that is 0. */
bool call_add_result(call *self, PyObject *out, ck_tensor result, int type, const ck_tensor **d);

bool call_run(call *self, call_submit *submit, const void *op);

/* Fetches the results of a call that was handed over, whose run has finished. */
bool call_finish(const call *self, ck_ticket ticket, staging *through);

/* Waits for a run that was submitted earlier. */
bool call_wait(connection *owner, ck_ticket ticket);

/* A list of the results. */
PyObject *call_results(const call *self);

/* Closes the operands. If `ok`, returns the result, or with `as_list` a list of the results. */
PyObject *call_end(call *self, bool ok, bool as_list);
