/* One operation of a program. */
#pragma once

#include <ckclient.h>

#define IR_MAX_OPERANDS CK_MAX_OPERANDS

/* One of these, or a ck_op_kind. */
typedef uint32_t ir_kind;
enum { IR_COPY = 1, IR_GEMM = 2, IR_EINSUM = 3, IR_KINDS = CK_OP_SEARCH + 1 };

/* Operand positions. */
enum { IR_COPY_FROM };
enum {
    IR_GEMM_A,
    IR_GEMM_B,
    IR_GEMM_C,
    IR_GEMM_BIAS,
    IR_GEMM_A_SCALE,
    IR_GEMM_B_SCALE,
    IR_GEMM_EXTRA
};
enum { IR_EINSUM_A, IR_EINSUM_B, IR_EINSUM_RESULT, IR_EINSUM_TERMS };

/* How a window moves along one axis of an image. */
typedef struct ir_sweep {
    int64_t window, stride, dilation, before, after;
} ir_sweep;

/* For a GEMM that a backend has made of a convolution, and never in a program. Its a is images,
 * which stand for the matrix of their windows. */
typedef struct ir_windows {
    ir_sweep sweeps[CK_MAX_SPACE];
    int64_t places[CK_MAX_SPACE];
    int64_t transposed;
} ir_windows;

typedef struct ir_gemm {
    double alpha, beta;
    ck_activation activation;
    int64_t a_block[2], b_block[2];
    ck_combine combine[CK_MAX_EXTRAS];
    ck_precision precision;
    ck_schedule schedule;
    ck_reduction reduction;
    uint32_t splits;
    ir_windows windows;
} ir_gemm;

/* How many of an axis's `length` elements share each of its `scales`; at least 1. */
static inline int64_t ir_block_length(int64_t stated, int64_t length, int64_t scales)
{
    return stated ? stated : scales > 0 && length > scales ? length / scales : 1;
}

/* Whether a GEMM's operand has an element, perhaps by broadcasting, for each of the result's. */
static inline bool ir_gemm_is_elementwise(unsigned operand)
{
    return operand == IR_GEMM_C || operand >= IR_GEMM_EXTRA;
}

/* Whether a_scale, with this many rows, can be stretched to one row for each of a's. */
static inline bool ir_gemm_scales_by_row(const ir_gemm *gemm, int64_t rows, int64_t scale_rows)
{
    return gemm->a_block[0] <= 1 && (scale_rows == 1 || scale_rows == rows);
}

#define IR_ELLIPSIS '.'

typedef struct ir_einsum {
    char terms[IR_EINSUM_TERMS][CK_MAX_RANK + 2]; /* letters, and at most one IR_ELLIPSIS */
    ck_precision precision;
} ir_einsum;

/* Whether strides can express the op's result, always or at times. */
static inline bool ir_is_view(ir_kind kind)
{
    return kind >= CK_OP_RESHAPE && kind <= CK_OP_EXPAND;
}

/* Whether it is a ck_op_kind, whose attributes are `with`. */
static inline bool ir_has_words(ir_kind kind)
{
    return kind > IR_EINSUM;
}

typedef struct ir_op {
    ir_kind kind;
    ck_value operands[IR_MAX_OPERANDS]; /* 0 where absent */
    ck_value result;                    /* the first; the others follow it */
    ck_type type;                       /* of the first result */
    union {
        ir_gemm gemm;
        ir_einsum einsum;
        ck_attributes with; /* once parsed, axes are not negative */
    };
    uint32_t origin; /* the index of the client's op that this one stands for, for messages */
} ir_op;
