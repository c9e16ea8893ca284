/* One operation of a program. */
#pragma once

#include <ckclient.h>

#define IR_MAX_OPERANDS 4

typedef enum ir_kind { IR_COPY = 1, IR_GEMM = 2 } ir_kind;

/* Operand positions. */
enum { IR_COPY_FROM };
enum { IR_GEMM_A, IR_GEMM_B, IR_GEMM_C, IR_GEMM_BIAS };

typedef struct ir_gemm {
    double alpha, beta;
    ck_activation activation;
} ir_gemm;

typedef struct ir_op {
    ir_kind kind;
    ck_value operands[IR_MAX_OPERANDS]; /* 0 where absent */
    ck_value result;
    ck_type type; /* of the result */
    union {
        ir_gemm gemm;
    };
} ir_op;
