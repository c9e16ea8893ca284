/* Launches of the copy kernel. */
#pragma once

#include "daemon/backend/hip/stage.h"

/* Copies from[i] to to[i], which have one shape and type. Empty pairs launch nothing, and those
 * that differ only in their slowest axis share a launch. With `joins`, so may a held copy, of which
 * these are independent. */
ck_status copy_launch(queue *launches, const kernel *code, const view *from, const view *to,
                      uint32_t count, bool joins, ck_error *err);

/* The same, by whichever kernel suits them. */
ck_status copy_views(stage *on, const view *from, const view *to, uint32_t count, ck_error *err);

/* The address and the bytes are multiples of a chunk. */
ck_status copy_zeros(queue *launches, const kernel *code, uint64_t address, uint64_t bytes,
                     ck_error *err);

/* Holds a launch that copies nothing, to carry completions. Requires that none is held. */
void copy_nothing(queue *launches, const kernel *code);
