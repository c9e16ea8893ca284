/* One operation of a program. */
#pragma once

#include <ckclient.h>

#define IR_MAX_OPERANDS (6 + CK_MAX_EXTRAS)

/* The kinds that backends compute, and then those that the planner lowers to them. */
typedef enum ir_kind { IR_COPY = 1, IR_GEMM = 2 } ir_kind;
#define IR_EINSUM ((ir_kind)3)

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

typedef struct ir_gemm {
    double alpha, beta;
    ck_activation activation;
    int64_t a_block[2], b_block[2];
    ck_combine combine[CK_MAX_EXTRAS];
    ck_precision precision;
    ck_schedule schedule;
    ck_reduction reduction;
    uint32_t splits;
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

typedef struct ir_op {
    ir_kind kind;
    ck_value operands[IR_MAX_OPERANDS]; /* 0 where absent */
    ck_value result;
    ck_type type; /* of the result */
    union {
        ir_gemm gemm;
        ir_einsum einsum;
    };
} ir_op;
