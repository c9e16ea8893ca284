/* Moves a strided line of elements to and from a dense array. */
#pragma once

#include <ckclient.h>

/* For loops that are worth compiling twice. */
#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

typedef struct line {
    void *array;
    ck_type type;
    int64_t first, stride; /* in elements, as an i4 has no address */
} line;

void convert_to_floats(float *to, line from, int64_t count);
void convert_to_doubles(double *to, line from, int64_t count);
void convert_from_doubles(line to, const double *from, int64_t count);
