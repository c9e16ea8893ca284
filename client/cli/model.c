#include "client/cli/model.h"

#include "proto/ir/tensor.h"
#include "proto/number.h"
#include "proto/ring.h"

#include <stdlib.h>
#include <strings.h>

enum { OPTION_TYPE = 0x280, OPTION_FIX, OPTION_MAX };

static const struct argp_option option_list[] = {
    {NULL, 0, NULL, 0, "For an ONNX file:", 3},
    {"type", OPTION_TYPE, "TYPE", 0, "Convert it to f16 or bf16, and report the error", 3},
    {"fix", OPTION_FIX, "AXIS=N", 0, "Fix a dynamic axis's length", 3},
    {"max", OPTION_MAX, "AXIS=N", 0, "Limit a dynamic axis's length", 3},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    static const char *const types[] = {"f16", "bf16", NULL};
    model_options *options = state->input;
    if (key == OPTION_TYPE) {
        options->float_type = cli_choice(state, "--type", text, types) ? CK_BF16 : CK_F16;
        return 0;
    }
    if (key != OPTION_FIX && key != OPTION_MAX)
        return ARGP_ERR_UNKNOWN;
    const char *option = key == OPTION_FIX ? "--fix" : "--max";
    char *sign = strrchr(text, '=');
    if (!sign || options->axis_count == MODEL_MAX_AXES) {
        argp_error(state, "%s takes AXIS=N, at most %d times, not \"%s\"", option, MODEL_MAX_AXES,
                   text);
        return 0;
    }
    *sign = '\0';
    options->axes[options->axis_count++] =
        (ck_onnx_axis){text, cli_number(state, option, sign + 1, 0, INT64_MAX), key == OPTION_FIX};
    return 0;
}

const struct argp model_parser = {.options = option_list, .parser = parse};

bool model_is_file(const char *target)
{
    const char *suffix = strrchr(target, '.');
    return (suffix && strcasecmp(suffix, ".onnx") == 0) || *target == '/' || *target == '.';
}

static ck_status load_as(ck_client *client, const char *path, const model_options *options,
                         ck_type type, ck_program *out, ck_onnx_report *report, ck_error *err)
{
    ck_onnx_options wanted = ck_onnx_defaults();
    wanted.float_type = type;
    wanted.axes = options->axes;
    wanted.axis_count = options->axis_count;
    return ck_program_load_onnx(client, path, &wanted, out, report, err);
}

ck_status model_load(ck_client *client, const char *path, const model_options *options,
                     ck_program *out, json_t **conversion, ck_error *err)
{
    ck_onnx_report report;
    *conversion = NULL;
    CK_TRY(load_as(client, path, options, options->float_type, out, &report, err));
    if (options->float_type)
        *conversion = json_pack("{s:s, s:f, s:I, s:{}}", "type", ck_type_name(options->float_type),
                                "weight_error", report.weight_error, "clipped",
                                (json_int_t)report.clipped, "output_errors");
    return CK_OK;
}

/* The largest change over the largest magnitude. JSON has no infinity, so that is null. */
static json_t *error_between(const void *got, const void *want, ck_type type, size_t count)
{
    double worst = 0, largest = 0;
    for (size_t i = 0; i < count; i++) {
        const double one = number_load(got, type, i), other = number_load(want, type, i);
        if (one != other && !(isnan(one) && isnan(other)))
            worst = fmax(worst, isfinite(one - other) ? fabs(one - other) : INFINITY);
        largest = fmax(largest, isfinite(other) ? fabs(other) : 0);
    }
    const double error = largest > 0 ? worst / largest : worst;
    return isfinite(error) ? json_real(error) : json_null();
}

static ck_status compare(ck_client *client, const ck_tensor *got, const ck_tensor *want,
                         const char *name, json_t *errors, ck_error *err)
{
    const size_t count = tensor_elements(got->rank, got->shape);
    void *copy = calloc(count + 1, ck_type_size(got->type));
    const ck_status status = copy ? ck_tensor_read(client, got, copy, NULL, err)
                                  : ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %s", name);
    if (status == CK_OK)
        cli_set(errors, name, error_between(copy, ck_tensor_data(client, want), got->type, count));
    free(copy);
    return status;
}

ck_status model_measure(ck_client *client, const char *path, const model_options *options,
                        const ck_signature *signature, const ck_tensor *tensors, json_t *conversion,
                        ck_error *err)
{
    const size_t count = signature->input_count + signature->output_count;
    ck_program original;
    ck_tensor exact[RING_MAX_TENSORS];
    CK_TRY(load_as(client, path, options, 0, &original, NULL, err));
    memcpy(exact, tensors, count * sizeof *exact);
    for (size_t i = signature->input_count; i < count; i++)
        CK_TRY(ck_tensor_create(client, CK_SHARED, tensors[i].type, tensors[i].rank,
                                tensors[i].shape, &exact[i], err));
    CK_TRY(ck_run(client, original, exact, count, err));
    for (size_t i = signature->input_count; i < count; i++)
        CK_TRY(compare(client, &tensors[i], &exact[i], signature->inputs[i].name,
                       json_object_get(conversion, "output_errors"), err));
    return CK_OK;
}

void model_print_conversion(json_t *conversion)
{
    if (!conversion || cli.json)
        return;
    printf("as %s, weights changed by up to %.2g of their tensor's largest; %lld were clipped\n",
           json_string_value(json_object_get(conversion, "type")),
           json_real_value(json_object_get(conversion, "weight_error")),
           json_integer_value(json_object_get(conversion, "clipped")));
    json_t *errors = json_object_get(conversion, "output_errors");
    for (void *at = json_object_iter(errors); at; at = json_object_iter_next(errors, at)) {
        const json_t *error = json_object_iter_value(at);
        printf("%s changed by up to %.2g of its largest\n",
               cli_escaped(json_object_iter_key(at)).text,
               json_is_real(error) ? json_real_value(error) : INFINITY);
    }
}
