/* Attention: softmax(scale q k^T + mask) v. */
#include "proto/ir/attention.h"

#include "proto/error.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

extern const ir_rules ir_attention_rules;

ck_status ir_check_headed(const ir_shape *tensor, const char *name, ck_error *err)
{
    if (tensor->rank != IR_HEADED_RANK)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s, but must be [batch, heads, length, dim]",
                       name, ir_format(tensor).text);
    return CK_OK;
}

ck_status ir_check_attention_type(const ir_shape *tensor, const char *name, ck_error *err)
{
    if (tensor->type != CK_F16 && tensor->type != CK_BF16 && tensor->type != CK_F32)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s, but must be f16, bf16 or f32", name,
                       ck_type_name(tensor->type));
    return CK_OK;
}

ck_status ir_check_same_axis(const ir_shape *one, const char *one_name, const ir_shape *other,
                             const char *other_name, int axis, ck_error *err)
{
    static const char *const axes[] = {"batch", "heads", "length", "dim"};
    if (ir_sizes_differ(one->dims[axis], other->dims[axis]))
        return ck_fail(err, CK_ERR_INVALID, "%s is %s and %s is %s: they must have the same %s",
                       one_name, ir_format(one).text, other_name, ir_format(other).text,
                       axes[axis]);
    return CK_OK;
}

ck_status ir_check_positions(const ir_shape *positions, const char *name, int64_t count,
                             ck_error *err)
{
    if (!positions)
        return CK_OK;
    if (positions->type != CK_I32 && positions->type != CK_I64)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s, but must be i32 or i64", name,
                       ck_type_name(positions->type));
    if (positions->rank != 1 || ir_sizes_differ(positions->dims[0], count))
        return ck_fail(err, CK_ERR_INVALID, "%s is %s, but must be %s", name,
                       ir_format(positions).text, tensor_format(1, &count).text);
    return CK_OK;
}

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    (void)operands;
    ck_attention_attributes *with = &op->with.attention;
    if (isinf((float)with->scale))
        return ck_fail(err, CK_ERR_INVALID, "the scale is %g, but must be finite in f32",
                       with->scale);
    if (isnan(with->scale))
        with->scale = NAN;
    CK_TRY(ir_check_choice(with->causal, CK_CAUSAL_BOTTOM_RIGHT, "causal alignment", err));
    if (with->window < 0)
        return ck_fail(err, CK_ERR_INVALID, "the window is %" PRId64 ", but must not be negative",
                       with->window);
    if (with->window && !with->causal)
        return ck_fail(err, CK_ERR_INVALID,
                       "a window of %" PRId64 " needs a causal alignment, which says where it ends",
                       with->window);
    if (with->window > IR_ATTENTION_MAX_ROWS)
        with->window = 0;
    return CK_OK;
}

static ck_status check_heads(const ir_shape *const *operands, ck_error *err)
{
    for (int i = CK_ATTENTION_Q; i <= CK_ATTENTION_V; i++) {
        const ir_shape *tensor = operands[i];
        const char *name = ir_attention_rules.operand_names[i];
        CK_TRY(ir_check_headed(tensor, name, err));
        CK_TRY(ir_check_attention_type(tensor, name, err));
        if (tensor->type != operands[CK_ATTENTION_Q]->type)
            return ck_fail(err, CK_ERR_INVALID, "q is %s and %s is %s: they must be one type",
                           ck_type_name(operands[CK_ATTENTION_Q]->type), name,
                           ck_type_name(tensor->type));
        if (tensor->dims[IR_DIM] > CK_ATTENTION_MAX_DIM)
            return ck_fail(err, CK_ERR_UNSUPPORTED,
                           "%s has heads of %" PRId64 " elements, and the most is %d", name,
                           tensor->dims[IR_DIM], CK_ATTENTION_MAX_DIM);
    }
    const ir_shape *q = operands[CK_ATTENTION_Q], *k = operands[CK_ATTENTION_K];
    for (int axis = IR_BATCH; axis <= IR_LENGTH; axis++)
        CK_TRY(ir_check_same_axis(k, "k", operands[CK_ATTENTION_V], "v", axis, err));
    CK_TRY(ir_check_same_axis(q, "q", k, "k", IR_DIM, err));
    if (k->dims[IR_BATCH] != 1)
        CK_TRY(ir_check_same_axis(q, "q", k, "k", IR_BATCH, err));
    const int64_t heads = q->dims[IR_HEADS], kv_heads = k->dims[IR_HEADS];
    if (heads > 0 && kv_heads >= 0 && (kv_heads == 0 || heads % kv_heads != 0))
        return ck_fail(err, CK_ERR_INVALID,
                       "q has %" PRId64 " heads, which is no multiple of k's %" PRId64, heads,
                       kv_heads);
    return CK_OK;
}

static ir_shape scores_of(const ir_shape *const *operands)
{
    ir_shape scores = *operands[CK_ATTENTION_Q];
    scores.dims[IR_DIM] = operands[CK_ATTENTION_K]->dims[IR_LENGTH];
    return scores;
}

static ck_status check_mask(const ir_shape *mask, const ir_shape *scores, ck_error *err)
{
    if (mask->type != CK_BOOL && ir_check_attention_type(mask, "mask", NULL) != CK_OK)
        return ck_fail(err, CK_ERR_INVALID, "mask is %s, but must be bool, f16, bf16 or f32",
                       ck_type_name(mask->type));
    bool fits = mask->rank <= scores->rank;
    for (uint32_t axis = 0; fits && axis < mask->rank; axis++)
        fits = mask->dims[axis] == 1 ||
               !ir_sizes_differ(mask->dims[axis], scores->dims[scores->rank - mask->rank + axis]);
    if (!fits)
        return ck_fail(err, CK_ERR_INVALID,
                       "mask is %s, which does not broadcast to the scores, %s",
                       ir_format(mask).text, ir_format(scores).text);
    return CK_OK;
}

static ck_status check_offsets(const ir_shape *const *operands, ck_error *err)
{
    const ir_shape *q = operands[CK_ATTENTION_Q], *offsets = operands[CK_ATTENTION_Q_OFFSETS];
    if (!offsets || !operands[CK_ATTENTION_KV_OFFSETS])
        return ck_fail(err, CK_ERR_INVALID, "packed sequences need both q_offsets and kv_offsets");
    for (int i = CK_ATTENTION_MASK; i <= CK_ATTENTION_KV_LENGTHS; i++)
        if (operands[i])
            return ck_fail(err, CK_ERR_INVALID, "packed sequences take no %s",
                           ir_attention_rules.operand_names[i]);
    if (ir_sizes_differ(q->dims[IR_BATCH], 1))
        return ck_fail(err, CK_ERR_INVALID, "q is %s, but packed sequences have a batch of 1",
                       ir_format(q).text);
    CK_TRY(ir_check_positions(offsets, "q_offsets", IR_UNKNOWN, err));
    if (offsets->dims[0] == 0)
        return ck_fail(err, CK_ERR_INVALID, "q_offsets is empty, but must be [sequences + 1]");
    return ir_check_positions(operands[CK_ATTENTION_KV_OFFSETS], "kv_offsets", offsets->dims[0],
                              err);
}

static ck_status check_counts(const ir_shape *scores, const ir_shape *offsets, ck_error *err)
{
    int64_t rows[] = {scores->dims[IR_BATCH], scores->dims[IR_HEADS], scores->dims[IR_LENGTH]};
    if (offsets && rows[IR_LENGTH] >= 0 && offsets->dims[0] > rows[IR_LENGTH])
        rows[IR_LENGTH] = offsets->dims[0];
    const bool known = rows[IR_BATCH] >= 0 && rows[IR_HEADS] >= 0 && rows[IR_LENGTH] >= 0;
    if (scores->dims[IR_DIM] > IR_ATTENTION_MAX_ROWS ||
        (known && tensor_elements(CK_COUNTOF(rows), rows) > IR_ATTENTION_MAX_ROWS))
        return ck_fail(
            err, CK_ERR_UNSUPPORTED,
            "the scores are %s: the most keys, and rows or sequences in all, is %" PRId64,
            ir_format(scores).text, IR_ATTENTION_MAX_ROWS);
    return CK_OK;
}

/* Kernels work in tiles, however few rows a key head has and however narrow they are. And offsets
 * that rise and fall can give every packed sequence all the keys. */
static int64_t depth_of(const ir_shape *const *operands)
{
    enum { LEAST_ROWS = 16, LEAST_DIMS = 64 };
    const int64_t *q = operands[CK_ATTENTION_Q]->dims, *k = operands[CK_ATTENTION_K]->dims;
    const int64_t value_dim = operands[CK_ATTENTION_V]->dims[IR_DIM];
    if (q[IR_BATCH] <= 0 || q[IR_HEADS] <= 0 || q[IR_LENGTH] <= 0 || q[IR_DIM] < 0 ||
        k[IR_HEADS] <= 0 || k[IR_LENGTH] <= 0 || value_dim <= 0)
        return 0;
    const ir_shape *offsets = operands[CK_ATTENTION_Q_OFFSETS];
    const int64_t least =
        MAX(LEAST_ROWS / (q[IR_HEADS] / k[IR_HEADS]), offsets ? offsets->dims[0] - 1 : 0);
    const int64_t rows = MAX(q[IR_LENGTH], least) / q[IR_LENGTH];
    const int64_t each = k[IR_LENGTH] * MAX(q[IR_DIM] + value_dim, LEAST_DIMS) / value_dim;
    return each > INT64_MAX / rows ? INT64_MAX : each * rows;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    (void)op;
    CK_TRY(check_heads(operands, err));
    const ir_shape scores = scores_of(operands);
    if (operands[CK_ATTENTION_MASK])
        CK_TRY(check_mask(operands[CK_ATTENTION_MASK], &scores, err));
    for (int i = CK_ATTENTION_Q_LENGTHS; i <= CK_ATTENTION_KV_LENGTHS; i++)
        CK_TRY(ir_check_positions(operands[i], ir_attention_rules.operand_names[i],
                                  scores.dims[IR_BATCH], err));
    if (operands[CK_ATTENTION_Q_OFFSETS] || operands[CK_ATTENTION_KV_OFFSETS])
        CK_TRY(check_offsets(operands, err));
    CK_TRY(check_counts(&scores, operands[CK_ATTENTION_Q_OFFSETS], err));

    *result = *operands[CK_ATTENTION_Q];
    result->dims[IR_DIM] = operands[CK_ATTENTION_V]->dims[IR_DIM];
    *depth = depth_of(operands);
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    const int64_t kv_heads = operands[CK_ATTENTION_K]->dims[IR_HEADS];
    if (operands[CK_ATTENTION_Q_OFFSETS] && axis != IR_HEADS)
        return false;
    if (axis == IR_DIM ||
        (axis == IR_HEADS && kv_heads != 1 && !ir_sizes_equal(kv_heads, result->dims[axis])) ||
        (axis == IR_LENGTH && (op->with.attention.causal || operands[CK_ATTENTION_Q_LENGTHS])))
        return false;
    along[CK_ATTENTION_Q] = (int)axis;
    if (axis != IR_LENGTH)
        along[CK_ATTENTION_K] = along[CK_ATTENTION_V] =
            ir_axis_under(operands[CK_ATTENTION_K], result, axis);
    if (operands[CK_ATTENTION_MASK])
        along[CK_ATTENTION_MASK] = ir_axis_under(operands[CK_ATTENTION_MASK], result, axis);
    for (int i = CK_ATTENTION_Q_LENGTHS; i <= CK_ATTENTION_KV_LENGTHS; i++)
        if (operands[i] && axis == IR_BATCH)
            along[i] = 0;
    return true;
}

const ir_rules ir_attention_rules = {
    .name = "attention",
    .operand_names = {"q", "k", "v", "mask", "q_lengths", "kv_lengths", "q_offsets", "kv_offsets"},
    .operand_count = 8,
    .required_count = 3,
    .word_count = sizeof(ck_attention_attributes) / sizeof(int64_t),
    .defaults = {.attention = {.scale = NAN}},
    .settle = settle,
    .infer = infer,
    .splits = splits,
};
