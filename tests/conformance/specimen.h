/* A tensor in the daemon, with host copies of its whole buffer.
 *
 * Every byte that is no element, around the tensor and between its rows, is 0xff: a NaN, a huge
 * number or -1. So a stray read spoils the result, and a stray write shows in the copy that is read
 * back. */
#pragma once

#include "client/check/check.h"
#include "tests/conformance/suite.h"

typedef enum place { IN_DEVICE, IN_SHARED, IN_CONSTANT } place;

typedef enum layout {
    ROWS,
    COLUMNS,
    PADDED_ROWS, /* with gaps, and each row aligned to 16 bytes */
    PADDED_COLUMNS,
    ODD_ROWS, /* with an odd stride */
    ODD_COLUMNS,
    SPREAD,  /* neither stride is 1 */
    ONE_ROW, /* repeated by a stride of 0 */
    ONE_COLUMN
} layout;

/* The value of a matrix's element. */
typedef double (*formula)(int64_t row, int64_t column);

#define FORMULA(name, value)                                                                       \
    static double name(int64_t row, int64_t column)                                                \
    {                                                                                              \
        (void)row, (void)column;                                                                   \
        return (double)(value);                                                                    \
    }

double formula_nan(int64_t row, int64_t column);

/* Random over [-1, 1), and exact in f32. */
double formula_noise(int64_t row, int64_t column);

/* How a batch's matrices follow one another. */
typedef enum stacking {
    IN_ORDER,
    SCATTERED,   /* with the batch's axes in reverse order, and gaps: no two axes can be merged */
    INTERLEAVED, /* row by row, as the heads of attention do */
    UNBATCHED    /* one matrix, of rank 2 */
} stacking;

/* All zeros is a dense, aligned, random matrix in device memory. */
typedef struct form {
    layout layout;
    place place;
    int shift;    /* elements past a 256-byte boundary; for i4, bytes */
    ck_type type; /* 0 for the case's own */
    formula values;
    uint64_t seed; /* 0 for one that no other specimen has */
    stacking stacking;
    unsigned ones; /* bit i makes axis i's length 1, so that it broadcasts */
} form;

enum { MAX_BATCH_RANK = 3 };

typedef struct specimen {
    ck_client *client;
    ck_tensor tensor;
    size_t bytes;
    unsigned char *before, *after;
    uint64_t inspected; /* the hash of `after` */
} specimen;

/* Takes the rank, shape, strides and type from `tensor`, and the rest from `how`. */
specimen specimen_create(ck_client *client, ck_tensor tensor, form how);
/* The same, with the elements of a dense array, or poisoned if that is NULL. */
specimen specimen_holding(ck_client *client, ck_tensor tensor, form how, const void *dense);
specimen specimen_matrix(ck_client *client, ck_type type, int64_t rows, int64_t columns, form how);
/* `batch` ends at its first 0. */
specimen specimen_batch(ck_client *client, ck_type type, const int64_t batch[MAX_BATCH_RANK],
                        int64_t rows, int64_t columns, form how);
specimen specimen_vector(ck_client *client, ck_type type, int64_t length, form how);

/* Accepts one that is all zeros. */
void specimen_free(specimen *self);

/* Makes `before` all 0xff, elements too, so that an output that goes unwritten shows. */
void specimen_poison(specimen *self);

/* Writes `before` to the daemon. */
void specimen_restore(specimen *self);

/* Reads the buffer into `after`, and goes on as specimen_inspect(). */
bool specimen_fetch(specimen *self, const ck_tensor *written);

/* Reports any change in `after` outside the elements of `written`. Returns false, at once, if
 * `after` is the same as last time. */
bool specimen_inspect(specimen *self, const ck_tensor *written);

/* `tensor` over one of a specimen's copies. */
check_matrix specimen_view(const ck_tensor *tensor, const unsigned char *copy);

/* Reports the result unless the oracle accepts it. A large one is sampled, and searched for NaN.
 * It is one of `pieces`, which share the time that a case may take. */
void specimen_judge(check_gemm gemm, int64_t pieces);

/* The reference for copies: element by element, between two host copies of buffers. */
void specimen_copy(unsigned char *to_buffer, const ck_tensor *to, const unsigned char *from_buffer,
                   const ck_tensor *from);
