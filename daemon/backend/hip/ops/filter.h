/* What pooling and resizing share: kernels whose threads each take a run of channels at one place.
 * A spec has x's type, the result's as its `b_type`, and the run's width. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "daemon/backend/image.h"
#include "kernels/abi/image.h"

#define FILTER_THREADS 256

enum { FILTER_WIDTH, FILTER_DETAILS };

/* The two general kernels: for any strides, and for channels that lie in whole chunks. */
size_t filter_specs(spec_kind kind, ck_type x, ck_type result, kernel_spec out[2]);

/* Describes a step, and returns which of its two kernels suits. */
int filter_describe(const step *work, abi_image *x, abi_image *result, abi_items *items);

uint32_t filter_blocks(const stage *on, int64_t threads);

void filter_name(const char *op, const kernel_spec *spec, FILE *out);
void filter_configure(const kernel_spec *spec, FILE *out);

/* Runs the op from images of 2 by 11 by 13 to those of `rows` by `cols`. */
ck_status filter_check(trial *data, const kernel_spec *spec, const ir_op *op, int64_t rows,
                       int64_t cols, ck_error *err);
