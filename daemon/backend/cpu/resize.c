/* Nearest and linear resizing: a pixel at a time where many channels lie together, and otherwise
 * along the rows of each channel. */
#include "daemon/backend/cpu/pixel.h"

#include <math.h>
#include <sys/param.h>

#define PIXEL_RUN 256 /* channels that are filtered at once */
#define FEW_CHANNELS 16
#define BAND_ROWS 64
#define BAND_COLUMNS 256
#define BAND_SPAN 2048 /* of x's columns */
#define ELEMENT_COST 4 /* in multiply-adds */

/* An element of x on one axis, and the share of the one after it. */
typedef struct source {
    int64_t index;
    double next;
} source;

static source source_of(const step *work, const view *x, int axis, int64_t place)
{
    const ck_resize_attributes *resize = &work->op->with.resize;
    const image_placement by = image_place(work, axis);
    const double scaled = ((double)place + by.shift) * by.times / by.over;
    const double at = fmin(fmax((resize->single_precision ? (float)scaled : scaled) + by.offset, 0),
                           (double)(x->shape[IR_IMAGE_SPACE + axis] - 1));
    if (resize->mode == CK_RESIZE_LINEAR)
        return (source){(int64_t)at, at - floor(at)};
    return (source){(int64_t)(resize->rounding == CK_RESIZE_HALF_UP     ? floor(at + 0.5)
                              : resize->rounding == CK_RESIZE_HALF_DOWN ? ceil(at - 0.5)
                              : resize->rounding == CK_RESIZE_FLOOR     ? floor(at)
                                                                        : ceil(at))};
}

WIDEST_VECTORS static void add_corner(double *restrict sums, const float *taps, int64_t count,
                                      double weight, bool is_first)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] = is_first ? weight * taps[i] : sums[i] + weight * taps[i];
}

static void resize_pixel(const step *work, const view *x, const view *result, const pixel *place)
{
    source sources[CK_MAX_SPACE];
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        sources[axis] = source_of(work, x, axis, place->at[axis]);
    const int64_t channels = x->shape[IR_IMAGE_CHANNELS];
    for (int64_t first = 0; first < channels; first += PIXEL_RUN) {
        const int64_t count = MIN(channels - first, PIXEL_RUN);
        double sums[PIXEL_RUN];
        float room[PIXEL_RUN];
        for (unsigned corner = 0; corner < 1u << CK_MAX_SPACE; corner++) {
            pixel from = {place->n};
            double weight = 1;
            for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
                const bool next = corner >> axis & 1u;
                from.at[axis] = sources[axis].index + next;
                weight *= next ? sources[axis].next : 1 - sources[axis].next;
            }
            if (weight == 0) /* it may lie outside x */
                continue;
            add_corner(sums, convert_floats_of(pixel_channels(x, from, first), count, room), count,
                       weight, corner == 0);
        }
        convert_from_doubles(pixel_channels(result, *place, first), sums, count);
    }
}

typedef struct resizing {
    const step *work;
    view x, result;
} resizing;

/* Some rows and columns of the result, and where they come from in any channel. */
typedef struct band {
    int64_t top, left;
    int rows, columns;
    source down[BAND_ROWS];
    int64_t first, span;       /* of the columns of x that it reads */
    int indices[BAND_COLUMNS]; /* among those */
    bool is_twofold;           /* they are 0, 0, 1, 1 and so on */
    double nexts[BAND_COLUMNS];
} band;

static void choose_columns(const resizing *job, band *it)
{
    const int64_t most = MIN(job->result.shape[4] - it->left, BAND_COLUMNS);
    it->first = source_of(job->work, &job->x, 2, it->left).index;
    it->span = 0;
    it->is_twofold = true;
    for (it->columns = 0; it->columns < most; it->columns++) {
        const source from = source_of(job->work, &job->x, 2, it->left + it->columns);
        const int64_t index = from.index - it->first;
        if (index < 0 || index + 2 > BAND_SPAN)
            break;
        it->indices[it->columns] = (int)index;
        it->is_twofold &= index == it->columns / 2;
        it->nexts[it->columns] = from.next;
        it->span = MAX(it->span, index + 1 + (from.next > 0));
    }
}

static void choose_rows(const resizing *job, band *it, int64_t top)
{
    it->top = top;
    it->rows = (int)MIN(job->result.shape[3] - top, BAND_ROWS);
    for (int row = 0; row < it->rows; row++)
        it->down[row] = source_of(job->work, &job->x, 1, top + row);
}

/* A row of x, once it is resized across. */
typedef struct stretched {
    int64_t depth, row; /* -1 if it holds none */
    union {
        float nearest[BAND_COLUMNS];
        double linear[BAND_COLUMNS];
    };
} stretched;

WIDEST_VECTORS static void stretch(stretched *restrict to, const band *it, const float *from,
                                   bool is_linear)
{
    if (is_linear) {
        for (int i = 0; i < it->columns; i++) {
            const double next = it->nexts[i], own = from[it->indices[i]];
            to->linear[i] = next > 0 ? (1 - next) * own + next * from[it->indices[i] + 1] : own;
        }
    } else if (it->is_twofold) {
        for (int64_t i = 0; i < it->span; i++)
            to->nearest[2 * i] = to->nearest[2 * i + 1] = from[i];
    } else {
        for (int i = 0; i < it->columns; i++)
            to->nearest[i] = from[it->indices[i]];
    }
}

WIDEST_VECTORS static void add_row(double *restrict sums, const double *row, int count,
                                   double weight, bool is_first)
{
    for (int i = 0; i < count; i++)
        sums[i] = is_first ? weight * row[i] : sums[i] + weight * row[i];
}

/* `place` is the band's corner in the result. */
static void resize_band(const resizing *job, const band *it, pixel place, int64_t channel)
{
    const bool is_linear = job->work->op->with.resize.mode == CK_RESIZE_LINEAR;
    const source deep = source_of(job->work, &job->x, 0, place.at[0]);
    float room[BAND_SPAN];
    stretched kept[2][2]; /* by the parity of their depth and row */
    for (int i = 0; i < 4; i++)
        kept[i / 2][i % 2].depth = kept[i / 2][i % 2].row = -1;
    line to = pixel_row(&job->result, place, channel);
    for (int i = 0; i < it->rows; i++, to.first += job->result.strides[3]) {
        const source down = it->down[i];
        double sums[BAND_COLUMNS];
        for (int behind = 0; behind <= (deep.next > 0); behind++) {
            for (int below = 0; below <= (down.next > 0); below++) {
                const int64_t depth = deep.index + behind, row = down.index + below;
                stretched *one = &kept[depth % 2][row % 2];
                if (one->depth != depth || one->row != row) {
                    const pixel from = {place.n, {depth, row, it->first}};
                    const line given = pixel_row(&job->x, from, channel);
                    stretch(one, it, convert_floats_of(given, it->span, room), is_linear);
                    one->depth = depth, one->row = row;
                }
                if (is_linear)
                    add_row(sums, one->linear, it->columns,
                            (behind ? deep.next : 1 - deep.next) *
                                (below ? down.next : 1 - down.next),
                            !behind && !below);
                else
                    convert_from_floats(to, one->nearest, it->columns);
            }
        }
        if (is_linear)
            convert_from_doubles(to, sums, it->columns);
    }
}

/* The items are each band of rows in every channel, depth and image. */
static void resize_bands(void *context, share part)
{
    const resizing *job = context;
    const int64_t *shape = job->result.shape, channels = shape[IR_IMAGE_CHANNELS];
    const int64_t planes = shape[IR_IMAGE_N] * shape[2] * channels;
    band it = {.top = -1};
    for (; it.left < shape[4]; it.left += it.columns) {
        choose_columns(job, &it);
        for (int64_t item = (int64_t)part.first; item < (int64_t)part.end; item++) {
            const int64_t top = item / planes * BAND_ROWS, sheet = item % planes / channels;
            if (top != it.top)
                choose_rows(job, &it, top);
            resize_band(job, &it, (pixel){sheet / shape[2], {sheet % shape[2], top, it.left}},
                        item % channels);
        }
    }
}

ck_status cpu_resize(const step *work, ck_error *err)
{
    (void)err;
    resizing job = {work, image_view(work->operands[0].parts), image_view(work->result.parts)};
    const int64_t *shape = job.result.shape;
    if (shape[IR_IMAGE_CHANNELS] >= FEW_CHANNELS && job.result.strides[IR_IMAGE_CHANNELS] == 1)
        pixel_each(work, resize_pixel);
    else if (!view_is_empty(&job.result))
        spread_loop(resize_bands, &job,
                    tensor_elements(3, shape) * (uint64_t)howmany(shape[3], BAND_ROWS),
                    (uint64_t)(MIN(shape[3], BAND_ROWS) * shape[4] * ELEMENT_COST));
    return CK_OK;
}
