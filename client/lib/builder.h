/* From the user's description to a checked program. */
#pragma once

#include "proto/ir/program.h"

/* Appends an op whose operands are the builder's values. */
ck_value builder_add_op(ck_builder *builder, const ir_op *op);

/* The constants of *out are over the user's handles. */
ck_status builder_finish(const ck_builder *builder, ir_program **out, ck_error *err);
