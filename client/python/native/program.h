/* The class Program, which owns a ck_program. _native.pyi lists the methods. */
#pragma once

#include "client/python/native/connection.h"

typedef struct program {
    PyObject ob_base;
    connection *owner;
    ck_program handle;
} program;

extern PyType_Spec program_spec;
extern PyTypeObject *program_class;

/* Without a handle yet. */
program *program_allocate(connection *owner);

PyObject *program_create(connection *owner, const ck_builder *draft);
