#include "daemon/backend/hip/gemm_run.h"

#include "daemon/backend/hip/copy.h"
#include "daemon/backend/hip/im2col.h"
#include "proto/error.h"

#include <sys/param.h>

#define CONVERT_BLOCKS_PER_PROCESSOR 64 /* past which blocks take several patches */
#define FEW_ROWS 64
#define EARLY_STEPS 4
#define EARLY_PART_STEPS 32
#define KEPT_BYTES 24e6 /* half of Hopper's L2 */

typedef struct scratch_range {
    uint64_t start, bytes;
} scratch_range;

static view view_of(const matrix *source, int64_t layers, uint64_t scratch)
{
    const abi_matrix at = matrix_placed(source, scratch);
    return (view){.address = at.address,
                  .type = source->type,
                  .rank = layers > 1 ? 3 : 2,
                  .shape = {source->rows, source->cols, layers},
                  .strides = {at.row_stride, at.col_stride, at.layer_stride}};
}

static ck_status move(const gemm_tools *tools, const gemm_move *job, int64_t layers,
                      uint64_t scratch, bool out, ck_error *err)
{
    layers = job->packed.at.layer_stride ? layers : 1;
    const view whole = view_of(&job->outer, layers, scratch);
    const view *outer = job->parts ? job->parts->parts : &whole;
    const uint32_t count = job->parts ? job->parts->count : 1;
    view slices[BATCH_MAX_RUNS], rest = view_of(&job->packed, layers, scratch);
    for (uint32_t i = 0; i < count; i++) {
        slices[i] = rest;
        slices[i].shape[0] = outer[i].shape[0];
        rest.address += (uint64_t)(outer[i].shape[0] * rest.strides[0]) * ck_type_size(rest.type);
    }
    return copy_launch(tools->queue, tools->copy, out ? slices : outer, out ? outer : slices, count,
                       true, err);
}

ck_status gemm_convert(const gemm_tools *tools, const gemm_conversion *job, int64_t layers,
                       uint64_t scratch, ck_error *err)
{
    if (job->from.cols == 0)
        return CK_OK;
    CK_TRY(queue_flush(tools->queue, err));
    abi_convert *args = &tools->queue->args.convert;
    args->from = matrix_placed(&job->from, scratch);
    args->to = matrix_placed(&job->to, scratch);
    args->scales = gemm_scales_placed(&job->scales, scratch);
    args->layers = job->to.at.layer_stride ? layers : 1;
    args->rows = job->from.rows;
    args->k = job->from.cols;
    args->from_type = (int)job->from.type;
    args->to_type = (int)job->to.type;
    args->split = job->split;
    const int64_t patches =
        args->layers * howmany(args->rows, ABI_CONVERT_ROWS) * howmany(args->k, ABI_CONVERT_SPAN);
    const int64_t most =
        (int64_t)tools->queue->gpu->properties.processors * CONVERT_BLOCKS_PER_PROCESSOR;
    queue_hold(tools->queue, tools->convert, (uint32_t)MIN(patches, most));
    return CK_OK;
}

/* Maps a matrix whose rows are contiguous, in boxes of `box_rows`. */
static ck_status encode(const queue *launches, abi_matrix at, abi_size rows, abi_size cols,
                        int type, int box_rows, abi_tensor_map *out, ck_error *err)
{
    const uint32_t size = (uint32_t)ck_type_size((ck_type)type);
    const driver_tensor_map map = {
        .address = at.address,
        .element_bytes = size,
        .shape = {(uint64_t)cols, (uint64_t)rows,
                  at.layer_stride ? launches->args.gemm.schedule.layers : 1},
        .stride_bytes = {(uint64_t)at.row_stride * size,
                         (uint64_t)(at.layer_stride ? at.layer_stride : at.row_stride) * size},
        .box = {ABI_BOX_BYTES / size, (uint32_t)box_rows, 1},
    };
    return launches->gpu->vendor.driver->encode_tensor_map(&map, out, err);
}

/* A map that no tile uses is a copy of the other, since kernels prefetch both. */
static ck_status encode_operand(const queue *launches, const kernel_spec *spec, bool is_b,
                                const scratch_range *scratch, abi_tensor_map maps[2], ck_error *err)
{
    const abi_gemm *args = &launches->args.gemm;
    const int tile_rows = is_b ? spec->tile.cols : spec->tile.rows;
    const int sharers = is_b ? spec->tile.cluster_down : spec->tile.cluster_across;
    const abi_size outer = is_b ? args->n : args->m;
    abi_matrix at = is_b ? args->b : args->a;
    if ((is_b ? spec->b_layout : spec->a_layout) == ABI_MN_MAJOR) {
        at.row_stride = at.col_stride;
        /* The copy engine is slow to make up the ends of lines, and our own padding does as well.
         */
        const int line = tile_span(&spec->tile, (ck_type)spec->type);
        const bool ours = at.address - scratch->start < scratch->bytes;
        const abi_size length = ours ? MIN(roundup(outer, line), at.row_stride) : outer;
        CK_TRY(encode(launches, at, args->k, length, spec->type, line / sharers, maps, err));
        maps[1] = maps[0];
        return CK_OK;
    }
    const bool nibbles = is_b && spec->b_type == CK_I4;
    at.row_stride >>= nibbles;
    at.layer_stride >>= nibbles;
    const int boxes = ABI_K_MAJOR_BOXES(tile_rows, sharers);
    const int first = (int)MIN(outer, tile_rows), last = (int)((outer - 1) % tile_rows + 1);
    for (int i = 0; i < 2; i++) {
        if (i == 1 && last == first)
            maps[1] = maps[0];
        else if (!is_b && spec->a_layout == ABI_WINDOWS)
            CK_TRY(im2col_encode(launches->gpu, args, (ck_type)spec->type,
                                 ABI_BOX_ROWS(i ? last : first, boxes), &maps[i], err));
        else
            CK_TRY(encode(launches, at, outer, args->k >> nibbles, nibbles ? CK_I8 : spec->type,
                          ABI_BOX_ROWS(i ? last : first, boxes), &maps[i], err));
    }
    return CK_OK;
}

static ck_status encode_maps(queue *launches, const kernel_spec *spec, const scratch_range *scratch,
                             ck_error *err)
{
    abi_gemm *args = &launches->args.gemm;
    CK_TRY(encode_operand(launches, spec, false, scratch, args->a_maps, err));
    CK_TRY(encode_operand(launches, spec, true, scratch, args->b_maps, err));
    if (spec->exit != ABI_EXIT_ENGINE)
        return CK_OK;
    if (spec->lined_term)
        CK_TRY(encode(launches, args->terms[spec->lined_term - 1], args->m, args->n, args->fusion.d,
                      ABI_TERM_ROWS, &args->term_map, err));
    return encode(launches, args->d, args->m, args->n, args->fusion.d, ABI_STORE_ROWS, &args->d_map,
                  err);
}

/* The b that the kernel sees. */
static const matrix *right_of(const gemm_plan *plan)
{
    return gemm_is_turned(&plan->call) ? &plan->call.a : &plan->call.b;
}

/* With few rows, b's bytes are the whole cost, and memory idles between two kernels. It does so for
 * longer while a is being gathered. */
static unsigned early_steps(const gemm_plan *plan, const kernel_spec *spec)
{
    if (spec->tile.cluster_deep && right_of(plan)->residence == RESIDES_CONSTANT)
        return EARLY_PART_STEPS;
    if (plan->problem.m > FEW_ROWS)
        return 0;
    const bool gathers = plan->move_count > 0 && right_of(plan)->residence != RESIDES_SCRATCH;
    return gathers && spec->tile.swapped ? (unsigned)spec->tile.stages : EARLY_STEPS;
}

/* A constant weight too large for L2 will be read again by the next batch. If most of it passes
 * through without displacing anything, the rest is still there then. */
static unsigned passing_steps(const gemm_plan *plan, const abi_schedule *schedule)
{
    const matrix *b = right_of(plan);
    const double bytes = (double)b->rows * (double)b->cols * (double)ck_type_bits(b->type) / 8;
    const bool streams =
        b->residence == RESIDES_CONSTANT && schedule->tile_rows == 1 && bytes > KEPT_BYTES;
    return streams ? (unsigned)(schedule->steps * (1 - KEPT_BYTES / bytes)) : 0;
}

ck_status gemm_run(const gemm_tools *tools, const gemm_plan *plan, uint64_t scratch,
                   const kernel *code, const abi_schedule *schedule, ck_error *err)
{
    queue *launches = tools->queue;
    const int64_t layers = plan->call.layers;
    CK_TRY(queue_flush(launches, err)); /* what is held may write an operand */
    for (int i = 0; i < plan->move_count; i++)
        CK_TRY(move(tools, &plan->moves[i], layers, scratch, false, err));
    for (int i = 0; i < plan->conversion_count; i++)
        CK_TRY(gemm_convert(tools, &plan->conversions[i], layers, scratch, err));
    const uint64_t partials = gemm_scratch_bytes(plan, &code->spec, schedule) - plan->scratch_bytes;
    if (code->spec.splits == ABI_ATOMIC && partials)
        CK_TRY(copy_zeros(launches, tools->copy, scratch + plan->scratch_bytes, partials, err));
    CK_TRY(queue_flush(launches, err));

    abi_gemm *args = &launches->args.gemm;
    memset(args, 0, offsetof(abi_gemm, signal)); /* so that equal launches have equal bytes */
    gemm_write_arguments(&plan->call, &plan->problem, scratch, args);
    args->early_steps = early_steps(plan, &code->spec);
    args->passing_steps = passing_steps(plan, schedule);
    args->schedule = *schedule;
    args->schedule.partials = scratch + plan->scratch_bytes;
    args->schedule.arrivals = queue_schedule_counters(launches);
    if (code->spec.kind == SPEC_HOPPER)
        CK_TRY(encode_maps(launches, &code->spec, &(scratch_range){scratch, plan->scratch_bytes},
                           err));
    queue_hold(launches, code, schedule->workers * (uint32_t)tile_cluster(&code->spec.tile));
    return plan->scatters ? move(tools, &plan->result, 1, scratch, true, err) : CK_OK;
}
