/* ckctl tune. */
#include "client/cli/choices.h"
#include "client/cli/shapes.h"
#include "client/cli/tuning.h"
#include "proto/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MOST_BUDGET_MS (7 * 24 * 3600 * 1000)

typedef struct tune_options {
    gemm_form form;
    const char *table, *model, *import, *export;
    run_settings sizes;
    uint32_t budget_ms; /* for all shapes; 0 gives each the library's default */
    bool deterministic;
} tune_options;

enum {
    OPTION_CSV = 0x200,
    OPTION_MODEL,
    OPTION_SIZE,
    OPTION_BUDGET,
    OPTION_DETERMINISTIC,
    OPTION_IMPORT,
    OPTION_EXPORT
};

static const struct argp_option option_list[] = {
    {"csv", OPTION_CSV, "FILE", 0,
     "Shapes, under a header that names m, n, k and any other options of the GEMM", 1},
    {"model", OPTION_MODEL, "NAME[@HASH]", 0, "A published program", 1},
    {"size", OPTION_SIZE, "NAME=N,...", 0,
     "Values for one of its sizes (default: 1,8,32 for the batch, and 128 for any other)", 1},
    {"budget", OPTION_BUDGET, "SECONDS", 0, "For all problems together (default: 10 for each)", 1},
    {"deterministic", OPTION_DETERMINISTIC, NULL, 0, "Only ordered reductions compete", 1},
    {"import", OPTION_IMPORT, "FILE", 0, "First, load choices from this file", 2},
    {"export", OPTION_EXPORT, "FILE", 0, "Last, write all of the daemon's choices to this file", 2},
    {0},
};

/* An ONNX file counts, to be refused. Otherwise it is a published program's name. */
static bool names_table(const char *text)
{
    const char *suffix = strrchr(text, '.');
    struct stat file;
    return model_is_file(text) || strcmp(text, "-") == 0 ||
           (stat(text, &file) == 0 && !S_ISDIR(file.st_mode)) ||
           (suffix && (strcasecmp(suffix, ".csv") == 0 || strcasecmp(suffix, ".tsv") == 0));
}

static void check_options(const tune_options *options, const struct argp_state *state)
{
    const char *source = options->table ? options->table : options->model;
    if (options->table && options->form.sized)
        argp_error(state, "give -m, -n and -k or a file of shapes, not both");
    if (options->model && options->form.is_given)
        argp_error(state, "a GEMM's options do not apply to the published program %s", source);
    if (!source && !options->form.sized && !options->import && !options->export)
        argp_error(state, "give -m, -n and -k, a file of shapes, a program, --import or --export");
    if (options->sizes.count && !options->model)
        argp_error(state, "--size is for a published program");
    const char *suffix = source ? strrchr(source, '.') : NULL;
    if (options->table && suffix && strcasecmp(suffix, ".onnx") == 0)
        argp_error(state, "publish %s with `ckctl publish`, and tune it by its name", source);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    tune_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->form;
        return 0;
    case OPTION_CSV:
    case OPTION_MODEL:
    case ARGP_KEY_ARG:
        if (options->table || options->model)
            argp_error(state, "give one file of shapes or one program, not both %s and %s",
                       options->table ? options->table : options->model, text);
        if (key == ARGP_KEY_ARG ? names_table(text) : key == OPTION_CSV)
            options->table = text;
        else
            options->model = text;
        return 0;
    case OPTION_SIZE:
        run_settings_add(state, "--size", text, &options->sizes);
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
        check_options(options, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static ck_status tune_shape(tuning *self, const gemm_form *form, const char *title, json_t *entry,
                            ck_error *err)
{
    ck_problem *problem = NULL;
    CK_TRY(form_create_problem(form, &problem, err));
    const ck_status status = tuning_tune(self, problem, title, entry, err);
    ck_problem_free(problem);
    return status;
}

static ck_status tune_shapes(tuning *self, const shape_list *shapes, json_t *list, ck_error *err)
{
    size_t done = 0;
    for (; done < shapes->count && tuning_allot(self, shapes->count - done); done++) {
        const gemm_form *form = &shapes->forms[done];
        char title[256];
        snprintf(title, sizeof title, "[%zu/%zu] %s %" PRId64 "x%" PRId64 "x%" PRId64, done + 1,
                 shapes->count, form_types(form).text, form->m, form->n, form->k);
        json_t *entry = form_json(form);
        json_array_append_new(list, entry);
        if (tune_shape(self, form, title, entry, err) != CK_OK)
            CK_TRY(shapes->count == 1 ? err->status : tuning_refuse(self, title, entry, err));
    }
    self->untuned = shapes->count - done;
    return CK_OK;
}

static ck_status tune_all(ck_client *client, const tune_options *options, const shape_list *shapes,
                          json_t *report, size_t *refused, ck_error *err)
{
    tuning self = {client, ck_tune_defaults()};
    self.how.deterministic = options->deterministic;
    if (options->budget_ms)
        self.deadline_ns = clock_ns() + options->budget_ms * UINT64_C(1000000);
    json_t *list = json_array();
    json_object_set_new(report, options->model ? "cases" : "shapes", list);
    CK_TRY(options->model ? tuning_tune_program(&self, options->model, &options->sizes, list, err)
                          : tune_shapes(&self, shapes, list, err));
    *refused = self.refused;
    json_object_set_new(report, "untuned", json_integer((json_int_t)self.untuned));
    if (self.untuned && !cli.json)
        printf("the budget ran out before the last %zu %s\n", self.untuned,
               options->model ? "choices of sizes were done" : "shapes");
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
    CK_TRY(tune_all(client, options, shapes, report, refused, err));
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
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .args_doc = "[CSV]\nNAME[@HASH]",
                                .doc =
                                    "Time every kernel that suits a GEMM, or each of a published "
                                    "program's, and make the fastest serve all clients.",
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
