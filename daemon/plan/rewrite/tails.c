/* A map, or a batch norm, becomes part of the GEMM, convolution or norm before it. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/epilogue.h"
#include "daemon/plan/rewrite/expression.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/term.h"

#include <math.h>

#define MAX_DEPTH 5

typedef struct fusion {
    epilogue work;
    const edge *taken;   /* the map's operand that the host gives */
    const node *reshape; /* between the two, or NULL */
} fusion;

static bool start(const graph *g, const edge *x, fusion *out)
{
    out->taken = x;
    out->reshape = graph_sole_producer(g, x, CK_OP_RESHAPE);
    if (out->reshape)
        x = out->reshape->is.in[0];
    const node *host = x->producer ? graph_sole_producer(g, x, x->producer->is.op.kind) : NULL;
    return host && epilogue_start(host, &out->work);
}

/* Takes in `function` with another argument, which is the right one unless the function commutes.
 */
static bool combine(graph *g, fusion *self, ck_function function, const term *other)
{
    const ck_type type = epilogue_type(&self->work);
    double number = 0;
    const bool is_number = term_number(other, &number);
    /* What is not a number would have to be reshaped too. */
    edge *x = is_number ? known_scalar(g, type, number) : self->reshape ? NULL : other->value;
    if (!x || x == self->taken || !dims_is_real(x->shape.type))
        return false;
    if (function == CK_FN_SUBTRACT)
        x = x->constant ? simplify_map(g, CK_FN_NEGATE, type, x, NULL, NULL) : NULL;
    if (function == CK_FN_DIVIDE)
        x = is_number && isnormal((float)(1 / number)) ? known_scalar(g, type, 1 / number) : NULL;
    const bool adds = function == CK_FN_ADD || function == CK_FN_SUBTRACT;
    return epilogue_combine(g, &self->work, adds ? CK_ADD : CK_MULTIPLY, x);
}

static ck_activation activation_of(ck_function function)
{
    for (ck_activation each = CK_RELU; each <= CK_TANH; each++)
        if (ir_activation_function(each) == function)
            return each;
    return CK_IDENTITY;
}

/* Whether all of a term of the visited map is an epilogue of one of its operands. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool absorb(graph *g, const term *self, unsigned depth, fusion *out)
{
    if (self->map != g->visited)
        return self->value && start(g, self->value, out);
    if (depth == MAX_DEPTH)
        return false;
    ck_function function = term_function(self);
    term argument;
    double zero;
    if (term_with_number(g, self, CK_FN_MAX, &argument, &zero) && zero == 0)
        function = CK_FN_RELU;
    else if (activation_of(function))
        argument = term_argument(g, self, 0);
    if (activation_of(function))
        return absorb(g, &argument, depth + 1, out) &&
               epilogue_activate(&out->work, activation_of(function));

    const unsigned sides = function == CK_FN_ADD || function == CK_FN_MULTIPLY
                               ? 2
                               : function == CK_FN_SUBTRACT || function == CK_FN_DIVIDE;
    for (unsigned side = 0; side < sides; side++) {
        argument = term_argument(g, self, side);
        const term other = term_argument(g, self, !side);
        if (absorb(g, &argument, depth + 1, out) && combine(g, out, function, &other))
            return true;
    }
    return false;
}

static edge *fuse_map(graph *g, node *visited)
{
    const ck_type type = visited->is.op.type;
    const term root = term_of_visited(g, visited);
    const edge *cast = expression_cast_from(g, visited->out);
    fusion found;
    if (!dims_is_real(type) ||
        !(cast ? start(g, cast, &found) : root.map == visited && absorb(g, &root, 0, &found)) ||
        (type == CK_F64) != (found.work.shape.type == CK_F64))
        return NULL;
    /* An operand that the expression never reads may still widen the result. */
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        const edge *each = visited->is.in[i];
        if (each && each != found.taken && !dims_within(&each->shape, &found.taken->shape))
            return NULL;
    }
    found.work.host.op.type = type;
    edge *result = simplify_add(g, &found.work.host);
    return result && found.reshape ? simplify_again(g, found.reshape, result) : result;
}

/* A vector of channels, made to broadcast over an image. */
static edge *over_space(graph *g, edge *vector, const ir_shape *image)
{
    ir_shape column = {0, image->rank - 1, {image->dims[1], 1, 1, 1, 1, 1, 1}};
    return simplify_reshape(g, vector, &column);
}

static edge *fuse_batch_norm(graph *g, const node *visited)
{
    const ck_norm_attributes *with = &visited->is.op.with.norm;
    edge *const *in = visited->is.in;
    const node *conv = graph_sole_producer(g, in[CK_NORM_X], CK_OP_CONV);
    epilogue work;
    if (with->kind != CK_NORM_BATCH || in[CK_NORM_RESIDUAL] || !conv ||
        !dims_is_real(visited->is.op.type) || !epilogue_start(conv, &work))
        return NULL;
    edge *spread = simplify_map(g, CK_FN_ADD, CK_F32, in[CK_NORM_VARIANCE],
                                known_scalar(g, CK_F32, with->epsilon), NULL);
    const struct {
        bool is_present;
        ck_combine how;
        edge *vector;
    } steps[] = {
        {true, CK_ADD, simplify_map(g, CK_FN_NEGATE, CK_F32, in[CK_NORM_MEAN], NULL, NULL)},
        {true, CK_MULTIPLY, simplify_map(g, CK_FN_RSQRT, CK_F32, spread, NULL, NULL)},
        {in[CK_NORM_SCALE] != NULL, CK_MULTIPLY, in[CK_NORM_SCALE]},
        {in[CK_NORM_BIAS] != NULL, CK_ADD, in[CK_NORM_BIAS]},
    };
    for (size_t i = 0; i < CK_COUNTOF(steps); i++)
        if (steps[i].is_present &&
            !epilogue_combine(g, &work, steps[i].how, over_space(g, steps[i].vector, &work.shape)))
            return NULL;
    work.host.op.type = visited->is.op.type;
    return epilogue_activate(&work, (ck_activation)with->activation) ? simplify_add(g, &work.host)
                                                                     : NULL;
}

/* ONNX's Gemm and PyTorch's addmm pass a bias as c, where it would keep out a residual. */
static edge *move_c_to_bias(graph *g, const node *visited)
{
    edge *c = visited->is.in[IR_GEMM_C];
    epilogue work;
    if (!c || !c->constant || visited->is.op.gemm.beta != 1 || !epilogue_start(visited, &work))
        return NULL;
    work.host.in[IR_GEMM_C] = NULL;
    work.host.op.gemm.beta = 0;
    const unsigned others = graph_operands(&work.host) | 1u << IR_GEMM_BIAS;
    return epilogue_combine(g, &work, CK_ADD, c) && graph_operands(&work.host) == others &&
                   c->shape.rank <= 2
               ? simplify_add(g, &work.host)
               : NULL;
}

edge *tails_fuse(graph *g, node *visited)
{
    const ir_kind kind = visited->is.op.kind;
    return kind == CK_OP_MAP    ? fuse_map(g, visited)
           : kind == CK_OP_NORM ? fuse_batch_norm(g, visited)
           : kind == IR_GEMM    ? move_c_to_bias(g, visited)
                                : NULL;
}
