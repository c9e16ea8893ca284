/* The methods of Connection and Program that deal with publishing and signatures. */
#pragma once

#include "client/python/native/module.h"

PyObject *publishing_open(PyObject *object, PyObject *args);
PyObject *publishing_unpublish(PyObject *object, PyObject *args);
PyObject *publishing_list(PyObject *object, PyObject *nothing);

PyObject *publishing_publish(PyObject *object, PyObject *args);
PyObject *publishing_signature(PyObject *object, PyObject *nothing);
