/* Histograms. */
#include "daemon/backend/cpu/fold.h"

static double edge(const step *work, int64_t index, int64_t bins)
{
    const operand *edges = &work->operands[CK_HISTOGRAM_EDGES];
    const ck_histogram_attributes *with = &work->op->with.histogram;
    if (edges->count)
        return fold_load(edges->parts, index * edges->parts->strides[0]).real;
    const double span = (double)index * ((with->upper - with->lower) / (double)bins);
    return index == bins ? with->upper : with->lower + span;
}

ck_status cpu_histogram(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[CK_HISTOGRAM_X].parts, *result = work->result.parts;
    const int64_t bins = result->shape[0], count = fold_count(x, ~0u);
    const double lower = edge(work, 0, bins), upper = edge(work, bins, bins);
    fold_zero_rest(result, 0);
    for (int64_t i = 0; i < count; i++) {
        const double value = fold_load(x, fold_offset(x, ~0u, i)).real;
        if (!(value >= lower && value <= upper))
            continue;
        int64_t bin = 0;
        for (int64_t end = bins; end - bin > 1;) {
            const int64_t middle = (bin + end) / 2;
            *(value >= edge(work, middle, bins) ? &bin : &end) = middle;
        }
        const int64_t place = bin * result->strides[0];
        fold_store(result, place, (fold_value){.whole = fold_load(result, place).whole + 1});
    }
    return CK_OK;
}
