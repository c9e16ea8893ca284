/* The benchmarks of GEMM on operands that stay on the device: each is a list of cases. */
#include "tests/bench/deepbench.h"
#include "tests/bench/summary.h"

#include <inttypes.h>

enum { DRAWN = 200, SMALL_DRAWN = 12, SMALL_STRIDE = 8 };

static void add_layouts(const bench *run, duel *contest, const format *operands, shape size)
{
    duel_add(contest, shapes_case(run, operands, size, NT));
    if (!operands->only_nt)
        duel_add(contest, shapes_case(run, operands, size, NN));
}

ck_status bench_gemm(const bench *run, ck_error *err)
{
    duel *contest = duel_begin("gemm", 0.3);
    if (run->shape_count == 0)
        add_layouts(run, contest, run->format, (shape){3840, 4096, 4096});
    for (const problem *given = run->shapes; given < run->shapes + run->shape_count; given++) {
        if (run->format->scaling == PER_GROUP && given->k % GROUP_LENGTH)
            return ck_fail(err, CK_ERR_INVALID, "%s needs a k that %d divides, not %" PRId64,
                           run->format->name, GROUP_LENGTH, given->k);
        add_layouts(run, contest, run->format, (shape){given->m, given->n, given->k});
    }
    return summary_of_duel(run, contest, EACH_CASE, err);
}

ck_status bench_types(const bench *run, ck_error *err)
{
    duel *contest = duel_begin("types", 0.2);
    for (int i = 0; i < FORMAT_COUNT; i++) {
        if (i != FORMAT_INT4)
            add_layouts(run, contest, &formats[i], (shape){4096, 4096, 4096});
        if (i == FORMAT_F16 || i == FORMAT_BF16 || i == FORMAT_FP8)
            duel_add(contest, shapes_case(run, &formats[i], (shape){8192, 8192, 8192}, NT));
    }
    return summary_of_duel(run, contest, EACH_CASE, err);
}

ck_status bench_deepbench(const bench *run, ck_error *err)
{
    duel *contest = duel_begin("deepbench", 0.02);
    for (size_t i = 0; i < deepbench_count; i += run->small ? SMALL_STRIDE : 1) {
        /* The same memory, read as row-major, holds the transposed product. */
        const shape blas = deepbench_shapes[i], size = {blas.n, blas.m, blas.k};
        duel_add(contest, shapes_case(run, &formats[FORMAT_F16], size, NN));
    }
    return summary_of_duel(run, contest, MEAN | WORST_CASES, err);
}

ck_status bench_odd(const bench *run, ck_error *err)
{
    static const shape sizes[] = {
        {4095, 4097, 4093}, {1024, 50257, 768}, {5124, 700, 2048},   {2047, 2049, 2051},
        {3001, 5003, 1999}, {4096, 4096, 4095}, {2048, 30522, 1024}, {8191, 1023, 3071},
    };
    duel *contest = duel_begin("odd", 0.05);
    for (size_t i = 0; i < CK_COUNTOF(sizes); i++)
        add_layouts(run, contest, &formats[FORMAT_F16], sizes[i]);
    return summary_of_duel(run, contest, MEAN | WORST_CASES, err);
}

ck_status bench_int4(const bench *run, ck_error *err)
{
    duel *contest = duel_begin("int4", 0.05);
    for (int64_t rows = 1; rows <= 16; rows *= 2) {
        add_layouts(run, contest, &formats[FORMAT_INT4], (shape){rows, 14336, 4096});
        add_layouts(run, contest, &formats[FORMAT_INT4], (shape){rows, 4096, 14336});
    }
    return summary_of_duel(run, contest, MEAN | WORST_CASES, err);
}

static ck_status measure_drawn(const bench *run, const char *name, int64_t multiple, ck_error *err)
{
    shapes_report_seed(run);
    duel *contest = duel_begin(name, 0);
    for (uint64_t i = 0; i < (run->small ? SMALL_DRAWN : DRAWN); i++)
        duel_add(contest, shapes_draw(run, run->seed, i, multiple));
    return summary_of_duel(run, contest, MEAN | WORST_CASES, err);
}

ck_status bench_random(const bench *run, ck_error *err)
{
    return measure_drawn(run, "random", 1, err);
}

ck_status bench_random8(const bench *run, ck_error *err)
{
    return measure_drawn(run, "random8", 8, err);
}
