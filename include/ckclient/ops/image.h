/* Convolution, pooling and resizing. Images are [n, channels, one to three axes of space]:
 * channels-last is a matter of strides. Part of ckclient.h. */
#ifndef CKCLIENT_OPS_IMAGE_H
#define CKCLIENT_OPS_IMAGE_H

#define CK_MAX_SPACE 3

enum { CK_CONV_X, CK_CONV_W, CK_CONV_BIAS, CK_CONV_RESIDUAL, CK_CONV_SCALE };

/* CK_OP_CONV: activation(scale * conv(x, w) + bias + residual). w is [filters, channels / groups,
 * space], or if transposed [channels, filters / groups, space]. bias and scale are [filters]. */
typedef struct ck_conv_attributes {
    int64_t stride[CK_MAX_SPACE], dilation[CK_MAX_SPACE]; /* by default 1 */
    int64_t pad_before[CK_MAX_SPACE], pad_after[CK_MAX_SPACE];
    int64_t groups;     /* by default 1 */
    int64_t activation; /* a ck_activation */
    int64_t transposed;
    int64_t output_padding[CK_MAX_SPACE]; /* if transposed */
} ck_conv_attributes;

typedef enum ck_pool_kind { CK_POOL_MAX = 0, CK_POOL_AVERAGE = 1 } ck_pool_kind;

/* CK_OP_POOL (x). */
typedef struct ck_pool_attributes {
    int64_t kind;                 /* a ck_pool_kind */
    int64_t window[CK_MAX_SPACE]; /* 0, the default, is the whole axis: global pooling */
    int64_t stride[CK_MAX_SPACE], dilation[CK_MAX_SPACE]; /* by default 1 */
    int64_t pad_before[CK_MAX_SPACE], pad_after[CK_MAX_SPACE];
    int64_t rounds_up;      /* whether a last, partial window counts */
    int64_t counts_padding; /* in an average */
} ck_pool_attributes;

typedef enum ck_resize_mode { CK_RESIZE_NEAREST = 0, CK_RESIZE_LINEAR = 1 } ck_resize_mode;

/* CK_OP_RESIZE (x). */
typedef struct ck_resize_attributes {
    int64_t size[CK_MAX_SPACE]; /* may be the builder's sizes */
    int64_t mode;               /* a ck_resize_mode */
} ck_resize_attributes;

#endif
