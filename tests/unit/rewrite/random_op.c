#include "tests/unit/rewrite/random_program.h"

typedef struct subject {
    ck_value x, exact;
    ir_shape shape; /* x's */
    uint32_t axis;  /* any of x's */
} subject;

static ir_op op_of(ir_kind kind, ck_value first, ck_value second)
{
    return (ir_op){kind, {first, second}, .with = ir_rules_of(kind)->defaults};
}

static ck_value maybe(ck_value x)
{
    return sketch_random(2) ? x : 0;
}

static ck_value flattened(ck_value x)
{
    return sketch_reshape(x, DIMS(CK_SIZE_REST));
}

/* A constant of another type, from `low` to `high`; or an input, if the shape has sizes. */
static ck_value leaf(const subject *on, ck_type type, ir_shape shape, double low, double high)
{
    sketch_use(type);
    const ck_value constant = sketch_within(shape, low, high);
    const ck_value made = constant ? constant : sketch_input(shape);
    sketch_use(on->shape.type);
    return made;
}

/* A vector of a few whole numbers, so that neighbours are often equal. */
static ck_value keys(const subject *on)
{
    return flattened(sketch_cast(on->exact, CK_I32));
}

static ck_value image(const subject *on)
{
    return on->shape.rank > 2 ? on->x : sketch_reshape(on->x, DIMS(CK_SIZE_REST, 2, 4));
}

static ck_value heads(ck_value x)
{
    return sketch_reshape(x, DIMS(BATCH, 2, CK_SIZE_REST, 4));
}

static ck_value copy(const subject *on)
{
    return sketch_op((ir_op){IR_COPY, {on->x}});
}

static ck_value gemm(const subject *on)
{
    const int64_t k = on->shape.dims[on->shape.rank - 1], n = 1 + sketch_random(20);
    ir_op op = {IR_GEMM, {on->x, sketch_weight(DIMS(k, n))}, .gemm = {.alpha = 0.5}};
    op.operands[IR_GEMM_C] = maybe(sketch_weight(DIMS(1, n)));
    op.gemm.beta = op.operands[IR_GEMM_C] ? 2 : 0;
    op.operands[IR_GEMM_BIAS] = maybe(sketch_weight(DIMS(n)));
    op.operands[IR_GEMM_B_SCALE] = maybe(sketch_weight(DIMS(1, n)));
    op.operands[IR_GEMM_EXTRA] = maybe(sketch_weight(DIMS(n)));
    op.gemm.activation = sketch_random(CK_TANH + 1);
    return sketch_op(op);
}

static ck_value einsum(const subject *on)
{
    static const ir_einsum forms[] = {
        {{"a", "ka", "k"}}, {{"ab", "kb", "ka"}}, {{"abc", "kc", "akb"}}, {{"abcd", "kd", "abk"}}};
    if (on->shape.rank > CK_COUNTOF(forms))
        return 0;
    const ck_value w = sketch_weight(DIMS(4, on->shape.dims[on->shape.rank - 1]));
    return sketch_op((ir_op){IR_EINSUM, {on->x, w}, .einsum = forms[on->shape.rank - 1]});
}

static ck_value softmax(const subject *on)
{
    return sketch_op((ir_op){CK_OP_SOFTMAX, {on->x}, .with.softmax = {on->axis, sketch_random(2)}});
}

static ck_value norm(const subject *on)
{
    ir_op op = op_of(CK_OP_NORM, on->x, 0);
    ck_norm_attributes *with = &op.with.norm;
    with->kind = sketch_random(CK_NORM_GROUP + 1);
    with->epsilon = 0.1;
    with->groups = with->kind == CK_NORM_GROUP ? 1 + sketch_random(2) : 0;
    with->activation = sketch_random(2) ? CK_SILU : CK_IDENTITY;
    const int64_t width = on->shape.dims[with->groups ? 1 : on->shape.rank - 1];
    op.operands[CK_NORM_SCALE] = maybe(sketch_weight(DIMS(width)));
    op.operands[CK_NORM_BIAS] = maybe(sketch_weight(DIMS(width)));
    op.operands[CK_NORM_RESIDUAL] = maybe(on->exact);
    return sketch_op(op);
}

static ck_value gather(const subject *on)
{
    if (sketch_random(2))
        return sketch_op(op_of(CK_OP_GATHER, sketch_weight(DIMS(3, 2)),
                               sketch_cast(on->exact, sketch_random(2) ? CK_I32 : CK_I64)));
    const double last = (double)on->shape.dims[on->axis] - 1;
    ir_op op = op_of(CK_OP_GATHER, on->x, leaf(on, CK_I64, DIMS(4), -last, last));
    op.with.gather.axis = on->axis;
    return last < 0 ? 0 : sketch_op(op);
}

static ck_value pad(const subject *on)
{
    ir_op op = op_of(CK_OP_PAD, on->x, 0);
    op.with.pad.before[on->axis] = sketch_random(3);
    op.with.pad.after[on->axis] = (int64_t)sketch_random(4) - 1;
    op.with.pad.mode = sketch_random(CK_PAD_WRAP + 1);
    op.with.pad.value = 0.5;
    return sketch_op(op);
}

static ck_value conv(const subject *on)
{
    const ck_value x = image(on);
    if (!x)
        return 0;
    ir_op op = op_of(CK_OP_CONV, x, 0);
    ck_conv_attributes *with = &op.with.conv;
    ir_shape w = sketch_shape(x);
    const int64_t channels = w.dims[1];
    with->groups = sketch_random(2) || channels < 1 ? 1 : channels;
    with->transposed = sketch_random(2);
    with->activation = sketch_random(2) ? CK_RELU : CK_IDENTITY;
    w.dims[0] = channels;
    w.dims[1] = channels / with->groups;
    for (uint32_t axis = 2; axis < w.rank && axis < 2 + CK_MAX_SPACE; axis++) {
        w.dims[axis] = 1 + sketch_random(3);
        with->stride[axis - 2] = 1 + sketch_random(2);
        with->pad_before[axis - 2] = sketch_random(2);
    }
    op.operands[CK_CONV_W] = sketch_weight(w);
    op.operands[CK_CONV_BIAS] = maybe(sketch_weight(DIMS(channels)));
    return sketch_op(op);
}

static ck_value pool(const subject *on)
{
    ir_op op = op_of(CK_OP_POOL, image(on), 0);
    op.with.pool.kind = sketch_random(2);
    op.with.pool.window[0] = sketch_random(4);
    op.with.pool.stride[0] = 1 + sketch_random(2);
    op.with.pool.pad_after[0] = op.with.pool.window[0] > 1;
    op.with.pool.rounds_up = sketch_random(2);
    return sketch_op(op);
}

static ck_value resize(const subject *on)
{
    ir_op op = op_of(CK_OP_RESIZE, image(on), 0);
    for (uint32_t axis = 0; axis < CK_MAX_SPACE; axis++)
        op.with.resize.size[axis] = 2 << sketch_random(2);
    op.with.resize.mode = sketch_random(2);
    op.with.resize.coordinates = sketch_random(CK_RESIZE_HALF_PIXEL_SYMMETRIC + 1);
    return sketch_op(op);
}

static ck_value attention(const subject *on)
{
    ir_op op = op_of(CK_OP_ATTENTION, heads(on->x), heads(on->exact));
    op.operands[CK_ATTENTION_V] = op.operands[CK_ATTENTION_K];
    if (!sketch_random(3))
        op.operands[CK_ATTENTION_KV_LENGTHS] = leaf(on, CK_I32, DIMS(BATCH), 0, 1);
    op.with.attention.causal = sketch_random(CK_CAUSAL_BOTTOM_RIGHT + 1);
    return sketch_op(op);
}

static ck_value rope(const subject *on)
{
    ir_op op = op_of(CK_OP_ROPE, heads(on->x), sketch_weight(DIMS(64, 2)));
    op.operands[CK_ROPE_SIN] = sketch_weight(DIMS(64, 2));
    op.with.rope.interleaved = sketch_random(2);
    return sketch_op(op);
}

static ck_value append(const subject *on)
{
    ir_op op = op_of(CK_OP_APPEND, sketch_input(DIMS(BATCH, 2, 16, 4)), heads(on->exact));
    op.operands[CK_APPEND_STARTS] = leaf(on, CK_I64, DIMS(BATCH), 0, 1);
    return sketch_op((ir_op){IR_COPY, {sketch_op(op)}}); /* not every view of a cache is allowed */
}

static ck_value reduce(const subject *on)
{
    const ck_fold fold = sketch_random(CK_FOLD_ARG_MAX + 1);
    const bool is_touchy = fold == CK_FOLD_PRODUCT || fold >= CK_FOLD_ARG_MIN;
    ir_op op = op_of(CK_OP_REDUCE, is_touchy ? on->exact : on->x, 0);
    op.with.reduce = (ck_reduce_attributes){fold, 1 << on->axis, sketch_random(2)};
    return sketch_op(op);
}

static ck_value segmented_reduce(const subject *on)
{
    return sketch_op(op_of(CK_OP_SEGMENTED_REDUCE, on->x, leaf(on, CK_I32, DIMS(4), 0, 6)));
}

static ck_value reduce_by_key(const subject *on)
{
    return sketch_op(op_of(CK_OP_REDUCE_BY_KEY, flattened(on->exact), keys(on)));
}

static ck_value scan(const subject *on)
{
    ir_op op = op_of(CK_OP_SCAN, on->x, maybe(leaf(on, CK_I64, DIMS(2), 0, 6)));
    op.with.scan = (ck_scan_attributes){on->axis, CK_FOLD_SUM, sketch_random(2)};
    return sketch_op(op);
}

static ck_value selection(const subject *on)
{
    ir_op op = op_of(CK_OP_SELECT, flattened(on->exact), sketch_cast(keys(on), CK_BOOL));
    op.with.select.partitions = sketch_random(2);
    return sketch_op(op);
}

static ck_value unique(const subject *on)
{
    return sketch_op((ir_op){CK_OP_UNIQUE, {keys(on)}, .with.unique = {sketch_random(2)}});
}

static ck_value histogram(const subject *on)
{
    return sketch_op((ir_op){CK_OP_HISTOGRAM, {on->exact}, .with.histogram = {8, -2, 2}});
}

static ck_value difference(const subject *on)
{
    return sketch_op((ir_op){CK_OP_DIFFERENCE, {on->x}, .with.difference = {on->axis}});
}

static ck_value sorted(ck_value x, int64_t axis, ck_sort_results results)
{
    ir_op op = op_of(CK_OP_SORT, x, 0);
    op.with.sort.axis = axis;
    op.with.sort.results = results;
    return sketch_op(op);
}

static ck_value sort(const subject *on)
{
    return sketch_random(2) ? sorted(on->x, on->axis, CK_SORT_KEYS)
                            : sorted(on->exact, on->axis, CK_SORT_INDICES);
}

static ck_value merge(const subject *on)
{
    const ck_value half = sorted(on->x, -1, CK_SORT_KEYS);
    return sketch_op(op_of(CK_OP_MERGE, half, half));
}

static ck_value top_k(const subject *on)
{
    ir_op op = op_of(CK_OP_TOP_K, on->x, 0);
    op.with.top_k.axis = on->axis;
    op.with.top_k.k = 1 + sketch_random(2);
    return sketch_op(op);
}

static ck_value nth(const subject *on)
{
    ir_op op = op_of(CK_OP_NTH, on->x, 0);
    op.with.nth.n = (int64_t)sketch_random(4) - 2;
    return sketch_op(op);
}

static ck_value search(const subject *on)
{
    return sketch_op(
        op_of(CK_OP_SEARCH, sorted(sketch_weight(DIMS(5)), -1, CK_SORT_KEYS), on->exact));
}

ck_value random_op(ck_value x, ck_value exact)
{
    static ck_value (*const writers[])(const subject *) = {
        copy,          gemm, einsum,    softmax, norm,
        gather,        pad,  conv,      pool,    resize,
        attention,     rope, append,    reduce,  segmented_reduce,
        reduce_by_key, scan, selection, unique,  histogram,
        difference,    sort, merge,     top_k,   nth,
        search};
    const ir_shape shape = sketch_shape(x);
    const subject on = {x, exact, shape, sketch_random(shape.rank)};
    const ck_value made = writers[sketch_random(CK_COUNTOF(writers))](&on);
    return made && sketch_shape(made).type != shape.type ? sketch_cast(made, shape.type) : made;
}
