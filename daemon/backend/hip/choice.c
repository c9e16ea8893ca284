#include "daemon/backend/hip/choice.h"

#include "proto/error.h"

#include <math.h>
#include <sys/param.h>

/* Rough costs, in bytes a nanosecond and in nanoseconds, as measured on an H100. Other GPUs keep
 * similar proportions for each processor, and only the ranking matters. */
#define MEMORY_RATE 22.0   /* for each processor, when all stream from memory */
#define L2_RATE 42.0       /* the same, from L2 */
#define LONE_RATE 64.0     /* what one processor can draw by itself */
#define BOXED_RATE 64.0    /* at which a processor hands results to the copy engine */
#define STAGED_RATE 16.0   /* at which it writes them itself */
#define STEP_LATENCY 450.0 /* of a step that waits for its own loads */
#define MEETING 1800.0     /* for the workers of a split tile to find the last of them */

#define PORTABLE_RESIDENT CHOICE_COUNTERS_PER_PROCESSOR /* blocks on a processor */
#define MAX_BLOCKS (1u << 20)
#define BAND_ROWS 2048 /* of d; keeps the tiles that run together near a square */

typedef struct search {
    const gemm_problem *problem;
    uint32_t processors;
    gemm_choice *found;
    size_t count;
} search;

static int64_t worker_rows(const tile_shape *tile)
{
    return (int64_t)tile->rows * MAX(tile->cluster_down, 1);
}

static int64_t worker_cols(const tile_shape *tile)
{
    return (int64_t)tile->cols * MAX(tile->cluster_across, 1);
}

abi_schedule choice_whole_tiles(const kernel_spec *spec, const gemm_problem *problem,
                                uint32_t workers)
{
    const tile_shape *tile = &spec->tile;
    abi_schedule plan = {
        .tile_rows = (unsigned)howmany(problem->m, worker_rows(tile)),
        .tile_cols = (unsigned)howmany(problem->n, worker_cols(tile)),
        .steps = (unsigned)MAX(howmany(problem->k, tile_span(tile, (ck_type)spec->type)), 1),
    };
    const unsigned bands = (unsigned)howmany(plan.tile_rows, BAND_ROWS / worker_rows(tile));
    plan.band = howmany(plan.tile_rows, bands);
    /* No more workers than even rounds need: then none runs out early when memory is the limit. */
    const unsigned tiles = plan.tile_rows * plan.tile_cols;
    plan.workers = howmany(tiles, howmany(tiles, workers));
    return plan;
}

static double predict(const search *in, const kernel_spec *spec, const abi_schedule *plan,
                      double rate)
{
    const gemm_problem *problem = in->problem;
    const tile_shape *tile = &spec->tile;
    const bool hopper = spec->kind == SPEC_HOPPER;
    const double size = (double)ck_type_size((ck_type)spec->type);
    const double span = tile_span(tile, (ck_type)spec->type), area = tile->rows * tile->cols;

    /* Blocks that share a processor share its time. */
    const double blocks = (double)plan->workers * tile_cluster(tile);
    const double crowd = ceil(blocks / in->processors);
    const double loaded = span * size *
                          (tile->rows / (double)MAX(tile->cluster_across, 1) +
                           tile->cols / (double)MAX(tile->cluster_down, 1));
    const double load = loaded / fmin(LONE_RATE, L2_RATE * in->processors * crowd / blocks);
    /* Operands pass through LDS once for each use, which weighs on small tiles. */
    const double multiply = span * (area + 12.0 * (tile->rows + tile->cols)) / rate;
    double step = crowd * fmax(load, multiply);
    if (!hopper)
        step = fmax(step, ceil(crowd / PORTABLE_RESIDENT) * STEP_LATENCY);
    const double write = crowd * area * size / (spec->boxed_result ? BOXED_RATE : STAGED_RATE);

    const unsigned whole = plan->tile_rows * plan->tile_cols - plan->split_tiles;
    double time = ceil((double)whole / plan->workers) * (plan->steps * step + write);
    const double bytes = size * ((double)problem->k * (double)(problem->m + problem->n) +
                                 (double)problem->m * (double)problem->n);
    double meeting = 0;
    if (plan->split_tiles) {
        const double parts =
            ceil((double)plan->steps / plan->share) + !!(plan->steps % plan->share);
        time += plan->share * step + write;
        meeting = MEETING + (parts + 1) * area * sizeof(float) / L2_RATE;
    }
    /* The smaller of the two still breaks ties. */
    const double streaming = bytes / (MEMORY_RATE * in->processors);
    return fmax(time, streaming) + 0.05 * fmin(time, streaming) + meeting;
}

static void propose(search *in, const kernel_spec *spec, const abi_schedule *plan, double rate)
{
    if (in->count < CHOICE_MAX_CANDIDATES)
        in->found[in->count++] = (gemm_choice){*spec, *plan, predict(in, spec, plan, rate)};
}

/* Proposes whole tiles, and ways to share out the steps of a last, partly filled round. */
static void propose_schedules(search *in, kernel_spec spec, double rate)
{
    const bool hopper = spec.kind == SPEC_HOPPER;
    const uint32_t workers = hopper ? in->processors / (uint32_t)tile_cluster(&spec.tile)
                                    : in->processors * PORTABLE_RESIDENT;
    if (workers == 0)
        return;
    /* Several portable blocks fit on a processor, and the GPU deals them out better than we do. */
    abi_schedule plan = choice_whole_tiles(&spec, in->problem, hopper ? workers : MAX_BLOCKS);
    propose(in, &spec, &plan, rate);

    const unsigned tiles = plan.tile_rows * plan.tile_cols;
    plan.split_tiles = tiles % workers;
    const uint64_t steps = (uint64_t)plan.split_tiles * plan.steps;
    if (steps == 0 || steps > INT32_MAX || in->problem->on_host || (!hopper && tiles > workers))
        return;
    spec.splits = hopper;
    const unsigned least_share = (unsigned)howmany(steps, workers);
    plan.share = plan.steps;
    for (unsigned parts = 2; plan.share > MAX(least_share, 2); parts += parts / 2) {
        plan.share = MAX(howmany(plan.steps, parts), least_share);
        plan.workers = tiles > workers ? workers : (unsigned)howmany(steps, plan.share);
        propose(in, &spec, &plan, rate);
    }
}

static void propose_general(search *in, const target *gpu)
{
    const ck_type type = (ck_type)in->problem->type;
    propose_schedules(in, target_general_gemm(gpu, type), target_family(gpu, type)->rate);
}

static void propose_specialised(search *in, const target *gpu)
{
    const gemm_problem *p = in->problem;
    const ck_type type = (ck_type)p->type;
    /* The copy engine counts in 32 bits, with a sign. */
    if (gpu->hopper.tiles && type != CK_F32 && !p->on_host &&
        MAX(MAX(p->m, p->n), p->k) < INT32_MAX - 1024) {
        for (const tile_shape *tile = gpu->hopper.tiles; tile->rows; tile++) {
            const bool boxed = p->boxable_result && !tile->swapped && tile->cols % 64 == 0;
            if (spec_hopper_accepts(tile, p->a_layout, p->b_layout))
                propose_schedules(in,
                                  spec_hopper(type, tile, p->a_layout, p->b_layout,
                                              boxed ? &p->fusion : NULL, false),
                                  gpu->hopper.rate);
        }
        return;
    }
    const tile_family *family = target_family(gpu, type);
    for (const tile_shape *tile = family->tiles; tile->rows; tile++) {
        propose_schedules(
            in, spec_portable(type, family->atom, tile, gpu->wave_size, p->a_layout, p->b_layout),
            family->rate);
        if (p->on_host) /* Smaller tiles would cross the bus more often. */
            return;
    }
}

size_t choice_candidates(const target *gpu, uint32_t processors, const gemm_problem *problem,
                         gemm_choice out[CHOICE_MAX_CANDIDATES])
{
    search in = {problem, processors, out, 0};
    if (problem->a_layout == ABI_STRIDED || problem->b_layout == ABI_STRIDED)
        propose_general(&in, gpu);
    else
        propose_specialised(&in, gpu);
    return in.count;
}

gemm_choice choice_best(const target *gpu, uint32_t processors, const gemm_problem *problem)
{
    gemm_choice found[CHOICE_MAX_CANDIDATES];
    const size_t count = choice_candidates(gpu, processors, problem, found);
    const gemm_choice *best = found;
    for (size_t i = 1; i < count; i++)
        if (found[i].nanoseconds < best->nanoseconds)
            best = &found[i];
    return *best;
}

gemm_choice choice_general(const target *gpu, uint32_t processors, const gemm_problem *problem)
{
    gemm_problem strided = *problem;
    strided.a_layout = ABI_STRIDED;
    return choice_best(gpu, processors, &strided);
}
