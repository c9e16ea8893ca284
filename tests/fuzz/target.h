/* What each fuzz_*.c provides. A fault is an abort, or a sanitizer's report. */
#pragma once

#include "proto/error.h"

#include <protobuf-c/protobuf-c.h>

/* Inputs are encoded messages of this type. */
extern const ProtobufCMessageDescriptor *const target_input;

/* Gives valid inputs to start from, one at a time. */
void target_seed(void (*keep)(const ProtobufCMessage *input));

void target_try(const uint8_t *input, size_t bytes);
