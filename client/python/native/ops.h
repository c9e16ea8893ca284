/* The ops, as methods of Connection. _native.pyi lists their arguments. */
#pragma once

#include "client/python/native/module.h"

PyObject *ops_gemm(PyObject *owner, PyObject *fields);
PyObject *ops_gemm_grouped(PyObject *owner, PyObject *groups);
PyObject *ops_einsum(PyObject *owner, PyObject *args);

/* Functions of the module: whether the library takes these types for a and b, or this GEMM. */
PyObject *ops_can_multiply(PyObject *module, PyObject *args);
PyObject *ops_accepts_gemm(PyObject *module, PyObject *fields);
