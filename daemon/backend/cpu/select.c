/* Selection, by flags or of the first of each run. */
#include "daemon/backend/cpu/fold.h"

/* Returns how many are chosen. With the size spelt out, each element is one move and no branch. */
static inline int64_t partition(line to, line x, line flags, int64_t length, size_t size)
{
    int64_t front = 0, back = length - 1;
    for (int64_t i = 0; i < length; i++) {
        const bool is_chosen = ((const uint8_t *)flags.array)[i * flags.stride];
        const int64_t place = back + ((front - back) & -(int64_t)is_chosen);
        memcpy((char *)to.array + place * to.stride * (int64_t)size,
               (const char *)x.array + i * x.stride * (int64_t)size, size);
        front += is_chosen;
        back -= !is_chosen;
    }
    return front;
}

ck_status cpu_select(const step *work, ck_error *err)
{
    (void)err;
    const view *result = work->result.parts;
    const line to = line_of(result, 0, 0), x = line_of(work->operands[CK_SELECT_X].parts, 0, 0);
    const line flags = line_of(work->operands[CK_SELECT_FLAGS].parts, 0, 0);
    const int64_t length = result->shape[0];
    const size_t size = ck_type_size(result->type);
    const int64_t chosen = size == 4   ? partition(to, x, flags, length, 4)
                           : size == 8 ? partition(to, x, flags, length, 8)
                                       : partition(to, x, flags, length, size);
    if (!work->op->with.select.partitions)
        fold_zero_rest(result, chosen);
    fold_store_count(work->results[1].parts, chosen);
    return CK_OK;
}

ck_status cpu_unique(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[0].parts, *firsts = work->result.parts;
    const view *lengths = work->op->with.unique.gives_lengths ? work->results[1].parts : NULL;
    int64_t runs = 0;
    for (int64_t first = 0, end = 1; first < x->shape[0]; first = end++, runs++) {
        while (end < x->shape[0] && !fold_starts_run(x, end))
            end++;
        fold_copy(firsts, runs, x, first);
        if (lengths)
            fold_store(lengths, runs * lengths->strides[0], (fold_value){.whole = end - first});
    }
    fold_zero_rest(firsts, runs);
    if (lengths)
        fold_zero_rest(lengths, runs);
    fold_store_count(work->results[lengths ? 2 : 1].parts, runs);
    return CK_OK;
}
