/* Convolution. Most operands are small whole numbers, whose sums are exact in any order. */
#include "client/check/random.h"
#include "tests/conformance/op_case.h"

#include <math.h>

FORMULA(whole, (int64_t)(random_at((uint64_t)row, (uint64_t)column) % 5) - 2)
FORMULA(one, 1)
/* In the first column of a plane of 12. */
FORMULA(nan_at_left, column == 0 ? NAN : 1)

enum { BIAS = 1, RESIDUAL = 2, SCALE = 4, IN_PLACE = 8 | RESIDUAL };

/* What is 0 takes the default: f16, channels-last, a constant w, strides of 1 and so on. */
typedef struct row {
    const char *name;
    int64_t n, channels, filters, space[CK_MAX_SPACE], window[CK_MAX_SPACE];
    ck_conv_attributes with;
    unsigned terms;
    scale from;
    const char *kernel;
    ck_type type, result;
    bool channels_first;
    op_tensor x; /* its spacing and so on, if it has either that or a shift */
    place place;
} row;

#define PADDED_BY(...) .pad_before = {__VA_ARGS__}, .pad_after = {__VA_ARGS__}

static int64_t or_one(int64_t value)
{
    return value ? value : 1;
}

static op_case case_of(const row *is)
{
    const ck_type type = is->type ? is->type : CK_F16;
    const op_tensor image = {type, 2, .spacing = is->channels_first ? DENSE : CHANNELS_LAST,
                             .place = is->place, .values = whole};
    op_case made = {is->name,
                    {CK_OP_CONV, is->result, {.conv = is->with}},
                    {image, image},
                    .from = is->from,
                    .kernel = is->kernel};
    ck_conv_attributes *conv = &made.op.with.conv;
    op_tensor *x = &made.operands[CK_CONV_X], *w = &made.operands[CK_CONV_W];
    conv->groups = or_one(conv->groups);
    x->shape[0] = is->n;
    x->shape[1] = is->channels;
    w->shape[0] = conv->transposed ? is->channels : is->filters;
    w->shape[1] = (conv->transposed ? is->filters : is->channels) / conv->groups;
    w->place = is->place == IN_DEVICE ? IN_CONSTANT : is->place;
    for (int i = 0; i < CK_MAX_SPACE && is->window[i]; i++) {
        conv->stride[i] = or_one(conv->stride[i]);
        conv->dilation[i] = or_one(conv->dilation[i]);
        x->shape[x->rank++] = is->space[i];
        w->shape[w->rank++] = is->window[i];
    }
    x->spacing = is->x.spacing ? is->x.spacing : x->spacing;
    x->shift = is->x.shift;
    memcpy(x->strides, is->x.strides, sizeof x->strides);
    made.results[0] = (op_tensor){.spacing = image.spacing, .place = is->place};

    const ck_tensor given[] = {ck_tensor_view(0, 0, type, x->rank, x->shape),
                               ck_tensor_view(0, 0, type, w->rank, w->shape)};
    ck_tensor results[CK_MAX_RESULTS];
    size_t count;
    suite_must(ck_op_results(&made.op, (const ck_tensor *[]){&given[0], &given[1]}, 2, results,
                             &count, &suite.err));
    const op_tensor vector = {results->type == CK_I32 ? CK_I32 : CK_F32, SHAPE(is->filters),
                              .place = w->place, .values = whole};
    if (is->terms & BIAS)
        made.operands[CK_CONV_BIAS] = vector;
    if (is->terms & SCALE)
        made.operands[CK_CONV_SCALE] = vector;
    if (is->terms & RESIDUAL) {
        op_tensor *residual = &made.operands[CK_CONV_RESIDUAL];
        *residual = image;
        residual->type = results->type == CK_I8 ? CK_F32 : results->type;
        residual->rank = results->rank;
        memcpy(residual->shape, results->shape, sizeof residual->shape);
    }
    made.in_place = (is->terms & IN_PLACE) == IN_PLACE ? 1 + CK_CONV_RESIDUAL : 0;
    made.ulps = conv->activation > CK_RELU ? 2 : 0;
    made.absolute = conv->activation > CK_RELU ? 1e-4 : 0;
    return made;
}

static void run_rows(const row *rows, size_t count)
{
    for (const row *each = rows; each < rows + count; each++) {
        const op_case made = case_of(each);
        op_case_run(&made);
    }
}

/* clang-format off */
void test_conv_geometry(void)
{
    static const row rows[] = {
        {"3x3", 2, 64, 24, {7, 9}, {3, 3}, {PADDED_BY(1, 1)}},
        {"uneven strides and padding", 3, 64, 24, {9, 8}, {3, 2}, {{2, 3}, {2, 1}, {2, 0}, {1, 3}}},
        {"1x1", 2, 64, 24, {5, 7}, {1, 1}, .kernel = "gemm"},
        {"1x1 by strides", 2, 72, 24, {9, 9}, {1, 1}, {{2, 2}, PADDED_BY(1, 1)}},
        {"one axis", 2, 40, 24, {50}, {5}, {{2}, {2}, {3}, {1}}},
        {"three axes", 2, 16, 24, {4, 5, 6}, {2, 3, 2}, {{1, 2, 1}, {2, 1, 1}, {1, 1, 0}, {0, 1, 1}}},
        {"lines folded in place", 1, 16, 24, {7, 12}, {2, 5}, {{1, 2}}},
        {"lines folded by a copy", 2, 3, 24, {100}, {9}, {{4}}},
        {"odd channels", 1, 11, 24, {6, 5}, {3, 3}, {PADDED_BY(1, 1)}},
        {"a window as large as x", 3, 8, 24, {4, 4}, {4, 4}},
        {"padding past the copy engine's", 1, 8, 24, {3}, {2}, {{60}, PADDED_BY(200)}},
        {"groups", 2, 24, 27, {5, 6}, {3, 3}, {PADDED_BY(1, 1), .groups = 3}, BIAS | RESIDUAL | SCALE},
        {"groups of whole steps", 1, 128, 48, {5, 6}, {2, 2}, {PADDED_BY(1, 0), .groups = 2}},
        {"odd groups of 1x1", 2, 15, 18, {4, 3}, {1, 1}, {.groups = 3}, BIAS},
        {"tiny groups", 2, 8, 12, {3, 4, 5}, {2, 2, 2}, {.groups = 4}, BIAS},
        {"too few to merge", 2, 6, 9, {3, 4, 5}, {2, 2, 2}, {.groups = 3}, BIAS, .kernel = "direct"},
        {"groups that merge in sixteens", 2, 128, 96, {5, 6}, {3, 3}, {{1, 2}, PADDED_BY(1, 1), .groups = 32}, BIAS | SCALE},
        {"groups that merge in eights", 1, 384, 48, {4, 5}, {2, 2}, {PADDED_BY(1, 0), .groups = 16}, BIAS | IN_PLACE},
        {"groups that merge into odd ones", 1, 292, 146, {9}, {3}, {.groups = 146}, .channels_first = true},
        {"many merged groups", 5, 256, 256, {28, 29}, {3, 3}, {PADDED_BY(1, 1), .groups = 32}, BIAS, SCALE_LARGE},
        {"transposed, without strides", 2, 72, 24, {5, 6}, {3, 2}, {{1, 1}, {2, 1}, {1, 0}, {2, 1}, .transposed = 1}},
        {"the same on three axes, in groups", 1, 128, 48, {3, 4, 5}, {2, 3, 2}, {PADDED_BY(0, 1, 0), .groups = 2, .transposed = 1}},
        {"the same, cropped past its reach", 1, 64, 24, {9, 9}, {2, 2}, {PADDED_BY(2, 1), .transposed = 1}},
        {"transposed", 2, 16, 24, {4, 5}, {3, 4}, {{2, 3}, {1, 2}, {1, 0}, {2, 1}, .transposed = 1, .output_padding = {1, 2}}},
        {"transposed 1x1", 1, 16, 24, {4, 5}, {1, 1}, {{2, 2}, .transposed = 1}},
        {"transposed groups", 1, 12, 14, {3, 4, 2}, {2, 2, 3}, {{2, 1, 2}, .groups = 2, .transposed = 1}, BIAS},
        {"transposed depthwise", 2, 6, 6, {9}, {4}, {{2}, PADDED_BY(1), .groups = 6, .transposed = 1}},
        {"transposed, in phases when emulated", 1, 64, 64, {17, 16}, {4, 3}, {{2, 2}, PADDED_BY(1, 1), .transposed = 1, .output_padding = {0, 1}}, BIAS | IN_PLACE, .channels_first = true},
        {"and in plain GEMMs", 1, 128, 136, {13, 14}, {2, 2}, {{2, 2}, .transposed = 1}, BIAS},
        {"in phases on a GPU", 4, 128, 136, {30, 31}, {4, 3}, {{2, 2}, PADDED_BY(1, 1), .transposed = 1}, BIAS | RESIDUAL, SCALE_LARGE},
        {"and in plain GEMMs there", 5, 256, 136, {30, 31}, {2, 2}, {{2, 2}, .transposed = 1}, BIAS, SCALE_LARGE, .channels_first = true},
        {"no images", 0, 8, 8, {4, 4}, {3, 3}},
        {"no filters", 1, 8, 0, {4, 4}, {3, 3}},
        {"no channels", 2, 0, 8, {4, 4}, {3, 3}, .terms = BIAS | SCALE},
        {"nothing but padding", 2, 16, 8, {0, 4}, {1, 3}, {PADDED_BY(1, 1)}, BIAS},
        {"long k", 1, 512, 64, {7, 7}, {3, 3}, {PADDED_BY(1, 1)}, BIAS | RESIDUAL, SCALE_NORMAL, .result = CK_F32},
        {"many tiles", 5, 128, 264, {37, 41}, {3, 3}, {{2, 1}, PADDED_BY(1, 1), .activation = CK_RELU}, BIAS | RESIDUAL, SCALE_LARGE},
        {"many tiles of 1x1", 9, 64, 256, {56, 56}, {1, 1}, {.activation = CK_RELU}, BIAS | IN_PLACE, SCALE_LARGE},
        {"many tiles on three axes", 2, 64, 128, {9, 30, 31}, {3, 3, 3}, {PADDED_BY(1, 1, 1)}, BIAS, SCALE_LARGE},
    };
    run_rows(rows, CK_COUNTOF(rows));
}

#define SMALL 2, 32, 24, {6, 7}, {3, 3}

void test_conv_forms(void)
{
    static const row rows[] = {
        {"everything fused", SMALL, {PADDED_BY(1, 1), .activation = CK_RELU}, BIAS | RESIDUAL | SCALE},
        {"in place", SMALL, {PADDED_BY(1, 1), .activation = CK_RELU}, BIAS | IN_PLACE | SCALE},
        {"channels first", SMALL, {PADDED_BY(1, 1), .activation = CK_RELU}, BIAS | IN_PLACE | SCALE, .channels_first = true},
        {"x with no stride of 1", SMALL, .x.spacing = SPARSE},
        {"x off its alignment", SMALL, .x.shift = 3},
        {"x with gaps", SMALL, {PADDED_BY(1, 1)}, .x = {STRIDES(4000, 1, 400, 40)}},
        {"x that repeats", SMALL, {PADDED_BY(1, 1)}, .x = {STRIDES(0, 1, 0, 32)}},
        {"images 2^31 elements apart", SMALL, {PADDED_BY(1, 1)}, 0, SCALE_LARGE, .type = CK_I8, .x = {STRIDES((1LL << 31) + 16, 1, 224, 32)}},
        {"shared memory", SMALL, {PADDED_BY(1, 1)}, BIAS | RESIDUAL, .place = IN_SHARED},
        {"f32", SMALL, {{1, 2}, PADDED_BY(1, 1)}, BIAS, .type = CK_F32},
        {"i8", SMALL, {PADDED_BY(1, 1), .activation = CK_RELU}, BIAS | RESIDUAL, .type = CK_I8},
        {"i8 requantised", SMALL, {PADDED_BY(1, 1)}, BIAS | SCALE, .type = CK_I8, .result = CK_I8},
        {"i8 depthwise", 2, 8, 16, {6, 7}, {3, 3}, {.groups = 8}, BIAS | SCALE, .type = CK_I8, .result = CK_I8},
        {"bf16", SMALL, {.activation = CK_SILU}, BIAS, SCALE_NORMAL, .type = CK_BF16},
        {"f16 to f32", SMALL, {.activation = CK_GELU}, RESIDUAL, SCALE_NORMAL, .result = CK_F32},
        {"large f32", 4, 96, 136, {30, 31}, {3, 3}, {PADDED_BY(1, 1)}, BIAS, SCALE_LARGE, .type = CK_F32},
        {"large i8", 4, 256, 136, {30, 31}, {3, 3}, {PADDED_BY(1, 1)}, BIAS, SCALE_LARGE, .type = CK_I8},
    };
    run_rows(rows, CK_COUNTOF(rows));
}

void test_conv_fast_paths(void)
{
    static const row rows[] = {
        {"depthwise 3x3", 2, 44, 44, {7, 10}, {3, 3}, {PADDED_BY(1, 1), .groups = 44, .activation = CK_RELU}, BIAS, .kernel = "depthwise"},
        {"depthwise 3x3, in patches of eight when emulated", 2, 44, 44, {19, 18}, {3, 3}, {PADDED_BY(1, 1), .groups = 44}, BIAS, .kernel = "depthwise"},
        {"and of sixteen", 3, 68, 68, {37, 35}, {3, 3}, {PADDED_BY(1, 1), .groups = 68}, .kernel = "depthwise"},
        {"in patches of eight on a GPU", 9, 68, 68, {41, 39}, {3, 3}, {PADDED_BY(1, 1), .groups = 68}, BIAS, SCALE_LARGE, "depthwise"},
        {"and of sixteen there", 9, 68, 68, {115, 113}, {3, 3}, {PADDED_BY(1, 1), .groups = 68}, BIAS, SCALE_LARGE, "depthwise"},
        {"depthwise, channels first", 1, 8, 8, {5, 3}, {3, 3}, {{1, 1}, {1, 1}, {2, 0}, {0, 3}, 8, CK_RELU}, BIAS, .channels_first = true, .kernel = "depthwise"},
        {"depthwise 5x5 by strides", 2, 12, 12, {11, 9}, {5, 5}, {{2, 2}, PADDED_BY(2, 2), .groups = 12}, IN_PLACE | SCALE, .kernel = "depthwise"},
        {"depthwise on one axis", 3, 36, 36, {21}, {4}, {.pad_before = {3}, .groups = 36}, 0, SCALE_NORMAL, "depthwise", CK_F32},
        {"depthwise 7x7", 3, 96, 96, {28, 28}, {7, 7}, {PADDED_BY(3, 3), .groups = 96}, BIAS, SCALE_NORMAL, "depthwise", CK_BF16},
        {"stem 7x7", 2, 3, 72, {21, 37}, {7, 7}, {{2, 2}, PADDED_BY(3, 3), .activation = CK_RELU}, BIAS},
        {"stem, channels first", 1, 3, 64, {9, 9}, {7, 7}, {{2, 2}, {1, 1}, {0, 4}, {2, 1}, .activation = CK_RELU}, BIAS, .channels_first = true},
        {"stem of one channel", 2, 1, 16, {10, 19}, {3, 3}, {PADDED_BY(1, 1)}, IN_PLACE | SCALE},
        {"stem with long lines", 1, 3, 40, {43, 83}, {11, 11}, {{4, 4}, PADDED_BY(2, 2)}, 0, SCALE_NORMAL, .type = CK_BF16, .result = CK_F32},
        {"large stem", 3, 3, 64, {224, 224}, {7, 7}, {{2, 2}, PADDED_BY(3, 3), .activation = CK_RELU}, BIAS, SCALE_LARGE},
    };
    run_rows(rows, CK_COUNTOF(rows));
}

void test_conv_known_answers(void)
{
    const op_case cases[] = {
        {"dilated depthwise", {CK_OP_CONV, .with.conv = {{1, 1}, {2, 2}, PADDED_BY(2, 2), .groups = 2}},
         {{CK_F16, SHAPE(1, 2, 5, 5), .values = one}, {CK_F16, SHAPE(2, 1, 3, 3), .values = one}},
         {{VALUES(4, 4, 6, 4, 4,  4, 4, 6, 4, 4,  6, 6, 9, 6, 6,  4, 4, 6, 4, 4,  4, 4, 6, 4, 4,
                  4, 4, 6, 4, 4,  4, 4, 6, 4, 4,  6, 6, 9, 6, 6,  4, 4, 6, 4, 4,  4, 4, 6, 4, 4)}}},
        {"the window is not flipped", {CK_OP_CONV, .with.conv = {{1}, {1}, {1}, .groups = 1}},
         {{CK_F32, SHAPE(1, 1, 3), VALUES(1, 2, 3)}, {CK_F32, SHAPE(1, 1, 2), VALUES(1, 10)}},
         {{VALUES(10, 21, 32)}}},
        {"transposed", {CK_OP_CONV, .with.conv = {{2}, {1}, .groups = 1, .transposed = 1}},
         {{CK_F32, SHAPE(1, 1, 2), VALUES(1, 2)}, {CK_F32, SHAPE(1, 1, 3), VALUES(1, 10, 100)}},
         {{VALUES(1, 10, 102, 20, 200)}}},
    };
    op_cases_run(cases, CK_COUNTOF(cases));

    /* Kernels pad windows along k with what lies next to them. */
    static const row spoiled[] = {
        {"a NaN stays in a stem's windows", 1, 3, 64, {9, 12}, {7, 7}, {{2, 2}, {1, 1}, {3, 9}, {3, 3}, .activation = CK_RELU}, BIAS},
        {"a NaN stays in its windows", 1, 8, 24, {3, 12}, {1, 2}, {.pad_before = {0, 3}}},
    };
    for (size_t i = 0; i < CK_COUNTOF(spoiled); i++) {
        op_case made = case_of(&spoiled[i]);
        made.operands[CK_CONV_X].values = nan_at_left;
        op_case_run(&made);
    }
}
/* clang-format on */

void test_conv_batches(void)
{
    op_case cases[3];
    for (int64_t i = 0; i < (int64_t)CK_COUNTOF(cases); i++)
        cases[i] = case_of(
            &(row){"images of several runs", 1 + i, 64, 24, {7, 9}, {3, 3}, {PADDED_BY(1, 1)}});
    op_cases_run_together(cases, CK_COUNTOF(cases));
}
