/* Every operation but GEMM, einsum and copy. Part of ckclient.h, whose rules hold here.
 *
 * An op is a kind and its attributes; start from ck_op_of(). Its operands go
 * by position, and optional ones may be absent. ck_apply() runs one op, and ck_builder_op() adds
 * one to a program. Any strides work, and a result may overlap the operands. An attribute that
 * names an axis counts from the end if it is negative. */
#ifndef CKCLIENT_OP_H
#define CKCLIENT_OP_H

#ifdef __cplusplus
extern "C" {
#endif

#define CK_MAX_OPERANDS 10
#define CK_MAX_RESULTS 3
#define CK_OP_WORDS 60

typedef enum ck_op_kind {
    /* ops/shape.h */
    CK_OP_RESHAPE = 4,
    CK_OP_PERMUTE = 5,
    CK_OP_SLICE = 6,
    CK_OP_EXPAND = 7,
    CK_OP_CONCAT = 8,
    /* ops/rows.h */
    CK_OP_MAP = 9,
    CK_OP_SOFTMAX = 10,
    CK_OP_NORM = 11,
    CK_OP_GATHER = 12,
    CK_OP_PAD = 13,
    /* ops/image.h */
    CK_OP_CONV = 14,
    CK_OP_POOL = 15,
    CK_OP_RESIZE = 16,
    /* ops/attention.h */
    CK_OP_ATTENTION = 17,
    CK_OP_ROPE = 18,
    CK_OP_APPEND = 19,
    /* ops/scan.h */
    CK_OP_REDUCE = 20,
    CK_OP_SEGMENTED_REDUCE = 21,
    CK_OP_REDUCE_BY_KEY = 22,
    CK_OP_SCAN = 23,
    CK_OP_SELECT = 24,
    CK_OP_UNIQUE = 25,
    CK_OP_HISTOGRAM = 26,
    CK_OP_DIFFERENCE = 27,
    /* ops/order.h */
    CK_OP_SORT = 28,
    CK_OP_MERGE = 29,
    CK_OP_TOP_K = 30,
    CK_OP_NTH = 31,
    CK_OP_SEARCH = 32
} ck_op_kind;

#include "ckclient/ops/attention.h"
#include "ckclient/ops/image.h"
#include "ckclient/ops/order.h"
#include "ckclient/ops/rows.h"
#include "ckclient/ops/scan.h"
#include "ckclient/ops/shape.h"

/* A kind's attributes have no padding, and those that it gains later default to 0. */
typedef union ck_attributes {
    int64_t words[CK_OP_WORDS];
    ck_reshape_attributes reshape; /* and expand */
    ck_permute_attributes permute;
    ck_slice_attributes slice;
    ck_concat_attributes concat;
    ck_map_attributes map;
    ck_softmax_attributes softmax;
    ck_norm_attributes norm;
    ck_gather_attributes gather;
    ck_pad_attributes pad;
    ck_conv_attributes conv;
    ck_pool_attributes pool;
    ck_resize_attributes resize;
    ck_attention_attributes attention;
    ck_rope_attributes rope;
    ck_append_attributes append;
    ck_reduce_attributes reduce; /* and its segmented and by-key forms */
    ck_scan_attributes scan;
    ck_select_attributes select;
    ck_unique_attributes unique;
    ck_histogram_attributes histogram;
    ck_difference_attributes difference;
    ck_sort_attributes sort;
    ck_merge_attributes merge;
    ck_top_k_attributes top_k;
    ck_nth_attributes nth;
    ck_search_attributes search;
} ck_attributes;

typedef struct ck_op {
    ck_op_kind kind;
    ck_type type; /* of the first result; 0 means the kind's default */
    ck_attributes with;
} ck_op;

/* An op of this kind with every attribute at its default. */
CK_API ck_op ck_op_of(ck_op_kind kind);

/* Operands that are NULL, or past `operand_count`, are absent. The first result's type overrides an
 * op->type of 0. */
CK_API ck_status ck_apply(ck_client *client, const ck_op *op, const ck_tensor *const *operands,
                          size_t operand_count, const ck_tensor *results, size_t result_count,
                          ck_error *err);
CK_API ck_status ck_apply_submit(ck_client *client, const ck_op *op,
                                 const ck_tensor *const *operands, size_t operand_count,
                                 const ck_tensor *results, size_t result_count, ck_ticket *out,
                                 ck_error *err);

/* Checks an op's attributes, types and shapes, and gives its results as dense views of no buffer.
 * An append has none. */
CK_API ck_status ck_op_results(const ck_op *op, const ck_tensor *const *operands,
                               size_t operand_count, ck_tensor results[CK_MAX_RESULTS],
                               size_t *result_count, ck_error *err);

/* Returns the first result; the others are the values that follow it. */
CK_API ck_value ck_builder_op(ck_builder *builder, const ck_op *op, const ck_value *operands,
                              size_t operand_count);

typedef enum ck_size_function {
    CK_SIZE_ADD = 1,
    CK_SIZE_SUBTRACT = 2, /* a run that makes it negative is refused */
    CK_SIZE_MULTIPLY = 3,
    CK_SIZE_DIVIDE = 4, /* rounding down */
    CK_SIZE_MIN = 5,
    CK_SIZE_MAX = 6
} ck_size_function;

/* A size that follows from two others, each a size of this builder or a number that is not
 * negative. Use the result in the attributes that take sizes, or in the shapes of inputs. */
CK_API int64_t ck_builder_size_of(ck_builder *builder, ck_size_function function, int64_t a,
                                  int64_t b);

/* The type and shape of a value so far, as a view of no buffer. An axis that varies from run to run
 * is a size of this builder, or CK_SIZE_UNKNOWN if none describes it. If the builder has made a
 * mistake, this reports it. */
#define CK_SIZE_UNKNOWN INT64_MIN
CK_API ck_status ck_builder_shape(ck_builder *builder, ck_value value, ck_tensor *out,
                                  ck_error *err);

/* Adds all the ops of a program that the client built or loaded, but not of one that it opened by
 * name. `values` holds a value for each of its inputs, and then gets one for each output. Its named
 * sizes become the lengths of those inputs, whose maxima are this builder's.
 *
 * Ownership: its constants are shared, not copied. Keep it until ck_program_create() has returned.
 * Errors: inputs that do not fit add no op. A later failure is the builder's mistake too. */
CK_API ck_status ck_builder_call(ck_builder *builder, ck_client *client, ck_program id,
                                 ck_value *values, size_t count, ck_error *err);

#ifdef __cplusplus
}
#endif

#endif
