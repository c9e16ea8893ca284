/* The table of ops. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <inttypes.h>

/* The rules that only their own file and the table need. */
/* ops/rows.h */
extern const ir_rules ir_map_rules, ir_softmax_rules, ir_norm_rules, ir_gather_rules, ir_pad_rules;
/* ops/image.h */
extern const ir_rules ir_conv_rules, ir_pool_rules, ir_resize_rules;
/* ops/attention.h */
extern const ir_rules ir_attention_rules, ir_rope_rules, ir_append_rules;
/* ops/scan.h */
extern const ir_rules ir_reduce_rules, ir_segmented_reduce_rules, ir_reduce_by_key_rules,
    ir_scan_rules, ir_select_rules, ir_unique_rules, ir_histogram_rules, ir_difference_rules;
/* ops/order.h */
extern const ir_rules ir_sort_rules, ir_merge_rules, ir_top_k_rules, ir_nth_rules, ir_search_rules;

const ir_rules *ir_rules_of(ir_kind kind)
{
    static const ir_rules *const table[IR_KINDS] = {
        [IR_COPY] = &ir_copy_rules,
        [IR_GEMM] = &ir_gemm_rules,
        [IR_EINSUM] = &ir_einsum_rules,
        /* ops/shape.h */
        [CK_OP_RESHAPE] = &ir_reshape_rules,
        [CK_OP_PERMUTE] = &ir_permute_rules,
        [CK_OP_SLICE] = &ir_slice_rules,
        [CK_OP_EXPAND] = &ir_expand_rules,
        [CK_OP_CONCAT] = &ir_concat_rules,
        /* ops/rows.h */
        [CK_OP_MAP] = &ir_map_rules,
        [CK_OP_SOFTMAX] = &ir_softmax_rules,
        [CK_OP_NORM] = &ir_norm_rules,
        [CK_OP_GATHER] = &ir_gather_rules,
        [CK_OP_PAD] = &ir_pad_rules,
        /* ops/image.h */
        [CK_OP_CONV] = &ir_conv_rules,
        [CK_OP_POOL] = &ir_pool_rules,
        [CK_OP_RESIZE] = &ir_resize_rules,
        /* ops/attention.h */
        [CK_OP_ATTENTION] = &ir_attention_rules,
        [CK_OP_ROPE] = &ir_rope_rules,
        [CK_OP_APPEND] = &ir_append_rules,
        /* ops/scan.h */
        [CK_OP_REDUCE] = &ir_reduce_rules,
        [CK_OP_SEGMENTED_REDUCE] = &ir_segmented_reduce_rules,
        [CK_OP_REDUCE_BY_KEY] = &ir_reduce_by_key_rules,
        [CK_OP_SCAN] = &ir_scan_rules,
        [CK_OP_SELECT] = &ir_select_rules,
        [CK_OP_UNIQUE] = &ir_unique_rules,
        [CK_OP_HISTOGRAM] = &ir_histogram_rules,
        [CK_OP_DIFFERENCE] = &ir_difference_rules,
        /* ops/order.h */
        [CK_OP_SORT] = &ir_sort_rules,
        [CK_OP_MERGE] = &ir_merge_rules,
        [CK_OP_TOP_K] = &ir_top_k_rules,
        [CK_OP_NTH] = &ir_nth_rules,
        [CK_OP_SEARCH] = &ir_search_rules,
    };
    return kind < IR_KINDS ? table[kind] : NULL;
}

ck_op ck_op_of(ck_op_kind kind)
{
    const ir_rules *rules = ir_rules_of(kind);
    ck_op op = {.kind = kind};
    if (rules)
        op.with = rules->defaults;
    return op;
}

void ir_blame_op(const ir_program *program, uint32_t index, ck_error *err)
{
    const ir_op *op = &program->ops[index];
    const char *name = ir_rules_of(op->kind)->name;
    if (program->op_count == 1 && op->origin == 0)
        error_prefix(err, "%s", name);
    else
        error_prefix(err, "op %u (%s)", op->origin, name);
}

unsigned ir_op_result_count(const ir_op *op)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    return rules->result_count ? rules->result_count(op) : 1;
}

ir_op ir_op_bound(const ir_op *op, const int64_t *sizes)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    ir_op bound = *op;
    int64_t *words = bound.with.words + rules->first_size;
    for (unsigned i = 0; i < rules->size_count; i++)
        if (words[i] != CK_SIZE_REST)
            words[i] = ir_size_value(words[i], sizes);
    return bound;
}

ck_status ir_check_choice(int64_t value, int64_t last, const char *what, ck_error *err)
{
    if (value < 0 || value > last)
        return ck_fail(err, CK_ERR_INVALID, "unknown %s %" PRId64, what, value);
    return CK_OK;
}

ck_status ir_settle_axis(int64_t *axis, const ir_shape *operand, const char *name, ck_error *err)
{
    const int64_t rank = operand->rank;
    if (*axis < -rank || *axis >= rank)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s, of rank %u, so it has no axis %" PRId64,
                       name, ir_format(operand).text, operand->rank, *axis);
    *axis += *axis < 0 ? rank : 0;
    return CK_OK;
}

bool ir_op_batches_by_rows(const ir_op *op, unsigned shared)
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (op->operands[i] && ir_op_takes_whole(op, i) && !(shared >> i & 1u))
            return false;
    return ir_rules_of(op->kind)->row_class != NULL;
}

bool ir_op_takes_whole(const ir_op *op, unsigned index)
{
    return ir_rules_of(op->kind)->whole >> index & 1u;
}

int64_t ir_row_class(const ir_program *program, const ir_shape *shapes)
{
    int64_t common = IR_ROWS_ANY;
    for (const ir_op *op = program->ops; op < program->ops + program->op_count; op++) {
        const int64_t own = ir_rules_of(op->kind)->row_class(op, shapes);
        if (own != IR_ROWS_ANY)
            common = common == IR_ROWS_ANY || common == own ? own : IR_ROWS_ALONE;
    }
    return common;
}

bool ir_op_works_in_place(const ir_op *op, unsigned index)
{
    return ir_rules_of(op->kind)->in_place >> index & 1u;
}
