/* ckctl publish. */
#include "client/cli/model.h"

#include <grp.h>

enum { OPTION_NAME = 0x200, OPTION_GROUP, OPTION_ALL };

typedef struct publish_options {
    const char *path, *name;
    model_options model;
    ck_publish_options access;
} publish_options;

static const struct argp_option option_list[] = {
    {"name", OPTION_NAME, "NAME", 0, "What to publish it as", 1},
    {"group", OPTION_GROUP, "GROUP", 0, "Let this group open it", 1},
    {"all", OPTION_ALL, NULL, 0, "Let every user open it", 1},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    publish_options *options = state->input;
    const struct group *group = key == OPTION_GROUP ? getgrnam(text) : NULL;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->model;
        return 0;
    case OPTION_NAME:
        options->name = text;
        return 0;
    case OPTION_GROUP:
        if (!group)
            argp_error(state, "there is no group named \"%s\"", text);
        options->access.readers = CK_READERS_GROUP;
        options->access.group = group ? group->gr_gid : UINT32_MAX;
        return 0;
    case OPTION_ALL:
        options->access = ck_publish_defaults();
        options->access.readers = CK_READERS_ALL;
        return 0;
    case ARGP_KEY_END:
        if (!options->name)
            argp_error(state, "give --name");
        return 0;
    default:
        return cli_parse_name(key, text, state, &options->path);
    }
}

static ck_status publish(ck_client *client, const publish_options *options, ck_error *err)
{
    ck_program program;
    ck_reference made;
    json_t *conversion;
    CK_TRY(model_load(client, options->path, &options->model, &program, &conversion, err));
    const ck_status status =
        ck_program_publish(client, program, options->name, &options->access, &made, err);
    if (status == CK_OK) {
        model_print_conversion(conversion);
        if (!cli.json)
            puts(made.text);
        cli_emit(json_pack("{s:s, s:O*}", "published", made.text, "conversion", conversion));
    }
    json_decref(conversion);
    return status;
}

int publish_command(int argc, char **argv)
{
    const struct argp_child children[] = {{&model_parser}, cli_common[0], {0}};
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .args_doc = "FILE.onnx",
                                .doc = "Publish an ONNX model, for workers to open by name.",
                                .children = children};
    publish_options options = {.access = ck_publish_defaults()};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    ck_client *client;
    ck_error err;
    ck_status status = ck_connect(&cli.connect, &client, &err);
    if (status == CK_OK)
        status = publish(client, &options, &err);
    ck_disconnect(client);
    return status == CK_OK ? 0 : cli_fail(&err);
}
