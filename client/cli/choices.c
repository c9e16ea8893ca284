#include "client/cli/choices.h"

#include <errno.h>
#include <stdlib.h>

#define FORMAT 1
#define CHOICE_FIELDS "{s:s, s:s, s:s, s:s, s:s, s:s}"

typedef ck_status visit_device(ck_client *client, void *context, ck_error *err);

static ck_status for_each_device(ck_client *client, visit_device *visit, void *context,
                                 ck_error *err)
{
    if (cli.connect.device != CK_ANY_DEVICE)
        return visit(client, context, err);
    ck_info *info;
    CK_TRY(ck_info_get(client, &info, err));
    const int count = (int)info->device_count;
    ck_info_free(info);
    ck_connect_options options = cli.connect;
    for (options.device = 0; options.device < count; options.device++) {
        ck_client *own;
        CK_TRY(ck_connect(&options, &own, err));
        const ck_status status = visit(own, context, err);
        ck_disconnect(own);
        CK_TRY(status);
    }
    return CK_OK;
}

static ck_status collect(ck_client *client, void *list, ck_error *err)
{
    ck_choices *choices;
    CK_TRY(ck_choices_export(client, &choices, err));
    for (const ck_choice *each = choices->items; each < choices->items + choices->count; each++)
        json_array_append_new(list, json_pack(CHOICE_FIELDS, "device", each->device, "compiler",
                                              each->compiler, "library", each->library, "problem",
                                              each->problem, "kernel", each->kernel, "schedule",
                                              each->schedule));
    ck_choices_free(choices);
    return CK_OK;
}

ck_status choices_export(ck_client *client, const char *path, size_t *count, ck_error *err)
{
    json_t *list = json_array();
    json_t *file = json_pack("{s:i, s:o}", "ckd_choices", FORMAT, "choices", list);
    if (!file)
        return ck_fail(err, CK_ERR_NO_MEMORY, "out of memory");
    ck_status status = for_each_device(client, collect, list, err);
    *count = json_array_size(list);
    if (status == CK_OK && json_dump_file(file, path, JSON_INDENT(2)) != 0)
        status = ck_fail(err, CK_ERR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    json_decref(file);
    return status;
}

typedef struct delivery {
    ck_choices choices;
    size_t accepted;
} delivery;

static ck_status deliver(ck_client *client, void *context, ck_error *err)
{
    delivery *self = context;
    size_t accepted = 0;
    CK_TRY(ck_choices_import(client, &self->choices, &accepted, err));
    self->accepted += accepted;
    return CK_OK;
}

/* The choices point into `file`. The caller frees their array, after a failure too. */
static ck_status unpack(json_t *file, ck_choices *out, ck_error *err)
{
    json_t *list = json_object_get(file, "choices");
    if (json_integer_value(json_object_get(file, "ckd_choices")) != FORMAT || !json_is_array(list))
        return ck_fail(err, CK_ERR_INVALID, "it is not a file from `ckctl tune --export`");
    ck_choice *items = calloc(json_array_size(list) + 1, sizeof *items);
    if (!items)
        return ck_fail(err, CK_ERR_NO_MEMORY, "out of memory");
    *out = (ck_choices){json_array_size(list), items};
    for (size_t i = 0; i < out->count; i++) {
        ck_choice *each = &items[i];
        json_error_t why;
        if (json_unpack_ex(json_array_get(list, i), &why, 0, CHOICE_FIELDS, "device", &each->device,
                           "compiler", &each->compiler, "library", &each->library, "problem",
                           &each->problem, "kernel", &each->kernel, "schedule",
                           &each->schedule) != 0)
            return ck_fail(err, CK_ERR_INVALID, "choice %zu: %s", i + 1, why.text);
    }
    return CK_OK;
}

ck_status choices_import(ck_client *client, const char *path, size_t *count, size_t *accepted,
                         ck_error *err)
{
    json_error_t why;
    json_t *file = json_load_file(path, 0, &why);
    if (!file && why.line < 1)
        return ck_fail(err, CK_ERR_SYSTEM, "%s", why.text);
    if (!file)
        return ck_fail(err, CK_ERR_INVALID, "%s: line %d: %s", path, why.line, why.text);
    delivery all = {0};
    ck_status status = unpack(file, &all.choices, err);
    if (status == CK_OK)
        status = for_each_device(client, deliver, &all, err);
    else
        error_prefix(err, "%s", path);
    *count = all.choices.count;
    *accepted = all.accepted;
    free((void *)all.choices.items);
    json_decref(file);
    return status;
}
