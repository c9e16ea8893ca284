/* The ops, as methods of Connection. _native.pyi lists their arguments. */
#pragma once

#include "client/python/native/module.h"

PyObject *ops_gemm(PyObject *owner, PyObject *fields);
PyObject *ops_gemm_grouped(PyObject *owner, PyObject *groups);
PyObject *ops_einsum(PyObject *owner, PyObject *args);

/* A function of the module: whether a GEMM takes these two types as they are. */
PyObject *ops_can_multiply(PyObject *module, PyObject *args);
