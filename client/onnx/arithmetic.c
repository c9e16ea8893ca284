#include "client/onnx/arithmetic.h"

#include "proto/ir/expression.h"
#include "proto/number.h"

/* Past this, numbers could overflow, which a map's do silently. */
#define MAX_FACTOR (INT64_C(1) << 31)

static bool is_modest(onnx_size size)
{
    return size.number > -MAX_FACTOR && size.number < MAX_FACTOR;
}

static bool decide(bool is_true, bool is_false, onnx_size *out)
{
    *out = onnx_number(is_true);
    return is_true || is_false;
}

static bool compare(onnx_importer *self, ck_function function, onnx_size a, onnx_size b,
                    onnx_size *out)
{
    const bool below = onnx_below(self, a, b), above = onnx_below(self, b, a);
    switch (function) {
    case CK_FN_EQUAL:
        return decide(onnx_same(a, b), below || above, out);
    case CK_FN_NOT_EQUAL:
        return decide(below || above, onnx_same(a, b), out);
    case CK_FN_LESS:
        return decide(below, onnx_at_most(self, b, a), out);
    default:
        return decide(onnx_at_most(self, a, b), above, out);
    }
}

/* Sizes that vary cannot be divided, or compared in a run, if they may be negative. */
static bool are_natural(onnx_importer *self, onnx_size a, onnx_size b)
{
    return onnx_at_most(self, onnx_number(0), a) && onnx_at_most(self, onnx_number(0), b);
}

static bool compute_sizes(onnx_importer *self, ck_function function, onnx_size a, onnx_size b,
                          onnx_size *out)
{
    const bool is_ordered =
        onnx_at_most(self, a, b) || onnx_at_most(self, b, a) || are_natural(self, a, b);
    if (function >= CK_FN_EQUAL && function <= CK_FN_LESS_EQUAL)
        return compare(self, function, a, b, out);
    if ((function == CK_FN_MIN || function == CK_FN_MAX) && is_ordered)
        return *out = (function == CK_FN_MIN ? onnx_least : onnx_greatest)(self, a, b), true;
    if (!is_modest(a) || !is_modest(b))
        return false;
    switch (function) {
    case CK_FN_NEGATE:
        return *out = onnx_minus(self, onnx_number(0), a), true;
    case CK_FN_ABS:
        *out = onnx_below(self, a, onnx_number(0)) ? onnx_minus(self, onnx_number(0), a) : a;
        return onnx_at_most(self, onnx_number(0), *out);
    case CK_FN_FLOOR:
    case CK_FN_CEIL:
        return *out = a, true;
    case CK_FN_ADD:
        return *out = onnx_plus(self, a, b), true;
    case CK_FN_SUBTRACT:
        return *out = onnx_minus(self, a, b), true;
    case CK_FN_MULTIPLY:
        return *out = onnx_times(self, a, b), true;
    case CK_FN_DIVIDE:
        if (onnx_is(b, 0) ||
            ((a.count || b.count) && b.number < 0 && !onnx_at_most(self, onnx_number(0), b)))
            return false;
        return *out = onnx_over(self, a, b), true;
    case CK_FN_REMAINDER:
    case CK_FN_MODULO:
        if (onnx_is(b, 0) || ((a.count || b.count) && !are_natural(self, a, b)))
            return false;
        *out = onnx_minus(self, a, onnx_times(self, onnx_over(self, a, b), b));
        if (function == CK_FN_MODULO && !a.count && !b.count && out->number &&
            (out->number < 0) != (b.number < 0))
            out->number += b.number;
        return true;
    default:
        return false;
    }
}

static bool compute_bools(ck_function function, bool a, bool b, onnx_size *out)
{
    *out = onnx_number(function == CK_FN_NOT   ? !a
                       : function == CK_FN_AND ? a && b
                       : function == CK_FN_OR  ? a || b
                                               : a != b);
    return function == CK_FN_NOT || (function >= CK_FN_AND && function <= CK_FN_XOR);
}

/* As when a model finds the side of a square grid. Other roots would need libm. */
static bool whole_root(double square, double *out)
{
    *out = 0;
    for (int bit = 1 << 15; bit; bit /= 2)
        *out += (*out + bit) * (*out + bit) <= square ? bit : 0;
    return square > 0 && *out * *out == square;
}

static bool compute_reals(ck_function function, double a, double b, double *out)
{
    const double nearest = number_round(a);
    switch (function) {
    case CK_FN_NEGATE:
        return *out = -a, true;
    case CK_FN_FLOOR:
        return *out = nearest - (nearest > a), !isnan(a);
    case CK_FN_CEIL:
        return *out = nearest + (nearest < a), !isnan(a);
    case CK_FN_ADD:
        return *out = a + b, true;
    case CK_FN_SUBTRACT:
        return *out = a - b, true;
    case CK_FN_MULTIPLY:
        return *out = a * b, true;
    case CK_FN_DIVIDE:
        return *out = a / b, true;
    case CK_FN_SQRT:
        return whole_root(a, out);
    case CK_FN_POWER:
        return b == 0.5 && whole_root(a, out);
    default:
        return false;
    }
}

static double rounded(double real, ck_type type)
{
    union {
        double wide;
        float single;
        uint16_t half;
    } element = {0};
    number_store(&element, type, 0, real);
    return number_load(&element, type, 0);
}

/* An item of any type as a size, if it is a whole number. */
static bool as_size(const onnx_item *item, ck_type type, onnx_size *out)
{
    const bool is_real = number_is_float(type) && !item->size.count;
    *out = is_real ? onnx_number(number_to_i64(item->real)) : item->size;
    return !is_real || ((double)out->number == item->real && is_modest(*out));
}

static bool from_size(onnx_size size, ck_type type, onnx_item *out)
{
    if (size.count)
        out->size = size;
    else if (number_is_float(type))
        out->real = rounded((double)size.number, type);
    else
        out->size.number = type == CK_BOOL ? size.number != 0 : ir_wrapped(size.number, type);
    return !size.count || ck_type_size(type) >= sizeof(int32_t);
}

static bool cast(const onnx_item *item, ck_type from, ck_type to, onnx_item *out)
{
    if (!number_is_float(from) || item->size.count)
        return from_size(item->size, to, out);
    if (number_is_float(to))
        return out->real = rounded(item->real, to), true;
    if (!(fabs(item->real) < MAX_FACTOR) || (to != CK_I64 && to != CK_I32))
        return false;
    return from_size(onnx_number((int64_t)item->real), to, out);
}

static bool compute(onnx_importer *self, ck_function function, const onnx_item *const *items,
                    const ck_type *types, ck_type type, onnx_item *out)
{
    if (function == CK_FN_CAST)
        return cast(items[0], types[0], type, out);
    if (function == CK_FN_WHERE) {
        const int chosen = items[0]->size.number ? 1 : 2;
        return types[0] == CK_BOOL && cast(items[chosen], types[chosen], type, out);
    }
    const int last = ck_function_arity(function) - 1;
    const onnx_item *a = items[0], *b = items[last];
    if (types[0] != types[last])
        return false;
    if (types[0] == CK_BOOL && function != CK_FN_EQUAL)
        return compute_bools(function, a->size.number, b->size.number, &out->size);
    if (number_is_float(type) && !a->size.count && !b->size.count) {
        const bool is_done = compute_reals(function, a->real, b->real, &out->real);
        out->real = rounded(out->real, type);
        return is_done;
    }
    onnx_size left, right, result;
    return !(number_is_float(type) && function == CK_FN_DIVIDE) && as_size(a, types[0], &left) &&
           as_size(b, types[0], &right) && compute_sizes(self, function, left, right, &result) &&
           from_size(result, type, out);
}

onnx_value *onnx_compute(onnx_importer *self, ck_function function, ck_type type,
                         onnx_value *const *operands, const onnx_shape *shape)
{
    const int arity = ck_function_arity(function);
    ck_type types[3] = {0};
    for (int i = 0; i < arity; i++) {
        types[i] = operands[i]->type;
        if (!operands[i]->items || types[i] == CK_U64)
            return NULL;
    }
    if (arity == 0 || onnx_few(shape) < 0 || number_is_fp8(type))
        return NULL;
    onnx_value *result = onnx_known(self, type, shape);
    for (int64_t at = 0; at < onnx_few(shape); at++) {
        const onnx_item *items[3];
        for (int i = 0; i < 3; i++) {
            const onnx_value *operand = operands[i < arity ? i : 0];
            items[i] = &operand->items[onnx_broadcast_index(&operand->shape, shape, at)];
        }
        if (!compute(self, function, items, types, type, &result->items[at]))
            return NULL;
    }
    return result;
}
