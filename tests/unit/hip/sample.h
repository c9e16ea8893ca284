/* GEMM steps over memory that does not exist. */
#pragma once

#include "daemon/backend/hip/gemm_plan.h"

/* Zeros give dense f16 on the device, with k contiguous in both operands. */
typedef struct sample_shape {
    int64_t m, n, k;
    ck_type a, b;
    residence residence; /* of a and b */
    bool n_contiguous;
    int64_t scale_k; /* the length of b's blocks along k; 0 for no scales */
    ck_precision precision;
} sample_shape;

typedef struct sample {
    ir_op op;
    view a, b, scales, d;
} sample;

/* The step points into `room`. */
static inline step sample_step(sample_shape is, sample *room)
{
    const ck_type a = is.a ? is.a : CK_F16, b = is.b ? is.b : a;
    const ck_type d = a == CK_F64 ? CK_F64 : CK_F32;
    const int64_t blocks = is.scale_k ? is.k / is.scale_k : 0;
    *room = (sample){
        {.kind = IR_GEMM, .type = d, .gemm = {.alpha = 1, .precision = is.precision}},
        {1ULL << 40, is.residence, a, 2, {is.m, is.k}, {is.k, 1}},
        {2ULL << 40, is.residence, b, 2, {is.k, is.n}, {1, is.k}},
        {3ULL << 40, RESIDES_DEVICE, CK_F16, 2, {blocks, is.n}, {is.n, 1}},
        {4ULL << 40, RESIDES_DEVICE, d, 2, {is.m, is.n}, {is.n, 1}},
    };
    if (is.n_contiguous) {
        room->b.strides[0] = is.n;
        room->b.strides[1] = 1;
    }
    return (step){&room->op,
                  {{&room->a, 1}, {&room->b, 1}, [IR_GEMM_B_SCALE] = {&room->scales, blocks > 0}},
                  .result = {&room->d, 1}};
}
