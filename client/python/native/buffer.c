#include "client/python/native/buffer.h"

#include "client/python/native/operand.h"
#include "client/python/native/scheduling.h"

#include <utlist.h>

PyTypeObject *buffer_class;

void buffer_release(buffer *self)
{
    if (!self->handle)
        return;
    ck_buffer_free(self->owner->client, self->handle, NULL);
    DL_DELETE(self->owner->buffers, self);
    self->handle = 0;
}

static void destroy(PyObject *object)
{
    buffer *self = (buffer *)object;
    buffer_release(self);
    connection_settle(self->owner);
    Py_DECREF((PyObject *)self->owner);
    module_free_instance(object);
}

/* A constant if `data` is given. */
static PyObject *create(connection *owner, ck_memory memory, const void *data, Py_ssize_t bytes)
{
    buffer *self = (buffer *)PyType_GenericAlloc(buffer_class, 0);
    if (!self)
        return NULL;
    self->owner = (connection *)Py_NewRef((PyObject *)owner);
    self->bytes = bytes;
    if (!(memory == CK_SHARED ? connection_enter : connection_enter_to_ask)(owner)) {
        Py_DECREF((PyObject *)self);
        return NULL;
    }
    ck_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const ck_status status =
        data ? ck_buffer_create_constant(owner->client, data, (uint64_t)bytes, &self->handle, &err)
             : ck_buffer_create(owner->client, memory, (uint64_t)bytes, &self->handle, &err);
    PyEval_RestoreThread(thread);
    if (status == CK_OK) {
        const ck_tensor whole = ck_tensor_view(self->handle, 0, CK_U8, 1, &(int64_t){bytes});
        self->memory = ck_tensor_data(owner->client, &whole);
        DL_APPEND(owner->buffers, self);
    }
    connection_leave(owner);
    if (!module_check(status, &err))
        Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *buffer_allocate(PyObject *owner, PyObject *args)
{
    int memory;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "in", &memory, &bytes))
        return NULL;
    return create((connection *)owner, (ck_memory)memory, NULL, bytes);
}

PyObject *buffer_constant(PyObject *owner, PyObject *array)
{
    Py_buffer from;
    if (PyObject_GetBuffer(array, &from, PyBUF_C_CONTIGUOUS) < 0)
        return NULL;
    PyObject *made = create((connection *)owner, CK_DEVICE, from.len ? from.buf : "", from.len);
    PyBuffer_Release(&from);
    return made;
}

/* Between a Tensor and an array of its shape and type. */
static PyObject *transfer(connection *owner, PyObject *args, bool reading)
{
    PyObject *tensor, *array;
    if (!PyArg_ParseTuple(args, "OO", &tensor, &array) || !scheduling_adopt_policy() ||
        !connection_enter(owner))
        return NULL;
    operand far, near;
    bool ok = operand_open(&far, tensor, "the tensor", false) &&
              operand_open(&near, array, "the array", reading);
    if (ok) {
        ck_error err;
        const int64_t *strides = near.host.strides;
        PyThreadState *thread = PyEval_SaveThread();
        const ck_status status =
            reading ? ck_tensor_read(owner->client, &far.tensor, near.host.buf, strides, &err)
                    : ck_tensor_write(owner->client, &far.tensor, near.host.buf, strides, &err);
        PyEval_RestoreThread(thread);
        operand_close(&near);
        ok = module_check(status, &err);
    }
    operand_close(&far);
    connection_leave(owner);
    return ok ? Py_NewRef(Py_None) : NULL;
}

PyObject *buffer_read(PyObject *owner, PyObject *args)
{
    return transfer((connection *)owner, args, true);
}

PyObject *buffer_write(PyObject *owner, PyObject *args)
{
    return transfer((connection *)owner, args, false);
}

static bool read_axes(PyObject *tuple, uint32_t rank, int64_t *out)
{
    for (uint32_t axis = 0; axis < rank; axis++) {
        PyObject *item = PyTuple_GetItem(tuple, axis);
        if (!item || ((out[axis] = PyLong_AsLongLong(item)) == -1 && PyErr_Occurred()))
            return false;
    }
    return true;
}

bool buffer_parse_view(PyObject *args, ck_tensor *out)
{
    int type;
    unsigned long long offset;
    PyObject *shape, *strides;
    if (!PyArg_ParseTuple(args, "iKO!O!", &type, &offset, &PyTuple_Type, &shape, &PyTuple_Type,
                          &strides))
        return false;
    const Py_ssize_t rank = PyTuple_Size(shape);
    *out = (ck_tensor){0, offset, (ck_type)type, (uint32_t)rank};
    return operand_check_rank(rank, "the tensor") && read_axes(shape, out->rank, out->shape) &&
           read_axes(strides, out->rank, out->strides);
}

/* The bytes of a ck_tensor, which the library checks when it is used. */
static PyObject *view(PyObject *self, PyObject *args)
{
    ck_tensor tensor;
    if (!buffer_parse_view(args, &tensor))
        return NULL;
    tensor.buffer = ((buffer *)self)->handle;
    return PyBytes_FromStringAndSize((const char *)&tensor, sizeof tensor);
}

static int export_bytes(PyObject *object, Py_buffer *out, int flags)
{
    buffer *self = (buffer *)object;
    if (self->memory)
        return PyBuffer_FillInfo(out, object, self->memory, self->bytes, false, flags);
    out->obj = NULL;
    PyErr_SetString(PyExc_BufferError, "the buffer is not in shared memory");
    return -1;
}

static PyMethodDef methods[] = {{"view", view, METH_VARARGS}, {NULL}};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {Py_bf_getbuffer, export_bytes}, {0}};

PyType_Spec buffer_spec = {"ckclient._native.Buffer", sizeof(buffer), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
