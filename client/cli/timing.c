#include "client/cli/timing.h"

#include "proto/ir/rules.h"

#include <inttypes.h>

#define TIMED_SECONDS 0.25
#define ROTATED_BYTES (128 << 20)

enum {
    OPTION_VERIFY = 0x200,
    OPTION_INIT,
    OPTION_MEMORY,
    OPTION_B_MEMORY,
    OPTION_WARM_UP,
    OPTION_REPEATS,
    OPTION_FLUSH
};

static const struct argp_option option_list[] = {
    {"verify", OPTION_VERIFY, "WHERE", OPTION_ARG_OPTIONAL,
     "Check the result against fp64 arithmetic, on the cpu (default) or, for a GEMM, the gpu", 1},
    {"init", OPTION_INIT, "DATA", 0, "random (default), integers, zeros or ones", 1},
    {"memory", OPTION_MEMORY, "KIND", 0, "Where the operands are: device (default) or shared", 2},
    {"b-memory", OPTION_B_MEMORY, "KIND", 0,
     "Where the weights, their scales and the bias are: device, shared or constant", 2},
    {"w-memory", 0, NULL, OPTION_ALIAS, NULL, 2},
    {"warm-up", OPTION_WARM_UP, "N", 0, "Untimed runs, once the kernels are compiled (default: 0)",
     3},
    {"repeats", OPTION_REPEATS, "N", 0, "Runs to time (default: a quarter of a second's worth)", 3},
    {"flush", OPTION_FLUSH, "MIB", 0,
     "Flush the cache by taking turns over this much device data (default: 128; 0 leaves it warm)",
     3},
    {"rotate", 0, NULL, OPTION_ALIAS, NULL, 3},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    static const char *const judges[] = {"cpu", "gpu", NULL};
    static const char *const data[] = {"random", "integers", "zeros", "ones", NULL};
    static const char *const writable[] = {"device", "shared", NULL};
    static const char *const memories[] = {"device", "shared", "constant", NULL};
    timing_options *options = state->input;
    trial_spec *spec = &options->spec;

    switch (key) {
    case ARGP_KEY_INIT:
        spec->rotate_bytes = ROTATED_BYTES;
        return 0;
    case OPTION_VERIFY:
        /* getopt takes an optional value only after "=", but people also write it apart. */
        if (!text && state->next < state->argc && state->argv[state->next][0] != '-')
            text = state->argv[state->next++];
        spec->verify = TRIAL_ON_CPU + (text ? cli_choice(state, "--verify", text, judges) : 0);
        return 0;
    case OPTION_INIT:
        spec->data = cli_choice(state, "--init", text, data);
        return 0;
    case OPTION_MEMORY:
        spec->memory = cli_choice(state, "--memory", text, writable);
        return 0;
    case OPTION_B_MEMORY:
        spec->b_memory = cli_choice(state, "--b-memory", text, memories);
        options->b_memory_given = true;
        return 0;
    case OPTION_WARM_UP:
        options->warm_up = cli_number(state, "--warm-up", text, 0, INT32_MAX);
        return 0;
    case OPTION_REPEATS:
        options->repeats = cli_number(state, "--repeats", text, 1, INT32_MAX);
        return 0;
    case OPTION_FLUSH:
        spec->rotate_bytes = (uint64_t)cli_number(state, "--flush", text, 0, 1 << 16) << 20;
        return 0;
    case ARGP_KEY_END:
        if (!options->b_memory_given)
            spec->b_memory = spec->memory;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {.options = option_list, .parser = parse};
const struct argp_child timing_children[] = {
    {&parser, 0, "Timing:", 11}, {&cli_common_parser, 0, "Common options:", -2}, {0}};

ck_type timing_type(const struct argp_state *state, const char *text)
{
    ck_type type = 0;
    ck_error err;
    if (form_read_type("--type", text, &type, &err) != CK_OK)
        argp_error(state, "%s", err.message);
    return type;
}

ck_status timing_measure(ck_client *client, const timing_options *options, trial_result *result,
                         ck_error *err)
{
    trial *one;
    int64_t repeats;
    double seconds;
    ck_status status = trial_create(client, &options->spec, &one, err);
    if (status == CK_OK)
        status = trial_warm_up(one, TIMED_SECONDS, &repeats, err);
    if (status == CK_OK && options->warm_up)
        status = trial_run(one, options->warm_up, &seconds, err);
    if (status == CK_OK)
        status = trial_measure(one, options->repeats ? options->repeats : repeats, result, err);
    trial_free(one);
    return status;
}

void timing_print(const trial_spec *spec, const trial_result *result)
{
    printf(", on %s\n", result->device);
    printf("%.4f ms, %.4g TFLOP/s, %.4g GB/s (mean of %" PRId64 " runs)\n", result->ms,
           result->tflops, result->gbps, result->repeats);
    printf("kernel: %s%s\n", result->kernel,
           result->compiling ? " (faster ones are still compiling)" : "");
    if (result->report.wrong)
        printf("verify: FAILED: %s\n", result->fault.message);
    else if (spec->verify == TRIAL_ON_GPU)
        printf("verify: passed, %" PRIu64 " elements, against f64 on the device\n",
               result->report.checked);
    else if (spec->verify)
        printf("verify: passed, %" PRIu64 " elements, the worst at %.2f of its error bound\n",
               result->report.checked, result->report.ratio);
}

static ck_status measure_op(timing_options *options, trial_op *op, trial_result *result,
                            ck_error *err)
{
    if (options->spec.verify == TRIAL_ON_GPU)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "--verify gpu is for GEMM: use --verify cpu");
    const ck_tensor *operands[TRIAL_OP_OPERANDS];
    for (int i = 0; i < TRIAL_OP_OPERANDS; i++)
        operands[i] = op->tensors[i].rank ? &op->tensors[i] : NULL;
    ck_tensor results[CK_MAX_RESULTS];
    size_t count;
    CK_TRY(ck_op_results(&op->op, operands, TRIAL_OP_OPERANDS, results, &count, err));
    op->tensors[TRIAL_OP_RESULT] =
        trial_op_tensor(results->type, results->rank, results->shape, op->order);
    options->spec.op = op;

    ck_client *client;
    CK_TRY(ck_connect(&cli.connect, &client, err));
    const ck_status status = timing_measure(client, options, result, err);
    ck_disconnect(client);
    return status;
}

int timing_command(timing_options *options, trial_op *op, json_t *fields)
{
    trial_result result;
    ck_error err;
    if (measure_op(options, op, &result, &err) != CK_OK) {
        json_decref(fields);
        return cli_fail(&err);
    }
    const ir_rules *rules = ir_rules_of(op->op.kind);
    json_object_set_new(fields, "op", json_string(rules->name));
    json_object_set_new(fields, "type", json_string(ck_type_name(op->tensors->type)));
    if (!cli.json)
        printf("%s %s", rules->name, ck_type_name(op->tensors->type));
    for (int i = 0; i <= TRIAL_OP_RESULT; i++) {
        const ck_tensor *tensor = &op->tensors[i];
        if (!tensor->rank)
            continue;
        const char *name = i == TRIAL_OP_RESULT ? "result" : rules->operand_names[i];
        json_object_set_new(fields, name, cli_numbers(tensor->shape, tensor->rank));
        if (!cli.json)
            printf(", %s %s", name, tensor_format(tensor->rank, tensor->shape).text);
    }
    if (!cli.json)
        timing_print(&options->spec, &result);
    json_object_update_new(fields, trial_figures(&options->spec, &result));
    cli_emit(fields);
    return result.report.wrong ? CLI_FAILED : 0;
}
