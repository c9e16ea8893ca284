#include "daemon/backend/cpu/activation.h"

#include "daemon/backend/cpu/convert.h"
#include "daemon/backend/cpu/vector_math.h"

#define EACH(formula)                                                                              \
    for (int64_t i = 0; i < count; i++) {                                                          \
        const double x = y[i];                                                                     \
        y[i] = (formula);                                                                          \
    }                                                                                              \
    break

WIDEST_VECTORS static void activate(ck_activation activation, double *y, int64_t count)
{
    switch (activation) {
    case CK_IDENTITY:
        break;
    case CK_RELU:
        EACH(x < 0 ? 0 : x); /* NaN stays NaN */
    case CK_GELU:
        EACH(0.5 * x * erfc(-x * M_SQRT1_2));
    case CK_GELU_TANH:
        EACH(0.5 * x * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x))));
    case CK_SILU:
        EACH(x / (1 + exp(-x)));
    case CK_SIGMOID:
        EACH(1 / (1 + exp(-x)));
    case CK_TANH:
        EACH(tanh(x));
    }
}

void activation_apply(ck_activation activation, double *y, int64_t count)
{
    activate(activation, y, count);
}
