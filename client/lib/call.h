/* One operation on the user's tensors: a GEMM, an einsum or a copy. Nothing here needs a client. */
#pragma once

#include "client/lib/builder.h"

/* A gate's operands follow the op's own. */
#define CALL_GATE IR_MAX_OPERANDS
#define CALL_OPERANDS (CALL_GATE + GATE_OPERANDS)

typedef struct call {
    ir_op op;                                 /* without its operands */
    const ck_tensor *operands[CALL_OPERANDS]; /* NULL where absent */
    const ck_tensor *result;                  /* NULL if only its shape is wanted */
} call;

/* *out points to the description's tensors. */
ck_status call_of_gemm(const ck_gemm_desc *desc, call *out, ck_error *err);
ck_status call_of_einsum(const ck_einsum_desc *desc, call *out, ck_error *err);

const char *call_operand_name(const call *self, unsigned index);
const char *call_result_name(const call *self);

/* Checks types and shapes as a run would, the result's too if there is one. */
ck_status call_infer(const call *self, ir_shape *result, ck_error *err);

/* Adds the call's ops and its output. Bit i of `constants` makes operand i a constant; the others
 * become inputs, in order. `place` counts the calls added before. */
void call_declare(const call *self, unsigned constants, unsigned place, ck_builder *builder);
