/* One operation of a program. */
#pragma once

#include <ckclient.h>

#define IR_MAX_OPERANDS (6 + CK_MAX_EXTRAS)

typedef enum ir_kind { IR_COPY = 1, IR_GEMM = 2 } ir_kind;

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

typedef struct ir_op {
    ir_kind kind;
    ck_value operands[IR_MAX_OPERANDS]; /* 0 where absent */
    ck_value result;
    ck_type type; /* of the result */
    union {
        ir_gemm gemm;
    };
} ir_op;
