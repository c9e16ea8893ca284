#include "client/cli/trial_op.h"

#include "client/check/random.h"
#include "proto/ir/tensor.h"
#include "proto/number.h"

#define ORACLE_FLOPS 0x1p24
#define FEWEST_SAMPLES 200

ck_tensor trial_op_tensor(ck_type type, uint32_t rank, const int64_t *shape, trial_order order)
{
    uint32_t axes[CK_MAX_RANK]; /* outermost first */
    int64_t stored[CK_MAX_RANK] = {0};
    for (uint32_t at = 0; at < rank; at++) {
        axes[at] = at;
        if (order == TRIAL_SECOND_LAST && at > 0)
            axes[at] = at + 1 < rank ? at + 1 : 1;
        else if (order == TRIAL_SWAPPED && (at == 1 || at == 2))
            axes[at] = 3 - at;
        stored[at] = shape[axes[at]];
    }
    const ck_tensor dense = ck_tensor_view(0, 0, type, rank, stored);
    ck_tensor tensor = ck_tensor_view(0, 0, type, rank, shape);
    for (uint32_t at = 0; at < rank; at++)
        tensor.strides[axes[at]] = dense.strides[at];
    return tensor;
}

double trial_op_load(const trial_op_run *run, int which, const int64_t *index)
{
    const ck_tensor *tensor = &run->op->tensors[which];
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        offset += index[axis] * tensor->strides[axis];
    return number_load(run->data[which], tensor->type, (size_t)offset);
}

double trial_op_rounding(ck_type type)
{
    return type == CK_F16 ? 0x1p-11 : type == CK_BF16 ? 0x1p-8 : type == CK_F32 ? 0x1p-24 : 0;
}

static void check_element(const trial_op_run *run, uint64_t at, check_report *report,
                          ck_error *fault)
{
    const ck_tensor *result = &run->op->tensors[TRIAL_OP_RESULT];
    int64_t index[CK_MAX_RANK] = {0};
    for (uint32_t axis = result->rank; axis-- > 0; at /= (uint64_t)result->shape[axis])
        index[axis] = (int64_t)(at % (uint64_t)result->shape[axis]);
    const trial_due due = run->op->expect(run, index);
    const double got = trial_op_load(run, TRIAL_OP_RESULT, index), error = fabs(got - due.value);
    const double bound =
        due.slack + trial_op_rounding(result->type) * fmax(fabs(due.value) + due.slack, 0x1p-14);
    const double ratio = error == 0 ? 0 : isnan(error) ? INFINITY : error / bound;
    report->checked++;
    report->wrong += ratio > 1;
    if (ratio > 1 && ratio > report->ratio)
        error_set(fault, CK_ERR_DEVICE, "element %s is %g, and should be %g, within %g",
                  tensor_format(result->rank, index).text, got, due.value, bound);
    report->ratio = fmax(report->ratio, ratio);
}

void trial_op_verify(const trial_op_run *run, check_report *report, ck_error *fault)
{
    const ck_tensor *result = &run->op->tensors[TRIAL_OP_RESULT];
    const uint64_t count = tensor_elements(result->rank, result->shape);
    const double flops = run->op->flops(run->op) * fmax(run->op->oracle_cost, 1);
    const double share = ORACLE_FLOPS / fmax(flops, ORACLE_FLOPS);
    const uint64_t samples =
        (uint64_t)fmin(fmax((double)count * share, FEWEST_SAMPLES), (double)count);
    for (uint64_t i = 0; i < samples; i++) {
        const uint64_t sample = i == 0 ? 0 : i == 1 ? count - 1 : random_at(0, i) % count;
        check_element(run, samples == count ? i : sample, report, fault);
    }
}
