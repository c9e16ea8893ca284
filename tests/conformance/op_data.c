#include "tests/conformance/op_data.h"

#include "client/check/random.h"
#include "daemon/backend/cpu/cpu.h"
#include "proto/ir/rules.h"
#include "proto/number.h"

#include <inttypes.h>
#include <sys/param.h>

op_array op_array_like(const ck_tensor *tensor)
{
    op_array self = {NULL, tensor->type, tensor->rank,
                     .count = tensor_elements(tensor->rank, tensor->shape)};
    memcpy(self.shape, tensor->shape, sizeof self.shape);
    self.data = suite_allocate(self.count * ck_type_size(self.type));
    return self;
}

ck_tensor op_array_tensor(const op_array *self)
{
    return ck_tensor_view(0, 0, self->type, self->rank, self->shape);
}

/* The axis at this place, counted from the innermost. */
static uint32_t axis_at(uint32_t at, uint32_t rank, spacing how)
{
    if (how == CHANNELS_LAST && rank > 2 && at + 1 < rank)
        return at == 0 ? 1 : rank - at;
    return how == REVERSED ? at : rank - 1 - at;
}

ck_tensor op_tensor_spaced(const ck_tensor *like, const op_tensor *how)
{
    ck_tensor tensor = *like;
    int64_t stride = how->spacing == SPARSE ? 3 : 1;
    for (uint32_t at = 0; at < tensor.rank; at++) {
        const uint32_t axis = axis_at(at, tensor.rank, how->spacing);
        tensor.strides[axis] = how->spacing == STRIDED ? how->strides[axis] : stride;
        stride *= MAX(tensor.shape[axis], 1);
        if (how->spacing == PADDED)
            stride = (stride / 16 + 1) * 16;
        else if (how->spacing == ODD || how->spacing == SPARSE)
            stride = (stride + 1) | 1;
    }
    return tensor;
}

static bool is_known(const op_tensor *how)
{
    return how->list || how->values;
}

void op_array_fill(const op_array *self, const op_tensor *how, uint64_t seed)
{
    const int64_t columns = self->rank ? self->shape[self->rank - 1] : 1;
    if (is_known(how)) {
        for (int64_t i = 0; i < (int64_t)self->count; i++)
            number_store(self->data, self->type, (size_t)i,
                         how->list ? how->list[i] : how->values(i / columns, i % columns));
    } else if (how->fill) {
        how->fill(self);
    } else if (how->low < how->high) {
        for (size_t i = 0; i < self->count; i++) {
            const double unit = (double)(random_at(random_at(seed, 0), i) >> 11) * 0x1p-53;
            const double value = how->low + unit * (how->high - how->low);
            number_store(self->data, self->type, i,
                         number_is_float(self->type) ? value : floor(value));
        }
    } else {
        check_fill(self->data, self->type, self->count, seed);
    }
}

static operand as_operand(const op_array *array, view *room)
{
    const ck_tensor dense = op_array_tensor(array);
    *room = (view){(uintptr_t)array->data, RESIDES_DEVICE, array->type, array->rank};
    memcpy(room->shape, dense.shape, sizeof room->shape);
    memcpy(room->strides, dense.strides, sizeof room->strides);
    return (operand){room, 1};
}

static void compute(const op_outcome *outcome)
{
    const ck_op *given = &outcome->is->op;
    ir_op op = {given->kind, .result = CK_MAX_OPERANDS + 1, outcome->want->type,
                .with = given->with};
    ir_shape shapes[CK_MAX_OPERANDS + CK_MAX_RESULTS];
    view views[CK_MAX_OPERANDS + CK_MAX_RESULTS];
    uint64_t fault = 0;
    step work = {&op, .faults = &(completion){(uintptr_t)&fault, 1}};
    for (unsigned i = 0; i < CK_MAX_OPERANDS; i++) {
        const op_array *array = &outcome->operands[i];
        if (!array->data)
            continue;
        op.operands[i] = i + 1;
        shapes[i] = (ir_shape){array->type, array->rank};
        memcpy(shapes[i].dims, array->shape, sizeof array->shape);
        work.operands[i] = as_operand(array, &views[i]);
    }
    for (size_t i = 0; i < outcome->result_count; i++)
        work.results[i] = as_operand(&outcome->want[i], &views[CK_MAX_OPERANDS + i]);
    if (op.kind == CK_OP_APPEND) {
        const op_array *cache = &outcome->operands[CK_APPEND_CACHE];
        memcpy(outcome->want->data, cache->data, cache->count * ck_type_size(cache->type));
        work.operands[CK_APPEND_CACHE] = work.result;
    }
    suite_must(ir_infer_alone(&op, shapes, &suite.err));
    op.type = outcome->want->type;
    suite_must(cpu_compute(&work, &suite.err));
    if (fault)
        suite_wrong("the cpu backend finds a fault in the operands");
}

void op_outcome_foresee(const op_outcome *outcome)
{
    const op_case *is = outcome->is;
    bool all_known = true;
    for (size_t i = 0; i < outcome->result_count; i++)
        all_known &= is_known(&is->results[i]);
    if (!all_known)
        (is->reference ? is->reference : compute)(outcome);
    for (size_t i = 0; i < outcome->result_count; i++)
        if (is_known(&is->results[i]))
            op_array_fill(&outcome->want[i], &is->results[i], 0);
}

/* The gap between `value` and the next number of its type, or up to twice that. */
static double last_place(ck_type type, double value)
{
    const number_fp8 fp8 = number_fp8_format(type);
    const int bits = type == CK_F64    ? 52
                     : type == CK_F32  ? 23
                     : type == CK_F16  ? 10
                     : type == CK_BF16 ? 7
                                       : (int)fp8.fraction_bits;
    const double least = type == CK_F64        ? 0x1p-1022
                         : type == CK_F16      ? 0x1p-14
                         : number_is_fp8(type) ? ldexp(2, -(int)fp8.bias)
                                               : 0x1p-126;
    return ldexp(fmax(fabs(value), least), -bits);
}

static bool agrees(const op_case *is, const op_array *got, const op_array *want, size_t at)
{
    const ck_type type = got->type;
    if (type == CK_BOOL) /* so that a byte which was never written shows */
        return ((const uint8_t *)got->data)[at] == ((const uint8_t *)want->data)[at];
    if (!number_is_float(type))
        return number_load_integer(got->data, type, at) ==
               number_load_integer(want->data, type, at);
    const double is_now = number_load(got->data, type, at), due = number_load(want->data, type, at);
    if (!isfinite(due))
        return isnan(due) ? isnan(is_now) : is_now == due;
    return fabs(is_now - due) <= is->ulps * last_place(type, due) + is->absolute;
}

void op_compare(const op_outcome *outcome, size_t result, size_t first, size_t end)
{
    const op_array *got = &outcome->got[result], *want = &outcome->want[result];
    size_t wrong = 0, example = 0;
    for (size_t at = first; at < end; at++)
        if (!agrees(outcome->is, got, want, at) && wrong++ == 0)
            example = at;
    if (!wrong)
        return;
    int64_t index[CK_MAX_RANK] = {0};
    size_t rest = example;
    for (uint32_t axis = got->rank; axis-- > 0; rest /= (size_t)got->shape[axis])
        index[axis] = (int64_t)(rest % (size_t)got->shape[axis]);
    suite_wrong("result %zu has %zu wrong elements of %zu; %s is %.17g, and should be %.17g",
                result, wrong, end - first, tensor_format(got->rank, index).text,
                number_load(got->data, got->type, example),
                number_load(want->data, want->type, example));
}
