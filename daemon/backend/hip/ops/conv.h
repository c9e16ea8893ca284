/* What the ways to run a convolution share. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "daemon/backend/image.h"
#include "kernels/abi/image.h"

typedef struct convolution {
    const step *work;
    view x, filters; /* an image_view(), and image_filters() */
    ir_windows windows;
    view d, residual; /* as matrices of [places, filters], whose rows are contiguous */
    view *readable_x; /* what conv_as_gemm() made of x in an earlier phase, or all zeros */
} convolution;

enum { CONV_GROUPS, CONV_FILTERS, CONV_CHANNELS = IMAGE_RANK }; /* axes of `filters` */

/* Each way sets *done, or else launches nothing: it may not suit, or its kernel may be on its way.
 */
typedef ck_status conv_way(stage *on, const convolution *job, bool *done, ck_error *err);
conv_way conv_depthwise, conv_stem, conv_merged, conv_as_gemm, conv_direct;

bool conv_suits_gemm(const convolution *job);

/* A GEMM of a, as [places, k], and b, with the job's epilogue. Its layers are `groups`. */
typedef struct conv_product {
    step step; /* over the rest */
    ir_op op;
    view operands[IR_MAX_OPERANDS], d;
} conv_product;

void conv_multiply(const convolution *job, const view *a, const view *b, int64_t groups,
                   conv_product *out);

/* Makes a matrix of a view whose axes from `first_column` on are columns. False if strides cannot
 * express that. */
bool conv_flatten(const view *tensor, uint32_t first_column, view *out);

/* Scratch memory for an image_view(), channels-last. */
ck_status conv_scratch_like(stage *on, const view *like, view *out, ck_error *err);

/* ---- For the kernels that take an abi_conv ---- */

#define CONV_ARGUMENTS                                                                             \
    .arguments = "abi_conv", .argument_bytes = sizeof(abi_conv),                                   \
    .signal_offset = offsetof(abi_conv, gemm.signal)

/* A specialised kernel has the window in its spec's `detail`. */
enum { CONV_WINDOW_ROWS, CONV_WINDOW_COLS, CONV_ROW_STRIDE, CONV_COL_STRIDE, CONV_DETAILS };

/* All but the schedule. */
ck_status conv_arguments(const stage *on, const convolution *job, abi_conv *out, ck_error *err);

/* Whether windows are undilated and move over planes of a modest size, into floats whose rows start
 * on runs of `width`. If so, this starts a spec with the job's types, window and epilogue. */
bool conv_specialise(const convolution *job, int width, kernel_spec *spec);

/* Launches blocks that each keep one of the schedule's `layers`, and take its `steps` in turn. */
ck_status conv_launch(stage *on, const kernel *code, abi_conv *args, ck_error *err);

void conv_name(const char *family, const kernel_spec *spec, FILE *out);
void conv_configure(const kernel_spec *spec, FILE *out);

/* Checks a specialised kernel on padded images of this many channels. */
ck_status conv_check(trial *data, const kernel_spec *spec, int64_t channels, int64_t filters,
                     int64_t groups, ck_error *err);

/* A spec of that window with a bias and ReLU, to start a sample from. */
kernel_spec conv_sample(ck_type type, int window, int stride);

ck_status conv_run(stage *on, const step *work, ck_error *err);
