#include "daemon/backend/hip/cost.h"

#include <math.h>
#include <sys/param.h>

/* In bytes a nanosecond and in nanoseconds, fitted to the timings of every likely candidate for
 * some 280 GEMMs and convolutions on an H100. Other GPUs keep similar proportions for each
 * processor. */
#define MEMORY_RATE 23.0    /* for each processor, when all stream from memory */
#define L2_RATE 114.0       /* the same, from L2 */
#define FEW_BUSY 0.46       /* the share of the processors below which L2 serves each no faster */
#define LONE_RATE 124.0     /* what one processor can take in */
#define BUS_RATE 45.0       /* in all, to host memory */
#define RAGGED 1.09         /* the extra cost of rows that straddle lines of the cache */
#define WINDOWED 0.49       /* of rows that are gathered from windows */
#define CUT_BOX 0.65        /* and of a box that passes the end of an MN-major operand's lines */
#define BOXED_RATE 43.0     /* at which a processor writes results from registers */
#define STAGED_RATE 5.8     /* or staged sums */
#define PARTIAL_RATE 63.0   /* at which it moves the parts of a split tile through memory */
#define SENDING_RATE 25.0   /* or to the other blocks of its cluster */
#define LDS_WEIGHT 7.0      /* multiply-adds that passing an element through LDS is worth */
#define NIBBLE_WEIGHT 19.0  /* and widening an i4 weight */
#define STAGE_LATENCY 111.0 /* the least that a step of the Hopper pipeline takes */
#define LOAD_LATENCY 1180.0 /* of its loads, which its stages overlap */
#define STEP_LATENCY 1100.0 /* of a step of the pipelines that load into registers */
#define STRIDED_STEP 700.0  /* what loading any strides adds to that */
#define TILE_START 350.0
#define MEETING 870.0     /* for the workers of a split tile to find the last of them */
#define PART_LATENCY 48.0 /* for it to fetch each other part */
#define CLUSTER_LATENCY 60.0
#define SENDER_LATENCY 40.0 /* for each block that shares k */
#define LATE_START 340.0    /* of a kernel that leaves the next no room to start beside it */
#define LATE_PARTS 1.76     /* how much more that costs if they share k */
#define STEP_OVERLAP 0.027  /* how much of the shorter of two overlapping times still shows */
#define OVERLAP 0.345
#define SKEW 0.23 /* how much slower loads are when neighbours work on different parts of k */

static double overlapped(double one, double other, double showing)
{
    return fmax(one, other) + showing * fmin(one, other);
}

/* The bytes of one block's rows of an operand, in a step. */
static double step_bytes(const kernel_spec *spec, double rows, int type)
{
    return rows * tile_span(&spec->tile, (ck_type)spec->type) *
           (double)ck_type_bits((ck_type)type) / 8;
}

/* What one block asks of L2 for an operand in a step, in bytes' worth. */
static double operand_load(const kernel_spec *spec, int tile_rows, int64_t rows, int type,
                           int layout, bool ragged, int sharers)
{
    const bool cut =
        spec->kind == SPEC_HOPPER && layout == ABI_MN_MAJOR && ragged && rows % 64 != 0;
    const double bytes = step_bytes(
        spec, fmin(tile_rows, (double)rows) + cut * CUT_BOX * (double)(64 - rows % 64), type);
    return bytes * (1 + RAGGED * ragged) * (1 + WINDOWED * (layout == ABI_WINDOWS)) /
           MAX(sharers, 1);
}

/* `busy` is blocks for each processor. */
static double load_time(const gemm_problem *problem, const kernel_spec *spec, double busy)
{
    const tile_shape *tile = &spec->tile;
    const double asked = operand_load(spec, tile->rows, problem->m, spec->type, spec->a_layout,
                                      problem->a_ragged, tile->cluster_across) +
                         operand_load(spec, tile->cols, problem->n, spec->b_type, spec->b_layout,
                                      problem->b_ragged, tile->cluster_down);
    const double taken = step_bytes(spec, fmin(tile->rows, (double)problem->m), spec->type) +
                         step_bytes(spec, fmin(tile->cols, (double)problem->n), spec->b_type);
    return fmax(taken * ceil(busy) / LONE_RATE, asked * fmax(busy, FEW_BUSY) / L2_RATE);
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

/* What a processor spends on starting and writing a round of tiles. */
static double ends_time(const gemm_problem *problem, const kernel_spec *spec, double crowd)
{
    const tile_shape *tile = &spec->tile;
    const double rate =
        spec->exit == ABI_EXIT_STAGED ? STAGED_RATE : BOXED_RATE * MAX(tile->cluster_deep, 1);
    /* Staging takes its time whether or not the sums are inside d. */
    const double written = spec->exit == ABI_EXIT_STAGED ? tile->rows * tile->cols
                                                         : fmin(tile->rows, (double)problem->m) *
                                                               fmin(tile->cols, (double)problem->n);
    return ceil(crowd / tile->resident) * TILE_START +
           crowd * written * (double)ck_type_size(problem->fusion.d) / rate;
}

/* What a launch of the Hopper pipeline costs once. */
static double launch_time(const kernel_spec *spec, double busy)
{
    const tile_shape *tile = &spec->tile;
    const double late = LATE_START * (2 * busy > tile->resident);
    if (!tile->cluster_deep)
        return late + CLUSTER_LATENCY * (tile_cluster(tile) > 1);
    return late * LATE_PARTS + SENDER_LATENCY * tile->cluster_deep +
           spec->staging_bytes / SENDING_RATE;
}

/* Of the bytes that must pass through memory. */
static double streaming_time(const gemm_problem *problem, uint32_t processors)
{
    const double m = (double)problem->m, n = (double)problem->n, k = (double)problem->k;
    const double bits =
        m * (problem->channels ? problem->channels : k) *
            (double)ck_type_bits((ck_type)problem->type) +
        n * k * (double)ck_type_bits((ck_type)problem->b_type) +
        m * n * (problem->lined_term ? 2 : 1) * (double)ck_type_bits(problem->fusion.d);
    return (double)problem->layers * bits / 8 / (MEMORY_RATE * processors);
}

double cost_nanoseconds(const gemm_problem *problem, const kernel_spec *spec,
                        const abi_schedule *plan, uint32_t processors, double rate)
{
    const tile_shape *tile = &spec->tile;
    const bool is_hopper = spec->kind == SPEC_HOPPER;
    /* Blocks that share a processor share its time. */
    const double busy = (double)plan->workers * tile_cluster(tile) / processors, crowd = ceil(busy);
    const double load = load_time(problem, spec, busy), step = step_time(spec, load, crowd, rate);
    const double ends = ends_time(problem, spec, crowd);
    const double products = ceil((double)plan->steps / MAX(tile->cluster_deep, 1)) * step;
    const double round =
        is_hopper && crowd > 1 ? overlapped(products, ends, OVERLAP) : products + ends;

    const double whole =
        (double)plan->tile_rows * plan->tile_cols * plan->layers - plan->split_tiles;
    double computing = ceil(whole / plan->workers) * round;
    if (plan->split_tiles)
        computing += plan->share * step + ends;
    /* Nothing hides the last round's results on their way over the bus. */
    const double m = (double)problem->m, n = (double)problem->n;
    const double last_round =
        fmin(m * n, busy * processors * fmin(tile->rows, m) * fmin(tile->cols, n));
    return overlapped(computing, streaming_time(problem, processors), OVERLAP) +
           problem->to_host * last_round * (double)ck_type_size(problem->fusion.d) / BUS_RATE +
           (plan->split_tiles ? split_time(spec, plan, load) : 0) +
           is_hopper * launch_time(spec, busy);
}
