/* GEMM: activation(alpha * a b + beta * c + bias). Integers: activation. Reals: alpha, beta. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <inttypes.h>

static void encode(const ir_op *op, ir_attributes *out)
{
    *out = (ir_attributes){{op->gemm.activation}, {op->gemm.alpha, op->gemm.beta}};
}

static ck_status decode(const ir_attributes *from, ir_op *op, ck_error *err)
{
    const int64_t activation = from->integers[0];
    if (activation < CK_IDENTITY || activation > CK_TANH)
        return ck_fail(err, CK_ERR_INVALID, "unknown activation %" PRId64, activation);
    op->gemm = (ir_gemm){from->reals[0], from->reals[1], (ck_activation)activation};

    if (op->gemm.beta == 0)
        op->operands[IR_GEMM_C] = 0;
    else if (!op->operands[IR_GEMM_C])
        return ck_fail(err, CK_ERR_INVALID, "beta is %g, but c is absent", op->gemm.beta);
    return CK_OK;
}

static ck_status check_operand(const ir_shape *operand, const char *name, uint32_t rank,
                               ck_type a_type, ck_error *err)
{
    if (operand->rank != rank)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s, of rank %u; it must have rank %u", name,
                       ir_format(operand).text, operand->rank, rank);
    if (operand->type != a_type && operand->type != CK_F32)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s; it must have a's type, %s, or be f32", name,
                       ck_type_name(operand->type), ck_type_name(a_type));
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *a = operands[IR_GEMM_A], *b = operands[IR_GEMM_B];
    const ir_shape *c = operands[IR_GEMM_C], *bias = operands[IR_GEMM_BIAS];
    if (a->type != CK_F16 && a->type != CK_BF16 && a->type != CK_F32)
        return ck_fail(err, CK_ERR_INVALID, "a is %s; it must be f16, bf16 or f32",
                       ck_type_name(a->type));
    if (b->type != a->type)
        return ck_fail(err, CK_ERR_INVALID, "a is %s and b is %s: they must be one type",
                       ck_type_name(a->type), ck_type_name(b->type));
    CK_TRY(check_operand(a, "a", 2, a->type, err));
    CK_TRY(check_operand(b, "b", 2, a->type, err));
    if (ir_sizes_differ(a->dims[1], b->dims[0]))
        return ck_fail(err, CK_ERR_INVALID, "a is %s and b is %s: a's columns must equal b's rows",
                       ir_format(a).text, ir_format(b).text);

    *result = (ir_shape){op->type ? op->type : a->type, 2, {a->dims[0], b->dims[1]}};
    *depth = a->dims[1];
    CK_TRY(check_operand(result, "d", 2, a->type, err));
    if (c) {
        CK_TRY(check_operand(c, "c", 2, a->type, err));
        if (ir_sizes_differ(c->dims[0], a->dims[0]) || ir_sizes_differ(c->dims[1], b->dims[1]))
            return ck_fail(err, CK_ERR_INVALID, "c is %s, but the product is %s", ir_format(c).text,
                           ir_format(result).text);
    }
    if (bias) {
        CK_TRY(check_operand(bias, "bias", 1, a->type, err));
        if (ir_sizes_differ(bias->dims[0], b->dims[1]))
            return ck_fail(err, CK_ERR_INVALID,
                           "bias is %s, but the product is %s: it needs one element a column",
                           ir_format(bias).text, ir_format(result).text);
    }
    return CK_OK;
}

/* A row of the result depends on that row of a and c, and on all of b and bias. */
static bool batches_by_rows(const ir_op *op, unsigned shared)
{
    const unsigned whole = 1u << IR_GEMM_B | (op->operands[IR_GEMM_BIAS] ? 1u << IR_GEMM_BIAS : 0);
    return (shared & whole) == whole;
}

const ir_rules ir_gemm_rules = {
    .name = "gemm",
    .operand_names = {"a", "b", "c", "bias"},
    .operand_count = 4,
    .required_count = 2,
    .in_place = 1u << IR_GEMM_C,
    .integer_count = 1,
    .real_count = 2,
    .encode = encode,
    .decode = decode,
    .infer = infer,
    .batches_by_rows = batches_by_rows,
};
