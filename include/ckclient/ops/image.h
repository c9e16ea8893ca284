/* Convolution, pooling and resizing. Images are [n, channels, one to three axes of space]:
 * channels-last is a matter of strides. An attribute's first element is for the first axis of
 * space. Part of ckclient.h. */
#ifndef CKCLIENT_OPS_IMAGE_H
#define CKCLIENT_OPS_IMAGE_H

#define CK_MAX_SPACE 3

enum { CK_CONV_X, CK_CONV_W, CK_CONV_BIAS, CK_CONV_RESIDUAL, CK_CONV_SCALE };

/* CK_OP_CONV: activation(scale * conv(x, w) + bias + residual). w is [filters, channels / groups,
 * space], or if transposed [channels, filters / groups, space]. bias and scale are [filters], and
 * the residual has the result's shape.
 *
 * x and w are both f16, bf16, f32 or i8. The result is any of those, by default x's type; the other
 * operands are f16, bf16 or f32. For i8 it is by default f32, or else i32 if that is possible: with
 * no scale, an i32 bias and residual, and no activation but ReLU. */
typedef struct ck_conv_attributes {
    int64_t stride[CK_MAX_SPACE], dilation[CK_MAX_SPACE];      /* by default 1 */
    int64_t pad_before[CK_MAX_SPACE], pad_after[CK_MAX_SPACE]; /* if transposed, they crop */
    int64_t groups;                                            /* by default 1 */
    int64_t activation;                                        /* a ck_activation */
    int64_t transposed;
    int64_t output_padding[CK_MAX_SPACE]; /* if transposed */
} ck_conv_attributes;

typedef enum ck_pool_kind { CK_POOL_MAX = 0, CK_POOL_AVERAGE = 1 } ck_pool_kind;

/* CK_OP_POOL (x). Here and in a resize, x and the result are each f16, bf16, f32, i8 or u8, by
 * default the same. A NaN wins a maximum. */
typedef struct ck_pool_attributes {
    int64_t kind;                 /* a ck_pool_kind */
    int64_t window[CK_MAX_SPACE]; /* 0, the default, is the whole axis: global pooling */
    int64_t stride[CK_MAX_SPACE], dilation[CK_MAX_SPACE]; /* by default 1 */
    int64_t pad_before[CK_MAX_SPACE], pad_after[CK_MAX_SPACE];
    int64_t rounds_up;      /* whether a last, partial window counts, unless it starts past x */
    int64_t counts_padding; /* in an average */
} ck_pool_attributes;

typedef enum ck_resize_mode { CK_RESIZE_NEAREST = 0, CK_RESIZE_LINEAR = 1 } ck_resize_mode;

/* Where element i of the result lies in x, by ONNX's names. */
typedef enum ck_resize_coordinates {
    CK_RESIZE_HALF_PIXEL = 0,          /* (i + 0.5) / scale - 0.5 */
    CK_RESIZE_ASYMMETRIC = 1,          /* i / scale */
    CK_RESIZE_ALIGN_CORNERS = 2,       /* the first elements coincide, and so do the last */
    CK_RESIZE_PYTORCH_HALF_PIXEL = 3,  /* half pixel, but 0 for a result of one element */
    CK_RESIZE_HALF_PIXEL_SYMMETRIC = 4 /* half pixel, moved so that the centres coincide */
} ck_resize_coordinates;

/* Which element is the nearest. */
typedef enum ck_resize_rounding {
    CK_RESIZE_HALF_UP = 0,
    CK_RESIZE_HALF_DOWN = 1,
    CK_RESIZE_FLOOR = 2,
    CK_RESIZE_CEIL = 3
} ck_resize_rounding;

/* CK_OP_RESIZE (x). Places outside x take its edge. PyTorch's "nearest" is asymmetric with floor,
 * and its "nearest-exact" and linear modes are the defaults; all have single_precision. */
typedef struct ck_resize_attributes {
    /* They may be the builder's sizes. One that is 0 is x's size times the scale, rounded down. */
    int64_t size[CK_MAX_SPACE];
    int64_t mode;               /* a ck_resize_mode */
    int64_t coordinates;        /* a ck_resize_coordinates */
    int64_t rounding;           /* a ck_resize_rounding */
    int64_t single_precision;   /* places are rounded to fp32; otherwise ties are exact */
    double scale[CK_MAX_SPACE]; /* 0, the default, is the ratio of the sizes */
} ck_resize_attributes;

#endif
