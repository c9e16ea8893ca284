#include "client/python/native/pending.h"

#include "client/python/native/apply.h"
#include "client/python/native/ops.h"

PyTypeObject *pending_class;

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    connection *owner;
    if (!PyArg_ParseTuple(args, "O!", connection_class, &owner))
        return NULL;
    pending *self = (pending *)PyType_GenericAlloc(type, 0);
    if (self && connection_enter(owner))
        self->job.owner = (connection *)Py_NewRef((PyObject *)owner);
    else
        Py_CLEAR(self);
    return (PyObject *)self;
}

/* A run that has not finished goes on, and keeps its staging buffer from other calls. */
static void release(pending *self)
{
    connection *owner = self->job.owner;
    if (!owner)
        return;
    self->job.owner = NULL;
    if (self->through.buffer)
        staging_give_back(&owner->staging, owner->client, &self->through);
    call_end(&self->job, false, false);
    PyMem_Free(self->job.operands);
    self->job = (call){0};
    connection_leave(owner);
    Py_DECREF((PyObject *)owner);
}

static void destroy(PyObject *self)
{
    release((pending *)self);
    module_free_instance(self);
}

static PyObject *close_pending(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    release((pending *)self);
    return Py_NewRef(Py_None);
}

static bool is_in_flight(const pending *self)
{
    return (self->job.owner && self->ticket) || module_fail(CK_ERR_HANDLE, "no call is in flight");
}

static PyObject *get_ticket(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromUnsignedLongLong(((pending *)self)->ticket);
}

static PyObject *cancel(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    const pending *self = (pending *)object;
    if (!is_in_flight(self))
        return NULL;
    ck_cancel(self->job.owner->client, self->ticket, NULL);
    bool leaves_no_trace = self->job.count > 0; /* a bound run has no operands here */
    for (const operand *each = self->job.operands; each < self->job.operands + self->job.count;
         each++)
        leaves_no_trace &= each->staged || !operand_is_written(each);
    return PyBool_FromLong(leaves_no_trace);
}

static PyObject *finish(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    pending *self = (pending *)object;
    if (!is_in_flight(self) || !call_finish(&self->job, self->ticket, &self->through))
        return NULL;
    return call_results(&self->job);
}

PyObject *pending_poll_fd(PyObject *Py_UNUSED(module), PyObject *args)
{
    connection *owner;
    if (!PyArg_ParseTuple(args, "O!", connection_class, &owner))
        return NULL;
    int fd;
    ck_error err;
    return module_check(ck_poll_fd(owner->client, &fd, &err), &err) ? PyLong_FromLong(fd) : NULL;
}

PyObject *pending_has_finished(PyObject *Py_UNUSED(module), PyObject *args)
{
    connection *owner;
    unsigned long long ticket;
    if (!PyArg_ParseTuple(args, "O!K", connection_class, &owner, &ticket))
        return NULL;
    return PyBool_FromLong(ck_wait(owner->client, ticket, 0, NULL) != CK_ERR_TIMEOUT);
}

static PyMethodDef methods[] = {{"gemm", ops_gemm, METH_O},
                                {"gemm_grouped", ops_gemm_grouped, METH_VARARGS},
                                {"einsum", ops_einsum, METH_VARARGS},
                                {"apply", apply_op, METH_VARARGS},
                                {"copy", apply_copy, METH_VARARGS},
                                {"ticket", get_ticket, METH_NOARGS},
                                {"cancel", cancel, METH_NOARGS},
                                {"finish", finish, METH_NOARGS},
                                {"close", close_pending, METH_NOARGS},
                                {NULL}};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec pending_spec = {"ckclient._native.Pending", sizeof(pending), 0, Py_TPFLAGS_DEFAULT,
                            slots};
