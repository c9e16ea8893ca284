/* A GEMM's operands, each seen as one matrix however many parts it has. */
#pragma once

#include "daemon/backend/cpu/blas.h"
#include "daemon/backend/cpu/convert.h"

#define TILE_M 512
#define TILE_N 512
#define TILE_K 512

typedef struct range {
    int64_t first, count;
} range;

/* Absent if `values` is NULL. */
typedef struct scale {
    const operand *values;
    int64_t block[2];
} scale;

int64_t matrix_length(const operand *matrix, int axis);

/* The elements from this one on, along `axis`. Down a column, they end with their part. */
line matrix_line(const operand *matrix, int64_t row, int64_t column, int axis);

/* `stated` is the op's block for `matrix`. */
scale matrix_scale(const operand *values, const operand *matrix, const int64_t stated[2]);

/* What multiplies this element of the scale's matrix. */
double matrix_scale_at(const scale *by, int64_t row, int64_t column);

/* The block where it lies, if BLAS can read it there, or else converted and scaled into `room`. */
panel matrix_panel(const operand *matrix, const scale *by, range rows, range columns, void *room);
