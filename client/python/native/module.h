/* ckclient._native: what must be quick, or must run without the GIL. The Python half turns what
 * users pass into plain NumPy arrays and Tensors before it comes here.
 *
 * A function that returns false or NULL has raised an exception. All need the GIL unless they say
 * otherwise. */
#pragma once

#include <Python.h>

#include <ckclient.h>

/* What the Python half lends through configure(). */
typedef struct module_lent {
    PyObject *error;   /* ckclient.Error */
    PyObject *types;   /* maps a dtype to a ck_type */
    PyObject *dtypes;  /* the reverse */
    PyObject *ndarray; /* the class */
} module_lent;

extern module_lent lent;

/* Raises ckclient.Error unless `status` is CK_OK. */
bool module_check(ck_status status, const ck_error *err);

/* Raises ckclient.Error, with a message as for PyUnicode_FromFormat(). Returns false. */
bool module_fail(ck_status status, const char *format, ...);

/* The last step of an instance's tp_dealloc. */
void module_free_instance(PyObject *self);

PyObject *module_tuple(const void *items, size_t count, size_t item_bytes,
                       PyObject *(*convert)(const void *item));
PyObject *module_numbers(const int64_t *values, size_t count);
PyObject *module_shape_tuple(const ck_tensor *tensor);

PyMODINIT_FUNC PyInit__native(void);
