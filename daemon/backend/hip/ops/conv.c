/* Convolution. Every way computes a matrix of [places, filters], which is a channels-last result;
 * any other is copied from that. */
#include "daemon/backend/hip/ops/conv.h"

#include "daemon/backend/hip/copy.h"
#include "daemon/backend/phases.h"
#include "proto/error.h"
#include "proto/ir/tensor.h"

#define PHASE_COST 2e6 /* in multiply-adds of each processor, for the launches that it adds */
#define MOST_TOGETHER 8
#define SMALL_RESULT (1 << 23) /* elements, whose phases all stay in L2 */

/* Merges axes [first, end) into one of the matrix's. */
static bool merge_axes(const view *tensor, uint32_t first, uint32_t end, view *out, int axis)
{
    out->shape[axis] = out->strides[axis] = 1;
    for (uint32_t i = end; i-- > first;) {
        if (tensor->shape[i] == 1)
            continue;
        if (out->shape[axis] == 1)
            out->strides[axis] = tensor->strides[i];
        else if (tensor->strides[i] != out->strides[axis] * out->shape[axis])
            return false;
        out->shape[axis] *= tensor->shape[i];
    }
    return true;
}

bool conv_flatten(const view *tensor, uint32_t first_column, view *out)
{
    *out = (view){tensor->address, tensor->residence, tensor->type, 2};
    if (!merge_axes(tensor, 0, first_column, out, 0) ||
        !merge_axes(tensor, first_column, tensor->rank, out, 1))
        return false;
    if (out->shape[0] == 1)
        out->strides[0] = out->shape[1] * out->strides[1];
    return true;
}

static bool as_matrix(const view *image, view *out)
{
    view turned = *image;
    for (uint32_t i = 1; i < IMAGE_RANK; i++) {
        turned.shape[i] = image->shape[i % (IMAGE_RANK - 1) + 1];
        turned.strides[i] = image->strides[i % (IMAGE_RANK - 1) + 1];
    }
    return conv_flatten(&turned, IMAGE_RANK - 1, out) && out->strides[1] == 1;
}

ck_status conv_scratch_like(stage *on, const view *like, view *out, ck_error *err)
{
    CK_TRY(stage_scratch_like(on, like, out, err));
    const int64_t channels = like->shape[IR_IMAGE_CHANNELS];
    out->strides[IR_IMAGE_CHANNELS] = 1;
    for (uint32_t i = IR_IMAGE_SPACE; i < like->rank; i++)
        out->strides[i] *= channels;
    return CK_OK;
}

/* A group's columns of a matrix, which each layer moves on from. */
static view group_of(view all, int64_t groups)
{
    all.shape[all.rank - 1] /= groups;
    all.batch_stride = all.shape[all.rank - 1] * all.strides[all.rank - 1];
    return all;
}

void conv_multiply(const convolution *job, const view *a, const view *b, int64_t groups,
                   conv_product *out)
{
    const operand *bias = &job->work->operands[CK_CONV_BIAS];
    const operand *scale = &job->work->operands[CK_CONV_SCALE];
    const bool adds = job->work->operands[CK_CONV_RESIDUAL].count;
    *out = (conv_product){
        .step = {&out->op, .result = {&out->d, 1}, .repeats = groups - 1},
        .op = {.kind = IR_GEMM,
               .type = job->d.type,
               .gemm = {1, adds, (ck_activation)job->work->op->with.conv.activation}},
        .operands = {*a, *b},
        .d = group_of(job->d, groups),
    };
    if (adds)
        out->operands[IR_GEMM_C] = group_of(job->residual, groups);
    if (bias->count)
        out->operands[IR_GEMM_BIAS] = group_of(*bias->parts, groups);
    if (scale->count) {
        conv_flatten(scale->parts, 0, &out->operands[IR_GEMM_B_SCALE]);
        out->operands[IR_GEMM_B_SCALE] = group_of(out->operands[IR_GEMM_B_SCALE], groups);
    }
    for (int i = 0; i < IR_MAX_OPERANDS; i++)
        out->step.operands[i] = (operand){&out->operands[i], out->operands[i].type != 0};
}

static ck_status convolve(stage *on, const step *work, view *readable_x, ck_error *err)
{
    convolution job = {work, image_view(work->operands[CK_CONV_X].parts), image_filters(work),
                       .windows.transposed = work->op->with.conv.transposed,
                       .readable_x = readable_x};
    const view result = image_view(work->result.parts);
    for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
        job.windows.sweeps[axis] = image_sweep(work, axis);
        job.windows.places[axis] = result.shape[IR_IMAGE_SPACE + axis];
    }

    view moved;
    if (work->operands[CK_CONV_RESIDUAL].count) {
        const view residual = image_view(work->operands[CK_CONV_RESIDUAL].parts);
        if (!as_matrix(&residual, &job.residual)) {
            CK_TRY(conv_scratch_like(on, &residual, &moved, err));
            CK_TRY(stage_copy(on, &residual, &moved, err));
            as_matrix(&moved, &job.residual);
        }
    }
    const bool is_direct = as_matrix(&result, &job.d);
    if (!is_direct) {
        CK_TRY(conv_scratch_like(on, &result, &moved, err));
        as_matrix(&moved, &job.d);
    }

    static conv_way *const ways[] = {conv_depthwise, conv_stem, conv_merged, conv_as_gemm,
                                     conv_direct};
    bool done = false;
    for (size_t i = 0; !done && i < CK_COUNTOF(ways); i++)
        CK_TRY(ways[i](on, &job, &done, err));
    return is_direct ? CK_OK : stage_copy(on, &moved, &result, err);
}

/* One launch gathers the taps of all the phases that have several. */
static ck_status gather_taps(stage *on, phase *phases, uint32_t count, ck_error *err)
{
    view given[MOST_TOGETHER], dense[MOST_TOGETHER];
    uint32_t gathered = 0;
    for (phase *each = phases; each < phases + count; each++) {
        const view apart = each->w;
        view *w = &each->w;
        if (tensor_elements(w->rank - IR_IMAGE_SPACE, w->shape + IR_IMAGE_SPACE) == 1)
            continue;
        given[gathered] = view_distinct(w);
        CK_TRY(stage_mirror(on, &apart, w, err));
        dense[gathered++] = view_distinct(w);
    }
    return gathered ? copy_views(on, given, dense, gathered, err) : CK_OK;
}

/* Small phases take less time than launches do, so they share their copies. */
static ck_status convolve_together(stage *on, const step *work, uint32_t count, ck_error *err)
{
    phase phases[MOST_TOGETHER];
    view given[MOST_TOGETHER], dense[MOST_TOGETHER], readable_x = {0};
    for (uint32_t i = 0; i < count; i++) {
        given[i] = *phases_step(work, count, i, &phases[i])->result.parts;
        CK_TRY(conv_scratch_like(on, &given[i], &dense[i], err));
        phases[i].result = dense[i];
    }
    CK_TRY(gather_taps(on, phases, count, err));
    for (uint32_t i = 0; i < count; i++)
        CK_TRY(convolve(on, &phases[i].step, &readable_x, err));
    return copy_views(on, dense, given, count, err);
}

ck_status conv_run(stage *on, const step *work, ck_error *err)
{
    view readable_x = {0};
    const int64_t phases = phases_count(work, PHASE_COST * on->processors);
    const view *result = work->result.parts;
    if (phases > 1 && phases <= MOST_TOGETHER &&
        tensor_elements(result->rank, result->shape) <= SMALL_RESULT)
        return convolve_together(on, work, (uint32_t)phases, err);
    phase room;
    for (int64_t i = 0; i < phases; i++)
        CK_TRY(convolve(on, phases_step(work, phases, i, &room), &readable_x, err));
    return CK_OK;
}
