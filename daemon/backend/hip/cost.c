#include "daemon/backend/hip/cost.h"

#include <math.h>
#include <sys/param.h>

/* In bytes a nanosecond and in nanoseconds, fitted to the timings of every likely candidate for
 * some 300 shapes on an H100. Other GPUs keep similar proportions for each processor. */
#define MEMORY_RATE 23.0    /* for each processor, when all stream from memory */
#define L2_RATE 89.0        /* the same, from L2 */
#define LONE_RATE 92.0      /* what one processor can load by itself */
#define BUS_RATE 45.0       /* in all, to host memory */
#define RAGGED 0.46         /* the extra cost of rows that straddle lines of the cache */
#define RECEIVED 0.026      /* the cost of a row that another block of the cluster loads */
#define CUT_BOX 0.65        /* and of a box that passes the end of an MN-major operand's lines */
#define ENGINE_RATE 32.0    /* at which a processor hands results to the copy engine */
#define LANES_RATE 83.0     /* at which it writes boxes itself */
#define STAGED_RATE 5.8     /* or staged sums */
#define PARTIAL_RATE 84.0   /* at which it moves the parts of a split tile */
#define LDS_WEIGHT 11.0     /* multiply-adds that passing an element through LDS is worth */
#define NIBBLE_WEIGHT 19.0  /* and widening an i4 weight */
#define STAGE_LATENCY 170.0 /* the least that a step of the Hopper pipeline takes */
#define LOAD_LATENCY 1800.0 /* of its loads, which its stages overlap */
#define STEP_LATENCY 1100.0 /* of a step of the pipelines that load into registers */
#define STRIDED_STEP 700.0  /* what loading any strides adds to that */
#define TILE_START 260.0
#define MEETING 2100.0     /* for the workers of a split tile to find the last of them */
#define PART_LATENCY 160.0 /* for it to fetch each other part */
#define STEP_OVERLAP 0.047 /* how much of the shorter of two overlapping times still shows */
#define OVERLAP 0.22
#define SKEW 0.27 /* how much slower loads are when neighbours work on different parts of k */

static double overlapped(double one, double other, double showing)
{
    return fmax(one, other) + showing * fmin(one, other);
}

/* What one block loads of an operand in a step, in bytes' worth. */
static double operand_load(const kernel_spec *spec, int tile_rows, int64_t rows, int type,
                           int layout, bool ragged, int sharers)
{
    const bool cut =
        spec->kind == SPEC_HOPPER && layout == ABI_MN_MAJOR && ragged && rows % 64 != 0;
    const double bytes =
        (fmin(tile_rows, (double)rows) + cut * CUT_BOX * (double)(64 - rows % 64)) *
        tile_span(&spec->tile, (ck_type)spec->type) * (double)ck_type_bits((ck_type)type) / 8;
    return bytes * (1 + RAGGED * ragged) * (sharers > 1 ? (1 + RECEIVED) / 2 : 1);
}

/* `busy` is blocks for each processor. */
static double load_time(const gemm_problem *problem, const kernel_spec *spec, double busy)
{
    const tile_shape *tile = &spec->tile;
    const double loaded = operand_load(spec, tile->rows, problem->m, spec->type, spec->a_layout,
                                       problem->a_ragged, tile->cluster_across) +
                          operand_load(spec, tile->cols, problem->n, spec->b_type, spec->b_layout,
                                       problem->b_ragged, tile->cluster_down);
    return loaded * fmax(ceil(busy) / LONE_RATE, busy / L2_RATE);
}

static double step_time(const kernel_spec *spec, double load, double crowd, double rate)
{
    const tile_shape *tile = &spec->tile;
    const double products = tile->rows * tile->cols + LDS_WEIGHT * (tile->rows + tile->cols) +
                            (spec->scale_type ? NIBBLE_WEIGHT * tile->cols : 0);
    const double multiply = crowd * tile_span(tile, (ck_type)spec->type) * products / rate;
    const double latency =
        spec->kind == SPEC_HOPPER
            ? fmax(STAGE_LATENCY, LOAD_LATENCY / tile->stages)
            : ceil(crowd / tile->resident) *
                  (STEP_LATENCY + STRIDED_STEP * (spec->a_layout == ABI_STRIDED));
    return overlapped(overlapped(load, multiply, STEP_OVERLAP), latency, STEP_OVERLAP);
}

/* What the worker that finishes last spends on its share of the split tiles. */
static double split_time(const kernel_spec *spec, const abi_schedule *plan, double load)
{
    const bool ragged = plan->pitch % plan->share != 0; /* so that a worker has two pieces */
    const double parts = ceil((double)plan->steps / plan->share) + ragged;
    const double move =
        (double)spec->tile.rows * spec->tile.cols * spec_sum_bytes(spec) / PARTIAL_RATE;
    const double fetched = spec->splits == ABI_ATOMIC ? 4 : parts > 2 ? parts : 1;
    return (1 + ragged) * (MEETING + move) + fetched * (PART_LATENCY + move) +
           ragged * SKEW * plan->share * load;
}

double cost_nanoseconds(const gemm_problem *problem, const kernel_spec *spec,
                        const abi_schedule *plan, uint32_t processors, double rate)
{
    const tile_shape *tile = &spec->tile;
    const double m = (double)problem->m, n = (double)problem->n, k = (double)problem->k;
    const double d_size = (double)ck_type_size(problem->fusion.d);
    /* Blocks that share a processor share its time. */
    const double busy = (double)plan->workers * tile_cluster(tile) / processors, crowd = ceil(busy);
    const double load = load_time(problem, spec, busy), step = step_time(spec, load, crowd, rate);
    const double exit_rate = spec->exit == ABI_EXIT_ENGINE || spec->exit == ABI_EXIT_PAIRS
                                 ? ENGINE_RATE
                             : spec->exit == ABI_EXIT_LANES ? LANES_RATE
                                                            : STAGED_RATE;
    /* Staging takes its time whether or not the sums are inside d. */
    const double written = spec->exit == ABI_EXIT_STAGED
                               ? tile->rows * tile->cols
                               : fmin(tile->rows, m) * fmin(tile->cols, n);
    const double ends =
        ceil(crowd / tile->resident) * TILE_START + crowd * written * d_size / exit_rate;

    const double whole =
        (double)plan->tile_rows * plan->tile_cols * plan->layers - plan->split_tiles;
    const double steps = howmany(plan->steps, (unsigned)MAX(tile->cluster_deep, 1));
    double computing = ceil(whole / plan->workers) * (steps * step + ends);
    if (tile->cluster_deep > 1)
        computing += 400 + tile->rows * tile->cols * 4 / 50.0;
    if (plan->split_tiles)
        computing += plan->share * step + ends;
    const double operand_bits = k * (m * (problem->channels ? problem->channels / k : 1) *
                                         (double)ck_type_bits((ck_type)spec->type) +
                                     n * (double)ck_type_bits((ck_type)spec->b_type));
    const double streaming =
        (double)problem->layers * (operand_bits / 8 + m * n * d_size) / (MEMORY_RATE * processors);
    /* Nothing hides the last round's results on their way over the bus. */
    const double last_round =
        fmin(m * n, busy * processors * fmin(tile->rows, m) * fmin(tile->cols, n));
    return overlapped(computing, streaming, OVERLAP) +
           problem->to_host * last_round * d_size / BUS_RATE +
           (plan->split_tiles ? split_time(spec, plan, load) : 0);
}
