/* What the ops that multiply have in common: the table of types, and broadcasting. */
#pragma once

#include "proto/ir/rules.h"

/* Refuses a pair of types that cannot be multiplied. */
ck_status ir_check_factors(ck_type a, ck_type b, ck_error *err);

/* The result's type where none is stated. `whole` says that nothing else rules out integers. */
ck_type ir_default_product(ck_type a, bool whole);

ck_status ir_check_product(ck_type a, ck_type d, ck_error *err);

/* Refuses a value outside 0 to `last`. */
ck_status ir_check_choice(int64_t value, int64_t last, const char *what, ck_error *err);

/* Stretches *size to cover `other`, as NumPy does. False if they are known to clash. */
static inline bool ir_broadcast(int64_t *size, int64_t other)
{
    if (other == 1)
        return true;
    if (*size == 1 || *size < 0)
        *size = other;
    return !ir_sizes_differ(*size, other);
}

static inline bool ir_is_wide_float(ck_type type)
{
    return type == CK_F16 || type == CK_BF16 || type == CK_F32;
}
