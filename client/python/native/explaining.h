/* A program's plan, as tuples. */
#pragma once

#include "client/python/native/program.h"

PyObject *explaining_run(const program *code, const ck_tensor *tensors, size_t count);
