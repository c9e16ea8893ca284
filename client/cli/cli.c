#include "client/cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

cli_options cli;

enum { OPTION_SOCKET = 0x100, OPTION_DEVICE, OPTION_JSON };

static error_t parse_common(int key, char *text, struct argp_state *state)
{
    switch (key) {
    case OPTION_SOCKET:
        cli.connect.socket = text;
        return 0;
    case OPTION_DEVICE:
        cli.connect.device = (int)cli_number(state, "--device", text, 0, INT_MAX);
        return 0;
    case OPTION_JSON:
        cli.json = true;
        return 0;
    case 'V':
        puts("ckctl " CKD_VERSION);
        exit(0);
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option common_options[] = {
    {"socket", OPTION_SOCKET, "PATH", 0,
     "The daemon's socket (default: $CKD_SOCKET, $XDG_RUNTIME_DIR/ckd.sock, /run/ckd/ckd.sock)", 0},
    {"device", OPTION_DEVICE, "N", 0, "The device to use, as `status` numbers them", 0},
    {"json", OPTION_JSON, NULL, 0, "Print JSON", 0},
    {"version", 'V', NULL, 0, "Print the version", -1},
    {0},
};
static const struct argp common = {.options = common_options, .parser = parse_common};
const struct argp_child cli_common[] = {{&common, 0, "Common options:", -2}, {0}};

int64_t cli_number(const struct argp_state *state, const char *option, const char *text,
                   int64_t least, int64_t most)
{
    char *end;
    errno = 0;
    const int64_t value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < least || value > most)
        argp_error(state, "%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                   option, least, most, text);
    return value;
}

unsigned cli_choice(const struct argp_state *state, const char *option, const char *text,
                    const char *const *choices)
{
    char list[256] = "";
    for (unsigned i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0)
            return i;
        const size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", choices[i]);
    }
    argp_error(state, "%s takes one of %s, not \"%s\"", option, list, text);
    return 0;
}

int cli_fail(const ck_error *err)
{
    fprintf(stderr, "ckctl: %s\n", err->message);
    cli_emit(json_pack("{s:s, s:o}", "error", ck_status_name(err->status), "message",
                       cli_string(err->message)));
    return CLI_FAILED;
}

void cli_emit(json_t *value)
{
    if (cli.json) {
        json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
    }
    json_decref(value);
}

json_t *cli_string(const char *text)
{
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    if (!ascii)
        return string;
    for (char *each = ascii; *each; each++)
        if (*each & 0x80)
            *each = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

cli_text cli_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    double value = (double)bytes;
    for (; value >= 1024 && unit + 1 < CK_COUNTOF(units); unit++)
        value /= 1024;
    cli_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, value, units[unit]);
    return out;
}
