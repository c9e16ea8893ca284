#include "daemon/backend/hip/cost.h"

#include <math.h>
#include <sys/param.h>

/* In bytes a nanosecond and in nanoseconds, fitted to an H100. Other GPUs keep similar proportions
 * for each processor. */
#define MEMORY_RATE 22.0   /* for each processor, when all stream from memory */
#define L2_RATE 70.0       /* at which a processor loads what is in L2 */
#define BOXED_RATE 64.0    /* at which it hands results to the copy engine */
#define STAGED_RATE 16.0   /* at which it writes them itself */
#define PARTIAL_RATE 40.0  /* at which it moves the parts of a split tile */
#define LDS_WEIGHT 12.0    /* multiply-adds that passing an element through LDS is worth */
#define LOAD_LATENCY 900.0 /* of a step's loads, which stages overlap */
#define STEP_LATENCY 450.0 /* of a step of the pipelines that load into registers */
#define TILE_START 500.0
#define MEETING 2500.0     /* for the workers of a split tile to find the last of them */
#define PART_LATENCY 300.0 /* for it to fetch each other part */
#define OVERLAP 0.1        /* how much of the shorter of computing and streaming still shows */

static double step_time(const kernel_spec *spec, double crowd, double rate)
{
    const tile_shape *tile = &spec->tile;
    const double span = tile_span(tile, (ck_type)spec->type);
    const double a_bytes = span * tile->rows * (double)ck_type_bits((ck_type)spec->type) / 8;
    const double b_bytes = span * tile->cols * (double)ck_type_bits((ck_type)spec->b_type) / 8;
    const double load =
        (a_bytes / MAX(tile->cluster_across, 1) + b_bytes / MAX(tile->cluster_down, 1)) / L2_RATE;
    const double multiply =
        span * (tile->rows * tile->cols + LDS_WEIGHT * (tile->rows + tile->cols)) / rate;
    const double latency = spec->kind == SPEC_HOPPER ? LOAD_LATENCY / tile->stages
                                                     : ceil(crowd / tile->resident) * STEP_LATENCY;
    return fmax(crowd * fmax(load, multiply), latency);
}

/* What the worker that finishes last spends on its share of the split tiles, but for steps. */
static double split_time(const kernel_spec *spec, const abi_schedule *plan)
{
    const bool ragged = plan->pitch % plan->share != 0; /* so that a worker has two pieces */
    const double parts = ceil((double)plan->steps / plan->share) + ragged;
    const double move =
        (double)spec->tile.rows * spec->tile.cols * spec_sum_bytes(spec) / PARTIAL_RATE;
    const double fetched = spec->splits == ABI_ATOMIC ? 4 : parts > 2 ? parts : 1;
    return (1 + ragged) * (MEETING + move) + fetched * (PART_LATENCY + move);
}

double cost_nanoseconds(const gemm_problem *problem, const kernel_spec *spec,
                        const abi_schedule *plan, uint32_t processors, double rate)
{
    const tile_shape *tile = &spec->tile;
    const double m = (double)problem->m, n = (double)problem->n, k = (double)problem->k;
    const double d_size = (double)ck_type_size(problem->fusion.d);
    /* Blocks that share a processor share its time. */
    const double crowd = ceil((double)plan->workers * tile_cluster(tile) / processors);
    const double step = step_time(spec, crowd, rate);
    const double ends = ceil(crowd / tile->resident) * TILE_START +
                        crowd * fmin(tile->rows, m) * fmin(tile->cols, n) * d_size /
                            (spec->exit == ABI_EXIT_ENGINE ? BOXED_RATE : STAGED_RATE);

    const double whole =
        (double)plan->tile_rows * plan->tile_cols * plan->layers - plan->split_tiles;
    double computing = ceil(whole / plan->workers) * (plan->steps * step + ends);
    if (plan->split_tiles)
        computing += plan->share * step + ends;
    const double operand_bits = k * (m * (double)ck_type_bits((ck_type)spec->type) +
                                     n * (double)ck_type_bits((ck_type)spec->b_type));
    const double streaming =
        (double)problem->layers * (operand_bits / 8 + m * n * d_size) / (MEMORY_RATE * processors);
    return fmax(computing, streaming) + OVERLAP * fmin(computing, streaming) +
           (plan->split_tiles ? split_time(spec, plan) : 0);
}
