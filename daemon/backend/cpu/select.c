/* Selection, by flags or of the first of each run. */
#include "daemon/backend/cpu/fold.h"

ck_status cpu_select(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[CK_SELECT_X].parts, *result = work->result.parts;
    const view *flags = work->operands[CK_SELECT_FLAGS].parts;
    int64_t front = 0, back = x->shape[0];
    for (int64_t i = 0; i < x->shape[0]; i++)
        fold_copy(result, fold_load(flags, i * flags->strides[0]).whole ? front++ : --back, x, i);
    if (!work->op->with.select.partitions)
        fold_zero_rest(result, front);
    fold_store_count(work->results[1].parts, front);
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
