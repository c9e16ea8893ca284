#include "tests/bench/shapes.h"

#include "client/check/random.h"
#include "tests/bench/report.h"

#include <inttypes.h>
#include <math.h>

enum { SHORTEST = 16, LONGEST = 8192, SMALL_SIDE = 64 };

/* Even half of it is several times an H100's L2 cache. */
static const size_t circle_bytes = 384 << 20, small_circle_bytes = 1 << 20;

const format formats[FORMAT_COUNT] = {
    [FORMAT_F16] = {"f16", CK_F16},
    [FORMAT_BF16] = {"bf16", CK_BF16},
    [FORMAT_F32] = {"f32", CK_F32},
    [FORMAT_TF32] = {"tf32", CK_F32, .precision = CK_PRECISION_TF32},
    [FORMAT_SPLIT] = {"split", CK_F32, .precision = CK_PRECISION_SPLIT,
                      .peer = &formats[FORMAT_F32]},
    [FORMAT_F64] = {"f64", CK_F64},
    [FORMAT_FP8] = {"fp8", CK_E4M3, .d_type = CK_BF16, .scaling = PER_TENSOR, .only_nt = true},
    [FORMAT_INT8] = {"int8", CK_I8, .d_type = CK_I32, .only_nt = true},
    [FORMAT_INT4] = {"int4", CK_F16, CK_I4, .scaling = PER_GROUP, .only_nt = true,
                     .peer = &formats[FORMAT_F16]},
};

static int64_t shrunk(int64_t length, int64_t unit)
{
    return length < 2 * unit ? length : unit + length % unit;
}

gemm_case shapes_case(const bench *run, const format *operands, shape size, layout order)
{
    if (run->small)
        size =
            (shape){shrunk(size.m, SMALL_SIDE), shrunk(size.n, SMALL_SIDE),
                    shrunk(size.k, operands->scaling == PER_GROUP ? 2 * GROUP_LENGTH : SMALL_SIDE)};
    return (gemm_case){operands, size, order};
}

gemm_case shapes_draw(const bench *run, uint64_t seed, uint64_t index, int64_t multiple)
{
    const uint64_t stream = random_at(seed, index);
    int64_t sides[3];
    for (uint64_t i = 0; i < 3; i++) {
        const double uniform = (double)(random_at(stream, i) >> 11) * 0x1p-53;
        const double length = SHORTEST * pow((double)LONGEST / SHORTEST, uniform);
        sides[i] = llround(length / (double)multiple) * multiple;
    }
    return shapes_case(run, &formats[FORMAT_F16], (shape){sides[0], sides[1], sides[2]},
                       random_at(stream, 3) & 1 ? NT : NN);
}

void shapes_report_seed(const bench *run)
{
    fprintf(stderr, "drawing shapes with --seed %" PRIu32 "\n", run->seed);
    report_fact("seed", json_integer(run->seed));
}

problem shapes_problem(const bench *run, const gemm_case *of, bool for_peer)
{
    const format *operands = for_peer && of->format->peer ? of->format->peer : of->format;
    return (problem){
        .m = of->size.m,
        .n = of->size.n,
        .k = of->size.k,
        .type = operands->type,
        .b_transposed = of->layout == NT,
        .residency = ALL_ON_DEVICE,
        .b_type = operands->b_type,
        .d_type = operands->d_type,
        .precision = operands->precision,
        .scaling = operands->scaling,
        .circle_bytes = run->small ? small_circle_bytes : circle_bytes,
    };
}

static const char *layout_name(layout order)
{
    return order == NT ? "NT" : "NN";
}

case_name shapes_name(const gemm_case *of)
{
    case_name name;
    snprintf(name.text, sizeof name.text, "%s %" PRId64 "x%" PRId64 "x%" PRId64 " %s",
             of->format->name, of->size.m, of->size.n, of->size.k, layout_name(of->layout));
    return name;
}

json_t *shapes_json(const gemm_case *of)
{
    return json_pack("{s:s, s:I, s:I, s:I, s:s}", "type", of->format->name, "m",
                     (json_int_t)of->size.m, "n", (json_int_t)of->size.n, "k",
                     (json_int_t)of->size.k, "layout", layout_name(of->layout));
}
