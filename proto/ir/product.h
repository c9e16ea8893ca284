/* What the ops that multiply have in common: the table of types. */
#pragma once

#include "proto/ir/rules.h"

/* Refuses a pair of types that cannot be multiplied. */
ck_status ir_check_factors(ck_type a, ck_type b, ck_error *err);

/* The result's type where none is stated. `whole` says that nothing else rules out integers. */
ck_type ir_default_product(ck_type a, bool whole);

ck_status ir_check_product(ck_type a, ck_type d, ck_error *err);

static inline bool ir_is_wide_float(ck_type type)
{
    return type == CK_F16 || type == CK_BF16 || type == CK_F32;
}
