/* Append: writes rows into a cache, which is also the result. No attributes. */
#include "proto/error.h"
#include "proto/ir/attention.h"

#include <inttypes.h>

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    (void)op, (void)depth;
    const ir_shape *cache = operands[CK_APPEND_CACHE], *fresh = operands[CK_APPEND_NEW];
    CK_TRY(ir_check_headed(cache, "cache", err));
    CK_TRY(ir_check_headed(fresh, "new", err));
    CK_TRY(ir_check_attention_type(cache, "cache", err));
    if (fresh->type != cache->type)
        return ck_fail(err, CK_ERR_INVALID, "cache is %s and new is %s: they must be one type",
                       ck_type_name(cache->type), ck_type_name(fresh->type));
    for (int axis = 0; axis < IR_HEADED_RANK; axis++)
        if (axis != IR_LENGTH)
            CK_TRY(ir_check_same_axis(cache, "cache", fresh, "new", axis, err));
    if (cache->dims[IR_LENGTH] >= 0 && fresh->dims[IR_LENGTH] > cache->dims[IR_LENGTH])
        return ck_fail(err, CK_ERR_INVALID,
                       "new has a length of %" PRId64 ", but the cache holds %" PRId64,
                       fresh->dims[IR_LENGTH], cache->dims[IR_LENGTH]);
    CK_TRY(ir_check_positions(operands[CK_APPEND_STARTS], "starts", cache->dims[IR_BATCH], err));
    *result = *cache;
    return CK_OK;
}

/* It has no `splits`, since stacking runs would copy their caches. */
const ir_rules ir_append_rules = {
    .name = "append",
    .operand_names = {"cache", "new", "starts"},
    .operand_count = 3,
    .required_count = 3,
    .in_place = 1u << CK_APPEND_CACHE,
    .infer = infer,
    .fault = "a start is negative, or puts a row past the end of the cache",
};
