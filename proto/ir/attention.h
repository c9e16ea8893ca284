/* What the rules of attention, rope and append share with one another and with the backends. */
#pragma once

#include "proto/ir/rules.h"

/* The axes of their tensors. */
enum { IR_BATCH, IR_HEADS, IR_LENGTH, IR_DIM, IR_HEADED_RANK };

/* Kernels count an attention's keys, and the rows of its result, in 32 bits. */
#define IR_ATTENTION_MAX_ROWS (INT64_C(1) << 30)

ck_status ir_check_headed(const ir_shape *tensor, const char *name, ck_error *err);
/* For f16, bf16 or f32. */
ck_status ir_check_attention_type(const ir_shape *tensor, const char *name, ck_error *err);
/* Checks that two tensors of heads agree on an axis. */
ck_status ir_check_same_axis(const ir_shape *one, const char *one_name, const ir_shape *other,
                             const char *other_name, int axis, ck_error *err);
/* Checks lengths, offsets or starts, which may be absent. `count` may be IR_UNKNOWN. */
ck_status ir_check_positions(const ir_shape *positions, const char *name, int64_t count,
                             ck_error *err);
