/* ckctl gemm. */
#include "client/cli/trial.h"

#include <inttypes.h>

#define TIMED_SECONDS 0.25

typedef struct gemm_options {
    trial_spec spec;
    int64_t repeats; /* 0 fills TIMED_SECONDS */
    bool b_memory_given;
} gemm_options;

enum {
    OPTION_TYPE = 0x200,
    OPTION_VERIFY,
    OPTION_A_LAYOUT,
    OPTION_B_LAYOUT,
    OPTION_BIAS,
    OPTION_ACTIVATION,
    OPTION_MEMORY,
    OPTION_B_MEMORY,
    OPTION_REPEATS,
    OPTION_ROTATE
};

static const struct argp_option option_list[] = {
    {NULL, 'm', "M", 0, "Rows of a and d (default: 1024)", 1},
    {NULL, 'n', "N", 0, "Columns of b and d (default: 1024)", 1},
    {NULL, 'k', "K", 0, "Columns of a, rows of b (default: 1024)", 1},
    {"type", OPTION_TYPE, "TYPE", 0, "f16 (default), bf16 or f32; also spelt fp16 and fp32", 1},
    {"verify", OPTION_VERIFY, NULL, 0, "Check the result against fp64 arithmetic", 1},
    {"a-layout", OPTION_A_LAYOUT, "LAYOUT", 0, "row (default) or column: which is contiguous", 2},
    {"b-layout", OPTION_B_LAYOUT, "LAYOUT", 0, "The same for b", 2},
    {"bias", OPTION_BIAS, NULL, 0, "Add a bias to each row", 2},
    {"activation", OPTION_ACTIVATION, "NAME", 0,
     "none (default), relu, gelu, gelu_tanh, silu, sigmoid or tanh", 2},
    {"memory", OPTION_MEMORY, "KIND", 0, "Where the operands are: device (default) or shared", 3},
    {"b-memory", OPTION_B_MEMORY, "KIND", 0, "Where b and the bias are: device, shared or constant",
     3},
    {"repeats", OPTION_REPEATS, "N", 0, "Runs to time (default: a quarter of a second's worth)", 3},
    {"rotate", OPTION_ROTATE, "MIB", 0,
     "Take turns over this much device data, to defeat the cache (default: 128; 0 for one copy)",
     3},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    static const char *const type_names[] = {"f16", "fp16", "bf16", "f32", "fp32", NULL};
    static const ck_type types[] = {CK_F16, CK_F16, CK_BF16, CK_F32, CK_F32};
    static const char *const layouts[] = {"row", "column", NULL};
    static const char *const activations[] = {"none", "relu",    "gelu", "gelu_tanh",
                                              "silu", "sigmoid", "tanh", NULL};
    static const char *const writable[] = {"device", "shared", NULL};
    static const char *const memories[] = {"device", "shared", "constant", NULL};
    gemm_options *options = state->input;
    trial_spec *spec = &options->spec;

    switch (key) {
    case 'm':
        spec->m = cli_number(state, "-m", text, 0, INT64_MAX);
        return 0;
    case 'n':
        spec->n = cli_number(state, "-n", text, 0, INT64_MAX);
        return 0;
    case 'k':
        spec->k = cli_number(state, "-k", text, 0, INT64_MAX);
        return 0;
    case OPTION_TYPE:
        spec->type = types[cli_choice(state, "--type", text, type_names)];
        return 0;
    case OPTION_VERIFY:
        spec->verify = true;
        return 0;
    case OPTION_A_LAYOUT:
        spec->a_by_columns = cli_choice(state, "--a-layout", text, layouts);
        return 0;
    case OPTION_B_LAYOUT:
        spec->b_by_columns = cli_choice(state, "--b-layout", text, layouts);
        return 0;
    case OPTION_BIAS:
        spec->bias = true;
        return 0;
    case OPTION_ACTIVATION:
        spec->activation = cli_choice(state, "--activation", text, activations);
        return 0;
    case OPTION_MEMORY:
        spec->memory = cli_choice(state, "--memory", text, writable);
        return 0;
    case OPTION_B_MEMORY:
        spec->b_memory = cli_choice(state, "--b-memory", text, memories);
        options->b_memory_given = true;
        return 0;
    case OPTION_REPEATS:
        options->repeats = cli_number(state, "--repeats", text, 1, INT32_MAX);
        return 0;
    case OPTION_ROTATE:
        spec->rotate_bytes = (uint64_t)cli_number(state, "--rotate", text, 0, 1 << 16) << 20;
        return 0;
    case ARGP_KEY_END:
        if (!options->b_memory_given)
            spec->b_memory = spec->memory;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static ck_status measure(const gemm_options *options, trial_result *result, ck_error *err)
{
    ck_client *client;
    CK_TRY(ck_connect(&cli.connect, &client, err));
    trial *gemm;
    int64_t repeats;
    ck_status status = trial_create(client, &options->spec, &gemm, err);
    if (status == CK_OK)
        status = trial_warm_up(gemm, TIMED_SECONDS, &repeats, err);
    if (status == CK_OK)
        status = trial_measure(gemm, options->repeats ? options->repeats : repeats, result, err);
    trial_free(gemm);
    ck_disconnect(client);
    return status;
}

static void print_result(const trial_spec *spec, const trial_result *result)
{
    printf("gemm %s, m %" PRId64 ", n %" PRId64 ", k %" PRId64 ", on %s\n",
           ck_type_name(spec->type), spec->m, spec->n, spec->k, result->device);
    printf("%.4f ms, %.4g TFLOP/s, %.4g GB/s (mean of %" PRId64 " runs)\n", result->ms,
           result->tflops, result->gbps, result->repeats);
    printf("kernel: %s%s\n", result->kernel,
           result->compiling ? " (faster ones are still compiling)" : "");
    if (result->report.wrong)
        printf("verify: FAILED: %s\n", result->fault.message);
    else if (spec->verify)
        printf("verify: passed, %" PRIu64 " elements, the worst at %.2f of its error bound\n",
               result->report.checked, result->report.ratio);
}

int gemm_command(int argc, char **argv)
{
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .doc = "Time d = activation(a b + bias) on random data.",
                                .children = cli_common};
    gemm_options options = {
        .spec = {.m = 1024, .n = 1024, .k = 1024, .type = CK_F16, .rotate_bytes = 128 << 20}};
    argp_parse(&parser, argc, argv, 0, NULL, &options);

    trial_result result;
    ck_error err;
    if (measure(&options, &result, &err) != CK_OK)
        return cli_fail(&err);
    if (!cli.json)
        print_result(&options.spec, &result);
    cli_emit(trial_json(&options.spec, &result));
    return result.report.wrong ? CLI_FAILED : 0;
}
