/* ckctl status. */
#include "client/cli/published.h"

#include <inttypes.h>

static json_t *device_json(const ck_device_info *device)
{
    json_t *out = json_object();
#define TEXT(field) json_object_set_new(out, #field, cli_string(device->field))
#define COUNT(field) json_object_set_new(out, #field, json_integer((json_int_t)device->field))
    TEXT(name);
    TEXT(backend);
    TEXT(target);
    TEXT(driver);
    TEXT(compiler);
    TEXT(warning);
    COUNT(clients);
    COUNT(memory_total);
    COUNT(memory_free);
    COUNT(pool_cap);
    COUNT(pool_reserved);
    COUNT(pool_used);
    COUNT(shared_bytes);
    COUNT(constant_bytes);
    COUNT(constant_saved);
    COUNT(programs);
    COUNT(runs);
    COUNT(batches);
    COUNT(compiling);
#undef TEXT
#undef COUNT
    return out;
}

static json_t *info_json(const ck_info *info)
{
    json_t *devices = json_array();
    for (uint32_t i = 0; i < info->device_count; i++)
        json_array_append_new(devices, device_json(info->devices[i]));
    return json_pack("{s:o, s:I, s:o, s:o}", "version", cli_string(info->version), "pid",
                     (json_int_t)info->pid, "socket", cli_string(info->socket), "devices", devices);
}

static void print_device(uint32_t index, const ck_device_info *device, bool ours)
{
    printf("\ndevice %u: %s (%s%s%s)\n", index, device->name, device->backend,
           *device->target ? ", " : "", device->target);
    printf("  driver     %s\n", device->driver);
    if (*device->compiler)
        printf("  compiler   %s; %" PRIu64 " kernels compiling\n", device->compiler,
               device->compiling);
    if (*device->warning)
        printf("  warning    %s\n", cli_escaped(device->warning).text);
    printf("  clients    %" PRIu64 "%s\n", device->clients, ours ? ", with this one" : "");
    printf("  memory     %s free of %s\n", cli_bytes(device->memory_free).text,
           cli_bytes(device->memory_total).text);
    printf("  pool       %s used, %s reserved, %s at most\n", cli_bytes(device->pool_used).text,
           cli_bytes(device->pool_reserved).text, cli_bytes(device->pool_cap).text);
    printf("  shared     %s\n", cli_bytes(device->shared_bytes).text);
    printf("  constants  %s stored, %s saved by sharing\n", cli_bytes(device->constant_bytes).text,
           cli_bytes(device->constant_saved).text);
    printf("  programs   %" PRIu64 "\n", device->programs);
    printf("  runs       %" PRIu64, device->runs);
    if (device->batches)
        printf(" in %" PRIu64 " batches, %.2f a batch", device->batches,
               (double)device->runs / (double)device->batches);
    putchar('\n');
}

static void print_info(const ck_info *info)
{
    printf("ckd %s, pid %" PRIu64 ", at %s\n", info->version, info->pid,
           cli_escaped(info->socket).text);
    for (uint32_t i = 0; i < info->device_count; i++)
        print_device(i, info->devices[i], i == info->device);
}

static ck_status show(ck_client *client, ck_error *err)
{
    ck_info *info;
    CK_TRY(ck_info_get(client, &info, err));
    if (!cli.json)
        print_info(info);
    json_t *report = info_json(info), *published = json_array();
    ck_info_free(info);
    json_object_set_new(report, "published", published);
    const ck_status status = published_show(client, published, err);
    if (status == CK_OK)
        cli_emit(report);
    else
        json_decref(report);
    return status;
}

int status_command(int argc, char **argv)
{
    const struct argp parser = {.doc = "Show the devices, their work, and the published programs.",
                                .children = cli_common};
    argp_parse(&parser, argc, argv, 0, NULL, NULL);

    ck_client *client;
    ck_error err;
    ck_status status = ck_connect(&cli.connect, &client, &err);
    if (status == CK_OK)
        status = show(client, &err);
    ck_disconnect(client);
    return status == CK_OK ? 0 : cli_fail(&err);
}
