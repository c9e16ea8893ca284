#include "client/onnx/size.h"

#include <inttypes.h>
#include <sys/param.h>

typedef struct onnx_term term;

/* Rounded down. The dividend is never one of these plus a number. */
typedef struct onnx_quotient {
    onnx_size dividend;
    int64_t divisor;
} quotient;

static int64_t multiply(onnx_importer *self, int64_t a, int64_t b)
{
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product))
        onnx_refuse(self, CK_ERR_RANGE, "%" PRId64 " * %" PRId64 " overflows 64 bits", a, b);
    return product;
}

static int64_t add(onnx_importer *self, int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        onnx_refuse(self, CK_ERR_RANGE, "%" PRId64 " + %" PRId64 " overflows 64 bits", a, b);
    return sum;
}

static onnx_size from_builder(int64_t size)
{
    return size < 0 ? (onnx_size){0, 1, {{1, size}}} : onnx_number(size);
}

static double greatest_of(const onnx_importer *self, int64_t size)
{
    return size < 0 ? self->sizes[-1 - size].greatest : (double)size;
}

/* A builder that has made a mistake gives 0, and says why when it is next asked. */
static int64_t checked(onnx_importer *self, int64_t size, double greatest)
{
    if (size == 0) {
        ck_tensor unused;
        if (ck_builder_shape(self->builder, 0, &unused, &self->error) == CK_ERR_LIMIT)
            onnx_check(self, CK_ERR_LIMIT);
    }
    if (size < 0)
        self->sizes[-1 - size].greatest = greatest;
    return size;
}

static int64_t derive(onnx_importer *self, ck_size_function function, int64_t a, int64_t b)
{
    const double left = greatest_of(self, a), right = greatest_of(self, b);
    const double greatest = function == CK_SIZE_ADD               ? left + right
                            : function == CK_SIZE_MULTIPLY        ? left * right
                            : function == CK_SIZE_MIN             ? MIN(left, right)
                            : function == CK_SIZE_MAX             ? MAX(left, right)
                            : function == CK_SIZE_DIVIDE && b > 0 ? left / right
                                                                  : left;
    return checked(self, ck_builder_size_of(self->builder, function, a, b), greatest);
}

onnx_size onnx_free_size(onnx_importer *self, const char *name, int64_t max)
{
    return from_builder(checked(self, ck_builder_size(self->builder, name, max), (double)max));
}

/* Terms stay in the order of their sizes, so that equal sums look alike. */
static void add_term(onnx_importer *self, onnx_size *sum, int64_t times, int64_t size)
{
    if (size >= 0 || times == 0) {
        sum->number = add(self, sum->number, multiply(self, times, size));
        return;
    }
    unsigned at = 0;
    while (at < sum->count && sum->terms[at].size > size)
        at++;
    term *place = &sum->terms[at];
    if (at < sum->count && place->size == size) {
        place->times = add(self, place->times, times);
        if (!place->times)
            memmove(place, place + 1, (--sum->count - at) * sizeof *place);
        return;
    }
    if (sum->count == ONNX_TERMS)
        onnx_unsupported(self, "a size is a sum of more than %d dynamic ones", ONNX_TERMS);
    memmove(place + 1, place, (sum->count++ - at) * sizeof *place);
    *place = (term){times, size};
}

static onnx_size add_times(onnx_importer *self, onnx_size sum, int64_t times, onnx_size other)
{
    sum.number = add(self, sum.number, multiply(self, times, other.number));
    for (const term *each = other.terms; each < other.terms + other.count; each++)
        add_term(self, &sum, multiply(self, times, each->times), each->size);
    return sum;
}

onnx_size onnx_plus(onnx_importer *self, onnx_size a, onnx_size b)
{
    return add_times(self, a, 1, b);
}

onnx_size onnx_minus(onnx_importer *self, onnx_size a, onnx_size b)
{
    return add_times(self, a, -1, b);
}

onnx_size onnx_times(onnx_importer *self, onnx_size a, onnx_size b)
{
    /* A product of sums is multiplied out, so that it can cancel, unless that is too long. */
    if (a.count * b.count + (a.number ? b.count : 0) + (b.number ? a.count : 0) > ONNX_TERMS) {
        a = from_builder(onnx_builder_size(self, a));
        b = from_builder(onnx_builder_size(self, b));
    }
    onnx_size product = add_times(self, onnx_number(0), a.number, b);
    for (const term *one = a.terms; one < a.terms + a.count; one++) {
        add_term(self, &product, multiply(self, one->times, b.number), one->size);
        for (const term *other = b.terms; other < b.terms + b.count; other++)
            add_term(self, &product, multiply(self, one->times, other->times),
                     derive(self, CK_SIZE_MULTIPLY, MAX(one->size, other->size),
                            MIN(one->size, other->size)));
    }
    return product;
}

static onnx_size combine(onnx_importer *self, ck_size_function function, onnx_size a, onnx_size b)
{
    const int64_t left = onnx_builder_size(self, a), right = onnx_builder_size(self, b);
    return from_builder(derive(self, function, left, right));
}

static bool divides(int64_t part, int64_t whole)
{
    return part > 0 && whole % part == 0;
}

/* (a / p + k) / q is (a + k * p) / (p * q). */
static quotient flatten(onnx_importer *self, onnx_size a, int64_t divisor)
{
    const quotient *inner =
        a.count == 1 && a.terms->times == 1 ? self->sizes[-1 - a.terms->size].quotient : NULL;
    quotient flat = inner ? *inner : (quotient){0};
    int64_t *number = &flat.dividend.number, shift;
    if (!inner || __builtin_mul_overflow(a.number, inner->divisor, &shift) ||
        __builtin_add_overflow(*number, shift, number) ||
        __builtin_mul_overflow(divisor, inner->divisor, &flat.divisor))
        return (quotient){a, divisor};
    return flat;
}

/* Whether they differ by a number. */
static bool find_lead(quotient one, quotient other, int64_t *lead)
{
    int64_t gap;
    if (one.divisor != other.divisor ||
        __builtin_sub_overflow(one.dividend.number, other.dividend.number, &gap) ||
        !divides(one.divisor, gap))
        return false;
    *lead = gap / one.divisor;
    one.dividend.number = other.dividend.number;
    return onnx_same(one.dividend, other.dividend);
}

/* An exporter may state the length after several strides in a shorter way than the operators reach
 * it. Both must give one size, or a reshape's rest does not cancel. */
static onnx_size over_number(onnx_importer *self, onnx_size a, int64_t divisor)
{
    const int64_t dividend = onnx_builder_size(self, a); /* which no run may make negative */
    const quotient flat = flatten(self, a, divisor);
    for (int64_t i = 0, lead; i < IR_MAX_SIZES; i++) {
        struct onnx_facts *earlier = &self->sizes[i];
        if (earlier->quotient && find_lead(flat, *earlier->quotient, &lead)) {
            earlier->least = MAX(earlier->least, -(double)lead);
            return onnx_plus(self, from_builder(-1 - i), onnx_number(lead));
        }
    }
    const int64_t size = derive(self, CK_SIZE_DIVIDE, dividend, divisor);
    if (size < 0 && !self->sizes[-1 - size].quotient)
        self->sizes[-1 - size].quotient =
            memcpy(onnx_allocate(self, 1, sizeof flat), &flat, sizeof flat);
    return from_builder(size);
}

onnx_size onnx_over(onnx_importer *self, onnx_size a, onnx_size b)
{
    if (onnx_is(b, 0))
        onnx_invalid(self, "a size is divided by 0");
    if (!a.count && !b.count)
        return onnx_number(b.number == -1 ? multiply(self, a.number, -1) : a.number / b.number);
    if (onnx_same(a, b))
        return onnx_number(1);
    /* A factor of b that all of a's terms have comes out, and leaves them products. */
    const bool is_product = b.count == 1 && !b.number;
    const int64_t factor = !b.count ? b.number : is_product ? b.terms->times : 0;
    bool is_exact = divides(factor, a.number) || (!b.count && factor > 0 && a.number > 0 &&
                                                  onnx_at_most(self, onnx_number(0), a));
    for (unsigned i = 0; i < a.count; i++)
        is_exact &= divides(factor, a.terms[i].times);
    if (!is_exact)
        return !b.count && b.number > 0 ? over_number(self, a, b.number)
                                        : combine(self, CK_SIZE_DIVIDE, a, b);
    a.number /= factor;
    for (unsigned i = 0; i < a.count; i++)
        a.terms[i].times /= factor;
    return is_product ? combine(self, CK_SIZE_DIVIDE, a, from_builder(b.terms->size)) : a;
}

onnx_size onnx_least(onnx_importer *self, onnx_size a, onnx_size b)
{
    return onnx_at_most(self, a, b)   ? a
           : onnx_at_most(self, b, a) ? b
                                      : combine(self, CK_SIZE_MIN, a, b);
}

onnx_size onnx_greatest(onnx_importer *self, onnx_size a, onnx_size b)
{
    return onnx_at_most(self, a, b)   ? b
           : onnx_at_most(self, b, a) ? a
                                      : combine(self, CK_SIZE_MAX, a, b);
}

onnx_size onnx_steps(onnx_importer *self, onnx_size start, onnx_size end, int64_t step)
{
    const onnx_size span = step > 0 ? onnx_minus(self, end, start) : onnx_minus(self, start, end);
    const int64_t stride = step > 0 ? step : -MAX(step, -INT64_MAX);
    if (!span.count)
        return onnx_number(span.number > 0 ? (span.number - 1) / stride + 1 : 0);
    if (onnx_at_most(self, span, onnx_number(0)))
        return onnx_number(0);
    return onnx_over(self, onnx_plus(self, span, onnx_number(stride - 1)), onnx_number(stride));
}

bool onnx_same(onnx_size a, onnx_size b)
{
    return a.number == b.number && a.count == b.count &&
           memcmp(a.terms, b.terms, a.count * sizeof *a.terms) == 0;
}

/* The least that b - a can be. */
static long double least_gap(onnx_importer *self, onnx_size a, onnx_size b)
{
    long double gap = (long double)b.number - (long double)a.number;
    a.number = b.number = 0;
    const onnx_size rest = onnx_minus(self, b, a);
    for (const term *each = rest.terms; each < rest.terms + rest.count; each++) {
        const struct onnx_facts *known = &self->sizes[-1 - each->size];
        gap += (long double)each->times * (each->times < 0 ? known->greatest : known->least);
    }
    return gap;
}

bool onnx_at_most(onnx_importer *self, onnx_size a, onnx_size b)
{
    return least_gap(self, a, b) >= 0;
}

bool onnx_below(onnx_importer *self, onnx_size a, onnx_size b)
{
    return least_gap(self, a, b) > 0;
}

/* The sum of the parts that have this sign, without it. */
static int64_t side(onnx_importer *self, onnx_size size, int64_t sign)
{
    int64_t sum = 0;
    for (const term *each = size.terms; each < size.terms + size.count; each++) {
        const int64_t times = multiply(self, each->times, sign);
        if (times > 0)
            sum = derive(self, CK_SIZE_ADD, sum, derive(self, CK_SIZE_MULTIPLY, each->size, times));
    }
    return derive(self, CK_SIZE_ADD, sum, MAX(multiply(self, size.number, sign), 0));
}

int64_t onnx_builder_size(onnx_importer *self, onnx_size size)
{
    if (!size.count && size.number < 0)
        onnx_invalid(self, "a size is %" PRId64 ", which is negative", size.number);
    if (!size.count)
        return size.number;
    const int64_t added = side(self, size, 1);
    return derive(self, CK_SIZE_SUBTRACT, added, side(self, size, -1));
}
