/* The table of ops. */
#include "proto/error.h"
#include "proto/ir/rules.h"

const ir_rules *ir_rules_of(ir_kind kind)
{
    static const ir_rules *const table[] = {
        [IR_COPY] = &ir_copy_rules,
        [IR_GEMM] = &ir_gemm_rules,
        [IR_EINSUM] = &ir_einsum_rules,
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
