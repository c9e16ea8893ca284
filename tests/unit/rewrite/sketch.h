/* Writes programs directly in the IR, one at a time, over constants in ordinary memory. An op that
 * is invalid gives 0, and so does one with 0 for an operand that it needs. */
#pragma once

#include "proto/error.h"
#include "proto/ir/rules.h"

/* Every program has these sizes. */
enum { BATCH = -1, LENGTH = -2, ROWS = -3 /* their product */, BATCH_HEADS = -4 };
#define HEADS 4

#define DIMS(...)                                                                                  \
    ((ir_shape){.rank = CK_COUNTOF(((int64_t[]){__VA_ARGS__})), .dims = {__VA_ARGS__}})

/* Inputs and constants get this type until the next call of sketch_use(). */
void sketch_start(ck_type type, uint64_t seed);
void sketch_use(ck_type type);

ir_program *sketch_program(void);
const char *sketch_constants(uint64_t *bytes);

/* As a client would send it: named, without the places that are unused, and with its constants in
 * this buffer. It lasts until the next call. */
Wire__CreateProgram *sketch_describe(ck_buffer constants);

/* With the program's sizes in place of symbols; IR_UNKNOWN where it has none. */
ir_shape sketch_shape(ck_value x);

uint32_t sketch_random(uint32_t bound);

ck_value sketch_input(ir_shape shape);
void sketch_output(ck_value x);

/* Dense, with random elements from `low` to `high`. */
ck_value sketch_within(ir_shape shape, double low, double high);
ck_value sketch_weight(ir_shape shape);
ck_value sketch_number(double number);
/* `lower` on and below the diagonal `shift` places to the right, and `upper` above it. */
ck_value sketch_triangle(int64_t side, int64_t shift, double lower, double upper);

ck_value sketch_op(ir_op op);
ck_value sketch_unary(ck_function function, ck_value a);
ck_value sketch_binary(ck_function function, ck_value a, ck_value b);
ck_value sketch_where(ck_value condition, ck_value a, ck_value b);
ck_value sketch_cast(ck_value x, ck_type type);
ck_value sketch_gemm(ck_value a, ck_value b);
ck_value sketch_conv(ck_value x, ck_value w, int64_t padding);
ck_value sketch_reshape(ck_value x, ir_shape shape);
ck_value sketch_expand(ck_value x, ir_shape shape);
ck_value sketch_permute(ck_value x, ir_shape axes);
ck_value sketch_slice(ck_value x, int64_t axis, int64_t start, int64_t length);
ck_value sketch_concat(ck_value a, ck_value b, int64_t axis);
ck_value sketch_softmax(ck_value x, int64_t axis);
/* The axis stays. */
ck_value sketch_reduce(ck_fold fold, ck_value x, uint32_t axis_from_end);

#define ADD(a, b) sketch_binary(CK_FN_ADD, a, b)
#define SUB(a, b) sketch_binary(CK_FN_SUBTRACT, a, b)
#define MUL(a, b) sketch_binary(CK_FN_MULTIPLY, a, b)
#define DIV(a, b) sketch_binary(CK_FN_DIVIDE, a, b)
#define NUMBER(x) sketch_number(x)
