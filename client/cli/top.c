/* ckctl top. */
#include "client/cli/cli.h"
#include "client/lib/address.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define MOST_INTERVAL_MS 3600000
#define MOST_LABEL_COLUMNS 32 /* a longer one shifts only its own row */
#define CLEAR_SCREEN "\033[H\033[J"
#define WRAPPING_OFF "\033[?7l"
#define WRAPPING_ON "\033[?7h"

enum { OPTION_INTERVAL = 0x200, OPTION_ONCE };

typedef struct top_options {
    uint32_t interval_ms;
    bool once;
} top_options;

static error_t parse(int key, char *text, struct argp_state *state)
{
    top_options *options = state->input;
    if (key == OPTION_INTERVAL)
        options->interval_ms = cli_milliseconds(state, "--interval", text, MOST_INTERVAL_MS);
    else if (key == OPTION_ONCE)
        options->once = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const char *priority_name(int priority)
{
    return priority > CK_PRIORITY_NORMAL   ? "interactive"
           : priority < CK_PRIORITY_NORMAL ? "background"
                                           : "normal";
}

static bool is_wanted(size_t device)
{
    return cli.connect.device == CK_ANY_DEVICE || (size_t)cli.connect.device == device;
}

static int by_rate(const void *one, const void *other)
{
    const ck_client_activity *a = one, *b = other;
    return a->rate != b->rate ? (a->rate < b->rate) - (a->rate > b->rate)
                              : (a->id > b->id) - (a->id < b->id);
}

/* There is no mean or percentile of no runs. */
static json_t *measure_json(uint64_t runs, double value)
{
    return runs ? json_real(value) : json_null();
}

static json_t *client_json(const ck_client_activity *each)
{
    return json_pack(
        "{s:I, s:o, s:I, s:I, s:o, s:I, s:s, s:I, s:I, s:f, s:o, s:o, s:o, s:I, s:I, s:I}", "id",
        (json_int_t)each->id, "label", cli_string(each->label), "pid", (json_int_t)each->pid, "uid",
        (json_int_t)each->user, "user", cli_string(address_user_name(each->user).text), "device",
        (json_int_t)each->device, "priority", priority_name(each->priority), "runs",
        (json_int_t)each->runs, "failures", (json_int_t)each->failures, "rate", each->rate,
        "p50_us", measure_json(each->runs, each->p50_us), "p99_us",
        measure_json(each->runs, each->p99_us), "batch_size",
        measure_json(each->runs, each->batch_size), "device_bytes", (json_int_t)each->device_bytes,
        "constant_bytes", (json_int_t)each->constant_bytes, "shared_bytes",
        (json_int_t)each->shared_bytes);
}

static void emit(const ck_activity *now, const ck_client_activity *rows, size_t count)
{
    json_t *devices = json_array(), *clients = json_array();
    for (size_t i = 0; i < now->device_count; i++) {
        const ck_device_activity *each = now->devices[i];
        if (is_wanted(i))
            json_array_append_new(
                devices,
                json_pack("{s:I, s:o, s:f, s:I, s:f, s:o, s:I, s:I}", "device", (json_int_t)i,
                          "name", cli_string(each->name), "load", each->load, "runs",
                          (json_int_t)each->runs, "rate", each->rate, "batch_size",
                          measure_json(each->runs, each->batch_size), "pool_used",
                          (json_int_t)each->pool_used, "pool_cap", (json_int_t)each->pool_cap));
    }
    for (size_t i = 0; i < count; i++)
        json_array_append_new(clients, client_json(&rows[i]));
    cli_emit(json_pack("{s:f, s:b, s:o, s:o}", "seconds", now->seconds, "lists_all_users",
                       now->lists_all_users, "devices", devices, "clients", clients));
}

static cli_text duration_text(double us)
{
    cli_text out = {"-"};
    const double value = us < 999.5 ? us : us < 999500 ? us / 1e3 : us / 1e6;
    if (us > 0)
        snprintf(out.text, sizeof out.text, "%.*f%s", value < 9.95, value,
                 us < 999.5    ? "us"
                 : us < 999500 ? "ms"
                               : "s");
    return out;
}

/* A dash stands for 0. */
static cli_text number_text(double value, int decimals)
{
    cli_text out = {"-"};
    if (value > 0)
        snprintf(out.text, sizeof out.text, "%.*f", decimals, value);
    return out;
}

static void print_padded(const char *text, int columns)
{
    const cli_safe_text safe = cli_escaped(text);
    printf(" %s%*s", safe.text, MAX(columns - safe.columns, 0), "");
}

static void print_client(const ck_client_activity *each, int label_columns)
{
    printf("%7s", number_text(each->pid, 0).text);
    print_padded(address_user_name(each->user).text, 8);
    print_padded(each->label, label_columns);
    printf(" %3u %7.*f %6s %6s %5s %10s %-11s %6" PRIu64 "\n", each->device, each->rate < 100,
           each->rate, duration_text(each->p50_us).text, duration_text(each->p99_us).text,
           number_text(each->batch_size, 1).text,
           cli_bytes(each->device_bytes + each->constant_bytes + each->shared_bytes).text,
           priority_name(each->priority), each->failures);
}

static void print(const ck_activity *now, const ck_client_activity *rows, size_t count,
                  size_t most_lines)
{
    size_t lines = 5; /* of headings and notes, and the cursor's */
    printf("%3s %5s %8s %5s %10s %10s  %s\n", "DEV", "LOAD", "RUNS/S", "BATCH", "POOL", "OF",
           "NAME");
    for (size_t i = 0; i < now->device_count; i++) {
        const ck_device_activity *each = now->devices[i];
        if (!is_wanted(i))
            continue;
        printf("%3zu %4.0f%% %8.*f %5s %10s %10s  %s\n", i, 100 * each->load, each->rate < 100,
               each->rate, number_text(each->batch_size, 1).text, cli_bytes(each->pool_used).text,
               cli_bytes(each->pool_cap).text, cli_escaped(each->name).text);
        lines++;
    }
    const size_t shown = MIN(count, most_lines - MIN(lines, most_lines));
    int label_columns = sizeof "LABEL" - 1;
    for (size_t i = 0; i < shown; i++) {
        const int columns = cli_escaped(rows[i].label).columns;
        label_columns = MAX(label_columns, MIN(columns, MOST_LABEL_COLUMNS));
    }
    printf("\n%7s %-8s %-*s %3s %7s %6s %6s %5s %10s %-11s %6s\n", "PID", "USER", label_columns,
           "LABEL", "DEV", "RUNS/S", "P50", "P99", "BATCH", "MEMORY", "PRIORITY", "FAILED");
    for (size_t i = 0; i < shown; i++)
        print_client(&rows[i], label_columns);
    if (shown < count)
        printf("and %zu more\n", count - shown);
    else if (!now->lists_all_users)
        puts("Only root and the daemon's user see other users' clients.");
}

static void refresh(const ck_activity *now, const ck_client_activity *rows, size_t count)
{
    struct winsize size = {0};
    (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    fputs(CLEAR_SCREEN WRAPPING_OFF, stdout);
    print(now, rows, count, size.ws_row ? size.ws_row : SIZE_MAX);
    fputs(WRAPPING_ON, stdout);
    fflush(stdout);
}

static ck_status show(const ck_activity *now, bool once, ck_error *err)
{
    ck_client_activity *rows = calloc(now->client_count + 1, sizeof *rows);
    if (!rows)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %zu clients", now->client_count);
    size_t count = 0;
    for (size_t i = 0; i < now->client_count; i++)
        if (is_wanted(now->clients[i]->device))
            rows[count++] = *now->clients[i];
    qsort(rows, count, sizeof *rows, by_rate);
    if (cli.json)
        emit(now, rows, count);
    else if (once)
        print(now, rows, count, SIZE_MAX);
    else
        refresh(now, rows, count);
    free(rows);
    return CK_OK;
}

static ck_status watch(ck_client *client, const top_options *options, ck_error *err)
{
    const struct timespec interval = {options->interval_ms / 1000,
                                      options->interval_ms % 1000 * 1000000L};
    ck_activity *latest = NULL;
    ck_status status = ck_activity_get(client, NULL, &latest, err);
    for (bool more = true; more && status == CK_OK; more = !options->once) {
        nanosleep(&interval, NULL);
        ck_activity *earlier = latest;
        status = ck_activity_get(client, earlier, &latest, err);
        ck_activity_free(earlier);
        if (status == CK_OK)
            status = show(latest, options->once, err);
    }
    ck_activity_free(latest);
    return status;
}

int top_command(int argc, char **argv)
{
    const struct argp_option option_list[] = {
        {"interval", OPTION_INTERVAL, "SECONDS", 0, "What each report covers (default: 1)", 0},
        {"once", OPTION_ONCE, NULL, 0, "Print one report, as for a pipe or with --json", 0},
        {0},
    };
    const struct argp parser = {.options = option_list,
                                .parser = parse,
                                .doc = "Show what each device and each client is doing.",
                                .children = cli_common};
    top_options options = {.interval_ms = 1000};
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    options.once |= cli.json || !isatty(STDOUT_FILENO);
    cli.connect.reconnect_ms = options.once ? 0 : CK_DEFAULT_WAIT;
    static char frame[1 << 16]; /* written at once, so that it does not flicker */
    setvbuf(stdout, frame, _IOFBF, sizeof frame);

    ck_client *client;
    ck_error err;
    ck_status status = ck_connect(&cli.connect, &client, &err);
    if (status == CK_OK)
        status = watch(client, &options, &err);
    ck_disconnect(client);
    return status == CK_OK ? 0 : cli_fail(&err);
}
