/* The ops, as methods of Connection and of Pending. _native.pyi lists their arguments. */
#pragma once

#include "client/python/native/call.h"

/* a, b, c, bias, two scales, the gate's three, the extras and d. */
#define OPS_GEMM_OPERANDS (10 + CK_MAX_EXTRAS)

/* Where a result goes, or None, and its type, or 0. */
typedef struct ops_target {
    PyObject *out;
    int type;
} ops_target;

/* These add an op's inputs to `job`, and describe all but its result. */
bool ops_parse_gemm(call *job, PyObject *fields, ck_gemm_desc *desc, ops_target *target);
bool ops_parse_einsum(call *job, PyObject *args, ck_einsum_desc *desc, ops_target *target);

PyObject *ops_gemm(PyObject *owner, PyObject *fields);
PyObject *ops_gemm_grouped(PyObject *owner, PyObject *groups);
PyObject *ops_einsum(PyObject *owner, PyObject *args);

/* Functions of the module: whether the library takes these types for a and b, or this GEMM's types.
 */
PyObject *ops_can_multiply(PyObject *module, PyObject *args);
PyObject *ops_accepts_gemm(PyObject *module, PyObject *fields);
