/* Changes an encoded message by its fields, since most changes to its bytes only spoil the
 * encoding. libprotobuf-mutator does this for C++'s protobuf alone. */
#pragma once

#include <protobuf-c/protobuf-c.h>

/* Writes a changed `input`, perhaps with parts of `donor`, and returns its size. `out` may be the
 * input. */
size_t mutate(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData input,
              ProtobufCBinaryData donor, ProtobufCBinaryData out, unsigned seed);
