/* Sizes that are not known yet. A size that is not negative is a number. A negative one is a
 * symbol: a number times a product of the program's first few named sizes, or else IR_UNKNOWN. So
 * two equal symbols, other than that one, are equal in every run. */
#pragma once

#include <ckclient.h>

#define IR_UNKNOWN CK_SIZE_UNKNOWN
#define IR_SYMBOLS 12      /* named sizes that a symbol can mention */
#define IR_EXPONENT_BITS 2 /* for each */
#define IR_POWERS_BITS (IR_SYMBOLS * IR_EXPONENT_BITS)
#define IR_MAX_FACTOR (INT64_C(1) << (62 - IR_POWERS_BITS))

/* These two take any size but IR_UNKNOWN apart. */
static inline int64_t ir_factor(int64_t size)
{
    return size < 0 ? -size >> IR_POWERS_BITS : size;
}

static inline uint32_t ir_powers(int64_t size)
{
    return size < 0 ? (uint32_t)(-size & ((1 << IR_POWERS_BITS) - 1)) : 0;
}

static inline unsigned ir_exponent(uint32_t powers, unsigned index)
{
    return powers >> index * IR_EXPONENT_BITS & ((1u << IR_EXPONENT_BITS) - 1);
}

static inline int64_t ir_term(int64_t factor, uint32_t powers)
{
    return powers == 0 || factor == 0 ? factor
           : factor < IR_MAX_FACTOR   ? -(factor << IR_POWERS_BITS | powers)
                                      : IR_UNKNOWN;
}

/* For the program's named size number `index`. */
static inline int64_t ir_symbol(unsigned index)
{
    return index < IR_SYMBOLS ? ir_term(1, 1u << index * IR_EXPONENT_BITS) : IR_UNKNOWN;
}

/* Each gives IR_UNKNOWN where no symbol says the result, or where a number would overflow. */
static inline int64_t ir_times(int64_t one, int64_t other)
{
    int64_t factor;
    if (one == 0 || other == 0)
        return 0;
    if (one == IR_UNKNOWN || other == IR_UNKNOWN ||
        __builtin_mul_overflow(ir_factor(one), ir_factor(other), &factor))
        return IR_UNKNOWN;
    const uint32_t left = ir_powers(one), right = ir_powers(other);
    for (unsigned i = 0; left && right && i < IR_SYMBOLS; i++)
        if ((ir_exponent(left, i) + ir_exponent(right, i)) >> IR_EXPONENT_BITS)
            return IR_UNKNOWN;
    return ir_term(factor, left + right);
}

static inline int64_t ir_plus(int64_t one, int64_t other)
{
    int64_t factor;
    if (one == 0 || other == 0)
        return one ? one : other;
    if (one == IR_UNKNOWN || other == IR_UNKNOWN || ir_powers(one) != ir_powers(other) ||
        __builtin_add_overflow(ir_factor(one), ir_factor(other), &factor))
        return IR_UNKNOWN;
    return ir_term(factor, ir_powers(one));
}

/* Only where the division is exact. */
static inline int64_t ir_over(int64_t whole, int64_t part)
{
    if (whole == IR_UNKNOWN || part == IR_UNKNOWN || part == 0 ||
        ir_factor(whole) % ir_factor(part) != 0)
        return IR_UNKNOWN;
    for (unsigned i = 0; whole && part < 0 && i < IR_SYMBOLS; i++)
        if (ir_exponent(ir_powers(whole), i) < ir_exponent(ir_powers(part), i))
            return IR_UNKNOWN;
    return whole ? ir_term(ir_factor(whole) / ir_factor(part), ir_powers(whole) - ir_powers(part))
                 : 0;
}

/* Whether two sizes are known to differ. */
static inline bool ir_sizes_differ(int64_t one, int64_t other)
{
    return one >= 0 && other >= 0 && one != other;
}

/* Whether they are known to be equal. */
static inline bool ir_sizes_equal(int64_t one, int64_t other)
{
    return one == other && one != IR_UNKNOWN;
}

/* Stretches *size to cover `other`, as NumPy does. False if they are known to clash. Either of two
 * different symbols may turn out to be 1. */
static inline bool ir_broadcast(int64_t *size, int64_t other)
{
    if (other == 1 || other == *size)
        return true;
    if (*size == 1 || (*size < 0 && other >= 0))
        *size = other;
    else if (*size < 0)
        *size = IR_UNKNOWN;
    return !ir_sizes_differ(*size, other);
}
