/* A block of values, and what a map's functions do to it. Each call is a loop that vectorises. */
#pragma once

#include <ckclient.h>

#define VALUES_COUNT 256

typedef union values {
    float floats[VALUES_COUNT];     /* for every float type but f64 */
    double doubles[VALUES_COUNT];   /* for f64 */
    int64_t integers[VALUES_COUNT]; /* for the rest, extended from their width */
} values;

/* Elements in memory. */
typedef struct values_run {
    uint64_t address;
    int64_t stride; /* in bytes */
    ck_type type;
    int count;
} values_run;

/* These begin at value `at` of the block. A store rounds floats that the block holds more widely.
 */
void values_load(values *to, int at, values_run from);
void values_store(values_run to, const values *from, int at);

/* Gives `from` as the type `as`, not yet rounded to 16 or 8 bits: in `spare`, unless it will do. */
const values *values_convert(values *spare, ck_type as, const values *from, ck_type type,
                             int count);

/* For a function of one or two arguments, which are of `type`. */
void values_apply(values *to, ck_function function, ck_type type, const values *a, const values *b,
                  int count);

/* `condition` is of bools. */
void values_choose(values *to, ck_type type, const values *condition, const values *b,
                   const values *c, int count);
