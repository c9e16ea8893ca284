/* Convolution as a GEMM whose a is the windows of x. Kernels read channels in whole chunks, so an x
 * or a w that has other strides is repacked first. */
#include "daemon/backend/hip/ops/conv.h"
#include "proto/error.h"

#include <sys/param.h>

#define FEW_WEIGHTS 8            /* for each tap of a group; a tile would be all but empty */
#define FOLDED_BYTES (64u << 20) /* of an image, past which its windows are not written out */

/* x is [n, space, groups, folded, channels], and w [groups, filters, space, folded, channels].
 * Folding makes a line of the window into one tap, whose channels are those of several. */
enum { X_SPACE = 1, X_GROUPS = 4, W_SPACE = 2, FOLDED = 5, CHANNELS, RANK };

typedef struct factors {
    view x, w;
    ir_windows windows;
} factors;

static int64_t chunk_width(const view *tensor)
{
    return ABI_CHUNK_BYTES / (int64_t)ck_type_size(tensor->type);
}

static factors factors_of(const convolution *job)
{
    const view *x = &job->x, *w = &job->filters;
    const int64_t channels = w->shape[CONV_CHANNELS];
    factors made = {
        {x->address,
         x->residence,
         x->type,
         RANK,
         {x->shape[0], x->shape[2], x->shape[3], x->shape[4], w->shape[CONV_GROUPS], 1, channels},
         {x->strides[0], x->strides[2], x->strides[3], x->strides[4], channels * x->strides[1], 0,
          x->strides[1]}},
        *w,
        job->windows};
    made.w.rank = RANK;
    made.w.shape[FOLDED] = 1;
    made.w.shape[CHANNELS] = channels;
    made.w.strides[CHANNELS] = w->strides[CONV_CHANNELS];
    return made;
}

static bool has_padding(const ir_windows *windows, int axis, int64_t size)
{
    const ir_sweep *sweep = &windows->sweeps[axis];
    return sweep->before > 0 ||
           (windows->places[axis] - 1) * sweep->stride + ir_sweep_reach(sweep) > size;
}

/* Whether a kernel can read it in place. Axes from `dense` on must be contiguous. This gives axes
 * of one element the strides that they would have if packed. */
static bool is_readable(view *tensor, int dense)
{
    const int64_t width = chunk_width(tensor);
    bool readable = tensor->address % ABI_CHUNK_BYTES == 0 &&
                    tensor->shape[FOLDED] * tensor->shape[CHANNELS] % width == 0;
    int64_t packed = 1;
    for (int i = RANK - 1; i >= 0; i--) {
        int64_t *stride = &tensor->strides[i];
        *stride = tensor->shape[i] == 1 ? packed : *stride;
        readable &= i >= dense ? *stride == packed : *stride > 0 && *stride % width == 0;
        packed = *stride * tensor->shape[i];
    }
    return readable;
}

/* That fills the steps of k, which few channels would not. It is done where it costs no copy, or
 * where x has to be copied anyway. */
static void fold_line(factors *both)
{
    enum { LAST = CK_MAX_SPACE - 1, X_LAST = X_SPACE + LAST, W_LAST = W_SPACE + LAST };
    const ir_sweep sweep = both->windows.sweeps[LAST];
    const int64_t size = (int64_t)ck_type_size(both->x.type);
    if (both->windows.transposed || has_padding(&both->windows, LAST, both->x.shape[X_LAST]) ||
        both->x.shape[CHANNELS] * size % ABI_BOX_BYTES == 0 || sweep.window == 1)
        return;
    view x = both->x;
    x.shape[X_LAST] = both->windows.places[LAST];
    x.shape[FOLDED] = sweep.window;
    x.strides[FOLDED] = x.strides[X_LAST] * sweep.dilation;
    x.strides[X_LAST] *= x.shape[X_LAST] > 1 ? sweep.stride : 1;
    if (!is_readable(&x, FOLDED) &&
        (x.shape[CHANNELS] % chunk_width(&x) == 0 ||
         tensor_elements(RANK - 1, x.shape + 1) > FOLDED_BYTES / (uint64_t)size))
        return;
    both->x = x;
    both->windows.sweeps[LAST] = (ir_sweep){1, 1, 1};
    both->w.shape[FOLDED] = sweep.window;
    both->w.strides[FOLDED] = both->w.strides[W_LAST];
    both->w.shape[W_LAST] = 1;
}

/* Leaves it readable, with each tap's channels as its last axis: whole chunks, padded with zeros.
 */
static ck_status make_readable(stage *on, view *tensor, int dense, ck_error *err)
{
    const int64_t channels = tensor->shape[FOLDED] * tensor->shape[CHANNELS];
    const view given = *tensor;
    const bool readable = is_readable(tensor, dense);
    tensor->shape[FOLDED] = 1;
    tensor->shape[CHANNELS] = roundup(channels, chunk_width(tensor));
    if (readable)
        return CK_OK;
    const view padded = *tensor;
    CK_TRY(stage_scratch_like(on, &padded, tensor, err));
    if (padded.shape[CHANNELS] > channels)
        CK_TRY(stage_zero(on, tensor->address,
                          tensor_elements(RANK, padded.shape) * ck_type_size(padded.type), err));
    view to = *tensor;
    memcpy(to.shape, given.shape, sizeof to.shape);
    to.strides[FOLDED] = given.shape[CHANNELS];
    return stage_copy(on, &given, &to, err);
}

/* Windows of one tap each may be the rows of a plain matrix. */
static bool as_plain_matrix(const factors *both, view *a)
{
    view seen = both->x;
    seen.shape[X_GROUPS] = 1;
    for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
        const ir_sweep *sweep = &both->windows.sweeps[axis];
        if (sweep->window > 1 || has_padding(&both->windows, axis, seen.shape[X_SPACE + axis]) ||
            (both->windows.transposed && sweep->stride > 1))
            return false;
        seen.shape[X_SPACE + axis] = both->windows.places[axis];
        seen.strides[X_SPACE + axis] *= both->windows.places[axis] > 1 ? sweep->stride : 1;
    }
    return conv_flatten(&seen, FOLDED, a) && a->strides[0] >= a->shape[1];
}

bool conv_suits_gemm(const convolution *job)
{
    const int64_t *shape = job->filters.shape, channels = shape[CONV_CHANNELS];
    bool fits = !view_is_empty(&job->x) && (channels > 1 || shape[CONV_GROUPS] == 1) &&
                channels * shape[CONV_FILTERS] > FEW_WEIGHTS;
    double k = (double)roundup(channels, chunk_width(&job->x));
    for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
        const ir_sweep *sweep = &job->windows.sweeps[axis];
        k *= (double)sweep->window;
        fits &= MAX(job->x.shape[IR_IMAGE_SPACE + axis], job->windows.places[axis]) +
                    sweep->before + sweep->after + ir_sweep_reach(sweep) <
                ABI_WINDOWS_MAX_SIDE;
    }
    return fits && k < ABI_WINDOWS_MAX_SIDE;
}

ck_status conv_as_gemm(stage *on, const convolution *job, bool *done, ck_error *err)
{
    *done = conv_suits_gemm(job);
    if (!*done)
        return CK_OK;
    factors both = factors_of(job);
    fold_line(&both);
    if (job->readable_x->shape[X_GROUPS] != both.x.shape[X_GROUPS]) {
        *job->readable_x = both.x;
        CK_TRY(make_readable(on, job->readable_x, FOLDED, err));
    }
    both.x = *job->readable_x;
    CK_TRY(make_readable(on, &both.w, W_SPACE, err));

    const view *x = &both.x, *w = &both.w;
    const view b = {
        w->address,
        w->residence,
        w->type,
        2,
        {(int64_t)tensor_elements(RANK - W_SPACE, w->shape + W_SPACE), w->shape[CONV_FILTERS]},
        {1, w->strides[CONV_FILTERS]},
        w->strides[CONV_GROUPS]};
    view a;
    const bool is_plain = as_plain_matrix(&both, &a);
    if (!is_plain)
        a = (view){x->address,
                   x->residence,
                   x->type,
                   IMAGE_RANK,
                   {x->shape[0], x->shape[CHANNELS], x->shape[1], x->shape[2], x->shape[3]},
                   {x->strides[0], 1, x->strides[1], x->strides[2], x->strides[3]}};
    a.batch_stride = x->strides[X_GROUPS];
    conv_product product;
    conv_multiply(job, &a, &b, w->shape[CONV_GROUPS], &product);
    if (!is_plain)
        product.op.gemm.windows = both.windows;
    /* How k is split would depend on the size of the batch. */
    if (on->reproducible)
        product.op.gemm.schedule = CK_SCHEDULE_DATA_PARALLEL;
    return stage_step(on, &product.step, err);
}
