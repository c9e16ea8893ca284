/* ckctl gemm. */
#include "client/cli/ranking.h"
#include "client/cli/timing.h"

#include <inttypes.h>

#define RANKING_MS 60000

typedef struct gemm_options {
    timing_options timing;
    bool candidates;
    uint32_t budget_ms;
} gemm_options;

enum { OPTION_CANDIDATES = 0x400, OPTION_BUDGET };

static const struct argp_option option_list[] = {
    {"candidates", OPTION_CANDIDATES, NULL, 0,
     "Also rank every kernel and schedule, by measured and predicted time", 1},
    {"budget", OPTION_BUDGET, "SECONDS", 0, "The most time for that (default: 60)", 1},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    gemm_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->timing.spec.form;
        state->child_inputs[1] = &options->timing;
        return 0;
    case OPTION_CANDIDATES:
        options->candidates = true;
        return 0;
    case OPTION_BUDGET:
        options->budget_ms = cli_milliseconds(state, "--budget", text, CK_MAX_BUDGET_MS);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static ck_status profile(const gemm_options *options, trial_result *result, ck_tuning **ranking,
                         ck_error *err)
{
    const gemm_form *form = &options->timing.spec.form;
    ck_tune_options survey = ck_tune_defaults();
    survey.budget_ms = options->budget_ms;
    survey.deterministic = form->reduction == CK_REDUCTION_ORDERED;
    survey.dry_run = true;

    ck_client *client;
    CK_TRY(ck_connect(&cli.connect, &client, err));
    ck_status status = timing_measure(client, &options->timing, result, err);
    ck_problem *problem = NULL;
    if (status == CK_OK && options->candidates)
        status = form_create_problem(form, &problem, err);
    if (problem)
        status = ranking_get(client, problem, survey, "ranking", ranking, err);
    ck_problem_free(problem);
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
    timing_print(spec, result);
}

int gemm_command(int argc, char **argv)
{
    const struct argp_child children[] = {form_options[0], timing_children[0], cli_common[0], {0}};
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .doc = "Time d = activation(alpha a b + beta c + bias).",
                                .children = children};
    gemm_options options = {.timing.spec.form = FORM_DEFAULTS, .budget_ms = RANKING_MS};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);

    trial_result result;
    ck_tuning *ranking = NULL;
    ck_error err;
    if (profile(&options, &result, &ranking, &err) != CK_OK)
        return cli_fail(&err);
    json_t *report = trial_json(&options.timing.spec, &result);
    if (!cli.json)
        print_result(&options.timing.spec, &result);
    if (ranking && !cli.json)
        ranking_print(ranking);
    if (ranking)
        json_object_set_new(report, "candidates", ranking_json(ranking));
    cli_emit(report);
    ck_tuning_free(ranking);
    return result.report.wrong ? CLI_FAILED : 0;
}
