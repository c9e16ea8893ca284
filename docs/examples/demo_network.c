#include "demo_network.h"

#include "client/check/check.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

enum { WIDTH = NETWORK_WIDTH, HEADS = 8, HEAD = WIDTH / HEADS, INNER = 4 * WIDTH };

/* Each weight is [outputs, inputs], like a linear layer's. */
typedef struct layer {
    uint16_t qkv[3][WIDTH * WIDTH], mix[WIDTH * WIDTH], up[INNER * WIDTH], down[WIDTH * INNER];
} layer;

struct network {
    layer layers[NETWORK_LAYERS];
};

network *network_create(void)
{
    network *self = malloc(sizeof *self);
    if (!self)
        err(1, "the weights");
    check_fill(self, CK_F16, sizeof *self / sizeof(uint16_t), 0);
    return self;
}

size_t network_bytes(void)
{
    return sizeof(network);
}

/* Weights lie in [-1, 1], so this keeps the variance of what they multiply. */
static double scale_for(int64_t inputs)
{
    return sqrt(3.0 / (double)inputs);
}

/* ---- As a program. It is written op by op, and ckd fuses them. ---- */

typedef struct draft {
    ck_builder *builder;
    const network *network;
    ck_buffer weights;
    int64_t tokens;
} draft;

static ck_value apply(const draft *self, ck_op op, ck_value x)
{
    return ck_builder_op(self->builder, &op, &x, 1);
}

static ck_value linear(const draft *self, ck_value x, const uint16_t *weight, int64_t outputs,
                       int64_t inputs)
{
    const uint64_t offset = (uint64_t)((const char *)weight - (const char *)self->network);
    ck_tensor view = ck_tensor_view(self->weights, offset, CK_F16, 2, (int64_t[]){outputs, inputs});
    view = ck_tensor_transposed(&view);
    ck_gemm_op op = ck_gemm_op_of(x, ck_builder_constant(self->builder, &view));
    op.alpha = scale_for(inputs);
    return ck_builder_gemm(self->builder, &op);
}

static ck_value attention(const draft *self, ck_value x, const layer *weights)
{
    const ck_op attend = ck_op_of(CK_OP_ATTENTION);
    ck_op split = ck_op_of(CK_OP_RESHAPE), join = split, swap = ck_op_of(CK_OP_PERMUTE);
    split.with.reshape = (ck_reshape_attributes){4, {1, self->tokens, HEADS, HEAD}};
    join.with.reshape = (ck_reshape_attributes){2, {self->tokens, WIDTH}};
    swap.with.permute = (ck_permute_attributes){{0, 2, 1, 3}};
    ck_value qkv[3];
    for (int i = 0; i < 3; i++)
        qkv[i] =
            apply(self, swap, apply(self, split, linear(self, x, weights->qkv[i], WIDTH, WIDTH)));
    const ck_value heads = ck_builder_op(self->builder, &attend, qkv, 3);
    return linear(self, apply(self, join, apply(self, swap, heads)), weights->mix, WIDTH, WIDTH);
}

static ck_value add_and_norm(const draft *self, ck_value x, ck_value change)
{
    const ck_op add = ck_op_map(CK_FN_ADD);
    return apply(self, ck_op_of(CK_OP_NORM),
                 ck_builder_op(self->builder, &add, (ck_value[]){x, change}, 2));
}

ck_status network_load(const network *self, ck_client *ck, ck_program *out, ck_error *error)
{
    draft d = {.network = self};
    ck_status status = ck_buffer_create_constant(ck, self, sizeof *self, &d.weights, error);
    if (status != CK_OK)
        return status;
    d.builder = ck_builder_create();
    d.tokens = ck_builder_size(d.builder, "tokens", NETWORK_MAX_TOKENS);
    ck_value x = ck_builder_input(d.builder, "x", CK_F16, 2, (int64_t[]){d.tokens, WIDTH});
    for (const layer *each = self->layers; each < self->layers + NETWORK_LAYERS; each++) {
        x = add_and_norm(&d, x, attention(&d, x, each));
        const ck_value inner =
            apply(&d, ck_op_map(CK_FN_GELU), linear(&d, x, each->up, INNER, WIDTH));
        x = add_and_norm(&d, x, linear(&d, inner, each->down, WIDTH, INNER));
    }
    ck_builder_output(d.builder, "y", apply(&d, ck_op_cast(CK_F32), x));
    status = ck_program_create(ck, d.builder, out, error);
    ck_builder_free(d.builder);
    return status;
}

/* ---- In fp64 ---- */

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void multiply(size_t tokens, size_t outputs, size_t inputs, double *y, const double *x,
                     const uint16_t *weight)
{
    const double scale = scale_for((int64_t)inputs);
    double row[INNER];
    for (size_t output = 0; output < outputs; output++, weight += inputs) {
        ck_convert(row, CK_F64, weight, CK_F16, inputs, NULL);
        for (size_t token = 0; token < tokens; token++)
            y[token * outputs + output] = scale * dot(x + token * inputs, row, inputs);
    }
}

static void attend(size_t tokens, double *y, const double *q, const double *k, const double *v)
{
    for (size_t head = 0; head < WIDTH; head += HEAD) {
        double sums[HEAD] = {0}, total = 0;
        for (size_t key = 0; key < tokens; key++) {
            const double weight = exp(dot(q + head, k + key * WIDTH + head, HEAD) / sqrt(HEAD));
            for (size_t i = 0; i < HEAD; i++)
                sums[i] += weight * v[key * WIDTH + head + i];
            total += weight;
        }
        for (size_t i = 0; i < HEAD; i++)
            y[head + i] = sums[i] / total;
    }
}

static void add_and_normalise(double *x, const double *change)
{
    double mean = 0;
    for (int i = 0; i < WIDTH; i++)
        mean += (x[i] += change[i]) / WIDTH;
    for (int i = 0; i < WIDTH; i++)
        x[i] -= mean;
    const double deviation = sqrt(dot(x, x, WIDTH) / WIDTH + 1e-5);
    for (int i = 0; i < WIDTH; i++)
        x[i] /= deviation;
}

void network_apply(const network *self, double *x, size_t tokens)
{
    enum { ROOM = NETWORK_MAX_TOKENS * WIDTH };
    static double qkv[3][ROOM], heads[ROOM], change[ROOM], inner[NETWORK_MAX_TOKENS * INNER];
    for (const layer *each = self->layers; each < self->layers + NETWORK_LAYERS; each++) {
        for (int i = 0; i < 3; i++)
            multiply(tokens, WIDTH, WIDTH, qkv[i], x, each->qkv[i]);
        for (size_t at = 0; at < tokens * WIDTH; at += WIDTH)
            attend(tokens, heads + at, qkv[0] + at, qkv[1], qkv[2]);
        multiply(tokens, WIDTH, WIDTH, change, heads, each->mix);
        for (size_t at = 0; at < tokens * WIDTH; at += WIDTH)
            add_and_normalise(x + at, change + at);

        multiply(tokens, INNER, WIDTH, inner, x, each->up);
        for (size_t i = 0; i < tokens * INNER; i++)
            inner[i] *= (1 + erf(inner[i] / M_SQRT2)) / 2;
        multiply(tokens, WIDTH, INNER, change, inner, each->down);
        for (size_t at = 0; at < tokens * WIDTH; at += WIDTH)
            add_and_normalise(x + at, change + at);
    }
}
