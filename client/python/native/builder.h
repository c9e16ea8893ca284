/* The class Builder, a ck_builder. A value comes to it as a Tensor does, with the value's number in
 * the place of a buffer. _native.pyi lists the methods. */
#pragma once

#include "client/python/native/module.h"

extern PyType_Spec builder_spec;
extern PyTypeObject *builder_class;
