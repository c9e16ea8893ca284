/* ckctl run. */
#include "client/cli/plan.h"
#include "client/cli/run_tensors.h"

enum { OPTION_INPUT = 0x200, OPTION_OUTPUT, OPTION_SIZE, OPTION_PLAN, OPTION_MEMORY };

static const struct argp_option option_list[] = {
    {"input", OPTION_INPUT, "NAME=FILE", 0, "Read an input from a .npy file", 1},
    {"output", OPTION_OUTPUT, "NAME=FILE", 0, "Write an output to a .npy file", 1},
    {"memory", OPTION_MEMORY, "KIND", 0, "Where the tensors lie: shared (the default) or device",
     1},
    {"plan", OPTION_PLAN, NULL, 0,
     "Print the steps with their times; an input without a file is zeros", 2},
    {"size", OPTION_SIZE, "NAME=N", 0, "A named size that no file gives (default: 1)", 2},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    static const char *const memories[] = {"shared", "device", NULL};
    run_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->model;
        return 0;
    case ARGP_KEY_END:
        if ((options->model.float_type || options->model.axis_count) &&
            !model_is_file(options->target))
            argp_error(state, "--type, --fix and --max are for an ONNX file");
        return 0;
    case OPTION_INPUT:
        run_settings_add(state, "--input", text, &options->inputs);
        return 0;
    case OPTION_OUTPUT:
        run_settings_add(state, "--output", text, &options->outputs);
        return 0;
    case OPTION_SIZE:
        run_settings_add(state, "--size", text, &options->sizes);
        return 0;
    case OPTION_PLAN:
        options->plan = true;
        return 0;
    case OPTION_MEMORY:
        options->memory = cli_choice(state, "--memory", text, memories) ? CK_DEVICE : CK_SHARED;
        return 0;
    default:
        return cli_parse_name(key, text, state, &options->target);
    }
}

static void print_list(const json_t *numbers, const char *between)
{
    for (size_t i = 0; i < json_array_size(numbers); i++) {
        const json_t *each = json_array_get(numbers, i);
        fputs(i ? between : "", stdout);
        if (json_is_string(each))
            fputs(json_string_value(each), stdout);
        else
            printf(json_is_real(each) ? "%g" : "%.0f", json_number_value(each));
    }
}

static void print_output(const json_t *output)
{
    const char *file = json_string_value(json_object_get(output, "file"));
    printf("%s: %s[", cli_escaped(json_string_value(json_object_get(output, "name"))).text,
           json_string_value(json_object_get(output, "type")));
    print_list(json_object_get(output, "shape"), ", ");
    printf("]%s%s, starting ", file ? " in " : "", file ? cli_escaped(file).text : "");
    print_list(json_object_get(output, "first"), " ");
    putchar('\n');
}

static ck_status run(ck_client *client, ck_program program, const ck_signature *signature,
                     const run_options *options, ck_plan **plan, json_t *outputs,
                     json_t *conversion, ck_error *err)
{
    ck_tensor tensors[RING_MAX_TENSORS] = {0};
    const size_t count = signature->input_count + signature->output_count;
    CK_TRY(run_tensors_create(client, program, signature, options, tensors, err));
    CK_TRY(options->plan ? ck_program_explain(client, program, tensors, count, plan, err)
                         : ck_run(client, program, tensors, count, err));
    if (conversion && !options->plan)
        CK_TRY(model_measure(client, options->target, &options->model, signature, tensors,
                             conversion, err));
    return run_tensors_deliver(client, signature, options, tensors, outputs, err);
}

static ck_status run_and_report(ck_client *client, const run_options *options, ck_error *err)
{
    ck_program program;
    ck_signature *signature = NULL;
    json_t *conversion = NULL;
    const bool is_file = model_is_file(options->target);
    CK_TRY(is_file
               ? model_load(client, options->target, &options->model, &program, &conversion, err)
               : ck_program_open(client, options->target, &program, err));
    ck_plan *plan = NULL;
    json_t *outputs = json_array();
    ck_status status = ck_program_signature(client, program, &signature, err);
    if (status == CK_OK)
        status = run(client, program, signature, options, &plan, outputs, conversion, err);
    if (status == CK_OK) {
        if (plan && !cli.json)
            plan_print(plan);
        for (size_t i = 0; !plan && !cli.json && i < json_array_size(outputs); i++)
            print_output(json_array_get(outputs, i));
        model_print_conversion(conversion);
        cli_emit(json_pack("{s:o, s:O, s:O*, s:o*}", "program",
                           cli_string(is_file ? options->target : signature->reference), "outputs",
                           outputs, "conversion", conversion, "plan",
                           plan ? plan_json(plan) : NULL));
    }
    json_decref(conversion);
    json_decref(outputs);
    ck_plan_free(plan);
    ck_signature_free(signature);
    return status;
}

int run_command(int argc, char **argv)
{
    const struct argp_child children[] = {{&model_parser}, cli_common[0], {0}};
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .args_doc = "NAME[@HASH]\nFILE.onnx",
                                .doc =
                                    "Run a published program or an ONNX model, or show its plan.",
                                .children = children};
    run_options options = {.memory = CK_SHARED};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    ck_client *client;
    ck_error err;
    ck_status status = ck_connect(&cli.connect, &client, &err);
    if (status == CK_OK)
        status = run_and_report(client, &options, &err);
    ck_disconnect(client);
    return status == CK_OK ? 0 : cli_fail(&err);
}
