/* ckctl conv. */
#include "client/cli/timing.h"
#include "proto/ir/tensor.h"

#include <math.h>

/* One number for each axis of space, or one for them all. */
typedef struct extent {
    uint32_t count;
    int64_t of[CK_MAX_SPACE];
} extent;

enum { SIZE, WINDOW, STRIDE, PADDING, DILATION, EXTENTS };

typedef struct conv_options {
    timing_options timing;
    extent extents[EXTENTS];
    int64_t images, channels, filters, groups;
    ck_type type;
    bool channels_first, bias, residual, relu;
} conv_options;

enum {
    OPTION_EXTENT = 0x400,
    OPTION_GROUPS = OPTION_EXTENT + EXTENTS,
    OPTION_TYPE,
    OPTION_LAYOUT,
    OPTION_BIAS,
    OPTION_RESIDUAL,
    OPTION_RELU
};

/* The extents come first, in their order. */
static const struct argp_option option_list[] = {
    {"size", OPTION_EXTENT + SIZE, "HxW", 0, "Of an image, in 1 to 3 axes (default: 56x56)", 2},
    {"window", OPTION_EXTENT + WINDOW, "RxS", 0,
     "Of a filter; one number serves every axis (default: 3)", 2},
    {"stride", OPTION_EXTENT + STRIDE, "UxV", 0, "(default: 1)", 2},
    {"padding", OPTION_EXTENT + PADDING, "PxQ", 0, "On both sides (default: 0)", 2},
    {"dilation", OPTION_EXTENT + DILATION, "DxE", 0, "(default: 1)", 2},
    {"batch", 'n', "N", 0, "Images (default: 1)", 1},
    {"channels", 'c', "C", 0, "Of an image (default: 64)", 1},
    {"filters", 'k', "K", 0, "Channels of the result (default: 64)", 1},
    {"groups", OPTION_GROUPS, "G", 0, "(default: 1)", 1},
    {"type", OPTION_TYPE, "TYPE", 0, "f16 (default), bf16, f32 or i8", 3},
    {"layout", OPTION_LAYOUT, "LAYOUT", 0, "nhwc (default) or nchw, for every tensor", 3},
    {"bias", OPTION_BIAS, NULL, 0, "Add a bias to each channel", 4},
    {"residual", OPTION_RESIDUAL, NULL, 0, "Add a tensor like the result", 4},
    {"relu", OPTION_RELU, NULL, 0, "End with a ReLU", 4},
    {0},
};

static extent read_extent(const struct argp_state *state, int which, char *text)
{
    char option[16];
    snprintf(option, sizeof option, "--%s", option_list[which].name);
    extent out = {0};
    while (text && out.count < CK_MAX_SPACE)
        out.of[out.count++] =
            cli_number(state, option, strsep(&text, "x"), which != PADDING, INT32_MAX);
    if (text)
        argp_error(state, "%s takes at most %d numbers", option, CK_MAX_SPACE);
    return out;
}

static void settle(const struct argp_state *state, conv_options *options)
{
    const uint32_t axes = options->extents[SIZE].count;
    for (int which = WINDOW; which < EXTENTS; which++) {
        extent *each = &options->extents[which];
        if (each->count != 1 && each->count != axes)
            argp_error(state, "--%s has %u numbers, but --size has %u", option_list[which].name,
                       each->count, axes);
        for (; each->count < axes; each->count++)
            each->of[each->count] = each->of[0];
    }
    if (options->channels % options->groups)
        argp_error(state, "--groups must divide --channels");
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    static const char *const layouts[] = {"nhwc", "nchw", NULL};
    conv_options *options = state->input;
    if (key >= OPTION_EXTENT && key < OPTION_EXTENT + EXTENTS)
        options->extents[key - OPTION_EXTENT] = read_extent(state, key - OPTION_EXTENT, text);
    else if (key == 'n')
        options->images = cli_number(state, "--batch", text, 0, INT32_MAX);
    else if (key == 'c')
        options->channels = cli_number(state, "--channels", text, 1, INT32_MAX);
    else if (key == 'k')
        options->filters = cli_number(state, "--filters", text, 1, INT32_MAX);
    else if (key == OPTION_GROUPS)
        options->groups = cli_number(state, "--groups", text, 1, INT32_MAX);
    else if (key == OPTION_TYPE)
        options->type = timing_type(state, text);
    else if (key == OPTION_LAYOUT)
        options->channels_first = cli_choice(state, "--layout", text, layouts);
    else if (key == OPTION_BIAS)
        options->bias = true;
    else if (key == OPTION_RESIDUAL)
        options->residual = true;
    else if (key == OPTION_RELU)
        options->relu = true;
    else if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &options->timing;
    else if (key == ARGP_KEY_END)
        settle(state, options);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* The products in one element of the result. */
static int64_t depth_of(const trial_op *conv)
{
    const ck_tensor *w = &conv->tensors[CK_CONV_W];
    return (int64_t)tensor_elements(w->rank - 1, w->shape + 1);
}

static double count_flops(const trial_op *conv)
{
    const ck_tensor *result = &conv->tensors[TRIAL_OP_RESULT];
    return 2 * (double)tensor_elements(result->rank, result->shape) * (double)depth_of(conv);
}

/* 0 where the filter's tap lies on padding. */
static double product_at(const trial_op_run *run, const int64_t *index, int64_t tap)
{
    const ck_conv_attributes *conv = &run->op->op.with.conv;
    const ck_tensor *x = &run->op->tensors[CK_CONV_X], *w = &run->op->tensors[CK_CONV_W];
    int64_t in_x[CK_MAX_RANK] = {index[0]}, in_w[CK_MAX_RANK] = {index[1]};
    for (uint32_t axis = w->rank - 1; axis >= 2; tap /= w->shape[axis--]) {
        in_w[axis] = tap % w->shape[axis];
        in_x[axis] = index[axis] * conv->stride[axis - 2] + in_w[axis] * conv->dilation[axis - 2] -
                     conv->pad_before[axis - 2];
        if (in_x[axis] < 0 || in_x[axis] >= x->shape[axis])
            return 0;
    }
    in_w[1] = tap;
    in_x[1] = index[1] / (w->shape[0] / conv->groups) * w->shape[1] + tap;
    return trial_op_load(run, CK_CONV_X, in_x) * trial_op_load(run, CK_CONV_W, in_w);
}

static trial_due expect(const trial_op_run *run, const int64_t *index)
{
    const trial_op *conv = run->op;
    const int64_t depth = depth_of(conv);
    const double bias =
        conv->tensors[CK_CONV_BIAS].rank ? trial_op_load(run, CK_CONV_BIAS, index + 1) : 0;
    const double residual =
        conv->tensors[CK_CONV_RESIDUAL].rank ? trial_op_load(run, CK_CONV_RESIDUAL, index) : 0;
    double sum = bias + residual, magnitude = fabs(bias) + fabs(residual);
    for (int64_t tap = 0; tap < depth; tap++) {
        const double product = product_at(run, index, tap);
        sum += product;
        magnitude += fabs(product);
    }
    const bool exact = conv->tensors[TRIAL_OP_RESULT].type == CK_I32;
    return (trial_due){conv->op.with.conv.activation == CK_RELU ? fmax(sum, 0) : sum,
                       exact ? 0 : (sqrt((double)depth) + 4) * 0x1p-23 * magnitude};
}

static trial_op describe(const conv_options *options)
{
    const extent *extents = options->extents;
    const uint32_t rank = 2 + extents[SIZE].count;
    const ck_type term_type = options->type == CK_I8 ? CK_I32 : options->type;
    trial_op conv = {ck_op_of(CK_OP_CONV),
                     .order = options->channels_first ? TRIAL_ROW_MAJOR : TRIAL_SECOND_LAST,
                     1u << CK_CONV_W | 1u << CK_CONV_BIAS, count_flops, expect};
    ck_conv_attributes *with = &conv.op.with.conv;
    int64_t x[CK_MAX_RANK] = {options->images, options->channels};
    int64_t w[CK_MAX_RANK] = {options->filters, options->channels / options->groups};
    for (uint32_t axis = 0; axis < extents[SIZE].count; axis++) {
        x[2 + axis] = extents[SIZE].of[axis];
        w[2 + axis] = extents[WINDOW].of[axis];
        with->stride[axis] = extents[STRIDE].of[axis];
        with->dilation[axis] = extents[DILATION].of[axis];
        with->pad_before[axis] = with->pad_after[axis] = extents[PADDING].of[axis];
    }
    with->groups = options->groups;
    with->activation = options->relu ? CK_RELU : CK_IDENTITY;
    conv.tensors[CK_CONV_X] = trial_op_tensor(options->type, rank, x, conv.order);
    conv.tensors[CK_CONV_W] = trial_op_tensor(options->type, rank, w, conv.order);
    if (options->bias)
        conv.tensors[CK_CONV_BIAS] = ck_tensor_view(0, 0, term_type, 1, w);

    /* A failure here is met again, and reported, when the op is run. */
    const ck_tensor *factors[] = {&conv.tensors[CK_CONV_X], &conv.tensors[CK_CONV_W]};
    ck_tensor results[CK_MAX_RESULTS];
    size_t count;
    if (options->residual && ck_op_results(&conv.op, factors, 2, results, &count, NULL) == CK_OK)
        conv.tensors[CK_CONV_RESIDUAL] =
            trial_op_tensor(term_type, rank, results->shape, conv.order);
    return conv;
}

static json_t *options_json(const conv_options *options)
{
    json_t *fields = json_pack("{s:I, s:s, s:b}", "groups", (json_int_t)options->groups, "layout",
                               options->channels_first ? "nchw" : "nhwc", "relu", options->relu);
    for (int which = STRIDE; which < EXTENTS; which++) {
        const extent *each = &options->extents[which];
        json_object_set_new(fields, option_list[which].name, cli_numbers(each->of, each->count));
    }
    return fields;
}

int conv_command(int argc, char **argv)
{
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .doc = "Time a forward convolution.",
                                .children = timing_children};
    conv_options options = {
        .timing = {.spec.b_memory = TRIAL_CONSTANT, .b_memory_given = true},
        .extents = {[SIZE] = {2, {56, 56}}, {1, {3}}, {1, {1}}, {1, {0}}, {1, {1}}},
        .images = 1,
        .channels = 64,
        .filters = 64,
        .groups = 1,
        .type = CK_F16};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
    trial_op conv = describe(&options);
    return timing_command(&options.timing, &conv, options_json(&options));
}
