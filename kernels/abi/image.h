/* Arguments of the convolutions that are no GEMM, and of pooling and resizing. */
#pragma once
#include "abi/lookahead.h"

/* The GEMM's a is the windows of x, with the channels of one group; its layers are the groups. Its
 * d and terms have a row for each place and a column for each filter, of all the groups. */
typedef struct abi_conv {
    abi_gemm gemm;
    int has_constant_weights; /* b, and the terms that vary only by column */
    abi_size group_filters;
    /* b's strides: between groups, a group's filters, taps on each axis, and channels. */
    abi_size group_pitch, filter_pitch, tap_pitch[ABI_SPACE], channel_pitch;
    abi_lookahead ahead; /* of a depthwise kernel's x: a stretch for each block and round */
} abi_conv;

/* For the depthwise and stem kernels, whose offsets within a tile have 32 bits. */
#define ABI_PLANE_MAX_PITCH (1 << 24)
#define ABI_PLANE_TERMS 3

#define ABI_DEPTHWISE_CHANNELS 32 /* that a block takes */

/* A stem's tile of places. Each wave takes two of its rows. */
#define ABI_STEM_ROWS 8
#define ABI_STEM_COLS 16
/* Its patch of x lies in LDS with the channels padded so that each window starts on a word. */
#define ABI_STEM_CHANNELS(channels, stride) ((channels) + (channels) * (stride) % 2)

typedef struct abi_image {
    abi_address address;
    abi_size image_pitch, channel_pitch, pitch[ABI_SPACE]; /* in elements */
} abi_image;

/* Runs of more than one channel need the items, and each image's extent and sides, below this. */
#define ABI_ITEMS_NARROW (1 << 30)

/* A thread's item is a run of channels at one place of the result. */
typedef struct abi_items {
    abi_size count, runs, places[ABI_SPACE];
    int runs_first; /* neighbouring items differ in their channels, not in their places */
} abi_items;

typedef struct abi_pool {
    abi_image x, result;
    abi_items items;
    abi_window_axis axes[ABI_SPACE];
    /* The threads that share a window: 2 to these powers, down and across its last two axes. */
    unsigned down_bits, across_bits;
    int counts_padding;
    abi_signal signal;
} abi_pool;

/* As ck_resize_rounding. */
enum { ABI_HALF_UP, ABI_HALF_DOWN, ABI_FLOOR, ABI_CEIL };

/* As image_placement. */
typedef struct abi_placement {
    double shift, times, over, offset;
    double last; /* of x's elements */
} abi_placement;

typedef struct abi_resize {
    abi_image x, result;
    abi_items items;
    abi_placement axes[ABI_SPACE];
    int is_linear, rounding, single_precision;
    abi_signal signal;
} abi_resize;
