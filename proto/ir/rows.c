/* Softmax and the norms. */
#include "proto/error.h"
#include "proto/ir/rules.h"
#include "proto/number.h"

#include <inttypes.h>

static ck_status check_types(const ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    for (unsigned i = 0; i < rules->operand_count; i++)
        if (operands[i] &&
            (!number_is_float(operands[i]->type) || number_is_fp8(operands[i]->type)))
            return ck_fail(err, CK_ERR_INVALID, "%s is %s: it must be f16, bf16, f32 or f64",
                           rules->operand_names[i], ck_type_name(operands[i]->type));
    if (op->type && !number_is_float(op->type))
        return ck_fail(err, CK_ERR_INVALID, "the result is %s: it must be a float type",
                       ck_type_name(op->type));
    return CK_OK;
}

static ck_status settle_softmax(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    op->with.softmax.logarithm = op->with.softmax.logarithm != 0;
    CK_TRY(check_types(op, operands, err));
    return ir_settle_axis(&op->with.softmax.axis, operands[0], "x", err);
}

static ck_status infer_softmax(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                               int64_t *depth, ck_error *err)
{
    (void)err;
    *result = *operands[0];
    result->type = op->type ? op->type : result->type;
    *depth = 0;
    return CK_OK;
}

static bool splits_softmax(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                           uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)operands, (void)result;
    along[0] = (int)axis;
    return axis != op->with.softmax.axis;
}

const ir_rules ir_softmax_rules = {
    .name = "softmax",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .in_place = 1,
    .word_count = sizeof(ck_softmax_attributes) / sizeof(int64_t),
    .defaults.softmax = {.axis = -1},
    .settle = settle_softmax,
    .infer = infer_softmax,
    .splits = splits_softmax,
};

static bool has_channels(const ck_norm_attributes *norm)
{
    return norm->kind == CK_NORM_GROUP || norm->kind == CK_NORM_BATCH;
}

static ck_status settle_norm(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_norm_attributes *norm = &op->with.norm;
    const uint32_t rank = operands[CK_NORM_X]->rank;
    const bool is_batch = norm->kind == CK_NORM_BATCH, is_group = norm->kind == CK_NORM_GROUP;
    CK_TRY(check_types(op, operands, err));
    CK_TRY(ir_check_choice(norm->kind, CK_NORM_BATCH, "kind of norm", err));
    CK_TRY(ir_check_choice(norm->activation, CK_TANH, "activation", err));
    if (!(norm->epsilon >= 0) || isinf(norm->epsilon))
        return ck_fail(err, CK_ERR_INVALID, "epsilon is %g: it must be finite, and not negative",
                       norm->epsilon);
    if (!!operands[CK_NORM_MEAN] != is_batch || !!operands[CK_NORM_VARIANCE] != is_batch)
        return ck_fail(err, CK_ERR_INVALID,
                       is_batch ? "a batch norm needs a mean and a variance"
                                : "only a batch norm takes a mean or a variance");
    if (norm->keeps_sum && !operands[CK_NORM_RESIDUAL])
        return ck_fail(err, CK_ERR_INVALID, "keeps_sum needs a residual");
    if (is_group && norm->groups < 1)
        return ck_fail(err, CK_ERR_INVALID, "groups is %" PRId64 ": it must be at least 1",
                       norm->groups);
    norm->keeps_sum = norm->keeps_sum != 0;
    norm->groups = is_group ? norm->groups : 0;
    if (!has_channels(norm))
        return ir_settle_axis(&norm->axis, operands[CK_NORM_X], "x", err);

    norm->axis = 0;
    const uint32_t most = CK_MAX_RANK - is_group; /* the groups take an axis */
    if (rank < 2 || rank > most)
        return ck_fail(err, CK_ERR_INVALID,
                       "x has rank %u: it must be [n, channels, ...], with at most %u axes", rank,
                       most);
    return CK_OK;
}

static bool broadcasts_to(const ir_shape *from, const ir_shape *to)
{
    for (uint32_t i = 1; i <= from->rank; i++)
        if (i > to->rank || (from->dims[from->rank - i] != 1 &&
                             ir_sizes_differ(from->dims[from->rank - i], to->dims[to->rank - i])))
            return false;
    return true;
}

static bool is_by_channel(const ck_norm_attributes *norm, unsigned position)
{
    return has_channels(norm) && position != CK_NORM_X && position != CK_NORM_RESIDUAL;
}

static ck_status infer_norm(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                            int64_t *depth, ck_error *err)
{
    const ck_norm_attributes *norm = &op->with.norm;
    const ir_shape *x = operands[CK_NORM_X];
    for (unsigned i = CK_NORM_SCALE; i <= CK_NORM_VARIANCE; i++) {
        const ir_shape *other = operands[i];
        if (!other)
            continue;
        const char *name = ir_rules_of(op->kind)->operand_names[i];
        if (!is_by_channel(norm, i) && !broadcasts_to(other, x))
            return ck_fail(err, CK_ERR_INVALID, "%s is %s, which does not broadcast to x's %s",
                           name, ir_format(other).text, ir_format(x).text);
        if (is_by_channel(norm, i) &&
            (other->rank != 1 || ir_sizes_differ(other->dims[0], x->dims[1])))
            return ck_fail(err, CK_ERR_INVALID, "%s is %s, but x is %s: it must be [channels]",
                           name, ir_format(other).text, ir_format(x).text);
    }
    if (norm->groups && x->dims[1] >= 0 && x->dims[1] % norm->groups != 0)
        return ck_fail(err, CK_ERR_INVALID,
                       "x has %" PRId64 " channels, which do not divide into %" PRId64 " groups",
                       x->dims[1], norm->groups);
    if (norm->keeps_sum)
        result[1] = *x;
    return infer_softmax(op, operands, result, depth, err);
}

static unsigned count_norm_results(const ir_op *op)
{
    return op->with.norm.keeps_sum ? 2 : 1;
}

static bool splits_norm(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                        uint32_t axis, int along[IR_MAX_OPERANDS])
{
    const ck_norm_attributes *norm = &op->with.norm;
    for (unsigned i = 0; i <= CK_NORM_VARIANCE; i++)
        if (operands[i])
            along[i] = !is_by_channel(norm, i) ? ir_axis_under(operands[i], result, axis)
                       : axis == 1             ? 0
                                               : IR_NO_AXIS;
    return norm->kind == CK_NORM_BATCH || axis < (norm->kind == CK_NORM_GROUP ? 1 : norm->axis);
}

const ir_rules ir_norm_rules = {
    .name = "norm",
    .operand_names = {"x", "scale", "bias", "residual", "mean", "variance"},
    .operand_count = CK_NORM_VARIANCE + 1,
    .required_count = 1,
    .in_place = 1u << CK_NORM_X | 1u << CK_NORM_RESIDUAL,
    .word_count = sizeof(ck_norm_attributes) / sizeof(int64_t),
    .defaults.norm = {.axis = -1, .groups = 1, .epsilon = 1e-5},
    .settle = settle_norm,
    .result_count = count_norm_results,
    .infer = infer_norm,
    .splits = splits_norm,
};
