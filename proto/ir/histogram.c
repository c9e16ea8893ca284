/* Histograms. */
#include "proto/error.h"
#include "proto/ir/fold.h"
#include "proto/number.h"

#include <inttypes.h>

#define MAX_BINS (INT64_C(1) << 30)

static ck_status check_bins(int64_t bins, ck_error *err)
{
    if (bins < 1 || bins > MAX_BINS)
        return ck_fail(err, CK_ERR_INVALID, "there are %" PRId64 " bins, and must be 1 to %" PRId64,
                       bins, MAX_BINS);
    return CK_OK;
}

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_histogram_attributes *with = &op->with.histogram;
    if (operands[CK_HISTOGRAM_EDGES]) {
        *with = (ck_histogram_attributes){0};
        return CK_OK;
    }
    CK_TRY(check_bins(with->bins, err));
    if (!(with->lower < with->upper) || !isfinite(with->upper - with->lower))
        return ck_fail(err, CK_ERR_INVALID,
                       "lower is %g and upper is %g: they must span a finite range", with->lower,
                       with->upper);
    /* Otherwise neighbouring edges could round to one number. */
    const double width = (with->upper - with->lower) / (double)with->bins;
    if (!isnormal(width) || width < 0x1p-48 * fabs(with->lower) ||
        width < 0x1p-48 * fabs(with->upper))
        return ck_fail(err, CK_ERR_INVALID,
                       "%" PRId64 " bins from %.17g to %.17g are too narrow for f64", with->bins,
                       with->lower, with->upper);
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *edges = operands[CK_HISTOGRAM_EDGES];
    *result = (ir_shape){op->type ? op->type : CK_I64, 1, {op->with.histogram.bins}};
    *depth = 0;
    if (number_is_float(result->type) || ck_type_size(result->type) < 4)
        return ck_fail(err, CK_ERR_INVALID,
                       "the result is %s: it must be an integer of 32 or 64 bits",
                       ck_type_name(result->type));
    if (!edges)
        return CK_OK;
    CK_TRY(ir_check_list(edges, "edges", IR_UNKNOWN, err));
    result->dims[0] = edges->dims[0] < 0 ? IR_UNKNOWN : edges->dims[0] - 1;
    return edges->dims[0] < 0 ? CK_OK : check_bins(result->dims[0], err);
}

const ir_rules ir_histogram_rules = {
    .name = "histogram",
    .operand_names = {"x", "edges"},
    .operand_count = 2,
    .required_count = 1,
    .word_count = 3,
    .settle = settle,
    .infer = infer,
};
