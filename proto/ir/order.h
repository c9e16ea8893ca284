/* What the ops of ops/order.h share. */
#pragma once

#include "proto/ir/rules.h"

enum { IR_SORT_KEYS, IR_SORT_VALUES, IR_SORT_OFFSETS };
enum { IR_MERGE_A, IR_MERGE_B, IR_MERGE_A_VALUES, IR_MERGE_B_VALUES };
enum { IR_SEARCH_SORTED, IR_SEARCH_X };

/* The cost of putting one key in its place, in multiply-adds. */
#define IR_ORDER_DEPTH 1024

/* Checks the keys' type and the axis, and settles the axis and the order. */
ck_status ir_order_settle(const ir_shape *keys, const char *name, int64_t *axis,
                          ck_key_order *order, ck_error *err);

/* Makes 0 the default, and refuses a type that is no index's. */
ck_status ir_order_settle_index(int64_t *type, const char *name, ck_error *err);

/* Refuses an axis with indices that `type` cannot hold. */
ck_status ir_order_check_reach(ck_type type, int64_t length, ck_error *err);

/* Refuses values whose shape is not the keys'. */
ck_status ir_order_check_values(const ir_shape *values, const char *name, const ir_shape *keys,
                                const char *keys_name, ck_error *err);

/* Whether the ranks are equal, and the sizes may be, but for those of `free_axis`. */
bool ir_order_shapes_agree(const ir_shape *one, const ir_shape *other, int64_t free_axis);

/* As ir_rules.splits, for an op whose first `count` operands have rows along `row_axis`. */
bool ir_order_splits(const ir_shape *const *operands, unsigned count, int64_t row_axis,
                     uint32_t axis, int along[IR_MAX_OPERANDS]);

/* Where the results of a top-k or an nth element start, in the sorted rows of x. */
typedef struct ir_stretch {
    int64_t axis, first;
    ck_key_order order;
} ir_stretch;
ir_stretch ir_stretch_of(const ir_op *op, const int64_t *x_shape);
