/* What the ops of ckclient/ops/scan.h share. */
#pragma once

#include "proto/ir/rules.h"

static inline bool ir_fold_is_arg(int64_t fold)
{
    return fold == CK_FOLD_ARG_MIN || fold == CK_FOLD_ARG_MAX;
}

/* Whether it finds an element, rather than computing with them. */
static inline bool ir_fold_compares(int64_t fold)
{
    return fold == CK_FOLD_MIN || fold == CK_FOLD_MAX || ir_fold_is_arg(fold);
}

const char *ir_fold_name(int64_t fold);

/* Refuses a fold past `last`. */
ck_status ir_fold_check(int64_t fold, ck_fold last, ck_error *err);

/* The type of a fold of x: `asked`, or the default if that is 0. */
ck_status ir_fold_type(int64_t fold, ck_type x, ck_type asked, ck_type *out, ck_error *err);

/* Refuses a rank other than 1, and a size other than `length` unless that is IR_UNKNOWN. */
ck_status ir_check_list(const ir_shape *list, const char *name, int64_t length, ck_error *err);

ck_status ir_check_offsets(const ir_shape *offsets, ck_error *err);

/* The shape of a count. */
#define IR_COUNT ((ir_shape){.type = CK_I64})
