#include "client/python/native/scheduling.h"

#include "client/python/native/connection.h"

static bool parse_policy(PyObject *fields, ck_policy *out)
{
    int priority;
    unsigned long long deadline_us;
    *out = ck_policy_defaults();
    if (!PyArg_ParseTuple(fields, "iKi", &priority, &deadline_us, &out->full_timeout_ms))
        return false;
    out->priority = (ck_priority)priority;
    out->deadline_us = deadline_us;
    return true;
}

static PyObject *none_unless_failed(ck_status status, const ck_error *err)
{
    return module_check(status, err) ? Py_NewRef(Py_None) : NULL;
}

PyObject *scheduling_set_policy(PyObject *object, PyObject *fields)
{
    connection *self = (connection *)object;
    ck_policy policy;
    if (!parse_policy(fields, &policy) || !connection_enter(self))
        return NULL;
    ck_error err;
    const ck_status status = ck_set_policy(self->client, &policy, &err);
    connection_leave(self);
    return none_unless_failed(status, &err);
}

PyObject *scheduling_cancel(PyObject *object, PyObject *ticket)
{
    connection *self = (connection *)object;
    const ck_ticket number = ticket == Py_None ? 0 : PyLong_AsUnsignedLongLong(ticket);
    if (PyErr_Occurred() || !connection_enter(self))
        return NULL;
    ck_error err;
    const ck_status status = ticket == Py_None ? ck_cancel_all(self->client, &err)
                                               : ck_cancel(self->client, number, &err);
    connection_leave(self);
    return none_unless_failed(status, &err);
}

PyObject *scheduling_set_thread_policy(PyObject *Py_UNUSED(module), PyObject *fields)
{
    ck_policy policy;
    if (fields != Py_None && !parse_policy(fields, &policy))
        return NULL;
    ck_error err;
    return none_unless_failed(ck_set_thread_policy(fields == Py_None ? NULL : &policy, &err), &err);
}
