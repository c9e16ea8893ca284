#include "proto/ir/fold.h"

#include "proto/error.h"
#include "proto/number.h"

#include <inttypes.h>

const char *ir_fold_name(int64_t fold)
{
    static const char *const names[] = {"sum",  "product", "min",    "max",
                                        "mean", "arg_min", "arg_max"};
    return names[fold];
}

ck_status ir_fold_check(int64_t fold, ck_fold last, ck_error *err)
{
    CK_TRY(ir_check_choice(fold, CK_FOLD_ARG_MAX, "fold", err));
    if (fold > last)
        return ck_fail(err, CK_ERR_INVALID, "fold is %s: it must be sum, product, min or max",
                       ir_fold_name(fold));
    return CK_OK;
}

static ck_type default_type(int64_t fold, ck_type x)
{
    if (ir_fold_compares(fold))
        return ir_fold_is_arg(fold) ? CK_I64 : x;
    if (number_is_float(x))
        return number_is_fp8(x) ? CK_F32 : x;
    return fold == CK_FOLD_MEAN ? CK_F64 : number_is_unsigned(x) ? CK_U64 : CK_I64;
}

/* NULL if the type will do. */
static const char *needed_type(int64_t fold, ck_type x, ck_type result)
{
    if (ir_fold_is_arg(fold))
        return result == CK_I64 || result == CK_I32 ? NULL : "i64 or i32";
    if (ir_fold_compares(fold))
        return result == x ? NULL : "of the same type";
    if (number_is_float(x))
        return number_is_float(result) ? NULL : "a float";
    return result != CK_BOOL && result != CK_I4 ? NULL : "a float, or an integer of 8 bits or more";
}

ck_status ir_fold_type(int64_t fold, ck_type x, ck_type asked, ck_type *out, ck_error *err)
{
    *out = asked ? asked : default_type(fold, x);
    const char *needed = needed_type(fold, x, *out);
    return needed ? ck_fail(err, CK_ERR_INVALID, "x is %s, so its %s must be %s, not %s",
                            ck_type_name(x), ir_fold_name(fold), needed, ck_type_name(*out))
                  : CK_OK;
}

ck_status ir_check_list(const ir_shape *list, const char *name, int64_t length, ck_error *err)
{
    if (list->rank != 1)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s: it must have rank 1", name,
                       ir_format(list).text);
    if (ir_sizes_differ(list->dims[0], length))
        return ck_fail(err, CK_ERR_INVALID, "%s has %" PRId64 " elements, and x has %" PRId64, name,
                       list->dims[0], length);
    return CK_OK;
}

ck_status ir_check_offsets(const ir_shape *offsets, ck_error *err)
{
    if (offsets->type != CK_I32 && offsets->type != CK_I64)
        return ck_fail(err, CK_ERR_INVALID, "offsets is %s: it must be i32 or i64",
                       ck_type_name(offsets->type));
    return ir_check_list(offsets, "offsets", IR_UNKNOWN, err);
}
