#include "client/cli/run_tensors.h"

#include "client/cli/npy.h"
#include "proto/ir/program.h"
#include "proto/ir/tensor.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define SHOWN_ELEMENTS 8

void run_settings_add(const struct argp_state *state, const char *option, char *text,
                      run_settings *to)
{
    char *sign = strchr(text, '=');
    if (!sign || to->count == CK_COUNTOF(to->items)) {
        argp_error(state, "%s takes NAME=VALUE, at most %zu times, not \"%s\"", option,
                   CK_COUNTOF(to->items), text);
        return;
    }
    *sign = '\0';
    to->items[to->count++] = (run_setting){text, sign + 1};
}

static const char *setting_of(const run_settings *settings, const char *name)
{
    for (size_t i = settings->count; i-- > 0;)
        if (strcmp(settings->items[i].name, name) == 0)
            return settings->items[i].value;
    return NULL;
}

static ck_status check_ports(const run_settings *settings, const ck_port *ports, size_t count,
                             bool are_results, ck_error *err)
{
    for (const run_setting *each = settings->items; each < settings->items + settings->count;
         each++) {
        size_t i = 0;
        while (i < count &&
               (strcmp(ports[i].name, each->name) != 0 || (are_results && !ports[i].is_written)))
            i++;
        if (i == count)
            return ck_fail(err, CK_ERR_INVALID, "the program has no %s named %s",
                           are_results ? "output" : "input", each->name);
    }
    return CK_OK;
}

ck_status run_find_size(const ck_signature *signature, const char *name, size_t *out, ck_error *err)
{
    for (*out = 0; *out < signature->size_count; ++*out)
        if (strcmp(signature->sizes[*out].name, name) == 0)
            return CK_OK;
    return ck_fail(err, CK_ERR_INVALID, "the program has no size named %s", name);
}

static ck_status read_sizes(const ck_signature *signature, const run_settings *given,
                            int64_t *sizes, ck_error *err)
{
    for (size_t i = 0; i < signature->size_count; i++)
        sizes[i] = MIN(1, signature->sizes[i].max);
    for (const run_setting *each = given->items; each < given->items + given->count; each++) {
        size_t i = 0;
        CK_TRY(run_find_size(signature, each->name, &i, err));
        CK_TRY(
            cli_read_number(each->name, each->value, 0, signature->sizes[i].max, &sizes[i], err));
    }
    return CK_OK;
}

/* Replaces the array's data. */
static ck_status convert(npy_array *array, ck_type type, ck_error *err)
{
    const size_t count = tensor_elements(array->view.rank, array->view.shape);
    void *data = calloc(count + 1, sizeof(double));
    const ck_status status =
        data ? ck_convert(data, type, array->data, array->view.type, count, err)
             : ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %zu elements", count);
    free(array->data);
    array->data = data;
    array->view.type = type;
    return status;
}

static ck_status upload(ck_client *client, ck_memory memory, const ck_port *port, npy_array *array,
                        ck_tensor *out, ck_error *err)
{
    const ck_tensor *view = &array->view;
    if (view->type == CK_F32 && !npy_has_type(port->type))
        CK_TRY(convert(array, port->type, err));
    int64_t byte_strides[CK_MAX_RANK];
    for (uint32_t axis = 0; axis < view->rank; axis++)
        byte_strides[axis] = view->strides[axis] * (int64_t)ck_type_size(view->type);
    CK_TRY(ck_tensor_create(client, memory, view->type, view->rank, view->shape, out, err));
    return ck_tensor_write(client, out, array->data, byte_strides, err);
}

static ck_status load_input(ck_client *client, ck_memory memory, const ck_port *port,
                            const char *path, ck_tensor *out, ck_error *err)
{
    npy_array array;
    CK_TRY(npy_read(path, &array, err));
    const ck_status status = upload(client, memory, port, &array, out, err);
    free(array.data);
    return status;
}

static bool is_named(int64_t length)
{
    return length < 0 && length != CK_LENGTH_DERIVED;
}

static ck_status learn_sizes(const ck_signature *signature, const run_options *options,
                             const ck_port *port, const ck_tensor *given, int64_t *sizes,
                             ck_error *err)
{
    for (uint32_t axis = 0; axis < MIN(port->rank, given->rank); axis++) {
        if (!is_named(port->shape[axis]))
            continue;
        const int64_t index = -1 - port->shape[axis];
        const char *name = signature->sizes[index].name;
        if (setting_of(&options->sizes, name) && sizes[index] != given->shape[axis])
            return ck_fail(err, CK_ERR_INVALID, "--size makes %s %lld, but input %s has %lld", name,
                           (long long)sizes[index], port->name, (long long)given->shape[axis]);
        sizes[index] = given->shape[axis];
    }
    return CK_OK;
}

static ck_status make_zeros(ck_client *client, const run_options *options, const ck_port *port,
                            const int64_t *sizes, ck_tensor *out, ck_error *err)
{
    int64_t shape[CK_MAX_RANK];
    bool is_known = options->plan;
    for (uint32_t axis = 0; axis < port->rank; axis++) {
        const int64_t length = port->shape[axis];
        shape[axis] = is_named(length) ? sizes[-1 - length] : length;
        is_known &= length != CK_LENGTH_DERIVED;
    }
    if (!is_known)
        return ck_fail(err, CK_ERR_INVALID, "input %s is missing: give --input %s=FILE.npy",
                       port->name, port->name);
    return ck_tensor_create(client, options->memory, port->type, port->rank, shape, out, err);
}

static ck_status create_inputs(ck_client *client, const ck_signature *signature,
                               const run_options *options, ck_tensor *tensors, ck_error *err)
{
    int64_t sizes[IR_MAX_SIZES];
    CK_TRY(read_sizes(signature, &options->sizes, sizes, err));
    for (size_t i = 0; i < signature->input_count; i++) {
        const ck_port *port = &signature->inputs[i];
        const char *path = setting_of(&options->inputs, port->name);
        if (!path)
            continue;
        CK_TRY(load_input(client, options->memory, port, path, &tensors[i], err));
        CK_TRY(learn_sizes(signature, options, port, &tensors[i], sizes, err));
    }
    for (size_t i = 0; i < signature->input_count; i++)
        if (!setting_of(&options->inputs, signature->inputs[i].name))
            CK_TRY(make_zeros(client, options, &signature->inputs[i], sizes, &tensors[i], err));
    return CK_OK;
}

static ck_status create_outputs(ck_client *client, ck_program program,
                                const ck_signature *signature, ck_memory memory, ck_tensor *tensors,
                                ck_error *err)
{
    const size_t count = signature->input_count + signature->output_count;
    CK_TRY(ck_program_outputs(client, program, tensors, count, err));
    for (size_t i = signature->input_count; i < count; i++) {
        const ck_tensor wanted = tensors[i];
        CK_TRY(ck_tensor_create(client, memory, wanted.type, wanted.rank, wanted.shape, &tensors[i],
                                err));
    }
    return CK_OK;
}

ck_status run_tensors_create(ck_client *client, ck_program program, const ck_signature *signature,
                             const run_options *options, ck_tensor *tensors, ck_error *err)
{
    const size_t count = signature->input_count + signature->output_count;
    CK_TRY(check_ports(&options->inputs, signature->inputs, signature->input_count, false, err));
    CK_TRY(check_ports(&options->outputs, signature->inputs, count, true, err));
    CK_TRY(create_inputs(client, signature, options, tensors, err));
    return create_outputs(client, program, signature, options->memory, tensors, err);
}

ck_status run_tensors_create_zeros(ck_client *client, ck_program program,
                                   const ck_signature *signature, const int64_t *sizes,
                                   ck_tensor *tensors, ck_error *err)
{
    const run_options options = {.memory = CK_SHARED, .plan = true};
    for (size_t i = 0; i < signature->input_count; i++)
        CK_TRY(make_zeros(client, &options, &signature->inputs[i], sizes, &tensors[i], err));
    return create_outputs(client, program, signature, options.memory, tensors, err);
}

static json_t *first_elements(const npy_array *array)
{
    double values[SHOWN_ELEMENTS];
    const size_t count = MIN(tensor_elements(array->view.rank, array->view.shape), SHOWN_ELEMENTS);
    json_t *list = json_array();
    if (ck_convert(values, CK_F64, array->data, array->view.type, count, NULL) == CK_OK)
        for (size_t i = 0; i < count; i++)
            json_array_append_new(list, isfinite(values[i]) ? json_real(values[i])
                                        : isnan(values[i])  ? json_string("nan")
                                        : values[i] > 0     ? json_string("inf")
                                                            : json_string("-inf"));
    return list;
}

static ck_status deliver(ck_client *client, const char *path, npy_array *array, ck_error *err)
{
    CK_TRY(ck_tensor_read(client, &array->view, array->data, NULL, err));
    if (!npy_has_type(array->view.type))
        CK_TRY(convert(array, CK_F32, err));
    return path ? npy_write(path, array, err) : CK_OK;
}

ck_status run_tensors_deliver(ck_client *client, const ck_signature *signature,
                              const run_options *options, const ck_tensor *tensors, json_t *report,
                              ck_error *err)
{
    for (size_t i = 0; i < signature->input_count + signature->output_count; i++) {
        const ck_tensor *each = &tensors[i];
        const char *name = signature->inputs[i].name, *path = setting_of(&options->outputs, name);
        if (i < signature->input_count && !(path && signature->inputs[i].is_written))
            continue;
        npy_array array = {
            *each, calloc(tensor_elements(each->rank, each->shape) + 1, ck_type_size(each->type))};
        const ck_status status = array.data
                                     ? deliver(client, path, &array, err)
                                     : ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %s", name);
        if (status == CK_OK)
            json_array_append_new(
                report,
                json_pack("{s:o, s:s, s:o, s:o, s:o*}", "name", cli_string(name), "type",
                          ck_type_name(each->type), "shape", cli_numbers(each->shape, each->rank),
                          "first", first_elements(&array), "file", path ? cli_string(path) : NULL));
        free(array.data);
        CK_TRY(status);
    }
    return CK_OK;
}
