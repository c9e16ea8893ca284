/* Attention, spelled out as two GEMMs around a softmax. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/expression.h"
#include "daemon/plan/rewrite/mask.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/term.h"

#include <math.h>

#define MAX_DEPTH 6
#define FACTORS (1u << IR_GEMM_A | 1u << IR_GEMM_B)

enum { BATCH, HEADS, LENGTH, DIM, RANK };

typedef struct scoring {
    const node *gemm;
    double scale;
    mask_stack masks;
} scoring;

static bool add_mask(scoring *self, mask_layer layer)
{
    if (!layer.value || self->masks.count == MASK_MAX_LAYERS)
        return false;
    if (layer.kind == MASK_ADDS ? !ir_is_wide_float(layer.value->shape.type)
                                : !(layer.fill * layer.factor <= MASK_HIDES))
        return false;
    self->masks.layers[self->masks.count++] = layer;
    return true;
}

/* Whether it is something else times a number above 0. */
static bool match_scaling(const graph *g, const term *self, term *scaled, double *factor)
{
    if (term_function(self) == CK_FN_DIVIDE) {
        const term divisor = term_argument(g, self, 1);
        *scaled = term_argument(g, self, 0);
        if (!term_number(&divisor, factor))
            return false;
        *factor = 1 / *factor;
    } else if (!term_with_number(g, self, CK_FN_MULTIPLY, scaled, factor)) {
        return false;
    }
    return *factor > 0 && isfinite(*factor);
}

static bool match_product(const node *gemm, scoring *found)
{
    if (!gemm || (graph_operands(&gemm->is) & ~(1u << IR_GEMM_C)) != FACTORS ||
        gemm->is.op.gemm.activation != CK_IDENTITY || !dims_is_real(gemm->is.op.type))
        return false;
    edge *c = gemm->is.in[IR_GEMM_C];
    if (c && !add_mask(found, (mask_layer){MASK_ADDS, c, 0, found->scale * gemm->is.op.gemm.beta}))
        return false;
    found->gemm = gemm;
    found->scale *= gemm->is.op.gemm.alpha;
    return true;
}

/* From the softmax back to the first GEMM. *found is left as it was if this fails. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool match_scores(const graph *g, const term *self, unsigned depth, scoring *found)
{
    if (self->is_shared || depth == MAX_DEPTH)
        return false;
    const ck_function function = term_function(self);
    const unsigned sides = function == CK_FN_ADD || function == CK_FN_WHERE ? 2 : 1;
    for (unsigned side = 0; side < sides; side++) {
        scoring tried = *found;
        mask_layer layer = {.factor = tried.scale};
        term inner, other;
        double factor;
        bool matches;
        if (function == CK_FN_ADD) {
            inner = term_argument(g, self, side);
            other = term_argument(g, self, !side);
            layer.value = term_narrowest(g, &other);
            /* A mask that hides nothing may have become a number, which cannot widen the scores. */
            const bool adds_nothing = !other.value && term_number(&other, &factor) && factor == 0;
            matches = (adds_nothing || add_mask(&tried, layer)) &&
                      match_scores(g, &inner, depth + 1, &tried);
        } else if (function == CK_FN_WHERE) {
            inner = term_argument(g, self, 1 + side);
            other = term_argument(g, self, 2 - side);
            layer.kind = side ? MASK_HIDES_WHERE : MASK_KEEPS;
            layer.value = term_argument(g, self, 0).value;
            matches = term_number(&other, &layer.fill) && add_mask(&tried, layer) &&
                      match_scores(g, &inner, depth + 1, &tried);
        } else if (match_scaling(g, self, &inner, &factor)) {
            tried.scale *= factor;
            matches = match_scores(g, &inner, depth + 1, &tried);
        } else {
            matches = match_product(term_producer(g, self, IR_GEMM), &tried);
        }
        if (matches) {
            *found = tried;
            return true;
        }
    }
    return false;
}

/* Whether it says that all of a row's scores are -inf: as all(s == -inf), or with two nots. */
static bool finds_hidden_rows(const graph *g, const term *self, const term *scores)
{
    term reduced = *self, compared;
    const bool inverted = term_unary(g, self, CK_FN_NOT, &reduced);
    const node *reduce = term_producer(g, &reduced, CK_OP_REDUCE);
    if (!reduce)
        return false;
    const ck_reduce_attributes *with = &reduce->is.op.with.reduce;
    term test = term_of(g, reduce->is.in[0]);
    const bool negated = term_unary(g, &test, CK_FN_NOT, &test);
    double number;
    return with->fold == (inverted ? CK_FOLD_MAX : CK_FOLD_MIN) && with->keeps_axes &&
           with->axes == ((int64_t)1 << reduce->out->shape.rank) / 2 &&
           term_with_number(g, &test, inverted == negated ? CK_FN_EQUAL : CK_FN_NOT_EQUAL,
                            &compared, &number) &&
           number == -INFINITY && term_same(&compared, scores);
}

/* The softmax may be followed by a guard that puts zeros in the rows which are wholly hidden. */
static bool match_softmax(const graph *g, edge *probabilities, term *scores)
{
    const term outer = term_of(g, probabilities);
    const bool guarded = term_function(&outer) == CK_FN_WHERE;
    const term inner = guarded ? term_argument(g, &outer, 2) : outer;
    const node *softmax = term_producer(g, &inner, CK_OP_SOFTMAX);
    if (outer.is_shared || !softmax || softmax->is.op.with.softmax.logarithm ||
        softmax->is.op.with.softmax.axis + 1 != softmax->out->shape.rank ||
        !dims_is_real(softmax->is.op.type))
        return false;
    *scores = term_of(g, softmax->is.in[0]);
    if (!guarded)
        return true;
    const term condition = term_argument(g, &outer, 0), zero = term_argument(g, &outer, 1);
    term tested;
    double number;
    if (!term_number(&zero, &number) || number != 0)
        return false;
    if (term_unary(g, &condition, CK_FN_IS_NAN, &tested))
        return term_same(&tested, &inner);
    scores->is_shared = false;
    return finds_hidden_rows(g, &condition, scores);
}

/* x without a scaling that comes before its views, which moves to *scale. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static edge *unscaled(graph *g, edge *x, unsigned depth, double *scale)
{
    const term self = term_of(g, x);
    term inner;
    double factor;
    if (match_scaling(g, &self, &inner, &factor) && inner.value &&
        inner.value->shape.type == x->shape.type && dims_equal(&inner.value->shape, &x->shape)) {
        *scale *= factor;
        return inner.value;
    }
    const ir_kind kind = x->producer ? x->producer->is.op.kind : 0;
    const node *model = ir_is_view(kind) && depth < MAX_DEPTH ? graph_producer(g, x, kind) : NULL;
    if (!model)
        return x;
    edge *bare = unscaled(g, model->is.in[0], depth + 1, scale);
    return bare == model->is.in[0] ? x : bare ? simplify_again(g, model, bare) : NULL;
}

/* x, if it is [batch, heads, length, dim], without the repeats of each head. */
static edge *unrepeated(graph *g, edge *x)
{
    const node *merge = x && x->shape.rank == RANK ? graph_producer(g, x, CK_OP_RESHAPE) : NULL;
    if (!merge || merge->is.in[0]->shape.rank != RANK + 1)
        return x;
    const ir_shape *wide = &merge->is.in[0]->shape;
    edge *once = simplify_unexpanded(g, merge->is.in[0]);
    ir_shape expected = *wide, fewer = x->shape;
    expected.dims[HEADS + 1] = 1;
    fewer.dims[HEADS] = wide->dims[HEADS];
    if (!dims_equal(&once->shape, &expected) || !dims_end_alike(wide, &x->shape, 2) ||
        !ir_sizes_equal(wide->dims[BATCH], x->shape.dims[BATCH]) || wide->dims[HEADS] <= 0 ||
        x->shape.dims[HEADS] <= 0 ||
        wide->dims[HEADS] * wide->dims[HEADS + 1] != x->shape.dims[HEADS])
        return x;
    return simplify_reshape(g, once, &fewer);
}

static bool read_heads_once(graph *g, edge **k, edge **v)
{
    edge *few_k = unrepeated(g, *k), *few_v = unrepeated(g, *v);
    if (!few_k || !few_v || few_k == *k || !dims_same_batch(&few_k->shape, &few_v->shape))
        return false;
    *k = few_k, *v = few_v;
    return true;
}

/* A batch of matrices gains an axis of one head. */
static edge *with_heads(graph *g, edge *x, uint32_t rank)
{
    if (!x || rank == RANK)
        return x;
    const ir_shape *own = &x->shape;
    const ir_shape headed = {
        own->type, RANK, {dims_from_end(own, 3), 1, dims_from_end(own, 2), dims_from_end(own, 1)}};
    return simplify_reshape(g, x, &headed);
}

/* Attention broadcasts less freely than a GEMM, and limits the size of a head. */
static bool operands_fit(const ir_shape *q, const ir_shape *kt, const ir_shape *v)
{
    for (uint32_t axis = 3; axis <= RANK; axis++)
        if (dims_from_end(kt, axis) != 1 &&
            !ir_sizes_equal(dims_from_end(kt, axis), dims_from_end(q, axis)))
            return false;
    return q->rank <= RANK && q->rank == v->rank && dims_same_batch(kt, v) &&
           dims_from_end(q, 1) > 0 && dims_from_end(v, 1) > 0;
}

static edge *attend(graph *g, const scoring *found, edge *v, ck_type type)
{
    edge *q = found->gemm->is.in[IR_GEMM_A], *kt = found->gemm->is.in[IR_GEMM_B];
    const uint32_t rank = q->shape.rank;
    ir_shape scores = q->shape, shape = q->shape;
    scores.dims[rank - 1] = dims_from_end(&kt->shape, 1);
    shape.dims[rank - 1] = dims_from_end(&v->shape, 1);
    recipe attention = graph_recipe(CK_OP_ATTENTION, NULL);
    if (!operands_fit(&q->shape, &kt->shape, &v->shape) ||
        !mask_apply(g, &found->masks, &scores, &attention))
        return NULL;
    double scale = found->scale;
    q = unscaled(g, q, 0, &scale);
    edge *k = simplify_transpose(g, unscaled(g, kt, 0, &scale));
    read_heads_once(g, &k, &v);
    edge **mask = &attention.in[CK_ATTENTION_MASK];
    if (*mask && (*mask)->shape.rank > 2 && !(*mask = with_heads(g, *mask, rank)))
        return NULL;
    attention.in[CK_ATTENTION_Q] = with_heads(g, q, rank);
    attention.in[CK_ATTENTION_K] = with_heads(g, k, rank);
    attention.in[CK_ATTENTION_V] = with_heads(g, v, rank);
    attention.op.with.attention.scale = scale;
    edge *result = isfinite(scale) ? simplify_add(g, &attention) : NULL;
    if (rank != RANK)
        result = simplify_reshape(g, result, &shape);
    return simplify_map(g, CK_FN_OPERAND, type, result, NULL, NULL);
}

edge *attention_recognise(graph *g, node *visited)
{
    const recipe *self = &visited->is;
    if (self->op.kind == CK_OP_ATTENTION) {
        recipe grouped = *self;
        return read_heads_once(g, &grouped.in[CK_ATTENTION_K], &grouped.in[CK_ATTENTION_V])
                   ? simplify_add(g, &grouped)
                   : NULL;
    }
    term scores;
    scoring found = {.scale = 1};
    if (self->op.kind != IR_GEMM || graph_operands(self) != FACTORS || self->op.gemm.alpha != 1 ||
        self->op.gemm.activation != CK_IDENTITY || !ir_is_wide_float(self->op.type) ||
        !match_softmax(g, self->in[IR_GEMM_A], &scores) || !match_scores(g, &scores, 0, &found))
        return NULL;
    return attend(g, &found, self->in[IR_GEMM_B], self->op.type);
}
