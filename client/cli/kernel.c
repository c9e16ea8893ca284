/* ckctl kernel. */
#include "client/cli/form.h"
#include "client/cli/own_daemon.h"

#include <inttypes.h>

#define BYTES_IN_A_LINE 16

typedef struct kernel_options {
    gemm_form form;
    const char *target;
    uint32_t processors;
    uint32_t launch; /* from 1; 0 for the main one */
} kernel_options;

enum { OPTION_TARGET = 0x200, OPTION_PROCESSORS, OPTION_LAUNCH };

static const struct argp_option option_list[] = {
    {"target", OPTION_TARGET, "NAME", 0, "Such as gfx942 or sm_90a (default: the daemon's GPU)", 1},
    {"processors", OPTION_PROCESSORS, "N", 0,
     "The GPU's multiprocessors or compute units (default: those of a typical one)", 1},
    {"launch", OPTION_LAUNCH, "N", 0,
     "Which launch to print, where operands need repacking (default: the one that multiplies)", 1},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    kernel_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->form;
        return 0;
    case OPTION_TARGET:
        options->target = text;
        return 0;
    case OPTION_PROCESSORS:
        options->processors = (uint32_t)cli_number(state, "--processors", text, 1, INT32_MAX);
        return 0;
    case OPTION_LAUNCH:
        options->launch = (uint32_t)cli_number(state, "--launch", text, 1, INT32_MAX);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void print_pointer(const ck_pointer *pointer)
{
    printf("//   at byte %u: %s %s + %" PRIu64, pointer->position,
           pointer->element_bytes ? "a CUtensorMap over" : "the 64-bit address", pointer->memory,
           pointer->offset);
    if (pointer->element_bytes)
        printf(" (%u-byte elements, shape {%" PRIu64 ", %" PRIu64 ", %" PRIu64
               "}, strides {%" PRIu64 ", %" PRIu64 "} bytes, box {%u, %u, %u}, 128-byte swizzle)",
               pointer->element_bytes, pointer->shape[0], pointer->shape[1], pointer->shape[2],
               pointer->stride_bytes[0], pointer->stride_bytes[1], pointer->box[0], pointer->box[1],
               pointer->box[2]);
    putchar('\n');
}

static void print_argument(const ck_launch *launch)
{
    static const uint8_t zeros[BYTES_IN_A_LINE];
    const uint8_t *bytes = launch->argument;
    printf("// Its one parameter, the struct that the last line names, has %zu bytes.\n// They are "
           "zeros but for these:\n",
           launch->argument_bytes);
    for (size_t at = 0; at < launch->argument_bytes; at += BYTES_IN_A_LINE) {
        const size_t left = launch->argument_bytes - at;
        const size_t count = left < BYTES_IN_A_LINE ? left : BYTES_IN_A_LINE;
        if (memcmp(bytes + at, zeros, count) == 0)
            continue;
        printf("//   at byte %zu:", at);
        for (size_t i = 0; i < count; i++)
            printf(" %02x", bytes[at + i]);
        putchar('\n');
    }
    for (uint32_t i = 0; i < launch->pointer_count; i++)
        print_pointer(launch->pointers[i]);
}

static void print_launch(const gemm_form *form, const ck_source *source, uint32_t index)
{
    const ck_launch *launch = source->launches[index];
    printf("// gemm %s, m %" PRId64 ", n %" PRId64 ", k %" PRId64 ", for %s with %u processors\n",
           form_types(form).text, form->m, form->n, form->k, source->target, source->processors);
    if (source->launch_count > 1)
        printf("// This is launch %u of %u, which run in order; --launch prints the others.\n",
               index + 1, source->launch_count);
    printf("// kernel:   %s\n// blocks:   %u, in clusters of %u\n// threads:  %u\n"
           "// LDS:      %u bytes, dynamic\n// scratch:  %" PRIu64 " bytes\n"
           "// counters: %" PRIu64 " bytes of zeros\n",
           launch->name, launch->blocks, launch->cluster, launch->threads, launch->lds_bytes,
           source->scratch_bytes, source->counter_bytes);
    print_argument(launch);
    fputs(launch->source, stdout);
}

static json_t *pointer_json(const ck_pointer *pointer)
{
    json_t *out = json_pack("{s:i, s:s, s:I}", "position", pointer->position, "memory",
                            pointer->memory, "offset", (json_int_t)pointer->offset);
    if (pointer->element_bytes)
        json_object_set_new(
            out, "tensor_map",
            json_pack("{s:i, s:[III], s:[II], s:[iii]}", "element_bytes", pointer->element_bytes,
                      "shape", (json_int_t)pointer->shape[0], (json_int_t)pointer->shape[1],
                      (json_int_t)pointer->shape[2], "stride_bytes",
                      (json_int_t)pointer->stride_bytes[0], (json_int_t)pointer->stride_bytes[1],
                      "box", pointer->box[0], pointer->box[1], pointer->box[2]));
    return out;
}

static json_t *launch_json(const ck_launch *launch)
{
    json_t *argument = json_array(), *pointers = json_array();
    for (size_t i = 0; i < launch->argument_bytes; i++)
        json_array_append_new(argument, json_integer(((const uint8_t *)launch->argument)[i]));
    for (uint32_t i = 0; i < launch->pointer_count; i++)
        json_array_append_new(pointers, pointer_json(launch->pointers[i]));
    return json_pack("{s:s, s:i, s:i, s:i, s:i, s:o, s:o, s:s}", "name", launch->name, "blocks",
                     launch->blocks, "threads", launch->threads, "lds_bytes", launch->lds_bytes,
                     "cluster", launch->cluster, "pointers", pointers, "argument", argument,
                     "source", launch->source);
}

static json_t *source_json(const ck_source *source)
{
    json_t *launches = json_array();
    for (uint32_t i = 0; i < source->launch_count; i++)
        json_array_append_new(launches, launch_json(source->launches[i]));
    return json_pack("{s:s, s:i, s:I, s:I, s:i, s:o}", "target", source->target, "processors",
                     source->processors, "scratch_bytes", (json_int_t)source->scratch_bytes,
                     "counter_bytes", (json_int_t)source->counter_bytes, "main_launch",
                     source->main_launch, "launches", launches);
}

static ck_status fetch(const kernel_options *options, ck_source **out, ck_error *err)
{
    ck_problem *problem = NULL;
    CK_TRY(form_create_problem(&options->form, &problem, err));
    own_daemon helper = {0};
    ck_client *client = NULL;
    ck_status status = ck_connect(&cli.connect, &client, err);
    if (status == CK_ERR_CONNECT || status == CK_ERR_PERMISSION)
        status = options->target
                     ? own_daemon_start(&helper, &client, err)
                     : ck_fail(err, CK_ERR_INVALID,
                               "no daemon answers: name a --target, such as gfx942 or sm_90a");
    if (status == CK_OK)
        status = ck_source_get(client, problem, options->target, options->processors, out, err);
    ck_disconnect(client);
    own_daemon_stop(&helper);
    ck_problem_free(problem);
    return status;
}

int kernel_command(int argc, char **argv)
{
    const struct argp parser = {
        .options = option_list,
        .parser = parse,
        .doc = "Print self-contained HIP source for a GEMM, under a comment on how to launch it. "
               "It needs no GPU and no running daemon.",
        .children = form_options};
    kernel_options options = {.form = FORM_DEFAULTS};
    argp_parse(&parser, argc, argv, 0, NULL, &options);

    ck_source *source = NULL;
    ck_error err;
    ck_status status = fetch(&options, &source, &err);
    if (status == CK_OK && options.launch > source->launch_count)
        status = ck_fail(&err, CK_ERR_INVALID, "--launch is %u, but the last is %u", options.launch,
                         source->launch_count);
    if (status == CK_OK && cli.json)
        cli_emit(source_json(source));
    else if (status == CK_OK)
        print_launch(&options.form, source,
                     options.launch ? options.launch - 1 : source->main_launch);
    ck_source_free(source);
    return status == CK_OK ? 0 : cli_fail(&err);
}
