/* Groups of a few channels would leave most of each tile empty. Neighbouring ones are merged
 * instead, into a group whose weights are zero but for blocks along the diagonal. */
#include "daemon/backend/hip/ops/conv.h"
#include "proto/error.h"

#include <sys/param.h>

#define MOST_BOXES 4  /* of channels, whose zeros cost less than going without the copy engine */
#define FEWEST_TINY 4 /* groups that are worth taking from conv_direct() */

/* How many groups become one. */
static int64_t count_merged(const stage *on, const convolution *job)
{
    const int64_t groups = job->filters.shape[CONV_GROUPS];
    const int64_t size = (int64_t)ck_type_size(job->x.type);
    const int64_t bytes = job->filters.shape[CONV_CHANNELS] * size;
    const bool has_engine = on->target->hopper.tiles && size <= 2;
    int64_t best = 1;
    for (int64_t count = 1; count <= groups && count * bytes <= MOST_BOXES * ABI_BOX_BYTES;
         count++) {
        if (groups % count)
            continue;
        if (has_engine && (count * bytes % ABI_BOX_BYTES == 0 || count == groups))
            return count;
        best = count * bytes <= ABI_BOX_BYTES ? count : best;
    }
    return best;
}

/* The filters as [merged groups, groups of each, filters, space, channels]. */
static view in_blocks(const view *filters, int64_t count)
{
    view split = *filters;
    memmove(split.shape + 1, split.shape, split.rank * sizeof *split.shape);
    memmove(split.strides + 1, split.strides, split.rank++ * sizeof *split.strides);
    split.shape[0] /= count;
    split.strides[0] *= count;
    split.shape[1] = count;
    return split;
}

ck_status conv_merged(stage *on, const convolution *job, bool *done, ck_error *err)
{
    const view *given = &job->filters;
    if (view_is_empty(&job->x) || given->shape[CONV_CHANNELS] == 1)
        return CK_OK;
    const int64_t count = count_merged(on, job);
    convolution merged = *job;
    view *w = &merged.filters;
    w->shape[CONV_GROUPS] /= count;
    w->shape[CONV_FILTERS] *= count;
    w->shape[CONV_CHANNELS] *= count;
    if (count < (conv_suits_gemm(job) ? 2 : FEWEST_TINY) || !conv_suits_gemm(&merged))
        return CK_OK;

    const view like = *w;
    CK_TRY(stage_scratch_like(on, &like, w, err));
    const uint64_t bytes = view_bytes(w);
    CK_TRY(stage_zero(on, w->address, roundup(bytes, ABI_CHUNK_BYTES), err));
    const view from = in_blocks(given, count);
    view diagonal = from;
    diagonal.address = w->address;
    diagonal.residence = w->residence;
    memcpy(diagonal.strides + 1, w->strides, w->rank * sizeof *w->strides);
    diagonal.strides[0] = w->strides[CONV_GROUPS];
    diagonal.strides[1] =
        given->shape[CONV_FILTERS] * w->strides[CONV_FILTERS] + given->shape[CONV_CHANNELS];
    CK_TRY(stage_copy(on, &from, &diagonal, err));
    return conv_as_gemm(on, &merged, done, err);
}
