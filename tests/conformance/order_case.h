/* What the tests of ops/order.h share. */
#pragma once

#include "tests/conformance/op_case.h"

/* Ways to fill keys. They follow $CKD_TEST_SEED, which is printed, and the array's size. */
void order_any_bits(const op_array *keys); /* with NaNs of every kind, both zeros, and ties */
void order_few_values(const op_array *keys);

/* As op_case_run(), but results must match bit for bit, and the name tells the operand's shape. */
void order_case_run(op_case is);
void order_cases_run(const op_case *cases, size_t count);

/* Every type of key, up to a 0. */
extern const ck_type order_key_types[];

/* Keys of 64 bits have kernels of their own. */
static inline scale order_scale_of(ck_type type)
{
    return ck_type_size(type) == 8 ? SCALE_NORMAL : SCALE_SMALL;
}

#define ORDER_OP(KIND, member, ...)                                                                \
    {                                                                                              \
        CK_OP_##KIND, .with.member = { __VA_ARGS__ }                                               \
    }
#define KEYS(type, ...)                                                                            \
    {                                                                                              \
        type, SHAPE(__VA_ARGS__), .fill = order_any_bits                                           \
    }
