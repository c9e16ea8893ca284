/* GEMM, as ck_gemm_desc describes it, without the gate. Reals: alpha, beta. Integers: see below. */
#include "proto/error.h"
#include "proto/ir/product.h"

#include <inttypes.h>

enum {
    AT_ACTIVATION,
    AT_PRECISION,
    AT_SCHEDULE,
    AT_REDUCTION,
    AT_SPLITS,
    AT_A_BLOCK,
    AT_B_BLOCK = AT_A_BLOCK + 2,
    AT_COMBINE = AT_B_BLOCK + 2,
    INTEGER_COUNT = AT_COMBINE + CK_MAX_EXTRAS
};

_Static_assert(INTEGER_COUNT <= IR_MAX_INTEGERS, "the attributes must fit");

static const char *name_of(unsigned operand)
{
    return ir_gemm_rules.operand_names[operand];
}

static void encode(const ir_op *op, ir_attributes *out)
{
    const ir_gemm *gemm = &op->gemm;
    *out = (ir_attributes){{gemm->activation, gemm->precision, gemm->schedule, gemm->reduction,
                            gemm->splits, gemm->a_block[0], gemm->a_block[1], gemm->b_block[0],
                            gemm->b_block[1]},
                           {gemm->alpha, gemm->beta}};
    for (unsigned i = 0; i < CK_MAX_EXTRAS; i++)
        out->integers[AT_COMBINE + i] = gemm->combine[i];
}

static ck_status check_count(int64_t value, const char *name, ck_error *err)
{
    if (value < 0 || value > INT32_MAX)
        return ck_fail(err, CK_ERR_INVALID, "%s is %" PRId64 "; it must be from 0 to %d", name,
                       value, INT32_MAX);
    return CK_OK;
}

static ck_status decode(const ir_attributes *from, ir_op *op, ck_error *err)
{
    const int64_t *integers = from->integers;
    CK_TRY(ir_check_choice(integers[AT_ACTIVATION], CK_TANH, "activation", err));
    CK_TRY(ir_check_choice(integers[AT_PRECISION], CK_PRECISION_SPLIT, "precision", err));
    CK_TRY(ir_check_choice(integers[AT_SCHEDULE], CK_SCHEDULE_STREAM_K, "schedule", err));
    CK_TRY(ir_check_choice(integers[AT_REDUCTION], CK_REDUCTION_ATOMIC, "reduction", err));
    CK_TRY(check_count(integers[AT_SPLITS], "splits", err));
    ir_gemm *gemm = &op->gemm;
    *gemm = (ir_gemm){.alpha = from->reals[0],
                      .beta = from->reals[1],
                      .activation = (ck_activation)integers[AT_ACTIVATION],
                      .precision = (ck_precision)integers[AT_PRECISION],
                      .schedule = (ck_schedule)integers[AT_SCHEDULE],
                      .reduction = (ck_reduction)integers[AT_REDUCTION],
                      .splits = (uint32_t)integers[AT_SPLITS]};
    for (unsigned i = 0; i < 2; i++) {
        gemm->a_block[i] = integers[AT_A_BLOCK + i];
        gemm->b_block[i] = integers[AT_B_BLOCK + i];
        CK_TRY(check_count(gemm->a_block[i], i ? "a_block[1]" : "a_block[0]", err));
        CK_TRY(check_count(gemm->b_block[i], i ? "b_block[1]" : "b_block[0]", err));
    }
    for (unsigned i = 0; i < CK_MAX_EXTRAS; i++) {
        CK_TRY(ir_check_choice(integers[AT_COMBINE + i], CK_MULTIPLY, "combine", err));
        gemm->combine[i] = (ck_combine)integers[AT_COMBINE + i];
        const unsigned extra = IR_GEMM_EXTRA + i;
        if (i > 0 && op->operands[extra] && !op->operands[extra - 1])
            return ck_fail(err, CK_ERR_INVALID, "%s is given, but %s is absent", name_of(extra),
                           name_of(extra - 1));
    }

    if (gemm->beta == 0)
        op->operands[IR_GEMM_C] = 0;
    else if (!op->operands[IR_GEMM_C])
        return ck_fail(err, CK_ERR_INVALID, "beta is %g, but c is absent", gemm->beta);
    return CK_OK;
}

static bool is_scale(unsigned operand)
{
    return operand == IR_GEMM_A_SCALE || operand == IR_GEMM_B_SCALE;
}

static bool is_int32(double value)
{
    return value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value;
}

static ck_status check_whole(const ir_gemm *gemm, ck_error *err)
{
    if (!is_int32(gemm->alpha) || !is_int32(gemm->beta))
        return ck_fail(err, CK_ERR_INVALID,
                       "alpha is %g and beta is %g: an i32 result needs whole numbers of 32 bits",
                       gemm->alpha, gemm->beta);
    if (gemm->activation != CK_IDENTITY && gemm->activation != CK_RELU)
        return ck_fail(err, CK_ERR_INVALID, "an i32 result takes no activation but ReLU");
    return CK_OK;
}

/* Of all but a and b. */
static ck_status check_other_types(const ir_gemm *gemm, const ir_shape *const *operands, ck_type d,
                                   ck_error *err)
{
    const bool exact = d == CK_F64 || d == CK_I32;
    for (unsigned i = IR_GEMM_C; i < IR_MAX_OPERANDS; i++) {
        if (!operands[i])
            continue;
        if (exact && is_scale(i))
            return ck_fail(err, CK_ERR_INVALID, "%s is given, but an %s result takes no scales",
                           name_of(i), ck_type_name(d));
        if (exact ? operands[i]->type != d : !ir_is_wide_float(operands[i]->type))
            return ck_fail(err, CK_ERR_INVALID, "%s is %s; with d of %s it must be %s", name_of(i),
                           ck_type_name(operands[i]->type), ck_type_name(d),
                           exact ? ck_type_name(d) : "f16, bf16 or f32");
    }
    return d == CK_I32 ? check_whole(gemm, err) : CK_OK;
}

static ck_status infer_type(const ir_op *op, const ir_shape *const *operands, ck_type *d,
                            ck_error *err)
{
    const ck_type a = operands[IR_GEMM_A]->type;
    CK_TRY(ir_check_factors(a, operands[IR_GEMM_B]->type, err));
    *d = op->type
             ? op->type
             : ir_default_product(a, check_other_types(&op->gemm, operands, CK_I32, NULL) == CK_OK);
    CK_TRY(ir_check_product(a, *d, err));
    return check_other_types(&op->gemm, operands, *d, err);
}

/* Axis 1 is the last. An operand has size 1 on the axes that it lacks. */
static int64_t from_end(const ir_shape *shape, uint32_t axis)
{
    return axis <= shape->rank ? shape->dims[shape->rank - axis] : 1;
}

static ck_status check_ranks(const ir_shape *const *operands, uint32_t *highest, ck_error *err)
{
    *highest = 2;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        const ir_shape *operand = operands[i];
        if (!operand)
            continue;
        const bool matrix = i == IR_GEMM_A || i == IR_GEMM_B || is_scale(i);
        if (matrix ? operand->rank < 2 : i == IR_GEMM_BIAS && operand->rank != 1)
            return ck_fail(err, CK_ERR_INVALID, "%s is %s, of rank %u; it must have rank %s",
                           name_of(i), ir_format(operand).text, operand->rank,
                           matrix ? "2 or more" : "1");
        if (operand->rank > *highest)
            *highest = operand->rank;
    }
    return CK_OK;
}

static ck_status infer_batch(const ir_shape *const *operands, ir_shape *result, ck_error *err)
{
    for (uint32_t axis = 3; axis <= result->rank; axis++) {
        int64_t *size = &result->dims[result->rank - axis];
        unsigned setter = IR_GEMM_A;
        *size = 1;
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
            if (!operands[i] || from_end(operands[i], axis) == 1)
                continue;
            if (!ir_broadcast(size, from_end(operands[i], axis)))
                return ck_fail(err, CK_ERR_INVALID,
                               "%s is %s and %s is %s: their batch axes do not broadcast",
                               name_of(setter), ir_format(operands[setter]).text, name_of(i),
                               ir_format(operands[i]).text);
            setter = i;
        }
    }
    return CK_OK;
}

static bool scales_fit(int64_t block, int64_t length, int64_t scales)
{
    if (length <= 0 || scales < 0)
        return true;
    return block ? scales == (length - 1) / block + 1 : scales > 0 && length % scales == 0;
}

static ck_status check_scale(const ir_shape *const *operands, unsigned scale, unsigned scaled,
                             const int64_t *block, ck_error *err)
{
    for (uint32_t i = 0; operands[scale] && i < 2; i++) {
        const int64_t length = from_end(operands[scaled], 2 - i);
        const int64_t scales = from_end(operands[scale], 2 - i);
        const char *name = name_of(scaled), *lines = i ? "columns" : "rows";
        if (scales_fit(block[i], length, scales))
            continue;
        if (block[i])
            return ck_fail(err, CK_ERR_INVALID,
                           "%s is %s, but %s's %" PRId64 " %s in blocks of %" PRId64
                           " need %" PRId64 " scales",
                           name_of(scale), ir_format(operands[scale]).text, name, length, lines,
                           block[i], (length - 1) / block[i] + 1);
        return ck_fail(err, CK_ERR_INVALID,
                       "%s is %s, but %s's %" PRId64 " %s do not divide into %" PRId64
                       " equal blocks: give their length in %s_block[%u]",
                       name_of(scale), ir_format(operands[scale]).text, name, length, lines, scales,
                       name, i);
    }
    return CK_OK;
}

static ck_status check_addends(const ir_shape *const *operands, const ir_shape *result,
                               ck_error *err)
{
    const ir_shape *bias = operands[IR_GEMM_BIAS];
    if (bias && ir_sizes_differ(bias->dims[0], from_end(result, 1)))
        return ck_fail(err, CK_ERR_INVALID,
                       "bias is %s, but the product is %s: it needs one element a column",
                       ir_format(bias).text, ir_format(result).text);
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        for (uint32_t axis = 1; operands[i] && ir_gemm_is_elementwise(i) && axis <= 2; axis++) {
            const int64_t size = from_end(operands[i], axis);
            if (size != 1 && ir_sizes_differ(size, from_end(result, axis)))
                return ck_fail(err, CK_ERR_INVALID, "%s is %s, but the product is %s", name_of(i),
                               ir_format(operands[i]).text, ir_format(result).text);
        }
    }
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *a = operands[IR_GEMM_A], *b = operands[IR_GEMM_B];
    *result = (ir_shape){0};
    CK_TRY(infer_type(op, operands, &result->type, err));
    CK_TRY(check_ranks(operands, &result->rank, err));
    *depth = from_end(a, 1);
    if (ir_sizes_differ(*depth, from_end(b, 2)))
        return ck_fail(err, CK_ERR_INVALID, "a is %s and b is %s: a's columns must equal b's rows",
                       ir_format(a).text, ir_format(b).text);
    result->dims[result->rank - 2] = from_end(a, 2);
    result->dims[result->rank - 1] = from_end(b, 1);
    CK_TRY(infer_batch(operands, result, err));
    CK_TRY(check_scale(operands, IR_GEMM_A_SCALE, IR_GEMM_A, op->gemm.a_block, err));
    CK_TRY(check_scale(operands, IR_GEMM_B_SCALE, IR_GEMM_B, op->gemm.b_block, err));
    return check_addends(operands, result, err);
}

/* Runs must agree on how a's scales divide k, and no block may span two runs' rows. */
static int64_t row_class(const ir_op *op, const ir_shape *shapes)
{
    const ir_shape *result = &shapes[op->result - 1];
    if (result->rank != 2 || shapes[op->operands[IR_GEMM_A] - 1].dims[1] == 0)
        return IR_ROWS_ALONE;
    if (!op->operands[IR_GEMM_A_SCALE])
        return IR_ROWS_ANY;
    const int64_t *scales = shapes[op->operands[IR_GEMM_A_SCALE] - 1].dims;
    return ir_gemm_scales_by_row(&op->gemm, result->dims[0], scales[0]) ? scales[1] : IR_ROWS_ALONE;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    const bool rows = axis + 2 == result->rank;
    const ir_shape *scale = operands[IR_GEMM_A_SCALE];
    if (axis + 1 == result->rank)
        return false;
    /* A scale that stands for a block of rows depends on a row's index. */
    const bool one_scale = scale && from_end(scale, 2) == 1 && op->gemm.a_block[0] == 0;
    if (rows && scale && !one_scale &&
        (op->gemm.a_block[0] > 1 || !ir_sizes_equal(from_end(scale, 2), result->dims[axis])))
        return false;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (operands[i] && !(rows && ir_op_takes_whole(op, i)))
            along[i] = ir_axis_under(operands[i], result, axis);
    return true;
}

const ir_rules ir_gemm_rules = {
    .name = "gemm",
    .operand_names = {"a", "b", "c", "bias", "a_scale", "b_scale", "extras[0]", "extras[1]",
                      "extras[2]", "extras[3]"},
    .operand_count = IR_MAX_OPERANDS,
    .required_count = 2,
    .in_place = 1u << IR_GEMM_C,
    .integer_count = INTEGER_COUNT,
    .real_count = 2,
    .encode = encode,
    .decode = decode,
    .infer = infer,
    .whole = 1u << IR_GEMM_B | 1u << IR_GEMM_BIAS | 1u << IR_GEMM_B_SCALE,
    .row_class = row_class,
    .splits = splits,
};
