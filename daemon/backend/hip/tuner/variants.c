#include "daemon/backend/hip/tuner/variants.h"

#include "proto/ir/tensor.h"

#include <stdio.h>

#define LAUNCH_NS 3000
#define BYTES_PER_NS 20 /* of one processor */

static int logarithm(uint64_t count)
{
    return count > 1 ? 64 - __builtin_clzll(count - 1) : 0;
}

static uint64_t elements_of(const operand *whole)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < whole->count; i++)
        count += tensor_elements(whole->parts[i].rank, whole->parts[i].shape);
    return count;
}

variant_class variants_classify(const step *work, const kernel_spec *general)
{
    const view *first = work->operands->parts;
    return (variant_class){*general, logarithm(elements_of(work->operands)),
                           first->rank ? logarithm((uint64_t)first->shape[first->rank - 1]) : 0,
                           logarithm(elements_of(&work->result))};
}

choice_label variants_label_kernel(const kernel_spec *spec)
{
    choice_label label = {0};
    spec_name(spec, label.kernel);
    return label;
}

problem_label variants_label(const variant_class *of)
{
    problem_label label;
    snprintf(label.text, sizeof label.text, "%.100s, 2^%d in rows of 2^%d to 2^%d",
             variants_label_kernel(&of->general).kernel, of->elements, of->row, of->results);
    return label;
}

static double bytes_of(const operand *tensors, size_t count)
{
    double bytes = 0;
    for (const operand *each = tensors; each < tensors + count; each++)
        if (each->count)
            bytes += (double)elements_of(each) * (double)ck_type_size(each->parts->type);
    return bytes;
}

double variants_nanoseconds(const step *work, uint32_t processors)
{
    return LAUNCH_NS +
           (bytes_of(work->operands, IR_MAX_OPERANDS) + bytes_of(work->results, CK_MAX_RESULTS)) /
               (BYTES_PER_NS * processors);
}
