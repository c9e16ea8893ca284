#include "client/python/native/scheduling.h"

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
    if (status == CK_OK)
        self->policy = policy;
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

/* A ContextVar's get(). NULL until policy() is first used, so that other programs pay nothing. */
static PyObject *get_policy;

PyObject *scheduling_follow_policy(PyObject *Py_UNUSED(module), PyObject *getter)
{
    if (!get_policy)
        get_policy = Py_NewRef(getter);
    return Py_NewRef(Py_None);
}

/* Leaves *out alone outside policy(). */
static bool read_context(ck_policy *out)
{
    PyObject *fields = get_policy ? PyObject_CallNoArgs(get_policy) : Py_NewRef(Py_None);
    const bool ok = fields && (fields == Py_None || parse_policy(fields, out));
    Py_XDECREF(fields);
    return ok;
}

static bool give_to_thread(const ck_policy *policy)
{
    ck_error err;
    return module_check(ck_set_thread_policy(policy, &err), &err);
}

bool scheduling_adopt_policy(void)
{
    ck_policy policy = {0};
    return !get_policy || (read_context(&policy) && give_to_thread(policy.size ? &policy : NULL));
}

bool scheduling_forbid_waiting(const connection *owner)
{
    ck_policy policy = owner->policy.size ? owner->policy : ck_policy_defaults();
    if (!read_context(&policy))
        return false;
    policy.full_timeout_ms = 0;
    return give_to_thread(&policy);
}
