#include "proto/ir/product.h"

#include "proto/error.h"
#include "proto/number.h"

ck_status ir_check_factors(ck_type a, ck_type b, ck_error *err)
{
    const bool half = a == CK_F16 || a == CK_BF16;
    if (!half && !number_is_fp8(a) && a != CK_F32 && a != CK_F64 && a != CK_I8)
        return ck_fail(err, CK_ERR_INVALID, "a is %s; it must be f16, bf16, f32, f64, fp8 or i8",
                       ck_type_name(a));
    if (a == b || (number_is_fp8(a) && number_is_fp8(b)) ||
        (half && (b == CK_I4 || b == CK_I8 || number_is_fp8(b))))
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID, "a is %s and b is %s: %s", ck_type_name(a), ck_type_name(b),
                   half               ? "they must be one type, or b must be i4, i8 or fp8"
                   : number_is_fp8(a) ? "b must be fp8 too"
                                      : "they must be one type");
}

ck_type ir_default_product(ck_type a, bool whole)
{
    return ck_type_bits(a) >= 16 ? a : a == CK_I8 && whole ? CK_I32 : CK_F32;
}

ck_status ir_check_product(ck_type a, ck_type d, ck_error *err)
{
    if (a == CK_F64
            ? d == CK_F64
            : ir_is_wide_float(d) || number_is_fp8(d) || d == CK_I8 || (d == CK_I32 && a == CK_I8))
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID, "d is %s; with a of %s it must be %s", ck_type_name(d),
                   ck_type_name(a),
                   a == CK_F64  ? "f64"
                   : a == CK_I8 ? "i32, f16, bf16, f32, fp8 or i8"
                                : "f16, bf16, f32, fp8 or i8");
}
