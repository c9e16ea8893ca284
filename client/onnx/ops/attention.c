/* Attention and rotary embedding. */
#include "client/onnx/operators.h"

#include <math.h>

enum { Q, K, V, MASK, PAST_KEY, PAST_VALUE, KV_LENGTHS };

static const int64_t swap_heads[] = {0, 2, 1, 3};

/* As [batch, heads, length, dim]. */
static onnx_value *split_heads(onnx_importer *self, onnx_value *x, const char *heads_name)
{
    const onnx_size heads = onnx_number(onnx_int(self, heads_name, 0)), *dims = x->shape.dims;
    if (x->shape.rank == 4)
        return x;
    if (x->shape.rank != 3 || heads.number < 1)
        onnx_invalid(self, "it needs inputs of rank 4, or of rank 3 and %s", heads_name);
    const onnx_shape split = {4, {dims[0], dims[1], heads, onnx_over(self, dims[2], heads)}};
    return onnx_permute(self, onnx_reshape(self, x, &split), swap_heads);
}

/* In the form of the first input. */
static void give_heads(onnx_importer *self, onnx_value *y)
{
    const onnx_size *dims = y->shape.dims;
    if (onnx_input(self, 0)->shape.rank == 3)
        y = onnx_reshape(self, onnx_permute(self, y, swap_heads),
                         &(onnx_shape){3, {dims[0], dims[2], onnx_times(self, dims[1], dims[3])}});
    onnx_give(self, 0, y);
}

static onnx_value *hide_unless(onnx_importer *self, onnx_value *mask, onnx_value *seen)
{
    return !mask ? seen
           : mask->type == CK_BOOL
               ? onnx_binary(self, CK_FN_AND, mask, seen)
               : onnx_where(self, seen, mask, onnx_scalar(self, mask->type, -INFINITY));
}

/* Narrows the mask to the keys from `left` before a query's own to `right` after; -1 is no bound.
 */
static onnx_value *limit_keys(onnx_importer *self, onnx_value *const *in, int64_t left,
                              int64_t right)
{
    const onnx_size queries = in[Q]->shape.dims[2];
    onnx_value *mask = in[MASK], *key = onnx_iota(self, in[K]->shape.dims[2], 1);
    onnx_value *offset =
        onnx_integer(self, in[PAST_KEY] ? in[PAST_KEY]->shape.dims[2] : onnx_number(0));
    if (in[KV_LENGTHS])
        offset = onnx_binary(self, CK_FN_SUBTRACT, onnx_unsqueeze(self, in[KV_LENGTHS], 0xe),
                             onnx_integer(self, queries));
    onnx_value *ahead =
        ONNX_FORMULA(self, "x y subtract z subtract", key, onnx_iota(self, queries, 2), offset);
    if (left >= 0)
        mask = hide_unless(
            self, mask,
            onnx_binary(self, CK_FN_LESS_EQUAL, onnx_integer(self, onnx_number(-left)), ahead));
    if (right >= 0)
        mask = hide_unless(
            self, mask,
            onnx_binary(self, CK_FN_LESS_EQUAL, ahead, onnx_integer(self, onnx_number(right))));
    return mask;
}

/* A mask that is shorter than the keys hides the rest. */
static onnx_value *lengthen(onnx_importer *self, onnx_value *mask, onnx_size keys)
{
    const onnx_size has = mask ? onnx_from_end(&mask->shape, 1) : keys;
    if (has.count || keys.count || has.number >= keys.number || !mask->shape.rank)
        return mask;
    ck_op op = ck_op_of(CK_OP_PAD);
    op.with.pad.after[mask->shape.rank - 1] = keys.number - has.number;
    op.with.pad.value = mask->type == CK_BOOL ? 0 : -INFINITY;
    return ONNX_APPLY(self, &op, &mask->shape, mask);
}

static void attention(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *in[KV_LENGTHS + 1];
    for (size_t i = 0; i < CK_COUNTOF(in); i++)
        in[i] = i <= V ? split_heads(self, onnx_input(self, i), i ? "kv_num_heads" : "q_num_heads")
                       : onnx_optional(self, i);
    if (onnx_float(self, "softcap", 0) != 0)
        onnx_unsupported(self, "softcap is not supported");
    onnx_attribute(self, "softmax_precision");     /* it is fp32 */
    onnx_attribute(self, "qk_matmul_output_mode"); /* only for an output that is refused */
    const bool ends_align = in[PAST_KEY] && onnx_same(in[Q]->shape.dims[2], in[K]->shape.dims[2]);
    for (size_t i = K; i <= V; i++) {
        if (in[PAST_KEY + i - K])
            in[i] = onnx_concat(self, (onnx_value *[]){in[PAST_KEY + i - K], in[i]}, 2, 2);
        onnx_give(self, i, in[i]);
    }
    onnx_unify(self, in, V + 1);
    in[MASK] = lengthen(self, in[MASK], in[K]->shape.dims[2]);

    ck_op op = ck_op_of(CK_OP_ATTENTION);
    op.with.attention.scale = onnx_float(self, "scale", NAN);
    const int64_t left = onnx_int(self, "left_window_size", -1);
    int64_t right = onnx_int(self, "right_window_size", -1);
    if (onnx_int(self, "is_causal", 0))
        right = 0;
    if (right == 0 && !in[KV_LENGTHS] && (ends_align || !in[PAST_KEY])) {
        op.with.attention.causal = ends_align ? CK_CAUSAL_BOTTOM_RIGHT : CK_CAUSAL_TOP_LEFT;
        op.with.attention.window = left >= 0 && left < INT64_MAX ? left + 1 : 0;
    } else if (left >= 0 || right >= 0) {
        in[MASK] = limit_keys(self, in, left, right);
    }
    onnx_shape shape = in[Q]->shape;
    shape.dims[3] = in[V]->shape.dims[3];
    give_heads(self,
               ONNX_APPLY(self, &op, &shape, in[Q], in[K], in[V], in[MASK], NULL, in[KV_LENGTHS]));
}

static void rotary_embedding(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = split_heads(self, onnx_input(self, 0), "num_heads");
    const int64_t turned = onnx_int(self, "rotary_embedding_dim", 0);
    const onnx_size pairs =
        onnx_over(self, turned ? onnx_number(turned) : x->shape.dims[3], onnx_number(2));
    onnx_value *tables[2], *positions = onnx_optional(self, 3);
    for (size_t i = 0; i < 2; i++) {
        onnx_value *table = onnx_input(self, 1 + i);
        table = positions
                    ? onnx_gather(self, table, positions, onnx_axis(self, 0, table->shape.rank))
                    : table;
        tables[i] = onnx_slice(self, table, onnx_axis(self, -1, table->shape.rank), onnx_number(0),
                               pairs, 1);
    }
    ck_op op = ck_op_of(CK_OP_ROPE);
    op.with.rope.interleaved = onnx_int(self, "interleaved", 0) != 0;
    give_heads(self, ONNX_APPLY(self, &op, &x->shape, x, tables[0], tables[1]));
}

const onnx_operator onnx_attention_operators[] = {
    {"Attention", attention},
    {"RotaryEmbedding", rotary_embedding},
    {0},
};
