/* The class Buffer, which owns a ck_buffer. A shared one exports its bytes, and so can be the base
 * of NumPy arrays, which keep it alive. */
#pragma once

#include "client/python/native/connection.h"

typedef struct buffer {
    PyObject ob_base;
    connection *owner;
    ck_buffer handle; /* 0 once released */
    char *memory;     /* NULL unless it is shared */
    Py_ssize_t bytes;
    struct buffer *prev, *next;
} buffer;

extern PyType_Spec buffer_spec;
extern PyTypeObject *buffer_class;

void buffer_release(buffer *self);

/* Reads a type, an offset, a shape and strides, as a view of no buffer. */
bool buffer_parse_view(PyObject *args, ck_tensor *out);

/* Methods of Connection. */
PyObject *buffer_allocate(PyObject *owner, PyObject *args);
PyObject *buffer_constant(PyObject *owner, PyObject *array);
PyObject *buffer_read(PyObject *owner, PyObject *args);
PyObject *buffer_write(PyObject *owner, PyObject *args);
