/* Reshape, permute, slice, expand and concat, against index arithmetic of the test's own. */
#include "tests/conformance/op_case.h"

#define RESHAPE(kind, ...)                                                                         \
    {                                                                                              \
        (kind), .with.reshape = { SHAPE(__VA_ARGS__) }                                             \
    }
#define PERMUTE(...)                                                                               \
    {                                                                                              \
        CK_OP_PERMUTE, .with.permute.axes = { __VA_ARGS__ }                                        \
    }

static ck_op slice(int64_t axis, int64_t start, int64_t length, int64_t step)
{
    return (ck_op){CK_OP_SLICE, .with.slice = {axis, start, length, step}};
}

static ck_op concat(int64_t axis)
{
    return (ck_op){CK_OP_CONCAT, .with.concat = {axis}};
}

static int64_t settled(int64_t axis, uint32_t rank)
{
    return axis < 0 ? axis + rank : axis;
}

/* Turns an index of the result into one of the operand that it returns. */
static const op_array *trace(const op_outcome *outcome, int64_t *index)
{
    const ck_attributes *with = &outcome->is->op.with;
    const ck_op_kind kind = outcome->is->op.kind;
    const op_array *x = outcome->operands;
    const uint32_t rank = x->rank, added = outcome->want->rank - rank;
    int64_t given[CK_MAX_RANK];
    memcpy(given, index, sizeof given);
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (kind == CK_OP_PERMUTE)
            index[settled(with->permute.axes[axis], rank)] = given[axis];
        else if (kind == CK_OP_EXPAND)
            index[axis] = given[added + axis] % x->shape[axis];
        else if (kind == CK_OP_SLICE && axis == settled(with->slice.axis, rank))
            index[axis] = with->slice.start + given[axis] * with->slice.step;
        else if (kind == CK_OP_CONCAT && axis == settled(with->concat.axis, rank))
            for (; index[axis] >= x->shape[axis]; x++)
                index[axis] -= x->shape[axis];
    }
    return x;
}

static void rearrange(const op_outcome *outcome)
{
    const op_array *want = outcome->want;
    const size_t size = ck_type_size(want->type);
    for (size_t at = 0; at < want->count; at++) {
        int64_t index[CK_MAX_RANK] = {0}, rest = (int64_t)at, from = 0;
        for (uint32_t axis = want->rank; axis-- > 0; rest /= want->shape[axis])
            index[axis] = rest % want->shape[axis];
        const op_array *x = trace(outcome, index);
        for (uint32_t axis = 0; axis < x->rank; axis++)
            from = from * x->shape[axis] + index[axis];
        if (outcome->is->op.kind == CK_OP_RESHAPE)
            from = (int64_t)at;
        memcpy((char *)want->data + at * size, (const char *)x->data + (size_t)from * size, size);
    }
}

void test_shape_ops(void)
{
    op_case cases[] = {
        {"reshape", RESHAPE(CK_OP_RESHAPE, 6, CK_SIZE_REST), {{CK_F32, SHAPE(2, 3, 20)}}},
        {"reshape to eight axes",
         RESHAPE(CK_OP_RESHAPE, 2, 1, 3, 2, 2, 1, 5, 2),
         {{CK_I64, SHAPE(240)}}},
        {"reshape that strides cannot express",
         RESHAPE(CK_OP_RESHAPE, 35, 6),
         {{CK_BF16, SHAPE(6, 5, 7), .spacing = REVERSED, .place = IN_SHARED}},
         {{.spacing = ODD}}},
        {"reshape to a scalar", {CK_OP_RESHAPE}, {{CK_U16, SHAPE(1, 1)}}},
        {"reshape of nothing", RESHAPE(CK_OP_RESHAPE, 0, 7), {{CK_F32, SHAPE(3, 0)}}},
        {"permute, known",
         PERMUTE(1, 0),
         {{CK_I16, SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, -6)}},
         {{VALUES(1, 4, 2, 5, 3, -6)}}},
        {"permute",
         PERMUTE(0, -2, 1, 3),
         {{CK_F16, SHAPE(2, 33, 4, 16), .spacing = CHANNELS_LAST}},
         {{.spacing = PADDED}}},
        {"permute in place", PERMUTE(1, 0), {{CK_U32, SHAPE(40, 40)}}, .in_place = 1},
        {"slice", slice(-1, 3, 11, 2), {{CK_BOOL, SHAPE(5, 24), .place = IN_CONSTANT}}},
        {"slice of rows", slice(0, 2, 3, 1), {{CK_U64, SHAPE(5, 9), .spacing = SPARSE}}},
        {"empty slice at the end", slice(0, 5, 0, 1), {{CK_F32, SHAPE(5, 9)}}},
        {"expand", RESHAPE(CK_OP_EXPAND, 3, 1, 8), {{CK_F64, SHAPE(5, 1), .shift = 1}}},
        {"expand a repeated row",
         RESHAPE(CK_OP_EXPAND, 2, 1, 1),
         {{CK_U8, SHAPE(4, 9), STRIDES(0, 1)}}},
        {"concat",
         concat(-1),
         {{CK_F16, SHAPE(7, 8)}, {CK_F16, SHAPE(7, 0)}, {CK_F16, SHAPE(7, 3), .spacing = ODD}}},
        {"concat of rows",
         concat(0),
         {{CK_I32, SHAPE(2, 33), .place = IN_SHARED}, {CK_I32, SHAPE(5, 33), .place = IN_CONSTANT}},
         {{.spacing = REVERSED, .place = IN_SHARED}}},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        cases[i].reference = rearrange;
    op_cases_run(cases, CK_COUNTOF(cases));
}
