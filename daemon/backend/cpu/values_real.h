/* The functions of floats. values.c includes this twice: REAL is the type, and NAMED() gives libm's
 * name for it. */
#ifdef REAL

static inline REAL NAMED(real_modulo)(REAL a, REAL b)
{
    const REAL rest = NAMED(fmod)(a, b);
    return rest == 0 ? NAMED(copysign)(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline REAL NAMED(real_sigmoid)(REAL x)
{
    return 1 / (1 + NAMED(exp)(-x));
}

WIDEST_VECTORS static void NAMED(apply_real)(values *to, REAL *y, ck_function function,
                                             const REAL *restrict a, const REAL *restrict b,
                                             int count)
{
    const REAL slope = (REAL)(2 * M_2_SQRTPI * M_SQRT1_2), bend = (REAL)0.044715;
    switch (function) {
        CASE(NEGATE, -a[i]);
        CASE(ABS, NAMED(fabs)(a[i]));
        CASE(SIGN, a[i] > 0 ? 1 : a[i] < 0 ? -1 : a[i] + 0);
        CASE(RECIPROCAL, 1 / a[i]);
        CASE(SQRT, NAMED(sqrt)(a[i]));
        CASE(RSQRT, 1 / NAMED(sqrt)(a[i]));
        CASE(EXP, NAMED(exp)(a[i]));
        CASE(LOG, NAMED(log)(a[i]));
        CASE(SIN, NAMED(sin)(a[i]));
        CASE(COS, NAMED(cos)(a[i]));
        CASE(ERF, NAMED(erf)(a[i]));
        CASE(FLOOR, NAMED(floor)(a[i]));
        CASE(CEIL, NAMED(ceil)(a[i]));
        CASE(ROUND, NAMED(rint)(a[i]));
        CASE(RELU, a[i] < 0 ? 0 : a[i]);
        CASE(GELU, a[i] / 2 * NAMED(flushed_erfc)(a[i] * (REAL)-M_SQRT1_2));
        CASE(GELU_TANH, a[i] * NAMED(real_sigmoid)(slope * (a[i] + bend * a[i] * a[i] * a[i])));
        CASE(SILU, a[i] * NAMED(real_sigmoid)(a[i]));
        CASE(SIGMOID, NAMED(real_sigmoid)(a[i]));
        CASE(TANH, NAMED(tanh)(a[i]));
        CASE(SOFTPLUS, (a[i] < 0 ? 0 : a[i]) + NAMED(log1p)(NAMED(exp)(-NAMED(fabs)(a[i]))));
        CASE(ADD, a[i] + b[i]);
        CASE(SUBTRACT, a[i] - b[i]);
        CASE(MULTIPLY, a[i] * b[i]);
        CASE(DIVIDE, a[i] / b[i]);
        CASE(REMAINDER, NAMED(fmod)(a[i], b[i]));
        CASE(MODULO, NAMED(real_modulo)(a[i], b[i]));
        CASE(POWER, b[i] == 2 ? a[i] * a[i] : NAMED(pow)(a[i], b[i]));
        CASE(MIN, b[i] < a[i] || isnan(b[i]) ? b[i] : a[i]);
        CASE(MAX, b[i] > a[i] || isnan(b[i]) ? b[i] : a[i]);
        TEST(IS_NAN, isnan(a[i]) != 0);
        TEST(IS_INFINITE, isinf(a[i]) != 0);
        TEST(EQUAL, a[i] == b[i]);
        TEST(NOT_EQUAL, a[i] != b[i]);
        TEST(LESS, a[i] < b[i]);
        TEST(LESS_EQUAL, a[i] <= b[i]);
    default:
        break;
    }
}
#endif
