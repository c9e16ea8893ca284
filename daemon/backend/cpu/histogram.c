/* Histograms. */
#include "daemon/backend/cpu/fold.h"
#include "daemon/backend/loops.h"

#include <sys/param.h>

static double edge(const step *work, int64_t index, int64_t bins)
{
    const operand *edges = &work->operands[CK_HISTOGRAM_EDGES];
    const ck_histogram_attributes *with = &work->op->with.histogram;
    if (edges->count)
        return fold_load(edges->parts, index * edges->parts->strides[0]).real;
    const double span = (double)index * ((with->upper - with->lower) / (double)bins);
    return index == bins ? with->upper : with->lower + span;
}

/* The last bin whose lower edge `value` has reached. Equal bins let it start with a good guess. */
static int64_t bin_of(const step *work, double value, int64_t bins, double guess)
{
    int64_t bin = guess > 0 ? (int64_t)MIN(guess, (double)(bins - 1)) : 0;
    if (!work->operands[CK_HISTOGRAM_EDGES].count && value >= edge(work, bin, bins) &&
        (bin == bins - 1 || value < edge(work, bin + 1, bins)))
        return bin;
    bin = 0;
    for (int64_t end = bins; end - bin > 1;) {
        const int64_t middle = (bin + end) / 2;
        *(value >= edge(work, middle, bins) ? &bin : &end) = middle;
    }
    return bin;
}

static void count_in(const view *result, int64_t bin)
{
    void *counts = cpu_pointer(result->address);
    if (result->type == CK_I64 || result->type == CK_U64)
        ((uint64_t *)counts)[bin * result->strides[0]]++;
    else
        ((uint32_t *)counts)[bin * result->strides[0]]++;
}

ck_status cpu_histogram(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[CK_HISTOGRAM_X].parts, *result = work->result.parts;
    const int64_t bins = result->shape[0];
    const double lower = edge(work, 0, bins), upper = edge(work, bins, bins);
    const double density = (double)bins / (upper - lower);
    fold_zero_rest(result, 0);
    if (view_is_empty(x))
        return CK_OK;
    loops nest;
    loops_begin(&nest, x->rank, x->shape);
    loops_add(&nest, x);
    loops_simplify(&nest);
    const loops_axis *row = nest.axes;
    for (int64_t first = 0, count; first < loops_elements(&nest); first += count) {
        count = MIN(row->length - first % row->length, VALUES_COUNT);
        values_run run = {0, row->strides[0], x->type, (int)count};
        loops_locate(&nest, first, &run.address);
        values block;
        values_load_as(&block, CK_F64, run);
        for (const double *value = block.doubles; value < block.doubles + count; value++)
            if (*value >= lower && *value <= upper)
                count_in(result, bin_of(work, *value, bins, (*value - lower) * density));
    }
    return CK_OK;
}
