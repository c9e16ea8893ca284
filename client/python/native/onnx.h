/* The method of Connection that loads an ONNX model. */
#pragma once

#include "client/python/native/connection.h"

PyObject *onnx_load_model(PyObject *object, PyObject *args);
