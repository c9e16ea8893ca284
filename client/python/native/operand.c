#include "client/python/native/operand.h"

#include <stdlib.h>
#include <sys/param.h>

#define STAGING_ALIGNMENT UINT64_C(256)

static PyObject *dtype_attribute, *view_attribute;

bool operand_init(void)
{
    return (dtype_attribute = PyUnicode_InternFromString("dtype")) &&
           (view_attribute = PyUnicode_InternFromString("_view"));
}

bool operand_check_rank(Py_ssize_t rank, const char *name)
{
    return rank <= CK_MAX_RANK ||
           module_fail(CK_ERR_INVALID, "%s has %zd axes; the most is %d", name, rank, CK_MAX_RANK);
}

static bool open_tensor(operand *self)
{
    PyObject *view = PyObject_GetAttr(self->object, view_attribute);
    const char *bytes;
    Py_ssize_t size = 0;
    const bool ok = view && PyArg_Parse(view, "y#", &bytes, &size) &&
                    (size == sizeof self->tensor || PyErr_BadArgument());
    if (ok)
        memcpy(&self->tensor, bytes, sizeof self->tensor);
    Py_XDECREF(view);
    return ok;
}

static bool find_type(operand *self, const char *name)
{
    PyObject *dtype = PyObject_GetAttr(self->object, dtype_attribute);
    PyObject *type = dtype ? PyObject_GetItem(lent.types, dtype) : NULL;
    bool ok = type != NULL;
    if (ok)
        self->tensor.type = (ck_type)PyLong_AsLong(type);
    /* An array of int4 has a byte for each element, so it is packed before it comes here. */
    if (ok && !ck_type_size(self->tensor.type))
        ok = module_fail(CK_ERR_INVALID, "%s cannot have the type %S", name, dtype);
    Py_XDECREF(type);
    Py_XDECREF(dtype);
    return ok;
}

static bool open_array(operand *self, const char *name)
{
    /* No format is asked for: NumPy has none for bfloat16 and its kin. */
    if (!find_type(self, name) || PyObject_GetBuffer(self->object, &self->host, PyBUF_STRIDES) < 0)
        return false;
    if (self->is_result && self->host.readonly)
        return module_fail(CK_ERR_INVALID, "%s is read-only", name);
    if (!operand_check_rank(self->host.ndim, name))
        return false;
    self->tensor =
        ck_tensor_view(0, 0, self->tensor.type, (uint32_t)self->host.ndim, self->host.shape);
    return true;
}

bool operand_open(operand *self, PyObject *object, const char *name, bool is_result)
{
    *self = (operand){.object = Py_NewRef(object), .is_result = is_result};
    const bool is_array = (PyObject *)Py_TYPE(object) == lent.ndarray;
    const bool ok = is_array ? open_array(self, name) : open_tensor(self);
    if (!ok)
        operand_close(self);
    return ok;
}

void operand_close(operand *self)
{
    PyBuffer_Release(&self->host);
    Py_CLEAR(self->object);
}

static PyObject *new_array(const ck_tensor *like)
{
    PyObject *type = PyLong_FromLong(like->type);
    PyObject *dtype = type ? PyObject_GetItem(lent.dtypes, type) : NULL;
    PyObject *shape = dtype ? module_shape_tuple(like) : NULL;
    PyObject *array = shape ? PyObject_CallFunctionObjArgs(lent.ndarray, shape, dtype, NULL) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    Py_XDECREF(type);
    return array;
}

static bool check_shape(const ck_tensor *out, const ck_tensor *result)
{
    if (out->rank == result->rank &&
        memcmp(out->shape, result->shape, out->rank * sizeof *out->shape) == 0)
        return true;
    PyObject *given = module_shape_tuple(out), *wanted = given ? module_shape_tuple(result) : NULL;
    if (wanted)
        module_fail(CK_ERR_INVALID, "out has the shape %S, but the result has %S", given, wanted);
    Py_XDECREF(wanted);
    Py_XDECREF(given);
    return false;
}

bool operand_open_result(operand *self, PyObject *out, const ck_tensor *result)
{
    PyObject *object = out == Py_None ? new_array(result) : Py_NewRef(out);
    bool ok = object && operand_open(self, object, "out", true);
    Py_XDECREF(object);
    if (ok && !(ok = check_shape(&self->tensor, result)))
        operand_close(self);
    return ok;
}

/* Whether the array lies in a shared buffer, in a way that a ck_tensor can express. */
static bool place_where_it_is(operand *self, ck_client *client)
{
    const Py_buffer *host = &self->host;
    if (host->len == 0 || (uintptr_t)host->buf % (size_t)host->itemsize)
        return false;
    self->tensor.buffer = ck_buffer_at(client, host->buf, &self->tensor.offset);
    if (!self->tensor.buffer)
        return false;
    for (int axis = 0; axis < host->ndim; axis++) {
        const Py_ssize_t stride = host->strides[axis];
        if (host->shape[axis] > 1 && (stride < 0 || stride % host->itemsize))
            return false;
        self->tensor.strides[axis] = labs(stride) / host->itemsize;
    }
    return true;
}

static bool is_broadcast(const Py_buffer *host, int axis)
{
    return host->strides[axis] == 0 && host->shape[axis] > 1 && host->len > 0;
}

/* The staged copy keeps the order of the axes in memory, so that nothing is transposed on the
 * host, and holds a broadcast element once. */
static void lay_out(operand *self)
{
    const Py_buffer *host = &self->host;
    for (int axis = 0; axis < host->ndim; axis++) {
        int at = axis;
        for (; at > 0 && labs(host->strides[self->order[at - 1]]) < labs(host->strides[axis]); at--)
            self->order[at] = self->order[at - 1];
        self->order[at] = (uint8_t)axis;
    }
    int64_t elements = 1;
    self->dense = true;
    for (int at = host->ndim - 1; at >= 0; at--) {
        const int axis = self->order[at];
        self->tensor.strides[axis] = is_broadcast(host, axis) ? 0 : elements;
        if (is_broadcast(host, axis) || host->shape[axis] <= 1)
            continue;
        self->dense &= host->strides[axis] == elements * host->itemsize;
        elements *= host->shape[axis];
    }
    self->staged_bytes = host->len ? (uint64_t)(elements * host->itemsize) : 0;
}

void operand_place(operand *self, ck_client *client, uint64_t *staged_bytes)
{
    self->staged = self->host.obj && !place_where_it_is(self, client);
    if (!self->staged)
        return;
    lay_out(self);
    self->tensor.offset = *staged_bytes;
    *staged_bytes += roundup(self->staged_bytes, STAGING_ALIGNMENT);
}

ck_status operand_move(const operand *self, ck_client *client, const staging *through, bool back,
                       ck_error *err)
{
    const Py_buffer *host = &self->host;
    char *place = through->memory + self->tensor.offset;
    if (self->staged_bytes == 0)
        return CK_OK;
    if (self->dense) {
        memcpy(back ? host->buf : place, back ? place : host->buf, self->staged_bytes);
        return CK_OK;
    }
    int64_t shape[CK_MAX_RANK], strides[CK_MAX_RANK];
    for (int at = 0; at < host->ndim; at++) {
        const int axis = self->order[at];
        shape[at] = is_broadcast(host, axis) ? 1 : host->shape[axis];
        strides[at] = host->strides[axis];
    }
    const ck_tensor packed = ck_tensor_view(through->buffer, self->tensor.offset, self->tensor.type,
                                            self->tensor.rank, shape);
    return back ? ck_tensor_read(client, &packed, host->buf, strides, err)
                : ck_tensor_write(client, &packed, host->buf, strides, err);
}
