/* ckctl gemm. */
#include "client/cli/ranking.h"
#include "client/cli/trial.h"

#include <inttypes.h>

#define TIMED_SECONDS 0.25
#define RANKING_MS 60000

typedef struct gemm_options {
    trial_spec spec;
    int64_t warm_up;
    int64_t repeats; /* 0 fills TIMED_SECONDS */
    bool b_memory_given;
    bool candidates;
    uint32_t budget_ms;
} gemm_options;

enum {
    OPTION_VERIFY = 0x200,
    OPTION_INIT,
    OPTION_MEMORY,
    OPTION_B_MEMORY,
    OPTION_WARM_UP,
    OPTION_REPEATS,
    OPTION_FLUSH,
    OPTION_CANDIDATES,
    OPTION_BUDGET
};

static const struct argp_option option_list[] = {
    {"verify", OPTION_VERIFY, "WHERE", OPTION_ARG_OPTIONAL,
     "Check the result against fp64 arithmetic, on the cpu (default) or the gpu", 1},
    {"init", OPTION_INIT, "DATA", 0, "random (default), integers, zeros or ones", 1},
    {"candidates", OPTION_CANDIDATES, NULL, 0,
     "Also rank every kernel and schedule, by measured and predicted time", 1},
    {"budget", OPTION_BUDGET, "SECONDS", 0, "The most time for that (default: 60)", 1},
    {"memory", OPTION_MEMORY, "KIND", 0, "Where the operands are: device (default) or shared", 2},
    {"b-memory", OPTION_B_MEMORY, "KIND", 0,
     "Where b, its scales and the bias are: device, shared or constant", 2},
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
    gemm_options *options = state->input;
    trial_spec *spec = &options->spec;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &spec->form;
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
    case OPTION_CANDIDATES:
        options->candidates = true;
        return 0;
    case OPTION_BUDGET:
        options->budget_ms = cli_milliseconds(state, "--budget", text, CK_MAX_BUDGET_MS);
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

static ck_status measure(ck_client *client, const gemm_options *options, trial_result *result,
                         ck_error *err)
{
    trial *gemm;
    int64_t repeats;
    double seconds;
    ck_status status = trial_create(client, &options->spec, &gemm, err);
    if (status == CK_OK)
        status = trial_warm_up(gemm, TIMED_SECONDS, &repeats, err);
    if (status == CK_OK && options->warm_up)
        status = trial_run(gemm, options->warm_up, &seconds, err);
    if (status == CK_OK)
        status = trial_measure(gemm, options->repeats ? options->repeats : repeats, result, err);
    trial_free(gemm);
    return status;
}

static ck_status profile(const gemm_options *options, trial_result *result, ck_tuning **ranking,
                         ck_error *err)
{
    const gemm_form *form = &options->spec.form;
    ck_tune_options survey = ck_tune_defaults();
    survey.budget_ms = options->budget_ms;
    survey.deterministic = form->reduction == CK_REDUCTION_ORDERED;
    survey.dry_run = true;

    ck_client *client;
    CK_TRY(ck_connect(&cli.connect, &client, err));
    ck_status status = measure(client, options, result, err);
    if (status == CK_OK && options->candidates)
        status = ranking_get(client, form, survey, "ranking", ranking, err);
    ck_disconnect(client);
    return status;
}

static void print_result(const trial_spec *spec, const trial_result *result)
{
    const gemm_form *form = &spec->form;
    printf("gemm %s, m %" PRId64 ", n %" PRId64 ", k %" PRId64, form_types(form).text, form->m,
           form->n, form->k);
    if (form->batch)
        printf(", batch %" PRId64, form->batch);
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

int gemm_command(int argc, char **argv)
{
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .doc = "Time d = activation(alpha a b + beta c + bias).",
                                .children = form_options};
    gemm_options options = {.spec = {.form = FORM_DEFAULTS, .rotate_bytes = 128 << 20},
                            .budget_ms = RANKING_MS};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);

    trial_result result;
    ck_tuning *ranking = NULL;
    ck_error err;
    if (profile(&options, &result, &ranking, &err) != CK_OK)
        return cli_fail(&err);
    json_t *report = trial_json(&options.spec, &result);
    if (!cli.json)
        print_result(&options.spec, &result);
    if (ranking && !cli.json)
        ranking_print(ranking);
    if (ranking)
        json_object_set_new(report, "candidates", ranking_json(ranking));
    cli_emit(report);
    ck_tuning_free(ranking);
    return result.report.wrong ? CLI_FAILED : 0;
}
