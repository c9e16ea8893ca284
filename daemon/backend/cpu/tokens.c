/* The ops that place tokens by their position: rope and append. */
#include "daemon/backend/cpu/heads.h"

/* Where a sequence's rows start, or -1, with a fault, unless they all lie below `limit`. */
static int64_t start_of(const step *work, int starts, int64_t sequence, int64_t rows, int64_t limit)
{
    const int64_t start = heads_position(&work->operands[starts], sequence, 0);
    if (start >= 0 && start <= limit - rows)
        return start;
    cpu_fault(work);
    return -1;
}

static void set_element(line to, int64_t index, double value)
{
    number_store(to.array, to.type, (size_t)(to.first + index * to.stride), value);
}

static void turn_row(const step *work, int64_t sequence, int64_t head, int64_t row, int64_t start)
{
    const view *x = work->operands[CK_ROPE_X].parts, *table = work->operands[CK_ROPE_COS].parts;
    const line from = heads_row(x, sequence, head, row);
    const line to = heads_row(work->result.parts, sequence, head, row);
    /* A table's batch is where other tensors have their heads. */
    const line cosines = heads_row(table, 0, sequence, start + row);
    const line sines = heads_row(work->operands[CK_ROPE_SIN].parts, 0, sequence, start + row);
    const int64_t pairs = table->shape[table->rank - 1];
    for (int64_t i = 0; i < pairs; i++) {
        const int64_t first = work->op->with.rope.interleaved ? 2 * i : i;
        const int64_t second = work->op->with.rope.interleaved ? first + 1 : first + pairs;
        const double a = heads_element(from, first), b = heads_element(from, second);
        set_element(to, first, a * heads_element(cosines, i) - b * heads_element(sines, i));
        set_element(to, second, b * heads_element(cosines, i) + a * heads_element(sines, i));
    }
    for (int64_t i = 2 * pairs; i < x->shape[IR_DIM]; i++)
        set_element(to, i, heads_element(from, i));
}

ck_status cpu_rope(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[CK_ROPE_X].parts, *table = work->operands[CK_ROPE_COS].parts;
    for (int64_t sequence = 0; !view_is_empty(x) && sequence < x->shape[IR_BATCH]; sequence++) {
        const int64_t start = start_of(work, CK_ROPE_STARTS, sequence, x->shape[IR_LENGTH],
                                       table->shape[table->rank - 2]);
        for (int64_t head = 0; head < x->shape[IR_HEADS]; head++)
            for (int64_t row = 0; row < x->shape[IR_LENGTH]; row++)
                turn_row(work, sequence, head, row, start < 0 ? 0 : start);
    }
    return CK_OK;
}

ck_status cpu_append(const step *work, ck_error *err)
{
    (void)err;
    const view *fresh = work->operands[CK_APPEND_NEW].parts, *cache = work->result.parts;
    const int64_t size = (int64_t)ck_type_size(cache->type);
    for (int64_t sequence = 0; !view_is_empty(fresh) && sequence < fresh->shape[IR_BATCH];
         sequence++) {
        const int64_t start = start_of(work, CK_APPEND_STARTS, sequence, fresh->shape[IR_LENGTH],
                                       cache->shape[IR_LENGTH]);
        if (start < 0)
            continue;
        view from = *fresh, to = *cache;
        from.address += (uint64_t)(heads_row(fresh, sequence, 0, 0).first * size);
        to.address += (uint64_t)(heads_row(cache, sequence, 0, start).first * size);
        from.shape[IR_BATCH] = to.shape[IR_BATCH] = 1;
        to.shape[IR_LENGTH] = from.shape[IR_LENGTH];
        cpu_copy(&from, &to);
    }
    return CK_OK;
}
