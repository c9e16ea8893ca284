#include "daemon/plan/rewrite/epilogue.h"

#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/simplify.h"

#include <math.h>

#define CHANNEL_AXIS 1

bool epilogue_start(const node *host, epilogue *out)
{
    const ir_kind kind = host->is.op.kind;
    *out = (epilogue){host->is, host->out->shape};
    return (kind == IR_GEMM || kind == CK_OP_CONV || kind == CK_OP_NORM) &&
           dims_is_real(out->shape.type) && out->shape.rank > 0;
}

bool epilogue_stacks_with(const edge *other, const ir_shape *rows)
{
    return other->needs_input && dims_equal(&other->shape, rows);
}

/* Whether nothing has been put after the place of its activation. */
static bool is_linear(const recipe *host)
{
    const ir_op *op = &host->op;
    return op->kind == IR_GEMM      ? !op->gemm.activation && !host->in[IR_GEMM_EXTRA]
           : op->kind == CK_OP_CONV ? !op->with.conv.activation
                                    : !op->with.norm.activation;
}

bool epilogue_activate(epilogue *self, ck_activation activation)
{
    ir_op *op = &self->host.op;
    if (!is_linear(&self->host))
        return false;
    if (op->kind == IR_GEMM)
        op->gemm.activation = activation;
    else
        *(op->kind == CK_OP_CONV ? &op->with.conv.activation : &op->with.norm.activation) =
            activation;
    return true;
}

/* A constant that varies along one axis of `whole` at most, as a dense vector; otherwise NULL. */
static edge *vector_of(graph *g, const edge *x, const ir_shape *whole, uint32_t axis)
{
    ir_shape line = {.rank = whole->rank};
    for (uint32_t i = 0; i < line.rank; i++)
        line.dims[i] = i == axis ? whole->dims[i] : 1;
    if (!x->constant || line.dims[axis] < 0 || !dims_within(&x->shape, &line))
        return NULL;
    const view *from = &x->constant->view;
    const uint32_t place = whole->rank - axis;
    const bool varies = dims_from_end(&x->shape, place) > 1;
    const view vector = {from->address,     from->residence,
                         from->type,        1,
                         {line.dims[axis]}, {varies ? from->strides[from->rank - place] : 0}};
    edge *strided = known_view(g, x, &vector);
    return strided && vector.strides[0] != 1 ? known_dense(g, strided) : strided;
}

/* *slot = *slot + other or *slot * other, where it is absent or a constant. */
static bool accumulate(graph *g, const epilogue *self, edge **slot, ck_combine how, edge *other)
{
    if (*slot && !(*slot)->constant)
        return false;
    *slot = !*slot ? other
                   : simplify_map(g, how == CK_ADD ? CK_FN_ADD : CK_FN_MULTIPLY,
                                  epilogue_type(self), *slot, other, NULL);
    return *slot != NULL;
}

/* For a host that ends in y * scale + bias. */
static bool extend_affine(graph *g, const epilogue *self, edge **scale, edge **bias, ck_combine how,
                          edge *vector)
{
    if (how == CK_ADD)
        return accumulate(g, self, bias, how, vector);
    return accumulate(g, self, scale, how, vector) &&
           (!*bias || accumulate(g, self, bias, how, vector));
}

static bool combine_conv(graph *g, epilogue *self, ck_combine how, edge *other)
{
    edge **in = self->host.in;
    if (how == CK_ADD && !in[CK_CONV_RESIDUAL] && epilogue_stacks_with(other, &self->shape)) {
        in[CK_CONV_RESIDUAL] = other;
        return true;
    }
    edge *vector = vector_of(g, other, &self->shape, CHANNEL_AXIS);
    return vector && (how == CK_ADD || !in[CK_CONV_RESIDUAL]) &&
           extend_affine(g, self, &in[CK_CONV_SCALE], &in[CK_CONV_BIAS], how, vector);
}

static bool combine_norm(graph *g, epilogue *self, ck_combine how, edge *other)
{
    const ck_norm_attributes *with = &self->host.op.with.norm;
    edge **in = self->host.in;
    edge *vector = NULL;
    if (with->kind == CK_NORM_GROUP || with->kind == CK_NORM_BATCH)
        vector = vector_of(g, other, &self->shape, CHANNEL_AXIS);
    else if (with->axis + 1 == self->shape.rank)
        vector = vector_of(g, other, &self->shape, self->shape.rank - 1);
    else if (other->constant && other->shape.rank + with->axis <= self->shape.rank)
        vector = other;
    return vector && extend_affine(g, self, &in[CK_NORM_SCALE], &in[CK_NORM_BIAS], how, vector);
}

/* Before the activation, a GEMM has alpha, a bias and c. */
static bool combine_linear(graph *g, epilogue *self, ck_combine how, edge *other)
{
    edge **in = self->host.in;
    ir_gemm *gemm = &self->host.op.gemm;
    const bool bias_folds = !in[IR_GEMM_BIAS] || in[IR_GEMM_BIAS]->constant;
    double number;
    if (how == CK_MULTIPLY) {
        if (!bias_folds || !known_number(other, &number) ||
            !isnormal((float)(gemm->alpha * number)) ||
            (in[IR_GEMM_C] && !isnormal((float)(gemm->beta * number))))
            return false;
        edge *factor = known_scalar(g, epilogue_type(self), number);
        if (in[IR_GEMM_BIAS] && !accumulate(g, self, &in[IR_GEMM_BIAS], how, factor))
            return false;
        gemm->alpha *= number;
        gemm->beta = in[IR_GEMM_C] ? gemm->beta * number : 0;
        return true;
    }
    edge *vector = bias_folds ? vector_of(g, other, &self->shape, self->shape.rank - 1) : NULL;
    if (vector)
        return accumulate(g, self, &in[IR_GEMM_BIAS], how, vector);
    if (in[IR_GEMM_C])
        return false;
    in[IR_GEMM_C] = other;
    gemm->beta = 1;
    return true;
}

static bool combine_gemm(graph *g, epilogue *self, ck_combine how, edge *other)
{
    edge **in = self->host.in;
    const ir_shape row = {0, CK_MAX_RANK, {1, 1, 1, 1, 1, 1, 1, dims_from_end(&self->shape, 1)}};
    const bool is_vector = other->constant && dims_within(&other->shape, &row);
    if (in[IR_GEMM_B]->constant && !is_vector && !epilogue_stacks_with(other, &self->shape))
        return false;
    epilogue early = *self;
    if (is_linear(&self->host) && combine_linear(g, &early, how, other)) {
        *self = early;
        return true;
    }
    for (unsigned i = 0; i < CK_MAX_EXTRAS; i++) {
        if (!in[IR_GEMM_EXTRA + i]) {
            in[IR_GEMM_EXTRA + i] = other;
            self->host.op.gemm.combine[i] = how;
            return true;
        }
    }
    return false;
}

bool epilogue_combine(graph *g, epilogue *self, ck_combine how, edge *other)
{
    const ir_kind kind = self->host.op.kind;
    if (!other || !dims_is_real(other->shape.type) || !dims_within(&other->shape, &self->shape))
        return false;
    if (kind == IR_GEMM)
        return combine_gemm(g, self, how, other);
    return is_linear(&self->host) &&
           (kind == CK_OP_CONV ? combine_conv : combine_norm)(g, self, how, other);
}
