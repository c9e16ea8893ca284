/* The class Program, which owns a ck_program. _native.pyi lists the methods. */
#pragma once

#include "client/python/native/connection.h"

extern PyType_Spec program_spec;
extern PyTypeObject *program_class;

PyObject *program_create(connection *owner, const ck_builder *draft);
