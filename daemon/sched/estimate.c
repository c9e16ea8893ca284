#include "daemon/sched/estimate.h"

#include "daemon/plan/shape_view.h"
#include "proto/ir/rules.h"

#include <sys/param.h>

/* In a nanosecond, on an H100. The first two are for each processor. */
#define MULTIPLY_ADDS 2800.0
#define DEVICE_BYTES 20.0
#define HOST_BYTES 40.0

#define WIDE_TYPE_SLOWNESS 14.0
#define LAUNCH_NS 2000.0

void estimate_shapes(const step *work, step_shapes *out)
{
    step copy = *work;
    for (unsigned i = 0; i < STEP_TENSORS; i++) {
        const operand *tensor = step_tensor(&copy, i);
        if (i < IR_MAX_OPERANDS)
            out->operands[i] = tensor->count ? &out->tensors[i] : NULL;
        out->tensors[i] = tensor->count ? shape_of_view(tensor->parts) : (ir_shape){0};
    }
}

/* Multiply-adds for each element of the result. */
static double depth_of(const step *work)
{
    if (work->op->kind == IR_GEMM)
        return (double)work->operands[IR_GEMM_A].parts->shape[1];
    if (work->op->kind != CK_OP_CONV && work->op->kind != CK_OP_ATTENTION)
        return 0;
    step_shapes shapes;
    ir_shape results[CK_MAX_RESULTS] = {0};
    int64_t depth = 0;
    estimate_shapes(work, &shapes);
    (void)ir_rules_of(work->op->kind)->infer(work->op, shapes.operands, results, &depth, NULL);
    return (double)MAX(depth, 0);
}

static double elements_of(const operand *tensor)
{
    double sum = 0;
    for (const view *part = tensor->parts; part < tensor->parts + tensor->count; part++)
        sum += (double)tensor_elements(part->rank, part->shape);
    return sum;
}

static double moving_ns(const operand *tensor, uint32_t processors)
{
    if (tensor->count == 0)
        return 0;
    const double bytes = elements_of(tensor) * (double)ck_type_bits(tensor->parts->type) / 8;
    return bytes /
           (tensor->parts->residence == RESIDES_HOST ? HOST_BYTES : DEVICE_BYTES * processors);
}

static double multiplying_ns(const step *work, uint32_t processors)
{
    const double depth = depth_of(work);
    if (depth == 0)
        return 0;
    const size_t bits = ck_type_bits(work->operands[0].parts->type);
    const double slowness = bits > 16 ? WIDE_TYPE_SLOWNESS : (double)bits / 16;
    return elements_of(&work->result) * depth * slowness / (MULTIPLY_ADDS * processors);
}

double estimate_ns(const step *work, uint32_t processors)
{
    step copy = *work;
    double moving = 0;
    for (unsigned i = 0; i < STEP_TENSORS; i++) {
        /* An append touches little of its cache. */
        const bool is_cache =
            work->op->kind == CK_OP_APPEND && (i == CK_APPEND_CACHE || i >= IR_MAX_OPERANDS);
        moving += is_cache ? 0 : moving_ns(step_tensor(&copy, i), processors);
    }
    const double multiplying = multiplying_ns(work, processors);
    return LAUNCH_NS + (double)(1 + work->repeats) * MAX(moving, multiplying);
}
