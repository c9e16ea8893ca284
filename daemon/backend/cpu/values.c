#include "daemon/backend/cpu/values.h"

#include "daemon/backend/cpu/convert.h"
#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/cpu/vector_math.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#define EACH(statement)                                                                            \
    do {                                                                                           \
        for (int i = 0; i < count; i++)                                                            \
            (statement);                                                                           \
    } while (0)

/* Runs a statement over the elements of a run, each `here` in turn. Dense ones get their own loop,
 * as does one that stands still. */
#define EACH_ELEMENT(run, element, statement)                                                      \
    do {                                                                                           \
        __typeof__(element) *first = (void *)cpu_pointer((run).address), *here;                    \
        const int64_t apart = (run).stride / (int64_t)sizeof *first;                               \
        if (apart == 1)                                                                            \
            EACH((here = first + i, (statement)));                                                 \
        else if (apart == 0)                                                                       \
            EACH((here = first, (statement)));                                                     \
        else                                                                                       \
            EACH((here = first + i * apart, (statement)));                                         \
    } while (0)

/* For floats of 8 or 16 bits. */
static inline line line_of_narrow(values_run run)
{
    return (line){cpu_pointer(run.address), run.type, 0,
                  number_is_fp8(run.type) ? run.stride : run.stride / 2};
}

WIDEST_VECTORS static void load(values *restrict to, int at, values_run from)
{
    const int count = from.count;
    float *floats = to->floats + at;
    if (from.type == CK_F32)
        EACH_ELEMENT(from, float, floats[i] = *here);
    else if (from.type == CK_F64)
        EACH_ELEMENT(from, double, to->doubles[at + i] = *here);
    else if (number_is_float(from.type))
        convert_to_floats(floats, line_of_narrow(from), count);
    else if (from.type == CK_I64 || from.type == CK_U64)
        EACH_ELEMENT(from, int64_t, to->integers[at + i] = *here);
    else if (from.type == CK_I32)
        EACH_ELEMENT(from, int32_t, to->integers[at + i] = *here);
    else if (from.type == CK_U8)
        EACH_ELEMENT(from, uint8_t, to->integers[at + i] = *here);
    else if (from.type == CK_BOOL)
        EACH_ELEMENT(from, uint8_t, to->integers[at + i] = *here != 0);
    else
        EACH_ELEMENT(from, char, to->integers[at + i] = number_load_integer(here, from.type, 0));
}

void values_load(values *to, int at, values_run from)
{
    load(to, at, from);
}

WIDEST_VECTORS static void store(values_run to, const values *restrict from, int at)
{
    const int count = to.count;
    const float *floats = from->floats + at;
    if (to.type == CK_F32)
        EACH_ELEMENT(to, float, *here = floats[i]);
    else if (to.type == CK_F64)
        EACH_ELEMENT(to, double, *here = from->doubles[at + i]);
    else if (number_is_float(to.type))
        convert_from_floats(line_of_narrow(to), floats, count);
    else if (to.type == CK_I64 || to.type == CK_U64)
        EACH_ELEMENT(to, int64_t, *here = from->integers[at + i]);
    else if (to.type == CK_I32)
        EACH_ELEMENT(to, uint32_t, *here = (uint32_t)from->integers[at + i]);
    else
        EACH_ELEMENT(to, char, number_store_integer(here, to.type, 0, from->integers[at + i]));
}

void values_store(values_run to, const values *from, int at)
{
    store(to, from, at);
}

static inline double as_double(const values *from, ck_type type, int i)
{
    return values_are_floats(type) ? from->floats[i]
           : type == CK_F64        ? from->doubles[i]
           : type == CK_U64        ? (double)(uint64_t)from->integers[i]
                                   : (double)from->integers[i];
}

static int64_t truncated(double value, ck_type type)
{
    int64_t element = 0;
    number_store(&element, type, 0, type == CK_BOOL ? value : trunc(value));
    return number_load_integer(&element, type, 0);
}

WIDEST_VECTORS static void convert(values *restrict to, ck_type as, const values *restrict from,
                                   ck_type type, int count)
{
    if (as == CK_F64 && values_are_floats(type))
        EACH(to->doubles[i] = from->floats[i]);
    else if (as == CK_F64)
        EACH(to->doubles[i] = as_double(from, type, i));
    else if (as == CK_F32 && type == CK_F64)
        EACH(to->floats[i] = (float)from->doubles[i]);
    else if (as == CK_F32)
        EACH(to->floats[i] = (float)as_double(from, type, i));
    else if (values_are_floats(as))
        EACH(to->floats[i] = number_to_odd_float(as_double(from, type, i)));
    else if (number_is_float(type))
        EACH(to->integers[i] = truncated(as_double(from, type, i), as));
    else
        EACH(to->integers[i] = ir_wrapped(from->integers[i], as));
}

static bool are_held_alike(ck_type one, ck_type other)
{
    return one == other || (values_are_floats(one) && values_are_floats(other));
}

const values *values_convert(values *spare, ck_type as, const values *from, ck_type type, int count)
{
    if (are_held_alike(as, type))
        return from;
    convert(spare, as, from, type, count);
    return spare;
}

void values_load_as(values *to, ck_type as, values_run from)
{
    values loaded;
    const bool converts = !are_held_alike(as, from.type);
    load(converts ? &loaded : to, 0, from);
    if (converts)
        convert(to, as, &loaded, from.type, from.count);
}

void values_set(values *to, ck_type type, int at, double value)
{
    if (values_are_floats(type))
        to->floats[at] = (float)value;
    else if (type == CK_F64)
        to->doubles[at] = value;
    else
        to->integers[at] = ir_wrapped((int64_t)fmod(value, 0x1p32), type);
}

void values_fill(values *to, ck_type type, double value, int count)
{
    values_set(to, type, 0, value);
    if (values_are_floats(type))
        EACH(to->floats[i] = (float)value);
    else
        EACH(to->integers[i] = to->integers[0]);
}

#define CASE(function, value)                                                                      \
    case CK_FN_##function:                                                                         \
        EACH(y[i] = (value));                                                                      \
        break
#define TEST(function, value)                                                                      \
    case CK_FN_##function:                                                                         \
        EACH(to->integers[i] = (value));                                                           \
        break

#define REAL float
#define NAMED(name) name##f
#include "daemon/backend/cpu/values_real.h"
#undef REAL
#undef NAMED
#define REAL double
#define NAMED(name) name
#include "daemon/backend/cpu/values_real.h"

static uint64_t integer_power(uint64_t base, uint64_t exponent, bool is_signed)
{
    if (is_signed && (int64_t)exponent < 0)
        return base == 1 || base == UINT64_MAX ? (exponent % 2 ? base : 1) : 0;
    uint64_t power = 1;
    for (; exponent; exponent /= 2, base *= base)
        power *= exponent % 2 ? base : 1;
    return power;
}

static uint64_t integer_quotient(uint64_t a, uint64_t b, bool is_signed)
{
    if (b == 0)
        return 0;
    return !is_signed ? a / b : b == UINT64_MAX ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t integer_rest(uint64_t a, uint64_t b, bool is_signed, bool floors)
{
    const uint64_t rest = b ? a - integer_quotient(a, b, is_signed) * b : 0;
    return floors && is_signed && rest && (int64_t)(rest ^ b) < 0 ? rest + b : rest;
}

/* In unsigned arithmetic, which wraps. */
WIDEST_VECTORS static void apply_integers(values *to, ck_function function, ck_type type,
                                          const uint64_t *a, const uint64_t *b, int count)
{
    uint64_t *restrict y = (uint64_t *)to->integers;
    const bool is_signed = type != CK_U64;
    const uint64_t zero = (uint64_t)is_signed << 63; /* adding it orders them as unsigned ones */
    switch (function) {
        CASE(NEGATE, 0 - a[i]);
        CASE(ABS, a[i] & zero ? 0 - a[i] : a[i]);
        CASE(SIGN, a[i] & zero ? UINT64_MAX : a[i] != 0);
        CASE(RELU, a[i] & zero ? 0 : a[i]);
        CASE(NOT, type == CK_BOOL ? !a[i] : ~a[i]);
        CASE(ADD, a[i] + b[i]);
        CASE(SUBTRACT, a[i] - b[i]);
        CASE(MULTIPLY, a[i] * b[i]);
        CASE(DIVIDE, integer_quotient(a[i], b[i], is_signed));
        CASE(REMAINDER, integer_rest(a[i], b[i], is_signed, false));
        CASE(MODULO, integer_rest(a[i], b[i], is_signed, true));
        CASE(POWER, integer_power(a[i], b[i], is_signed));
        CASE(MIN, a[i] + zero < b[i] + zero ? a[i] : b[i]);
        CASE(MAX, a[i] + zero < b[i] + zero ? b[i] : a[i]);
        CASE(EQUAL, a[i] == b[i]);
        CASE(NOT_EQUAL, a[i] != b[i]);
        CASE(LESS, a[i] + zero < b[i] + zero);
        CASE(LESS_EQUAL, a[i] + zero <= b[i] + zero);
        CASE(AND, a[i] & b[i]);
        CASE(OR, a[i] | b[i]);
        CASE(XOR, a[i] ^ b[i]);
    default: /* the roundings */
        EACH(y[i] = a[i]);
    }
    EACH(y[i] = (uint64_t)ir_wrapped((int64_t)y[i], type));
}

void values_apply(values *to, ck_function function, ck_type type, const values *a, const values *b,
                  int count)
{
    if (values_are_floats(type))
        apply_realf(to, to->floats, function, a->floats, b->floats, count);
    else if (type == CK_F64)
        apply_real(to, to->doubles, function, a->doubles, b->doubles, count);
    else
        apply_integers(to, function, type, (const uint64_t *)a->integers,
                       (const uint64_t *)b->integers, count);
}

void values_choose(values *to, ck_type type, const values *condition, const values *b,
                   const values *c, int count)
{
    if (values_are_floats(type))
        EACH(to->floats[i] = condition->integers[i] ? b->floats[i] : c->floats[i]);
    else
        EACH(to->integers[i] = condition->integers[i] ? b->integers[i] : c->integers[i]);
}
