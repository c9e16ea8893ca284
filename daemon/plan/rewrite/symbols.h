/* What the rewrites know of a program's sizes. */
#pragma once

#include "proto/ir/program.h"

/* As ir_symbolic_sizes(). But a derived size that no product says, such as the length after a
 * stride, gets a symbol of its own if an op states it, while there are symbols to spare. Shapes
 * that name it are then known to agree. */
ck_status symbols_assign(const ir_program *program, int64_t *symbols, ck_error *err);
