/* Ops that rearrange elements. Inside a program, all but concat cost nothing where strides
 * can express them. Part of ckclient.h. */
#ifndef CKCLIENT_OPS_SHAPE_H
#define CKCLIENT_OPS_SHAPE_H

/* One axis of a reshape may be left to follow from the others. */
#define CK_SIZE_REST (INT64_MIN + 1)

/* CK_OP_RESHAPE (x): the same elements in row-major order.
 * CK_OP_EXPAND (x): x broadcast against the shape, as in NumPy.
 * In a program, the shape may have the builder's sizes. */
typedef struct ck_reshape_attributes {
    int64_t rank;
    int64_t shape[CK_MAX_RANK];
} ck_reshape_attributes;

/* CK_OP_PERMUTE (x): axis i of the result is x's axis axes[i]. */
typedef struct ck_permute_attributes {
    int64_t axes[CK_MAX_RANK];
} ck_permute_attributes;

/* CK_OP_SLICE (x): `length` elements of one axis, from `start` on. Both may be the builder's sizes.
 */
typedef struct ck_slice_attributes {
    int64_t axis, start, length;
    int64_t step; /* at least 1, the default */
} ck_slice_attributes;

/* CK_OP_CONCAT (up to CK_MAX_OPERANDS tensors of one type). */
typedef struct ck_concat_attributes {
    int64_t axis;
} ck_concat_attributes;

#endif
