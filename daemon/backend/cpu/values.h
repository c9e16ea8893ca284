/* A block of values, and what a map's functions do to it. Each call is a loop that vectorises. */
#pragma once

#include "daemon/backend/cpu/convert.h"
#include "proto/number.h"

#define VALUES_COUNT 512

typedef union values {
    float floats[VALUES_COUNT];     /* for every float type but f64 */
    double doubles[VALUES_COUNT];   /* for f64 */
    int64_t integers[VALUES_COUNT]; /* for the rest, extended from their width */
} values;

/* Whether a block holds this type in `floats`. */
static inline bool values_are_floats(ck_type type)
{
    return number_is_float(type) && type != CK_F64;
}

/* Elements in memory. In two words it is passed in registers: through the stack, each call would
 * wait for the stores of the one before. */
typedef struct values_run {
    uint64_t address;
    int64_t stride : 48; /* in bytes */
    ck_type type : 5;
    int count : 11;
} values_run;

/* Not for i4. */
static inline values_run values_run_of(line from, int count)
{
    const int64_t size = (int64_t)ck_type_size(from.type);
    return (values_run){(uintptr_t)from.array + (uint64_t)(from.first * size),
                        count > 1 ? from.stride * size : 0, from.type, count};
}

/* These begin at value `at` of the block. A store rounds floats that the block holds more widely.
 */
void values_load(values *to, int at, values_run from);
void values_store(values_run to, const values *from, int at);

/* The run's own memory, if that is just what a block of it would hold; else NULL. */
static inline values *values_in_place(values_run run)
{
    const bool is_dense = (run.type == CK_F32 && run.stride == sizeof(float)) ||
                          (run.type == CK_F64 && run.stride == sizeof(double));
    return is_dense && run.address % _Alignof(values) == 0 ? (values *)cpu_pointer(run.address)
                                                           : NULL;
}

/* A load, and then values_convert(). */
void values_load_as(values *to, ck_type as, values_run from);

/* The same, in place if it can be, where a client may change it at any time. */
static inline const values *values_of(values *room, ck_type as, values_run from)
{
    if (as == from.type && values_in_place(from))
        return values_in_place(from);
    values_load_as(room, as, from);
    return room;
}

/* An integer type takes `value` modulo 2^32. */
void values_set(values *to, ck_type type, int at, double value);
void values_fill(values *to, ck_type type, double value, int count);

/* Gives `from` as the type `as`, not yet rounded to 16 or 8 bits: in `spare`, unless it will do. */
const values *values_convert(values *spare, ck_type as, const values *from, ck_type type,
                             int count);

/* For a function of one or two arguments, which are of `type`. `to` is neither of them. */
void values_apply(values *to, ck_function function, ck_type type, const values *a, const values *b,
                  int count);

/* `condition` is of bools. */
void values_choose(values *to, ck_type type, const values *condition, const values *b,
                   const values *c, int count);
