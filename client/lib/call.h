/* One operation on the user's tensors. Nothing here needs a client. */
#pragma once

#include "client/lib/builder.h"

/* A gate's operands follow the op's own. */
#define CALL_GATE IR_MAX_OPERANDS
#define CALL_OPERANDS (CALL_GATE + GATE_OPERANDS)

typedef struct call {
    ir_op op;                                 /* without its operands */
    const ck_tensor *operands[CALL_OPERANDS]; /* NULL where absent */
    const ck_tensor *result;                  /* the first; NULL if only shapes are wanted */
    size_t result_count;
} call;

/* A call's results, as the user sees them. */
typedef struct call_shapes {
    unsigned count;
    ir_shape of[CK_MAX_RESULTS];
} call_shapes;

/* A program learns its sizes from its inputs. So that a new size in an op's attributes needs no new
 * program, each goes on an axis of an extra, empty input. */
#define CALL_MAX_CARRIERS 2
unsigned call_carry_sizes(const call *self, ck_tensor carriers[CALL_MAX_CARRIERS]);

/* The words of a ck_op_kind's attributes, with 1 for each size that is carried. Gives their number.
 */
unsigned call_fixed_words(const call *self, int64_t words[CK_OP_WORDS]);

/* *out points to the description's tensors. */
ck_status call_of_gemm(const ck_gemm_desc *desc, call *out, ck_error *err);
ck_status call_of_einsum(const ck_einsum_desc *desc, call *out, ck_error *err);
ck_status call_of_copy(const ck_tensor *from, const ck_tensor *to, call *out, ck_error *err);
ck_status call_of_op(const ck_op *op, const ck_tensor *const *operands, size_t operand_count,
                     call *out, ck_error *err);

const char *call_operand_name(const call *self, unsigned index);
const char *call_result_name(const call *self, unsigned index);

/* Checks types and shapes as a run would, the results' too if it has them. */
ck_status call_infer(const call *self, call_shapes *results, ck_error *err);

/* Adds the call's ops and its outputs. Bit i of `constants` makes operand i a constant; the others
 * become inputs, in order. `place` counts the calls added before. */
void call_declare(const call *self, unsigned constants, unsigned place, ck_builder *builder);
