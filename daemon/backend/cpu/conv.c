/* Convolution as GEMMs: a slab of pixels at a time has its windows laid out as rows. */
#include "daemon/backend/cpu/planes.h"
#include "daemon/backend/cpu/window.h"
#include "daemon/backend/phases.h"
#include "daemon/fail.h"
#include "proto/number.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#define SLAB_BYTES (2 << 20) /* unless one window is larger */
#define SLAB_ROWS 512
#define GATHERED_TOGETHER 16 /* windows, whose rows stay in the cache meanwhile */
#define PHASE_COST 1e5       /* in multiply-adds */
#define FEWEST_ROWS 96       /* for a thread, which packs the filters again for each slab */

typedef struct convolution {
    window at;
    int64_t k, size; /* the elements of a window, and the bytes of each */
    int64_t rows;    /* of a slab */
    view filters;    /* with their taps and channels in order */
    bool is_direct;  /* x is already a matrix of the windows */
    atomic_bool lacked_memory;
} convolution;

/* The elements from each pixel to the next, or -1 unless that is the same throughout. */
static int64_t pitch_of(const view *image)
{
    static const int axes[] = {4, 3, 2, IR_IMAGE_N};
    int64_t pitch = 0, pixels = 1;
    for (size_t i = 0; i < CK_COUNTOF(axes); pixels *= image->shape[axes[i++]]) {
        pitch = pixels == 1 ? image->strides[axes[i]] : pitch;
        if (image->shape[axes[i]] > 1 && image->strides[axes[i]] != pitch * pixels)
            return -1;
    }
    return pixels == 1 ? 0 : pitch;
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

/* Whether neighbouring taps along the last axis can be read as one line. */
static bool taps_adjoin(const window *at)
{
    return at->sweeps[2].dilation == 1 && !at->work->op->with.conv.transposed &&
           at->x.strides[IR_IMAGE_CHANNELS] == 1 && at->x.strides[4] == at->filters.shape[5];
}

/* One line of taps, for `count` windows from `place` on. `from` is the line's first pixel in x. */
static void gather_taps(const convolution *it, line from, int64_t place, int64_t count, char *row)
{
    const window *at = &it->at;
    const int64_t width = at->filters.shape[4], channels = at->filters.shape[5];
    const int64_t size = it->size, tap_bytes = channels * size;
    const bool adjoin = taps_adjoin(at);
    for (const int64_t end = place + count; place < end; place++, row += it->k * size) {
        for (int64_t w = 0, taps; w < width; w += taps) {
            const int64_t source = window_source(at, 2, place, w);
            taps = source >= 0 && adjoin ? MIN(width - w, at->x.shape[4] - source) : 1;
            line pixels = from;
            pixels.first += source * at->x.strides[4];
            if (source < 0)
                memset(row + w * tap_bytes, 0, (size_t)tap_bytes);
            else
                gather_channels(row + w * tap_bytes, pixels, taps * channels, size);
        }
    }
}

/* The windows of `count` pixels along the last axis, which share their lines of x. */
static void gather_windows(const convolution *it, int64_t group, pixel place, int64_t count,
                           char *row)
{
    const window *at = &it->at;
    const int64_t *shape = at->filters.shape, line_bytes = shape[4] * shape[5] * it->size;
    pixel from = {place.n};
    for (int64_t d = 0; d < shape[2]; d++) {
        from.at[0] = window_source(at, 0, place.at[0], d);
        for (int64_t h = 0; h < shape[3]; h++, row += line_bytes) {
            from.at[1] = window_source(at, 1, place.at[1], h);
            const bool is_padding = (from.at[0] | from.at[1]) < 0;
            if (!is_padding)
                gather_taps(it, pixel_channels(&at->x, from, group * shape[5]), place.at[2], count,
                            row);
            for (int64_t i = 0; is_padding && i < count; i++)
                memset(row + i * it->k * it->size, 0, (size_t)line_bytes);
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

/* Makes the strides dense, and says whether the taps and channels were in that order already. */
static bool order_filters(view *filters)
{
    bool were_ordered = true;
    int64_t stride = 1;
    for (int i = IMAGE_RANK; i >= 0; stride *= filters->shape[i--]) {
        were_ordered &= i <= 1 || filters->shape[i] == 1 || filters->strides[i] == stride;
        filters->strides[i] = stride;
    }
    return were_ordered;
}

/* A group's part of the bias or the scale, as one row. */
static view row_of(const operand *vector, int64_t first, int64_t count)
{
    const view *all = vector->parts;
    return vector->count ? matrix_at((line){cpu_pointer(all->address), all->type,
                                            first * all->strides[0], all->strides[0]},
                                     1, count, 0)
                         : (view){0};
}

/* Computes pixels from *done on. Unless they are evenly spaced, each line of the result that it
 * meets is a part of the GEMM. */
static ck_status convolve_slab(const convolution *it, int64_t group, char *slab, int64_t *done,
                               int64_t end)
{
    const window *at = &it->at;
    const operand *operands = at->work->operands;
    const bool adds = operands[CK_CONV_RESIDUAL].count;
    const view residual = adds ? image_view(operands[CK_CONV_RESIDUAL].parts) : at->result;
    const int64_t filters = it->filters.shape[1], first = group * filters, start = *done;
    const int64_t c_pitch = pitch_of(&residual), d_pitch = pitch_of(&at->result);
    const bool is_even = c_pitch >= 0 && d_pitch >= 0;
    view c[BATCH_MAX_RUNS], d[BATCH_MAX_RUNS];
    uint32_t parts = 0;
    for (int64_t count; *done < end && parts < BATCH_MAX_RUNS; parts++, *done += count) {
        const pixel place = pixel_of(&at->result, *done);
        count = is_even ? end - *done : MIN(end - *done, at->result.shape[4] - place.at[2]);
        c[parts] = matrix_at(pixel_channels(&residual, place, first), count, filters,
                             is_even ? c_pitch : residual.strides[4]);
        d[parts] = matrix_at(pixel_channels(&at->result, place, first), count, filters,
                             is_even ? d_pitch : at->result.strides[4]);
    }

    const int64_t rows = *done - start;
    const pixel place = pixel_of(&at->result, start);
    const view a = it->is_direct ? matrix_at(pixel_channels(&at->x, place, group * it->k), rows,
                                             it->k, pitch_of(&at->x))
                                 : matrix_at((line){slab, at->x.type, 0, 1}, rows, it->k, it->k);
    for (int64_t i = 0, count; !it->is_direct && it->k > 0 && i < rows; i += count) {
        const pixel next = pixel_of(&at->result, start + i);
        count = MIN(MIN(rows - i, at->result.shape[4] - next.at[2]), GATHERED_TOGETHER);
        gather_windows(it, group, next, count, slab + i * it->k * it->size);
    }
    const view b =
        matrix_at(line_of(&it->filters, group * it->filters.strides[0], 1), it->k, filters, 1);
    const view scale = row_of(&operands[CK_CONV_SCALE], first, filters);
    const view row = row_of(&operands[CK_CONV_BIAS], first, filters);
    const view bias = {row.address, .type = row.type, 1, {filters}, {row.strides[1]}};
    const ir_op product = {.kind = IR_GEMM,
                           .type = at->result.type,
                           .gemm = {1, adds, (ck_activation)at->work->op->with.conv.activation}};
    return cpu_gemm(&(step){&product,
                            {{&a, 1},
                             {&b, 1},
                             {c, adds ? parts : 0},
                             {&bias, bias.type != 0},
                             [IR_GEMM_B_SCALE] = {&scale, scale.type != 0}},
                            .result = {d, parts}},
                    NULL);
}

/* The items are each group's pixels in turn. */
static void convolve_share(void *context, share part)
{
    convolution *it = context;
    const int64_t pixels = image_pixels(&it->at.result);
    char *slab = malloc(it->is_direct ? 1 : (size_t)MAX(it->rows * it->k * it->size, 1));
    ck_status status = slab ? CK_OK : CK_ERR_NO_MEMORY;
    for (int64_t item = (int64_t)part.first; item < (int64_t)part.end && status == CK_OK;) {
        const int64_t group = item / pixels;
        int64_t done = item % pixels;
        const int64_t left = MIN((int64_t)part.end - item, pixels - done);
        status =
            convolve_slab(it, group, slab, &done, done + howmany(left, howmany(left, it->rows)));
        item = group * pixels + done;
    }
    if (status != CK_OK)
        it->lacked_memory = true;
    free(slab);
}

static bool is_depthwise(const window *at)
{
    const operand *operands = at->work->operands;
    return at->filters.shape[1] == 1 && at->filters.shape[5] == 1 && at->x.type != CK_I8 &&
           number_is_float(at->result.type) && !operands[CK_CONV_RESIDUAL].count &&
           !operands[CK_CONV_SCALE].count;
}

/* Whether each window is the one pixel at its own place. */
static bool is_pointwise(const window *at)
{
    bool is_so = at->taps == 1 && !view_is_empty(&at->x);
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        is_so &= at->sweeps[axis].stride == 1 && at->sweeps[axis].before == 0 &&
                 at->x.shape[IR_IMAGE_SPACE + axis] == at->result.shape[IR_IMAGE_SPACE + axis];
    return is_so;
}

static ck_status convolve(const step *work, ck_error *err)
{
    convolution it = {window_of(work)};
    const window *at = &it.at;
    if (is_depthwise(at))
        return depthwise_convolve(at, err);
    it.k = at->taps * at->filters.shape[5];
    it.size = (int64_t)ck_type_size(at->x.type);
    it.is_direct = is_pointwise(at) && pitch_of(&at->x) >= 0;
    const int64_t items = at->filters.shape[0] * image_pixels(&at->result);
    const int64_t row_bytes = MAX(it.k * it.size, 1), filters = at->result.shape[IR_IMAGE_CHANNELS];
    it.rows = MIN(MAX(SLAB_BYTES / row_bytes, 1), MIN(items, SLAB_ROWS));
    const uint64_t cost = (uint64_t)((it.k + 1) * at->filters.shape[1]);
    const int64_t threads = spread_shares((uint64_t)items, cost);
    CK_TRY(cpu_check_room((uint64_t)(threads * it.rows + filters), (uint64_t)row_bytes, err));

    it.filters = at->filters;
    char *bank = NULL;
    if (order_filters(&it.filters)) {
        it.filters = at->filters;
    } else {
        if (!(bank = malloc((size_t)(filters * row_bytes))))
            return fail_no_host_memory(err);
        it.filters.address = (uintptr_t)bank;
        cpu_copy(&at->filters, &it.filters);
    }
    if (items >= threads * FEWEST_ROWS)
        spread_loop(convolve_share, &it, (uint64_t)items, cost);
    else /* its GEMMs share out the filters instead */
        convolve_share(&it, (share){.end = (uint64_t)items});
    free(bank);
    return it.lacked_memory ? fail_no_host_memory(err) : CK_OK;
}

static ck_status convolve_phases(const step *work, ck_error *err)
{
    const int64_t phases = phases_count(work, PHASE_COST);
    phase room;
    for (int64_t i = 0; i < phases; i++)
        CK_TRY(convolve(phases_step(work, phases, i, &room), err));
    return CK_OK;
}

ck_status cpu_conv(const step *work, ck_error *err)
{
    if (view_is_empty(work->result.parts))
        return CK_OK;
    const window at = window_of(work);
    return is_depthwise(&at) && planes_suit(work) ? depthwise_convolve(&at, err)
                                                  : pixel_channels_last(work, convolve_phases, err);
}
