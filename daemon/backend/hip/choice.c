#include "daemon/backend/hip/choice.h"

#include "daemon/backend/hip/cost.h"
#include "proto/error.h"

#include <sys/param.h>

#define MAX_BLOCKS (1u << 20)
#define MAX_TILES 32   /* of a family */
#define MAX_PARTS 48   /* of a split tile, unless the caller asks for more */
#define BAND_ROWS 2048 /* of d; keeps the tiles that run together near a square */
/* Each boxed epilogue is a kernel of its own, so long ones take the staged path. */
#define MAX_BOXED_TERMS 4

typedef struct search {
    const gemm_problem *problem;
    uint32_t processors;
    double rate;
    bool is_general;
    gemm_choice *found;
    size_t count;
} search;

bool choice_fits_hopper(const target *gpu, int64_t m, int64_t n, int64_t k)
{
    /* The copy engine counts in 32 bits, with a sign. */
    return gpu->hopper.tiles && k > 0 && MAX(MAX(m, n), k) < INT32_MAX - 1024;
}

/* A kernel that can take the problem, and its multiply-adds in a nanosecond on one processor. */
typedef struct option {
    kernel_spec spec;
    double rate;
} option;

/* The largest wgmma tiles leave too few registers for a long epilogue. */
static bool would_spill(const kernel_spec *spec)
{
    const abi_fusion *fusion = &spec->fusion;
    bool has_matrix = false;
    for (int i = 0; i < fusion->count; i++)
        has_matrix |= fusion->terms[i].varies == (ABI_BY_ROW | ABI_BY_COL);
    const int area = spec->tile.rows * spec->tile.cols;
    if (fusion->count > 1 && has_matrix && fusion->activation > ABI_RELU)
        return area >= 128 * 256;
    return area > 128 * 256 && (fusion->count > 1 || spec->exit == ABI_EXIT_STAGED);
}

/* Some tiles need a compiled-in epilogue: blocks that share k for their pairs, and blocks that
 * share a processor for their registers. */
static bool suits(const tile_shape *tile, const gemm_problem *problem, int exit)
{
    if (tile->cluster_deep)
        return exit == ABI_EXIT_ENGINE && problem->schedule == CK_SCHEDULE_AUTO;
    return tile->resident == 1 || exit == ABI_EXIT_ENGINE;
}

static size_t list_hopper(const target *gpu, const gemm_problem *problem, kernel_spec spec,
                          option *out)
{
    const bool plain = problem->method == METHOD_PLAIN;
    const tile_family *family = problem->method == METHOD_PROMOTING   ? &gpu->promoting
                                : problem->method == METHOD_STREAMING ? &gpu->hopper_i4
                                : problem->type == CK_F64             ? &gpu->hopper_f64
                                : problem->type == CK_F32 && plain    ? &gpu->hopper_f32
                                                                      : &gpu->hopper;
    spec.atom = (int)family->atom;
    spec.promotes = problem->method == METHOD_PROMOTING;
    size_t count = 0;
    for (const tile_shape *tile = family->tiles; tile->rows; tile++) {
        const bool boxed =
            !tile->waves_down && !tile->swapped && problem->fusion.count <= MAX_BOXED_TERMS;
        spec.tile = *tile;
        spec.exit = boxed ? problem->exit : ABI_EXIT_STAGED;
        if (!suits(tile, problem, spec.exit))
            continue;
        spec.lined_term = spec.exit == ABI_EXIT_ENGINE ? problem->lined_term : 0;
        spec.exit = tile->cluster_deep ? ABI_EXIT_PAIRS : spec.exit;
        spec.fusion = spec.exit != ABI_EXIT_STAGED ? problem->fusion : (abi_fusion){0};
        spec_make_hopper(&spec);
        /* wgmma takes as long over 32 bytes of k, whatever their type. */
        const double narrowness =
            tile->waves_down ? 1 : 2 / (double)ck_type_size((ck_type)spec.type);
        if (!would_spill(&spec) && spec_hopper_accepts(&spec))
            out[count++] = (option){spec, family->rate * narrowness};
    }
    return count;
}

static option general_kernel(const target *gpu, const gemm_problem *problem)
{
    const ck_type type = (ck_type)problem->type;
    return (option){
        (problem->a_layout == ABI_WINDOWS ? target_general_conv : target_general_gemm)(gpu, type),
        target_family(gpu, type)->rate};
}

static size_t list_kernels(const target *gpu, const gemm_problem *p, option out[MAX_TILES])
{
    const ck_type type = (ck_type)p->type;
    kernel_spec spec = {.type = p->type,
                        .b_type = p->b_type,
                        .a_layout = p->a_layout,
                        .b_layout = p->b_layout,
                        .scale_type = p->scale_type,
                        .scale_group = p->scale_group};
    const bool boxable = !p->on_host && (p->a_layout != ABI_WINDOWS || p->channels > 0);
    size_t count =
        boxable && choice_fits_hopper(gpu, p->m, p->n, p->k) ? list_hopper(gpu, p, spec, out) : 0;
    /* Without wgmma, the portable pipeline can be the faster. */
    if (count > 0 && (p->method != METHOD_PLAIN || ck_type_size(type) < 4))
        return count;
    const bool streams = p->method == METHOD_STREAMING;
    const tile_family *family = streams ? &gpu->streaming : target_family(gpu, type);
    spec.atom = (int)family->atom;
    /* Over the bus only the first tile will do: smaller ones would cross it more often. */
    for (const tile_shape *tile = family->tiles; tile->rows && !(p->on_host && count); tile++) {
        spec.tile = *tile;
        (streams ? spec_make_streaming : spec_make_portable)(&spec, gpu->wave_size);
        out[count++] = (option){spec, family->rate};
    }
    return count;
}

/* On the Hopper pipeline, each tap of a window takes whole steps. */
static int64_t count_steps(const kernel_spec *spec, const gemm_problem *problem)
{
    const int span = tile_span(&spec->tile, (ck_type)spec->type);
    return spec->kind == SPEC_HOPPER && problem->channels
               ? problem->k / problem->channels * howmany(problem->channels, span)
               : MAX(howmany(problem->k, span), 1);
}

abi_schedule choice_whole_tiles(const kernel_spec *spec, const gemm_problem *problem,
                                uint32_t workers)
{
    const tile_shape *tile = &spec->tile;
    const int64_t rows = (int64_t)tile->rows * MAX(tile->cluster_down, 1);
    const int64_t cols = (int64_t)tile->cols * MAX(tile->cluster_across, 1);
    abi_schedule plan = {
        .tile_rows = (unsigned)howmany(problem->m, rows),
        .tile_cols = (unsigned)howmany(problem->n, cols),
        .layers = (unsigned)problem->layers,
        .steps = (unsigned)count_steps(spec, problem),
    };
    const unsigned bands = (unsigned)howmany(plan.tile_rows, BAND_ROWS / rows);
    plan.band = howmany(plan.tile_rows, bands);
    /* No more workers than even rounds need: then none runs out early when memory is the limit. */
    const unsigned tiles = plan.tile_rows * plan.tile_cols * plan.layers;
    plan.workers = tile->cluster_deep ? tiles : howmany(tiles, howmany(tiles, workers));
    return plan;
}

static void propose(search *in, const kernel_spec *spec, const abi_schedule *plan, ck_schedule kind)
{
    if (in->count < CHOICE_MAX_CANDIDATES)
        in->found[in->count++] =
            (gemm_choice){*spec, *plan, kind,
                          cost_nanoseconds(in->problem, spec, plan, in->processors, in->rate)};
}

static uint32_t resident_workers(const search *in, const kernel_spec *spec)
{
    return MAX(in->processors * (uint32_t)spec->tile.resident / (uint32_t)tile_cluster(&spec->tile),
               1);
}

/* Ways to share out the steps of a last, partly filled round of tiles. */
static void propose_splits(search *in, kernel_spec spec, ck_schedule kind)
{
    const gemm_problem *problem = in->problem;
    const uint32_t workers = resident_workers(in, &spec);
    abi_schedule plan = choice_whole_tiles(&spec, problem, workers);
    const unsigned tiles = plan.tile_rows * plan.tile_cols * plan.layers;
    plan.split_tiles = tiles % workers;
    if (plan.split_tiles == 0 || (uint64_t)workers * plan.steps > INT32_MAX / 2)
        return;
    /* A general kernel comes in one form. */
    spec.splits =
        problem->reduction == CK_REDUCTION_ATOMIC && !in->is_general ? ABI_ATOMIC : ABI_ORDERED;
    spec.lined_term = 0; /* which block will need it is not known in time */

    if (kind == CK_SCHEDULE_STREAM_K) {
        plan.pitch = plan.steps;
        plan.share =
            MAX(howmany(plan.split_tiles * plan.steps, workers), howmany(plan.steps, MAX_PARTS));
        plan.workers =
            tiles > workers ? workers : howmany(plan.split_tiles * plan.steps, plan.share);
        if (plan.share < plan.steps &&
            (plan.steps % plan.share != 0 || problem->schedule == (int)kind))
            propose(in, &spec, &plan, kind);
        return;
    }
    const bool stated = problem->schedule == CK_SCHEDULE_SPLIT_K && problem->splits != 0;
    const unsigned most =
        MIN(workers / plan.split_tiles, stated ? (unsigned)problem->splits : MAX_PARTS);
    plan.share = plan.steps;
    for (unsigned parts = stated ? most : 2; parts <= most;
         parts = parts < most ? MIN(parts + parts / 2, most) : most + 1) {
        if (howmany(plan.steps, parts) == plan.share)
            continue;
        plan.share = howmany(plan.steps, parts);
        plan.pitch = roundup(plan.steps, plan.share);
        plan.workers = tiles > workers ? workers : plan.split_tiles * (plan.pitch / plan.share);
        propose(in, &spec, &plan, kind);
    }
}

/* Such a block takes one part of one tile, and each should have a processor to itself. Larger
 * clusters leave some unused, since they cannot straddle the GPU's groups of processors. */
static void propose_parts(search *in, const kernel_spec *spec)
{
    const unsigned parts = (unsigned)spec->tile.cluster_deep;
    const uint32_t usable = parts > 2 && spec->tile.resident == 1
                                ? in->processors - in->processors / 11
                                : in->processors;
    const abi_schedule plan = choice_whole_tiles(spec, in->problem, 1);
    if (plan.workers <= usable / parts && plan.steps >= parts && plan.steps <= INT32_MAX / parts)
        propose(in, spec, &plan, CK_SCHEDULE_DATA_PARALLEL);
}

static void propose_schedules(search *in, const kernel_spec *spec, ck_schedule asked)
{
    if (spec->tile.cluster_deep) {
        propose_parts(in, spec);
        return;
    }
    /* Where several blocks fit on a processor, the GPU deals them out better than we do. */
    const bool persists =
        asked == CK_SCHEDULE_AUTO ? spec->kind == SPEC_HOPPER : asked == CK_SCHEDULE_PERSISTENT;
    if (asked <= CK_SCHEDULE_PERSISTENT) {
        const abi_schedule plan = choice_whole_tiles(
            spec, in->problem, persists ? resident_workers(in, spec) : MAX_BLOCKS);
        propose(in, spec, &plan, persists ? CK_SCHEDULE_PERSISTENT : CK_SCHEDULE_DATA_PARALLEL);
    }
    if (spec->kind == SPEC_HOPPER && spec->tile.resident > 1)
        return;
    for (ck_schedule kind = CK_SCHEDULE_SPLIT_K; kind <= CK_SCHEDULE_STREAM_K; kind++)
        if (asked == kind || (asked == CK_SCHEDULE_AUTO && !in->problem->on_host))
            propose_splits(in, *spec, kind);
}

static size_t list_candidates(const target *gpu, search in)
{
    const gemm_problem *problem = in.problem;
    in.is_general |= problem->a_layout == ABI_STRIDED || problem->b_layout == ABI_STRIDED;
    option options[MAX_TILES];
    if (in.is_general)
        options[0] = general_kernel(gpu, problem);
    const size_t count = in.is_general ? 1 : list_kernels(gpu, problem, options);
    /* Where a forced schedule finds nothing to split, whole tiles are what is left. */
    for (ck_schedule asked = (ck_schedule)problem->schedule; in.count == 0;
         asked = CK_SCHEDULE_PERSISTENT) {
        for (size_t i = 0; i < count; i++) {
            in.rate = options[i].rate;
            propose_schedules(&in, &options[i].spec, asked);
        }
    }
    return in.count;
}

size_t choice_candidates(const target *gpu, uint32_t processors, const gemm_problem *problem,
                         gemm_choice out[CHOICE_MAX_CANDIDATES])
{
    return list_candidates(gpu, (search){problem, processors, .found = out});
}

static gemm_choice choose(const target *gpu, uint32_t processors, const gemm_problem *problem,
                          bool is_general)
{
    gemm_choice found[CHOICE_MAX_CANDIDATES];
    const size_t count = list_candidates(
        gpu, (search){problem, processors, .is_general = is_general, .found = found});
    const gemm_choice *best = found;
    for (size_t i = 1; i < count; i++)
        if (found[i].nanoseconds < best->nanoseconds)
            best = &found[i];
    return *best;
}

gemm_choice choice_best(const target *gpu, uint32_t processors, const gemm_problem *problem)
{
    return choose(gpu, processors, problem, false);
}

gemm_choice choice_general(const target *gpu, uint32_t processors, const gemm_problem *problem)
{
    return choose(gpu, processors, problem, true);
}

static size_t list_defaults(const target *gpu, ck_type type, ck_type b_type, gemm_method method,
                            int a_layout, int b_layout, kernel_spec *out)
{
    const ck_type d = type == CK_I8 ? CK_I32 : ck_type_size(type) == 1 ? CK_BF16 : type;
    const gemm_problem problem = {1,
                                  1,
                                  1,
                                  1,
                                  (int)type,
                                  (int)b_type,
                                  (int)method,
                                  (short)(method == METHOD_STREAMING ? type : 0),
                                  method == METHOD_STREAMING ? ABI_STREAM_RUN : 0,
                                  a_layout,
                                  b_layout,
                                  {.d = (unsigned char)d},
                                  .exit = ABI_EXIT_ENGINE};
    option options[MAX_TILES];
    const size_t count = list_kernels(gpu, &problem, options);
    for (size_t i = 0; i < count; i++)
        out[i] = options[i].spec;
    return count;
}

size_t choice_default_kernels(const target *gpu, kernel_spec out[CHOICE_MAX_DEFAULTS])
{
    static const ck_type types[] = TARGET_GENERAL_TYPES;
    enum { K = ABI_K_MAJOR };
    size_t count = 0;
    out[count++] = spec_copy();
    out[count++] = spec_convert();
    for (size_t i = 0; i < CK_COUNTOF(types); i++)
        out[count++] = target_general_gemm(gpu, types[i]);
    for (size_t i = 0; i < CK_COUNTOF(types); i++)
        for (int a = K; a <= ABI_MN_MAJOR; a++)
            for (int b = K; b <= ABI_MN_MAJOR; b++)
                count += list_defaults(gpu, types[i], types[i], METHOD_PLAIN, a, b, out + count);
    for (ck_type type = CK_F16; type <= CK_BF16 && gpu->streaming.tiles; type++)
        count += list_defaults(gpu, type, CK_I4, METHOD_STREAMING, K, K, out + count);
    if (gpu->hopper.tiles) {
        count += list_defaults(gpu, CK_F32, CK_F32, METHOD_TF32, K, K, out + count);
        count += list_defaults(gpu, CK_E4M3, CK_E5M2, METHOD_PROMOTING, K, K, out + count);
        count += list_defaults(gpu, CK_BF16, CK_BF16, METHOD_PROMOTING, K, K, out + count);
    }
    return count;
}
