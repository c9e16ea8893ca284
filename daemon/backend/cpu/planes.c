/* A tile's part of x is copied with its padding, and sorted by the remainders of its rows and
 * columns modulo the strides. Each tap then meets consecutive floats, from one row into the next,
 * so the loops are long however short the rows. Results between the rows are dropped. */
#include "daemon/backend/cpu/planes.h"

#include "daemon/backend/cpu/pixel.h"

#include <sys/param.h>

#define FEW_CHANNELS 8 /* fewer are slow side by side, wherever they lie */
#define NARROWEST 10   /* result whose rows are worth copying one by one */
#define MOST_TAPS 256
#define TILE_BLOCKS 4
#define TILE_FLOATS 8192 /* of x */
#define LANES 16

enum { DOWN, ACROSS };

typedef struct tiling {
    view x, result;
    ir_sweep sweeps[2];
    int64_t tile[2];  /* of the result */
    int64_t reach[2]; /* the rows or columns of one remainder that a window adds to a tile's */
    int64_t pitch;    /* of those rows */
    int taps, offsets[MOST_TAPS + 1];
    float padding;
    plane_filter *filter;
    const void *context;
} tiling;

/* The floats with one remainder on each axis. */
static int64_t sheet_size(const tiling *it)
{
    return (it->tile[DOWN] + it->reach[DOWN]) * it->pitch;
}

/* False if not even one row of a tile fits. */
static bool choose_tile(tiling *it, const step *work)
{
    it->x = image_view(work->operands[0].parts);
    it->result = image_view(work->result.parts);
    for (int axis = DOWN; axis <= ACROSS; axis++) {
        const ir_sweep sweep = it->sweeps[axis] = image_sweep(work, 1 + axis);
        if (sweep.window < 1 || sweep.window > MOST_TAPS)
            return false;
        it->reach[axis] = (sweep.window - 1) * sweep.dilation / sweep.stride;
    }
    it->taps = (int)(it->sweeps[DOWN].window * it->sweeps[ACROSS].window);
    it->tile[ACROSS] = MIN(it->result.shape[4], VALUES_COUNT / it->sweeps[ACROSS].stride + 1);
    it->pitch = it->tile[ACROSS] + it->reach[ACROSS];
    const int64_t sheet_rows =
        TILE_FLOATS / it->sweeps[DOWN].stride / it->sweeps[ACROSS].stride / it->pitch;
    const int64_t most = MIN(sheet_rows - it->reach[DOWN], TILE_BLOCKS * VALUES_COUNT / it->pitch);
    if (most < 1 || it->taps > MOST_TAPS)
        return false;
    it->tile[DOWN] = howmany(it->result.shape[3], howmany(it->result.shape[3], most));
    return true;
}

bool planes_suit(const step *work)
{
    tiling it;
    const bool is_transposed = work->op->kind == CK_OP_CONV && work->op->with.conv.transposed;
    if (is_transposed || view_is_empty(work->operands[0].parts) ||
        view_is_empty(work->result.parts) || !choose_tile(&it, work))
        return false;
    const ir_sweep depth = image_sweep(work, 0);
    const bool is_flat = depth.window == 1 && depth.before == 0 && it.result.shape[2] == 1;
    const int64_t results = it.tile[DOWN] * it.tile[ACROSS];
    if (!is_flat || results < NARROWEST)
        return false;
    const int64_t copied = it.sweeps[DOWN].stride * it.sweeps[ACROSS].stride * sheet_size(&it);
    return it.x.shape[IR_IMAGE_CHANNELS] < FEW_CHANNELS ||
           (it.x.strides[4] == 1 && it.result.strides[4] == 1 && it.tile[ACROSS] >= NARROWEST &&
            copied <= results * it.taps);
}

/* Rows are short, so a call for each would cost more than the copy. The last piece overlaps. */
static inline void copy_row(float *restrict to, const float *restrict from, int64_t count)
{
    const int64_t piece = LANES / 2;
    for (int64_t i = 0; i < count - piece; i += piece)
        memcpy(to + i, from + i, piece * sizeof *to);
    memcpy(to + count - piece, from + count - piece, piece * sizeof *to);
}

static inline bool is_copied(line row, int64_t count)
{
    return row.type == CK_F32 && row.stride == 1 && count >= LANES / 2;
}

/* Copies what the tile at `place` reads, with its rows sorted but not yet its columns. */
static inline void load_tile(const tiling *it, pixel place, int64_t channel, float *to)
{
    const ir_sweep down = it->sweeps[DOWN], across = it->sweeps[ACROSS];
    const int64_t width = it->pitch * across.stride, rows = it->tile[DOWN] + it->reach[DOWN];
    const int64_t top = place.at[1] * down.stride - down.before, height = it->x.shape[3];
    const int64_t left = place.at[2] * across.stride - across.before;
    const int64_t first = MAX(left, 0), count = MIN(left + width, it->x.shape[4]) - first;
    const float padding = it->padding;
    for (int64_t i = 0; i < roundup(down.stride * rows * width, LANES) + PLANES_RUN; i++)
        to[i] = padding;
    if (count <= 0)
        return;
    const line start = pixel_row(&it->x, (pixel){place.n, {0, 0, first}}, channel);
    const int64_t apart = it->x.strides[3];
    for (int64_t remainder = 0; remainder < down.stride; remainder++) {
        for (int64_t row = 0; row < rows; row++, to += width) {
            const int64_t y = top + row * down.stride + remainder;
            if (y < 0 || y >= height)
                continue;
            const line from = {start.array, start.type, start.first + y * apart, start.stride};
            if (is_copied(start, count))
                copy_row(to + (first - left), (const float *)from.array + from.first, count);
            else
                convert_to_floats(to + (first - left), from, count);
        }
    }
}

static inline void store_tile(const tiling *it, line start, const float *from, int64_t rows,
                              int64_t columns)
{
    const int64_t apart = it->result.strides[3], pitch = it->pitch;
    for (int64_t row = 0; row < rows; row++, from += pitch) {
        const line to = {start.array, start.type, start.first + row * apart, start.stride};
        if (is_copied(start, columns))
            copy_row((float *)to.array + to.first, from, columns);
        else
            convert_from_floats(to, from, columns);
    }
}

static inline void sort_columns(float *restrict to, const float *from, int64_t stride,
                                int64_t count)
{
    for (int64_t remainder = 0; remainder < stride; remainder++)
        for (int64_t i = 0; i < count; i++)
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): load_tile() filled it
            to[remainder * count + i] = from[i * stride + remainder];
    memset(to + stride * count, 0, PLANES_RUN * sizeof *to);
}

WIDEST_VECTORS static void filter_tile(const tiling *it, pixel place, int64_t channel)
{
    _Alignas(64) float loaded[TILE_FLOATS + PLANES_RUN], sorted[TILE_FLOATS + PLANES_RUN];
    load_tile(it, place, channel, loaded);
    const int64_t stride = it->sweeps[ACROSS].stride;
    if (stride == 2) /* which vectorises as a constant */
        sort_columns(sorted, loaded, 2, it->sweeps[DOWN].stride * sheet_size(it));
    else if (stride > 2)
        sort_columns(sorted, loaded, stride, it->sweeps[DOWN].stride * sheet_size(it));

    const int64_t rows = MIN(it->tile[DOWN], it->result.shape[3] - place.at[1]);
    const int64_t columns = MIN(it->tile[ACROSS], it->result.shape[4] - place.at[2]);
    const int64_t count = roundup((rows - 1) * it->pitch + columns, PLANES_RUN);
    _Alignas(64) union {
        values blocks[TILE_BLOCKS];
        float floats[TILE_BLOCKS * VALUES_COUNT];
    } results;
    for (int64_t done = 0; done < count; done += VALUES_COUNT) {
        const plane_windows some = {channel, (stride == 1 ? loaded : sorted) + done, it->offsets,
                                    it->taps, (int)MIN(count - done, VALUES_COUNT)};
        it->filter(it->context, &some, (values *)(results.floats + done));
    }
    store_tile(it, pixel_row(&it->result, place, channel), results.floats, rows, columns);
}

/* The items are each channel's bands of tiles in turn. */
static void filter_bands(void *context, share part)
{
    const tiling *it = context;
    const int64_t *shape = it->result.shape, bands = howmany(shape[3], it->tile[DOWN]);
    for (int64_t item = (int64_t)part.first; item < (int64_t)part.end; item++) {
        const int64_t plane = item / bands;
        pixel place = {plane / shape[IR_IMAGE_CHANNELS], {0, item % bands * it->tile[DOWN]}};
        for (; place.at[2] < shape[4]; place.at[2] += it->tile[ACROSS])
            filter_tile(it, place, plane % shape[IR_IMAGE_CHANNELS]);
    }
}

void planes_filter(const step *work, float padding, plane_filter *filter, const void *context)
{
    tiling it = {.padding = padding, .filter = filter, .context = context};
    if (!choose_tile(&it, work))
        return;
    const ir_sweep *down = &it.sweeps[DOWN], *across = &it.sweeps[ACROSS];
    for (int tap = 0; tap < it.taps; tap++) {
        const int64_t row = tap / across->window * down->dilation;
        const int64_t column = tap % across->window * across->dilation;
        const int64_t sheet = column % across->stride * down->stride + row % down->stride;
        it.offsets[tap] = (int)(sheet * sheet_size(&it) + row / down->stride * it.pitch +
                                column / across->stride);
    }
    it.offsets[it.taps] = -1;
    const int64_t *shape = it.result.shape, planes = shape[IR_IMAGE_N] * shape[IR_IMAGE_CHANNELS];
    spread_loop(filter_bands, &it, (uint64_t)(planes * howmany(shape[3], it.tile[DOWN])),
                (uint64_t)(it.tile[DOWN] * shape[4] * it.taps));
}
