/* The table of ops. */
#include "proto/error.h"
#include "proto/ir/rules.h"

const ir_rules *ir_rules_of(ir_kind kind)
{
    static const ir_rules *const table[] = {
        [IR_COPY] = &ir_copy_rules,
        [IR_GEMM] = &ir_gemm_rules,
    };
    return (size_t)kind < CK_COUNTOF(table) ? table[kind] : NULL;
}

void ir_blame_op(const ir_program *program, uint32_t index, ck_error *err)
{
    const char *name = ir_rules_of(program->ops[index].kind)->name;
    if (program->op_count == 1)
        error_prefix(err, "%s", name);
    else
        error_prefix(err, "op %u (%s)", index, name);
}

bool ir_op_batches_by_rows(const ir_op *op, unsigned shared)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    return rules->batches_by_rows && rules->batches_by_rows(op, shared);
}

bool ir_op_works_in_place(const ir_op *op, unsigned index)
{
    return ir_rules_of(op->kind)->in_place >> index & 1u;
}
