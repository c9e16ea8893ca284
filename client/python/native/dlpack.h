#pragma once

#include "client/python/native/module.h"

/* A function of the module. NumPy imports a DLPack capsule only if it knows the element type. This
 * relabels bfloat16 and fp8 as unsigned integers, and returns ml_dtypes' name for what they were.
 * It returns None for other types. */
PyObject *dlpack_disguise(PyObject *module, PyObject *capsule);
