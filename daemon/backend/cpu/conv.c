/* Convolution as GEMMs: a slab of pixels at a time has its windows laid out as rows. */
#include "daemon/backend/cpu/activation.h"
#include "daemon/backend/cpu/pixel.h"
#include "proto/error.h"
#include "proto/ir/rules.h"
#include "proto/spread.h"

#include <stdlib.h>
#include <sys/param.h>

#define SLAB_BYTES (8 << 20) /* unless one window is larger */
#define SLAB_ROWS 1024

typedef struct convolution {
    const step *work;
    view x, filters, result;
    ir_sweep sweeps[CK_MAX_SPACE];
    int64_t k, size;   /* the elements of a window, and the bytes of each */
    char *slab, *bank; /* room for the windows, and for one group's filters */
} convolution;

/* The element of x under a tap, on one axis; negative if there is none. */
static int64_t source_of(const convolution *it, int axis, int64_t place, int64_t tap)
{
    const ir_sweep *sweep = &it->sweeps[axis];
    int64_t source = place * sweep->stride - sweep->before + tap * sweep->dilation;
    if (it->work->op->with.conv.transposed) {
        const int64_t spread = place + sweep->before - tap * sweep->dilation;
        source = spread % sweep->stride ? -1 : spread / sweep->stride;
    }
    return source < it->x.shape[IR_IMAGE_SPACE + axis] ? source : -1;
}

static void gather_channels(char *to, line from, int64_t count, int64_t size)
{
    const char *first = (const char *)from.array + from.first * size;
    if (from.stride == 1)
        memcpy(to, first, (size_t)(count * size));
    for (int64_t i = 0; from.stride != 1 && i < count; i++) {
        if (size == 4)
            ((uint32_t *)to)[i] = ((const uint32_t *)first)[i * from.stride];
        else if (size == 2)
            ((uint16_t *)to)[i] = ((const uint16_t *)first)[i * from.stride];
        else
            to[i] = first[i * from.stride];
    }
}

static void gather_window(const convolution *it, int64_t group, pixel place, char *row)
{
    const int64_t *shape = it->filters.shape, channels = shape[5];
    pixel from = {place.n};
    for (int64_t d = 0; d < shape[2]; d++) {
        from.at[0] = source_of(it, 0, place.at[0], d);
        for (int64_t h = 0; h < shape[3]; h++) {
            from.at[1] = source_of(it, 1, place.at[1], h);
            for (int64_t w = 0; w < shape[4]; w++, row += channels * it->size) {
                from.at[2] = source_of(it, 2, place.at[2], w);
                if ((from.at[0] | from.at[1] | from.at[2]) < 0)
                    memset(row, 0, (size_t)(channels * it->size));
                else
                    gather_channels(row, pixel_channels(&it->x, from, group * channels), channels,
                                    it->size);
            }
        }
    }
}

static view matrix_at(line first, int64_t rows, int64_t columns, int64_t row_stride)
{
    return (view){.address =
                      (uintptr_t)first.array + (uint64_t)first.first * ck_type_size(first.type),
                  .type = first.type,
                  .rank = 2,
                  .shape = {rows, columns},
                  .strides = {row_stride, first.stride}};
}

/* A group's filters as [k, filters], where they lie if their taps and channels are in order. */
static view filters_of(const convolution *it, int64_t group)
{
    view from = it->filters, to = from;
    from.address += (uint64_t)(group * from.strides[0] * it->size);
    from.shape[0] = to.shape[0] = 1;
    bool ordered = true;
    int64_t stride = 1;
    for (int i = IMAGE_RANK; i > 0; stride *= to.shape[i--]) {
        to.strides[i] = stride;
        ordered &= i == 1 || from.shape[i] == 1 || from.strides[i] == stride;
    }
    to.address = (uintptr_t)it->bank;
    if (!ordered)
        cpu_copy(&from, &to);
    const view *used = ordered ? &from : &to;
    return matrix_at((line){cpu_pointer(used->address), from.type, 0, used->strides[1]}, it->k,
                     from.shape[1], 1);
}

/* A group's part of the bias or the scale, as one row. */
static view row_of(const operand *values, int64_t first, int64_t count)
{
    const view *all = values->parts;
    return values->count ? matrix_at((line){cpu_pointer(all->address), all->type,
                                            first * all->strides[0], all->strides[0]},
                                     1, count, 0)
                         : (view){0};
}

/* Computes a slab from pixel *done on. Each line of the result that it meets is a part of the GEMM.
 */
static ck_status convolve_slab(const convolution *it, int64_t group, const view *b,
                               int64_t most_rows, int64_t *done, ck_error *err)
{
    const operand *operands = it->work->operands;
    const bool adds = operands[CK_CONV_RESIDUAL].count;
    const view residual = adds ? image_view(operands[CK_CONV_RESIDUAL].parts) : it->result;
    const int64_t filters = b->shape[1], first = group * filters;
    const int64_t end = MIN(*done + most_rows, image_pixels(&it->result));
    view c[BATCH_MAX_RUNS], d[BATCH_MAX_RUNS];
    uint32_t parts = 0;
    int64_t rows = 0;
    for (; *done < end && parts < BATCH_MAX_RUNS; parts++) {
        pixel place = pixel_of(&it->result, *done);
        const int64_t count = MIN(end - *done, it->result.shape[4] - place.at[2]);
        c[parts] =
            matrix_at(pixel_channels(&residual, place, first), count, filters, residual.strides[4]);
        d[parts] = matrix_at(pixel_channels(&it->result, place, first), count, filters,
                             it->result.strides[4]);
        for (int64_t i = 0; i < count && it->k > 0; i++, place.at[2]++)
            gather_window(it, group, place, it->slab + (rows + i) * it->k * it->size);
        rows += count;
        *done += count;
    }

    const view a = matrix_at((line){it->slab, it->x.type, 0, 1}, rows, it->k, it->k);
    const view scale = row_of(&operands[CK_CONV_SCALE], first, filters);
    const view row = row_of(&operands[CK_CONV_BIAS], first, filters);
    const view bias = {row.address, .type = row.type, 1, {filters}, {row.strides[1]}};
    const ir_op product = {.kind = IR_GEMM,
                           .type = it->result.type,
                           .gemm = {1, adds, (ck_activation)it->work->op->with.conv.activation}};
    return cpu_gemm(&(step){&product,
                            {{&a, 1},
                             {b, 1},
                             {c, adds ? parts : 0},
                             {&bias, bias.type != 0},
                             [IR_GEMM_B_SCALE] = {&scale, scale.type != 0}},
                            .result = {d, parts}},
                    err);
}

static void add_tap(float *sums, line from, const float *weights, int64_t count)
{
    float tap[PIXEL_RUN];
    convert_to_floats(tap, from, count);
    for (int64_t i = 0; i < count; i++)
        sums[i] += tap[i] * weights[i];
}

/* Some channels of one pixel of a depthwise convolution. Its bank is [taps, channels], in fp32. */
static void filter_channels(const convolution *it, pixel place, int64_t first, int64_t count)
{
    static const float zero;
    const int64_t *shape = it->filters.shape;
    const float *weights = (const float *)it->bank + first;
    float sums[PIXEL_RUN] = {0};
    pixel from = {place.n};
    for (int64_t d = 0; d < shape[2]; d++) {
        from.at[0] = source_of(it, 0, place.at[0], d);
        for (int64_t h = 0; h < shape[3]; h++) {
            from.at[1] = source_of(it, 1, place.at[1], h);
            for (int64_t w = 0; w < shape[4]; w++, weights += shape[0]) {
                from.at[2] = source_of(it, 2, place.at[2], w);
                const bool is_padding = (from.at[0] | from.at[1] | from.at[2]) < 0;
                add_tap(sums,
                        is_padding ? (line){(void *)&zero, CK_F32}
                                   : pixel_channels(&it->x, from, first),
                        weights, count);
            }
        }
    }
    double values[PIXEL_RUN];
    const float *bias = weights; /* the bank's last row */
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)sums[i] + bias[i];
    activation_apply((ck_activation)it->work->op->with.conv.activation, values, count);
    convert_from_doubles(pixel_channels(&it->result, place, first), values, count);
}

static void filter_pixels(void *context, share part)
{
    const convolution *it = context;
    const int64_t channels = it->filters.shape[0];
    for (uint64_t index = part.first; index < part.end; index++)
        for (int64_t first = 0; first < channels; first += PIXEL_RUN)
            filter_channels(it, pixel_of(&it->result, (int64_t)index), first,
                            MIN(channels - first, PIXEL_RUN));
}

/* A GEMM for each channel would be all overhead. */
static bool is_depthwise(const convolution *it)
{
    const operand *operands = it->work->operands;
    return it->filters.shape[1] == 1 && it->filters.shape[5] == 1 && it->x.type != CK_I8 &&
           !operands[CK_CONV_RESIDUAL].count && !operands[CK_CONV_SCALE].count;
}

static ck_status convolve_depthwise(convolution *it, ck_error *err)
{
    const view *w = &it->filters, bias = row_of(&it->work->operands[CK_CONV_BIAS], 0, w->shape[0]);
    const int64_t channels = w->shape[0];
    float *bank = calloc((size_t)(it->k + 1), (size_t)channels * sizeof *bank);
    if (!bank)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a convolution's filters");
    for (int64_t tap = 0; tap < it->k; tap++) {
        const int64_t at = tap / w->shape[4] / w->shape[3] * w->strides[2] +
                           tap / w->shape[4] % w->shape[3] * w->strides[3] +
                           tap % w->shape[4] * w->strides[4];
        convert_to_floats(bank + tap * channels,
                          (line){cpu_pointer(w->address), w->type, at, w->strides[0]}, channels);
    }
    if (bias.type)
        convert_to_floats(bank + it->k * channels,
                          (line){cpu_pointer(bias.address), bias.type, 0, bias.strides[1]},
                          channels);
    it->bank = (char *)bank;
    spread_loop(filter_pixels, it, (uint64_t)image_pixels(&it->result),
                (uint64_t)(channels * it->k));
    free(bank);
    return CK_OK;
}

ck_status cpu_conv(const step *work, ck_error *err)
{
    if (view_is_empty(work->result.parts))
        return CK_OK;
    convolution it = {work, image_view(work->operands[CK_CONV_X].parts), image_filters(work),
                      image_view(work->result.parts)};
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        it.sweeps[axis] = image_sweep(work, axis);
    it.k = (int64_t)tensor_elements(IMAGE_RANK - 1, it.filters.shape + 2);
    it.size = (int64_t)ck_type_size(it.x.type);
    if (is_depthwise(&it))
        return convolve_depthwise(&it, err);
    const int64_t pixels = image_pixels(&it.result), row_bytes = MAX(it.k * it.size, 1);
    const int64_t rows = MIN(MAX(SLAB_BYTES / row_bytes, 1), MIN(pixels, SLAB_ROWS));
    const size_t bytes = (size_t)((rows + it.filters.shape[1]) * row_bytes);
    CK_TRY(cpu_check_room(1, bytes, err));
    it.slab = malloc(bytes);
    if (!it.slab)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %zu bytes of windows", bytes);
    it.bank = it.slab + rows * row_bytes;

    ck_status status = CK_OK;
    for (int64_t group = 0; group < it.filters.shape[0] && status == CK_OK; group++) {
        const view b = filters_of(&it, group);
        for (int64_t done = 0; done < pixels && status == CK_OK;)
            status = convolve_slab(&it, group, &b, rows, &done, err);
    }
    free(it.slab);
    return status;
}
