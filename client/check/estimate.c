/* The epilogue, and how errors pass through it. */
#include "client/check/estimate.h"

static long double activate(ck_activation activation, long double x)
{
    switch (activation) {
    case CK_IDENTITY:
        return x;
    case CK_RELU:
        return x < 0 ? 0 : x;
    case CK_GELU:
        return x / 2 * erfcl(-x / sqrtl(2));
    case CK_GELU_TANH:
        return x / 2 * (1 + tanhl(sqrtl(2 / M_PIl) * (x + 0.044715L * x * x * x)));
    case CK_SILU:
        return x / (1 + expl(-x));
    case CK_SIGMOID:
        return 1 / (1 + expl(-x));
    case CK_TANH:
        return tanhl(x);
    }
    return NAN;
}

static double size_of(long double value)
{
    return fabs((double)value);
}

static estimate activated(const check_gemm *gemm, estimate x)
{
    const long double y = activate(gemm->activation, x.value);
    if (gemm->activation == CK_IDENTITY || gemm->activation == CK_RELU)
        return (estimate){y, x.slack};
    /* No slope passes 1.13. The function itself cancels against 1 or against x. */
    return (estimate){y, 1.13 * x.slack + 8 * estimate_epsilon(gemm) * fmax(1, size_of(x.value))};
}

static estimate combined(const check_gemm *gemm, ck_combine how, estimate x, estimate y)
{
    const long double value = how == CK_ADD ? x.value + y.value : x.value * y.value;
    const double slack = how == CK_ADD
                             ? x.slack + y.slack
                             : x.slack * (size_of(y.value) + y.slack) + y.slack * size_of(x.value);
    return (estimate){value, slack + estimate_epsilon(gemm) * size_of(value)};
}

static double bias_at(const check_matrix *bias, position at)
{
    return bias->type ? estimate_load(bias, (position){0, 0, at.column}) : 0;
}

static double c_at(const check_gemm *gemm, position at)
{
    return gemm->beta != 0 ? estimate_load(&gemm->c, at) : 0;
}

static estimate linear(const check_gemm *gemm, estimate dot, long double c, double bias)
{
    const long double product = gemm->alpha * dot.value;
    const double sizes = size_of(product) + size_of(c) + fabs(bias);
    return (estimate){product + c + bias,
                      fabs(gemm->alpha) * dot.slack + 2 * estimate_epsilon(gemm) * sizes};
}

static uint32_t word(long double whole)
{
    return (uint32_t)estimate_wrap((double)whole);
}

static uint32_t rectified(const check_gemm *gemm, uint32_t x)
{
    return gemm->activation == CK_RELU && (int32_t)x < 0 ? 0 : x;
}

static int32_t whole_element(const check_gemm *gemm, position at)
{
    const uint32_t alpha = word(gemm->alpha);
    uint32_t y = alpha * word(estimate_dot(gemm, &gemm->b, &gemm->b_scale, at).value) +
                 word(gemm->beta) * word(c_at(gemm, at)) + word(bias_at(&gemm->bias, at));
    if (gemm->gate.type) {
        const estimate dot = estimate_dot(gemm, &gemm->gate, &gemm->gate_scale, at);
        y *= rectified(gemm, alpha * word(dot.value) + word(bias_at(&gemm->gate_bias, at)));
    } else {
        y = rectified(gemm, y);
    }
    for (int i = 0; i < CK_MAX_EXTRAS && gemm->extras[i].type; i++) {
        const uint32_t extra = word(estimate_load(&gemm->extras[i], at));
        y = gemm->combine[i] == CK_ADD ? y + extra : y * extra;
    }
    return (int32_t)y;
}

estimate estimate_element(const check_gemm *gemm, position at)
{
    if (gemm->d.type == CK_I32)
        return (estimate){whole_element(gemm, at), 0};
    estimate y = linear(gemm, estimate_dot(gemm, &gemm->b, &gemm->b_scale, at),
                        (long double)gemm->beta * c_at(gemm, at), bias_at(&gemm->bias, at));
    if (gemm->gate.type) {
        const estimate gate = linear(gemm, estimate_dot(gemm, &gemm->gate, &gemm->gate_scale, at),
                                     0, bias_at(&gemm->gate_bias, at));
        y = combined(gemm, CK_MULTIPLY, activated(gemm, gate), y);
    } else {
        y = activated(gemm, y);
    }
    for (int i = 0; i < CK_MAX_EXTRAS && gemm->extras[i].type; i++)
        y = combined(gemm, gemm->combine[i], y, (estimate){estimate_load(&gemm->extras[i], at), 0});
    return y;
}
