/* ckctl tune. */
#include "client/cli/choices.h"
#include "client/cli/ranking.h"
#include "client/cli/shapes.h"
#include "proto/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define MOST_BUDGET_MS (7 * 24 * 3600 * 1000)

typedef struct tune_options {
    gemm_form form;
    const char *table, *import, *export;
    uint32_t budget_ms; /* for all shapes; 0 gives each the library's default */
    bool deterministic;
} tune_options;

enum { OPTION_CSV = 0x200, OPTION_BUDGET, OPTION_DETERMINISTIC, OPTION_IMPORT, OPTION_EXPORT };

static const struct argp_option option_list[] = {
    {"csv", OPTION_CSV, "FILE", 0,
     "Shapes, under a header that names m, n, k and any other options of the GEMM", 1},
    {"budget", OPTION_BUDGET, "SECONDS", 0, "For all shapes together (default: 10 for each)", 1},
    {"deterministic", OPTION_DETERMINISTIC, NULL, 0, "Only ordered reductions compete", 1},
    {"import", OPTION_IMPORT, "FILE", 0, "First, load choices from this file", 2},
    {"export", OPTION_EXPORT, "FILE", 0, "Last, write all of the daemon's choices to this file", 2},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    tune_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->form;
        return 0;
    case OPTION_CSV:
    case ARGP_KEY_ARG:
        if (options->table)
            argp_error(state, "give one file of shapes, not both %s and %s", options->table, text);
        options->table = text;
        return 0;
    case OPTION_BUDGET:
        options->budget_ms = cli_milliseconds(state, "--budget", text, MOST_BUDGET_MS);
        return 0;
    case OPTION_DETERMINISTIC:
        options->deterministic = true;
        return 0;
    case OPTION_IMPORT:
        options->import = text;
        return 0;
    case OPTION_EXPORT:
        options->export = text;
        return 0;
    case ARGP_KEY_END:
        if (options->table && options->form.sized)
            argp_error(state, "give -m, -n and -k or a file of shapes, not both");
        if (!options->table && !options->form.sized && !options->import && !options->export)
            argp_error(state, "give -m, -n and -k, a file of shapes, --import or --export");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void print_outcome(const char *title, const ck_tuning *outcome)
{
    double before = 0;
    for (uint32_t i = 0; i < outcome->candidate_count; i++)
        if (outcome->candidates[i]->incumbent && !outcome->candidates[i]->atomic)
            before = outcome->candidates[i]->measured_us;
    if (outcome->candidate_count == 0)
        printf("%s: nothing to tune\n", title);
    else
        printf("%s: tried %u of %u candidates\n", title, outcome->tried, outcome->candidate_count);
    for (uint32_t i = 0; i < outcome->candidate_count; i++) {
        const ck_candidate *each = outcome->candidates[i];
        if (*each->rejection)
            printf("  rejected %s  %s: %s\n", each->kernel, each->schedule, each->rejection);
        if (!each->chosen && !each->chosen_with_atomics)
            continue;
        printf("  %s %.2f us", each->chosen ? each->incumbent ? "kept" : "chose" : "with atomics",
               each->measured_us);
        if (!each->incumbent && before > 0)
            printf(" (was %.2f)", before);
        printf("  %s  %s\n", each->kernel, each->schedule);
    }
    fflush(stdout);
}

static ck_status tune_shape(ck_client *client, const gemm_form *form, ck_tune_options how,
                            const char *title, json_t *entry, ck_error *err)
{
    ck_tuning *outcome = NULL;
    CK_TRY(ranking_get(client, form, how, title, &outcome, err));
    json_object_set_new(entry, "problem", cli_string(outcome->problem));
    json_object_set_new(entry, "candidates", ranking_json(outcome));
    if (!cli.json)
        print_outcome(title, outcome);
    ck_tuning_free(outcome);
    return CK_OK;
}

/* A shape that is refused does not stop the others. */
static ck_status tune_shapes(ck_client *client, const tune_options *options,
                             const shape_list *shapes, json_t *report, size_t *refused,
                             ck_error *err)
{
    const uint64_t deadline = clock_ns() + options->budget_ms * UINT64_C(1000000);
    ck_tune_options how = ck_tune_defaults();
    how.deterministic = options->deterministic;
    json_t *list = json_array();
    json_object_set_new(report, "shapes", list);
    size_t done = 0;
    for (; done < shapes->count; done++) {
        const uint64_t now = clock_ns();
        if (options->budget_ms && now >= deadline)
            break;
        if (options->budget_ms)
            how.budget_ms = (uint32_t)MIN((deadline - now) / 1000000 / (shapes->count - done),
                                          CK_MAX_BUDGET_MS);
        const gemm_form *form = &shapes->forms[done];
        char title[256];
        snprintf(title, sizeof title, "[%zu/%zu] %s %" PRId64 "x%" PRId64 "x%" PRId64, done + 1,
                 shapes->count, form_types(form).text, form->m, form->n, form->k);
        json_t *entry = form_json(form);
        json_array_append_new(list, entry);
        const ck_status status = tune_shape(client, form, how, title, entry, err);
        if (status == CK_OK)
            continue;
        if (status == CK_ERR_DISCONNECTED || shapes->count == 1)
            return status;
        fprintf(stderr, "ckctl: %s: %s\n", title, cli_escaped(err->message).text);
        json_object_set_new(entry, "error", cli_string(err->message));
        ++*refused;
    }
    json_object_set_new(report, "untuned", json_integer((json_int_t)(shapes->count - done)));
    if (done < shapes->count && !cli.json)
        printf("the budget ran out before the last %zu shapes\n", shapes->count - done);
    return CK_OK;
}

static ck_status perform(ck_client *client, const tune_options *options, const shape_list *shapes,
                         json_t *report, size_t *refused, ck_error *err)
{
    size_t count = 0, accepted = 0;
    if (options->import) {
        CK_TRY(choices_import(client, options->import, &count, &accepted, err));
        json_object_set_new(report, "imported", json_integer((json_int_t)accepted));
        if (!cli.json)
            printf("imported %zu choices from a file of %zu%s\n", accepted, count,
                   accepted < count ? "; the rest are for another device, compiler or release"
                                    : "");
    }
    CK_TRY(tune_shapes(client, options, shapes, report, refused, err));
    if (options->export) {
        CK_TRY(choices_export(client, options->export, &count, err));
        json_object_set_new(report, "exported", json_integer((json_int_t)count));
        if (!cli.json)
            printf("exported %zu choices to %s\n", count, cli_escaped(options->export).text);
    }
    return CK_OK;
}

int tune_command(int argc, char **argv)
{
    const struct argp parser = {
        .options = option_list,
        .parser = parse,
        .args_doc = "[CSV]",
        .doc = "Time every kernel that suits a GEMM, and make the fastest serve all clients.",
        .children = form_options};
    tune_options options = {.form = FORM_DEFAULTS};
    argp_parse(&parser, argc, argv, 0, NULL, &options);

    shape_list table = {0}, one = {&options.form, options.form.sized};
    json_t *report = json_object();
    ck_client *client = NULL;
    size_t refused = 0;
    ck_error err;
    ck_status status =
        options.table ? shapes_read(options.table, &options.form, &table, &err) : CK_OK;
    if (status == CK_OK)
        status = ck_connect(&cli.connect, &client, &err);
    if (status == CK_OK)
        status = perform(client, &options, options.table ? &table : &one, report, &refused, &err);
    ck_disconnect(client);
    free(table.forms);
    if (status != CK_OK) {
        json_decref(report);
        return cli_fail(&err);
    }
    cli_emit(report);
    return refused ? CLI_FAILED : 0;
}
