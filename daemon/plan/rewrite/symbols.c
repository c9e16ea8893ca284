#include "daemon/plan/rewrite/symbols.h"

#include "proto/error.h"
#include "proto/ir/rules.h"

static void mark_stated(const ir_program *program, bool *is_stated)
{
    for (const ir_op *op = program->ops; op < program->ops + program->op_count; op++) {
        const ir_rules *rules = ir_rules_of(op->kind);
        const int64_t *sizes = op->with.words + rules->first_size;
        for (unsigned i = 0; i < rules->size_count; i++)
            if (sizes[i] < 0 && sizes[i] != CK_SIZE_REST)
                is_stated[-1 - sizes[i]] = true;
    }
}

/* A free size has the symbol of its own index. */
static int64_t take_spare(const ir_program *program, unsigned *next)
{
    while (*next < program->size_count && !program->sizes[*next].function)
        ++*next;
    return ir_symbol((*next)++);
}

ck_status symbols_assign(const ir_program *program, int64_t *symbols, ck_error *err)
{
    bool is_stated[IR_MAX_SIZES] = {0};
    mark_stated(program, is_stated);
    unsigned next = 0;
    for (uint32_t i = 0; i < program->size_count; i++) {
        const ir_size *size = &program->sizes[i];
        symbols[i] = ir_symbol(i);
        if (!size->function)
            continue;
        CK_TRY(ir_derive_size(size, symbols, &symbols[i], err));
        if (symbols[i] == IR_UNKNOWN && is_stated[i])
            symbols[i] = take_spare(program, &next);
    }
    return CK_OK;
}
