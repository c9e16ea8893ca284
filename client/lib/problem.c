#include "client/lib/problem.h"

#include "client/lib/call.h"
#include "client/lib/client.h"
#include "proto/ir/tensor.h"

#include <stdlib.h>

static ck_status describe(const call *one, ck_problem *self, ck_error *err)
{
    unsigned present = 0;
    for (unsigned i = 0; i < CALL_OPERANDS; i++) {
        if (!one->operands[i])
            continue;
        /* Checked here first, so that a message names the tensors as the user does. */
        uint64_t extent;
        CK_TRY(tensor_check(one->operands[i], call_operand_name(one, i), UINT64_MAX, &extent, err));
        CK_TRY(tensor_check_operand(one->operands[i], call_operand_name(one, i), err));
        present |= 1u << i;
    }
    call_shapes result;
    CK_TRY(call_infer(one, &result, err));

    ck_builder *builder = ck_builder_create();
    call_declare(one, present, 0, builder);
    ck_builder_constant(builder, one->result);
    const ck_status status = builder_finish(builder, &self->program, err);
    ck_builder_free(builder);
    return status == CK_OK ? ir_program_encode(self->program, &self->message, err) : status;
}

ck_status ck_problem_create_gemm(const ck_gemm_desc *desc, ck_problem **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    call gemm;
    CK_TRY(call_of_gemm(desc, &gemm, err));
    CLIENT_REQUIRE(desc->d, err);
    if (desc->gate)
        return ck_fail(err, CK_ERR_UNSUPPORTED,
                       "a gated product is two problems: describe each without the gate");
    ck_problem *self = calloc(1, sizeof *self);
    if (!self)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a problem");
    const ck_status status = describe(&gemm, self, err);
    if (status == CK_OK)
        *out = self;
    else
        ck_problem_free(self);
    return status;
}

void ck_problem_free(ck_problem *problem)
{
    if (!problem)
        return;
    free(problem->message);
    if (problem->program)
        ir_program_free(problem->program);
    free(problem);
}
