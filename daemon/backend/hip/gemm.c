#include "daemon/backend/hip/gemm.h"

#include "proto/error.h"

#include <sys/param.h>

#define TENSOR_MAP_MAX_STRIDE (1ll << 39) /* bytes */

_Static_assert((int)ABI_RELU == CK_RELU && (int)ABI_GELU == CK_GELU &&
                   (int)ABI_GELU_TANH == CK_GELU_TANH && (int)ABI_SILU == CK_SILU &&
                   (int)ABI_SIGMOID == CK_SIGMOID && (int)ABI_TANH == CK_TANH,
               "kernels number activations as the API does");

/* Whether lines along `axis` are contiguous, start on chunks and do not overlap. If so, *pitch is
 * the distance between them; an axis of one element may have any stride. */
static bool has_lines(const view *matrix, int axis, abi_size *pitch)
{
    const int64_t size = (int64_t)ck_type_size(matrix->type), width = ABI_CHUNK_BYTES / size;
    const int64_t length = matrix->shape[axis];
    *pitch = matrix->shape[!axis] > 1 ? matrix->strides[!axis] : roundup(length, width);
    return length > 0 && matrix->shape[!axis] > 0 && (length == 1 || matrix->strides[axis] == 1) &&
           matrix->address % ABI_CHUNK_BYTES == 0 && *pitch % width == 0 && *pitch >= length &&
           *pitch < TENSOR_MAP_MAX_STRIDE / size;
}

/* The operand as [rows, k]. */
static int describe_operand(const view *matrix, int k_axis, abi_matrix *out)
{
    abi_size pitch;
    if (has_lines(matrix, k_axis, &pitch)) {
        *out = (abi_matrix){matrix->address, pitch, 1};
        return ABI_K_MAJOR;
    }
    if (has_lines(matrix, !k_axis, &pitch)) {
        *out = (abi_matrix){matrix->address, 1, pitch};
        return ABI_MN_MAJOR;
    }
    *out = (abi_matrix){matrix->address, matrix->strides[!k_axis], matrix->strides[k_axis]};
    return ABI_STRIDED;
}

int gemm_layout(const view *matrix, int k_axis)
{
    abi_matrix unused;
    return describe_operand(matrix, k_axis, &unused);
}

static int form_of(const view *tensor, ck_type element)
{
    return !tensor ? ABI_ABSENT : tensor->type == element ? ABI_NARROW : ABI_WIDE;
}

static abi_matrix matrix_of(const view *matrix, bool turned)
{
    return (abi_matrix){matrix->address, matrix->strides[turned], matrix->strides[!turned]};
}

static void describe_scattered(abi_gemm *args, const operand *d)
{
    uint32_t rows = 0;
    args->d = (abi_matrix){.col_stride = 1};
    args->d_aligned = true;
    for (const view *part = d->parts; part < d->parts + d->count; part++) {
        const uint64_t pitch = (uint64_t)part->strides[0] * ck_type_size(part->type);
        for (int64_t row = 0; row < part->shape[0]; row++, rows++) {
            args->d_rows[rows] = part->address + (uint64_t)row * pitch;
            args->d_aligned &= args->d_rows[rows] % ABI_CHUNK_BYTES == 0;
        }
    }
}

gemm_problem gemm_describe(queue *launches, const gemm_call *call)
{
    abi_gemm *args = &launches->args.gemm;
    const view *d = call->d.parts;
    const ck_type type = call->a->type;
    args->d_scattered = call->d.count > 1;
    const bool turned = !args->d_scattered && d->shape[0] > 1 &&
                        (d->shape[1] == 1 || d->strides[0] < d->strides[1]);

    gemm_problem problem = {
        .m = args->m = turned ? call->b->shape[1] : call->a->shape[0],
        .n = args->n = turned ? call->a->shape[0] : call->b->shape[1],
        .k = args->k = call->a->shape[1],
        .type = (int)type,
        .a_layout = describe_operand(turned ? call->b : call->a, !turned, &args->a),
        .b_layout = describe_operand(turned ? call->a : call->b, turned, &args->b),
        .fusion = {.activation = (int)call->attributes->activation,
                   .c = form_of(call->c, type),
                   .bias = form_of(call->bias, type),
                   .d = form_of(d, type),
                   .bias_by_row = call->bias && turned},
        .on_host = call->a->residence == RESIDES_HOST || call->b->residence == RESIDES_HOST,
    };
    args->fusion = problem.fusion;
    args->alpha = (float)call->attributes->alpha;
    args->beta = (float)call->attributes->beta;
    if (call->c)
        args->c = matrix_of(call->c, turned);
    if (call->bias) {
        args->bias = call->bias->address;
        args->bias_stride = call->bias->strides[0];
    }
    if (args->d_scattered) {
        describe_scattered(args, &call->d);
        return problem;
    }
    abi_size pitch;
    args->d = matrix_of(d, turned);
    args->d_aligned = has_lines(d, !turned, &pitch);
    if (args->d_aligned)
        args->d.row_stride = pitch;
    /* The copy engine writes whole chunks, even where one passes the end of a row. */
    problem.boxable_result = args->d_aligned && d->type == type && d->residence != RESIDES_HOST &&
                             problem.n * (int64_t)ck_type_size(type) % ABI_CHUNK_BYTES == 0;
    return problem;
}

uint64_t gemm_partials_bytes(const kernel_spec *spec, const abi_schedule *schedule)
{
    const tile_shape *tile = &spec->tile;
    const uint64_t values = (uint64_t)tile->rows * (uint64_t)(tile->cols * tile_cluster(tile));
    return schedule->split_tiles ? 2 * values * sizeof(float) * schedule->workers : 0;
}

/* A matrix of `lines` lines of `length` elements, in boxes of `box_lines` lines. */
static ck_status encode(const queue *launches, const kernel_spec *spec, abi_address address,
                        abi_size length, abi_size lines, abi_size pitch, int box_lines,
                        abi_tensor_map *out, ck_error *err)
{
    const uint32_t size = (uint32_t)ck_type_size((ck_type)spec->type);
    const driver_tensor_map map = {
        .address = address,
        .element_bytes = size,
        .shape = {(uint64_t)length, (uint64_t)lines, 1},
        .stride_bytes = {(uint64_t)pitch * size, (uint64_t)pitch * size},
        .box = {ABI_BOX_BYTES / size, (uint32_t)box_lines, 1},
    };
    return launches->gpu->vendor.driver->encode_tensor_map(&map, out, err);
}

static ck_status encode_operand(const queue *launches, const kernel_spec *spec,
                                const abi_matrix *matrix, abi_size rows, int layout, int tile_rows,
                                int sharers, abi_tensor_map *out, ck_error *err)
{
    const abi_size k = launches->args.gemm.k;
    if (layout == ABI_K_MAJOR)
        return encode(launches, spec, matrix->address, k, rows, matrix->row_stride,
                      tile_rows / ABI_K_MAJOR_BOXES(tile_rows, sharers), out, err);
    return encode(launches, spec, matrix->address, rows, k, matrix->col_stride,
                  tile_span(&spec->tile, (ck_type)spec->type) / sharers, out, err);
}

static ck_status encode_maps(queue *launches, const kernel_spec *spec, ck_error *err)
{
    abi_gemm *args = &launches->args.gemm;
    const tile_shape *tile = &spec->tile;
    CK_TRY(encode_operand(launches, spec, &args->a, args->m, spec->a_layout, tile->rows,
                          tile->cluster_across, &args->a_map, err));
    CK_TRY(encode_operand(launches, spec, &args->b, args->n, spec->b_layout, tile->cols,
                          tile->cluster_down, &args->b_map, err));
    if (!spec->boxed_result)
        return CK_OK;
    return encode(launches, spec, args->d.address, args->n, args->m, args->d.row_stride,
                  ABI_STORE_ROWS, &args->d_map, err);
}

ck_status gemm_launch(queue *launches, const kernel *code, const abi_schedule *schedule,
                      uint64_t partials, ck_error *err)
{
    abi_gemm *args = &launches->args.gemm;
    args->schedule = *schedule;
    args->schedule.partials = partials;
    args->schedule.arrivals = queue_schedule_counters(launches);
    if (code->spec.kind == SPEC_HOPPER)
        CK_TRY(encode_maps(launches, &code->spec, err));
    queue_hold(launches, code, schedule->workers * (uint32_t)tile_cluster(&code->spec.tile));
    return CK_OK;
}
