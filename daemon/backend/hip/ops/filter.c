#include "daemon/backend/hip/ops/filter.h"

#include <sys/param.h>

#define BLOCKS_PER_PROCESSOR 256 /* past which threads take several items */

/* Neither side of a run is more than a chunk, and bytes leave registers for only eight floats. */
static int width_of(ck_type x, ck_type result)
{
    return ABI_CHUNK_BYTES / (int)MAX(MAX(ck_type_size(x), ck_type_size(result)), 2);
}

size_t filter_specs(spec_kind kind, ck_type x, ck_type result, kernel_spec out[2])
{
    for (int i = 0; i < 2; i++)
        out[i] = (kernel_spec){(int)kind,
                               FILTER_THREADS,
                               ABI_CHUNK_BYTES,
                               (int)x,
                               (int)result,
                               .tile.resident = 2,
                               .detail[FILTER_WIDTH] = i ? width_of(x, result) : 1};
    return 2;
}

/* Returns whether its channels lie in aligned runs, in images that are not too large for those. */
static bool describe_image(const view *image, int width, abi_image *out)
{
    const int64_t *strides = image->strides;
    *out =
        (abi_image){image->address, strides[0], strides[1], {strides[2], strides[3], strides[4]}};
    bool has_runs = image->address % ((uint64_t)width * ck_type_size(image->type)) == 0 &&
                    strides[IR_IMAGE_CHANNELS] == 1 && image->shape[IR_IMAGE_CHANNELS] % width == 0;
    int64_t extent = 0;
    for (int i = 0; i < IMAGE_RANK; i++) {
        has_runs &= i == IR_IMAGE_CHANNELS || image->shape[i] == 1 || strides[i] % width == 0;
        extent += i >= IR_IMAGE_SPACE && image->shape[i] > 1
                      ? (image->shape[i] - 1) * MAX(strides[i], 1)
                      : 0;
    }
    return has_runs && extent < ABI_ITEMS_NARROW;
}

int filter_describe(const step *work, abi_image *x, abi_image *result, abi_items *items)
{
    const view from = image_view(work->operands[0].parts), to = image_view(work->result.parts);
    const int width = width_of(from.type, to.type);
    const int has_runs =
        describe_image(&from, width, x) + describe_image(&to, width, result) == 2 &&
        image_pixels(&to) * to.shape[IR_IMAGE_CHANNELS] / width < ABI_ITEMS_NARROW;
    items->runs = to.shape[IR_IMAGE_CHANNELS] / (has_runs ? width : 1);
    items->count = image_pixels(&to) * items->runs;
    memcpy(items->places, to.shape + IR_IMAGE_SPACE, sizeof items->places);
    /* Threads follow the result, unless it has only one place in a line. */
    const view *leader = to.shape[IMAGE_RANK - 1] > 1 ? &to : &from;
    items->runs_first = leader->strides[IR_IMAGE_CHANNELS] < leader->strides[IMAGE_RANK - 1];
    return has_runs;
}

uint32_t filter_blocks(const stage *on, int64_t threads)
{
    return (uint32_t)MIN(howmany(threads, FILTER_THREADS),
                         (int64_t)on->processors * BLOCKS_PER_PROCESSOR);
}

void filter_name(const char *op, const kernel_spec *spec, FILE *out)
{
    fprintf(out, "%s_%s_to%s_by%d", op, ck_type_name((ck_type)spec->type),
            ck_type_name((ck_type)spec->b_type), spec->detail[FILTER_WIDTH]);
}

void filter_configure(const kernel_spec *spec, FILE *out)
{
    source_type(out, "element", spec->type);
    source_type(out, "result", spec->b_type);
    source_constant(out, "threads", spec->threads);
    source_constant(out, "width", spec->detail[FILTER_WIDTH]);
}

ck_status filter_check(trial *data, const kernel_spec *spec, const ir_op *op, int64_t rows,
                       int64_t cols, ck_error *err)
{
    static const uint8_t channels_last[] = {0, 2, 3, 1};
    const int64_t channels = 3 * (int64_t)spec->detail[FILTER_WIDTH];
    const view x =
        trial_tensor(data, (ck_type)spec->type, 4, (int64_t[]){2, channels, 11, 13}, channels_last);
    const view result = trial_tensor(data, (ck_type)spec->b_type, 4,
                                     (int64_t[]){2, channels, rows, cols}, channels_last);
    return trial_compare(data, &(step){op, {{&x, 1}}, .result = {&result, 1}},
                         family_runner(op->kind)->run, 0x1p-7, err);
}
