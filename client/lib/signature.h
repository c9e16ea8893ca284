/* What a program takes and gives, as the user's struct. */
#pragma once

#include "proto/ir/program.h"

ck_status signature_of(const ir_program *ir, const char *reference, ck_signature **out,
                       ck_error *err);
