/* Products of blocks by BLAS, on the calling thread alone. */
#pragma once

#include <cblas.h>
#include <stdbool.h>

/* A block of floats, or of an f64 matrix's doubles. */
typedef struct panel {
    const void *data;
    enum CBLAS_TRANSPOSE order;
    int stride;
} panel;

/* sums = a b, or with `adds`, sums + a b. Their rows lie `pitch` apart. */
void blas_multiply(panel a, panel b, int m, int n, int k, bool adds, float *sums, int pitch);
