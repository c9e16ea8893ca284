/* ckctl status. */
#include "client/cli/patience.h"
#include "client/cli/published.h"
#include "client/lib/address.h"

#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

#define USUAL_TIMEOUT_MS 10000
#define PROBE_TIMEOUT_MS 3000
#define MOST_TIMEOUT_MS 3600000

enum { OPTION_PROBE = 0x200, OPTION_TIMEOUT };

typedef struct status_options {
    bool probe;
    uint32_t timeout_ms; /* 0 for the default */
} status_options;

typedef struct answers {
    ck_info *info; /* all that a probe asks for */
    published programs;
    ck_activity *activity;
} answers;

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

static void print_quarantined(const ck_quarantined *each)
{
    printf("\nquarantined: program %016" PRIx64 " of user %s, after %u faults, for %" PRId64
           " minutes more\n",
           each->fingerprint, cli_escaped(address_user_name(each->user).text).text, each->faults,
           howmany(each->until - time(NULL), 60));
}

static json_t *quarantined_json(const ck_activity *activity)
{
    json_t *out = json_array();
    for (size_t i = 0; i < activity->quarantined_count; i++) {
        const ck_quarantined *each = &activity->quarantined[i];
        json_array_append_new(out,
                              json_pack("{s:o, s:I, s:I, s:I}", "fingerprint",
                                        json_sprintf("%016" PRIx64, each->fingerprint), "uid",
                                        (json_int_t)each->user, "faults", (json_int_t)each->faults,
                                        "until", (json_int_t)each->until));
    }
    return out;
}

static void emit(const answers *got, bool probe)
{
    json_t *report = info_json(got->info);
    if (!probe) {
        json_object_set_new(report, "published", published_json(&got->programs));
        json_object_set_new(report, "quarantined", quarantined_json(got->activity));
    }
    cli_emit(report);
}

static void print(const answers *got, bool probe)
{
    const ck_info *info = got->info;
    printf("ckd %s, pid %" PRIu64 ", at %s\n", info->version, info->pid,
           cli_escaped(info->socket).text);
    if (probe)
        return;
    for (uint32_t i = 0; i < info->device_count; i++)
        print_device(i, info->devices[i], i == info->device);
    published_print(&got->programs);
    for (size_t i = 0; i < got->activity->quarantined_count; i++)
        print_quarantined(&got->activity->quarantined[i]);
}

static ck_status ask_client(ck_client *client, bool probe, answers *out, ck_error *err)
{
    CK_TRY(ck_info_get(client, &out->info, err));
    if (probe)
        return CK_OK;
    CK_TRY(published_get(client, &out->programs, err));
    return ck_activity_get(client, NULL, &out->activity, err);
}

static ck_status ask(bool probe, answers *out, ck_error *err)
{
    ck_connect_options once = cli.connect;
    once.wait_ms = 0;
    once.timeout_ms = CK_FOREVER; /* ckctl's own patience covers it */
    ck_client *client;
    CK_TRY(ck_connect(&once, &client, err));
    const ck_status status = ask_client(client, probe, out, err);
    ck_disconnect(client);
    return status;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    status_options *options = state->input;
    if (key == OPTION_PROBE)
        options->probe = true;
    else if (key == OPTION_TIMEOUT)
        options->timeout_ms = cli_milliseconds(state, "--timeout", text, MOST_TIMEOUT_MS);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int status_command(int argc, char **argv)
{
    const struct argp_option option_list[] = {
        {"probe", OPTION_PROBE, NULL, 0, "Only check that the daemon answers, in one line", 0},
        {"timeout", OPTION_TIMEOUT, "SECONDS", 0,
         "Fail if it takes longer to answer (default: 10, or 3 with --probe)", 0},
        {0},
    };
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .doc = "Show the devices, their work, and the published programs.",
                                .children = cli_common};
    status_options options = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    if (!options.timeout_ms)
        options.timeout_ms = options.probe ? PROBE_TIMEOUT_MS : USUAL_TIMEOUT_MS;

    answers got = {0};
    ck_error err;
    patience_begin(options.timeout_ms);
    const ck_status status = ask(options.probe, &got, &err);
    patience_end();
    if (status == CK_OK)
        (cli.json ? emit : print)(&got, options.probe);
    ck_activity_free(got.activity);
    published_free(&got.programs);
    ck_info_free(got.info);
    return status == CK_OK ? 0 : cli_fail(&err);
}
