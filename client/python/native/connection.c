#include "client/python/native/connection.h"

#include "client/python/native/apply.h"
#include "client/python/native/buffer.h"
#include "client/python/native/onnx.h"
#include "client/python/native/ops.h"
#include "client/python/native/publishing.h"
#include "client/python/native/scheduling.h"

#include <utlist.h>

PyTypeObject *connection_class;

bool connection_enter(connection *self)
{
    if (self->closed)
        return module_fail(CK_ERR_DISCONNECTED, "the client is closed");
    self->calls++;
    return true;
}

void connection_leave(connection *self)
{
    self->calls--;
    connection_settle(self);
}

void connection_settle(connection *self)
{
    if (!self->closed || self->calls)
        return;
    staging_clear(&self->staging, self->client);
    buffer *each, *next;
    DL_FOREACH_SAFE (self->buffers, each, next)
        if (!each->memory)
            buffer_release(each);
    if (!self->buffers) {
        ck_disconnect(self->client);
        self->client = NULL;
    }
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    ck_connect_options options = ck_connect_defaults();
    PyObject *label;
    if (!PyArg_ParseTuple(args, "ziiiiO", &options.socket, &options.device, &options.timeout_ms,
                          &options.wait_ms, &options.reconnect_ms, &label) ||
        (label != Py_None && !PyArg_Parse(label, "y", &options.label)))
        return NULL;
    connection *self = (connection *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    ck_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const ck_status status = ck_connect(&options, &self->client, &err);
    PyEval_RestoreThread(thread);
    if (!module_check(status, &err))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void destroy(PyObject *self)
{
    ck_disconnect(((connection *)self)->client);
    module_free_instance(self);
}

static PyObject *close_connection(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    connection *self = (connection *)object;
    self->closed = true;
    connection_settle(self);
    return Py_NewRef(Py_None);
}

#define TEXT(from, field) #field, PyUnicode_DecodeFSDefault((from)->field)
#define NUMBER(from, field) #field, PyLong_FromUnsignedLongLong((from)->field)

static PyObject *device_fields(const ck_device_info *d)
{
    return Py_BuildValue("{sN sN sN sN sN sN  sN sN sN sN sN sN sN sN sN sN sN sN sN}",
                         TEXT(d, name), TEXT(d, backend), TEXT(d, target), TEXT(d, driver),
                         TEXT(d, compiler), TEXT(d, warning), NUMBER(d, clients),
                         NUMBER(d, memory_total), NUMBER(d, memory_free), NUMBER(d, pool_cap),
                         NUMBER(d, pool_reserved), NUMBER(d, pool_used), NUMBER(d, shared_bytes),
                         NUMBER(d, constant_bytes), NUMBER(d, constant_saved), NUMBER(d, programs),
                         NUMBER(d, runs), NUMBER(d, batches), NUMBER(d, compiling));
}

static PyObject *info_fields(const ck_info *info)
{
    PyObject *devices = PyList_New(info->device_count);
    for (uint32_t i = 0; devices && i < info->device_count; i++) {
        PyObject *device = device_fields(info->devices[i]);
        if (!device || PyList_SetItem(devices, i, device) < 0)
            Py_CLEAR(devices);
    }
    if (!devices)
        return NULL;
    return Py_BuildValue("{sN sN sN sN sN sN}", "devices", devices, TEXT(info, version),
                         TEXT(info, socket), NUMBER(info, pid), NUMBER(info, device),
                         TEXT(info, last_kernel));
}

/* The library would wait too, but not let Ctrl-C end it. */
static bool await_daemon(const connection *self)
{
    ck_error err;
    ck_status status;
    do {
        PyThreadState *thread = PyEval_SaveThread();
        status = ck_await_daemon(self->client, CONNECTION_SIGNAL_PERIOD_MS, &err);
        PyEval_RestoreThread(thread);
    } while (status == CK_ERR_TIMEOUT && PyErr_CheckSignals() == 0);
    return status != CK_ERR_TIMEOUT && module_check(status, &err);
}

bool connection_enter_to_ask(connection *self)
{
    if (!connection_enter(self))
        return false;
    if (await_daemon(self))
        return true;
    connection_leave(self);
    return false;
}

bool connection_begin(connection *self, connection_call *out)
{
    if (!connection_enter_to_ask(self))
        return false;
    out->owner = self;
    out->thread = PyEval_SaveThread();
    return true;
}

bool connection_end(connection_call *pending, ck_status status)
{
    PyEval_RestoreThread(pending->thread);
    connection_leave(pending->owner);
    return module_check(status, &pending->err);
}

static PyObject *get_info(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    connection *self = (connection *)object;
    ck_info *info;
    connection_call asking;
    if (!connection_begin(self, &asking) ||
        !connection_end(&asking, ck_info_get(self->client, &info, &asking.err)))
        return NULL;
    PyObject *fields = info_fields(info);
    ck_info_free(info);
    return fields;
}

static PyMethodDef methods[] = {{"close", close_connection, METH_NOARGS},
                                {"info", get_info, METH_NOARGS},
                                {"allocate", buffer_allocate, METH_VARARGS},
                                {"constant", buffer_constant, METH_O},
                                {"read", buffer_read, METH_VARARGS},
                                {"write", buffer_write, METH_VARARGS},
                                {"gemm", ops_gemm, METH_O},
                                {"gemm_grouped", ops_gemm_grouped, METH_VARARGS},
                                {"einsum", ops_einsum, METH_VARARGS},
                                {"apply", apply_op, METH_VARARGS},
                                {"copy", apply_copy, METH_VARARGS},
                                {"set_policy", scheduling_set_policy, METH_O},
                                {"cancel", scheduling_cancel, METH_O},
                                {"load_onnx", onnx_load_model, METH_VARARGS},
                                {"open", publishing_open, METH_VARARGS},
                                {"unpublish", publishing_unpublish, METH_VARARGS},
                                {"published", publishing_list, METH_NOARGS},
                                {NULL}};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec connection_spec = {"ckclient._native.Connection", sizeof(connection), 0,
                               Py_TPFLAGS_DEFAULT, slots};
