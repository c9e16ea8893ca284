/* With ckctl unpublish. */
#include "client/cli/published.h"

#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <time.h>

static json_t *length_json(const ck_signature *signature, int64_t length)
{
    return length >= 0                   ? json_integer(length)
           : length == CK_LENGTH_DERIVED ? json_null()
                                         : cli_string(signature->sizes[-1 - length].name);
}

static json_t *ports_json(const ck_signature *signature, const ck_port *ports, size_t count)
{
    json_t *list = json_array();
    for (const ck_port *each = ports; each < ports + count; each++) {
        json_t *shape = json_array();
        for (uint32_t axis = 0; axis < each->rank; axis++)
            json_array_append_new(shape, length_json(signature, each->shape[axis]));
        json_array_append_new(list, json_pack("{s:o, s:s, s:o}", "name", cli_string(each->name),
                                              "type", ck_type_name(each->type), "shape", shape));
    }
    return list;
}

static json_t *version_json(const ck_version *version, const ck_signature *signature)
{
    json_t *out = json_pack(
        "{s:o, s:o, s:o, s:b, s:b, s:I, s:s, s:o, s:I, s:I, s:I}", "name",
        cli_string(version->name), "hash", cli_string(version->hash), "damage",
        cli_string(version->damage), "is_current", version->is_current, "is_loaded",
        version->is_loaded, "owner", (json_int_t)version->owner, "readers",
        version->readers == CK_READERS_ALL     ? "all"
        : version->readers == CK_READERS_GROUP ? "group"
                                               : "owner",
        "group", version->readers == CK_READERS_GROUP ? json_integer(version->group) : json_null(),
        "published_at", (json_int_t)version->published_at, "bytes", (json_int_t)version->bytes,
        "handles", (json_int_t)version->handles);
    if (!signature)
        return out;
    json_t *sizes = json_array();
    for (size_t i = 0; i < signature->size_count; i++)
        json_array_append_new(sizes,
                              json_pack("{s:o, s:I}", "name", cli_string(signature->sizes[i].name),
                                        "max", (json_int_t)signature->sizes[i].max));
    json_object_set_new(out, "sizes", sizes);
    json_object_set_new(out, "inputs",
                        ports_json(signature, signature->inputs, signature->input_count));
    json_object_set_new(out, "outputs",
                        ports_json(signature, signature->outputs, signature->output_count));
    return out;
}

static void print_signature(const ck_signature *signature)
{
    for (size_t i = 0; i < signature->size_count; i++)
        printf("  size       %s, up to %" PRId64 "\n", cli_escaped(signature->sizes[i].name).text,
               signature->sizes[i].max);
    for (size_t i = 0; i < signature->input_count + signature->output_count; i++) {
        const ck_port *port = &signature->inputs[i];
        printf("  %-10s %s: %s[", i < signature->input_count ? "input" : "output",
               cli_escaped(port->name).text, ck_type_name(port->type));
        for (uint32_t axis = 0; axis < port->rank; axis++) {
            const int64_t length = port->shape[axis];
            fputs(axis ? ", " : "", stdout);
            if (length >= 0)
                printf("%" PRId64, length);
            else if (length == CK_LENGTH_DERIVED)
                putchar('?');
            else
                fputs(cli_escaped(signature->sizes[-1 - length].name).text, stdout);
        }
        puts("]");
    }
}

static void print_account(const char *name, uint32_t id)
{
    if (name)
        fputs(cli_escaped(name).text, stdout);
    else
        printf("%u", id);
}

static void print_version(const ck_version *version)
{
    printf("\nprogram %s%s%s (%s%s)\n  owner      ", cli_escaped(version->name).text,
           *version->hash ? "@" : "", cli_escaped(version->hash).text,
           version->is_current ? "current" : "replaced", version->is_loaded ? ", loaded" : "");
    const struct passwd *owner = getpwuid(version->owner);
    print_account(owner ? owner->pw_name : NULL, version->owner);
    if (version->readers == CK_READERS_GROUP) {
        const struct group *readers = getgrgid(version->group);
        fputs("; open to group ", stdout);
        print_account(readers ? readers->gr_name : NULL, version->group);
    }
    puts(version->readers == CK_READERS_ALL ? "; open to all" : "");

    char when[64] = "";
    struct tm parts;
    if (version->published_at && localtime_r(&(time_t){version->published_at}, &parts))
        strftime(when, sizeof when, " since %F %T", &parts);
    printf("  stored     %s%s; %" PRIu64 " handles open\n", cli_bytes(version->bytes).text, when,
           version->handles);
    if (*version->damage)
        printf("  damaged    %s\n", cli_escaped(version->damage).text);
}

ck_status published_get(ck_client *client, published *out, ck_error *err)
{
    CK_TRY(ck_published_list(client, &out->list, err));
    out->signatures = (ck_signature **)calloc(out->list->count + 1, sizeof(ck_signature *));
    if (!out->signatures)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %zu programs", out->list->count);
    for (size_t i = 0; i < out->list->count; i++) {
        const ck_version *each = out->list->items[i];
        ck_reference exact;
        snprintf(exact.text, sizeof exact.text, "%s@%s", each->name, each->hash);
        (void)ck_published_signature(client, exact.text, &out->signatures[i], NULL);
    }
    return CK_OK;
}

void published_free(published *self)
{
    for (size_t i = 0; self->signatures && i < self->list->count; i++)
        ck_signature_free(self->signatures[i]);
    free((void *)self->signatures);
    ck_version_list_free(self->list);
}

void published_print(const published *self)
{
    for (size_t i = 0; i < self->list->count; i++) {
        print_version(self->list->items[i]);
        if (self->signatures[i])
            print_signature(self->signatures[i]);
    }
}

json_t *published_json(const published *self)
{
    json_t *out = json_array();
    for (size_t i = 0; i < self->list->count; i++)
        json_array_append_new(out, version_json(self->list->items[i], self->signatures[i]));
    return out;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    return cli_parse_name(key, text, state, state->input);
}

int unpublish_command(int argc, char **argv)
{
    const struct argp parser = {
        .parser = parse,
        .args_doc = "NAME[@HASH]",
        .doc = "Remove every version of a published program, or one. Open handles go on working.",
        .children = cli_common};
    const char *reference = NULL;
    argp_parse(&parser, argc, argv, 0, NULL, (void *)&reference);
    ck_client *client;
    ck_error err;
    ck_status status = ck_connect(&cli.connect, &client, &err);
    if (status == CK_OK)
        status = ck_unpublish(client, reference, &err);
    ck_disconnect(client);
    if (status != CK_OK)
        return cli_fail(&err);
    cli_emit(json_pack("{s:s}", "unpublished", reference));
    return 0;
}
