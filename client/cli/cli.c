#include "client/cli/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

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
const struct argp cli_common_parser = {.options = common_options, .parser = parse_common};
const struct argp_child cli_common[] = {{&cli_common_parser, 0, "Common options:", -2}, {0}};

ck_status cli_read_number(const char *option, const char *text, int64_t least, int64_t most,
                          int64_t *out, ck_error *err)
{
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    /* Tables from pandas have "64.0". Longer fractions are refused: "1.000" may be a thousand. */
    if (errno || end == text || (*end && strcmp(end, ".0") != 0) || *out < least || *out > most)
        return ck_fail(err, CK_ERR_INVALID,
                       "%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                       option, least, most, text);
    return CK_OK;
}

ck_status cli_read_choice(const char *option, const char *text, const char *const *choices,
                          unsigned *out, ck_error *err)
{
    char list[256] = "";
    for (*out = 0; choices[*out]; ++*out) {
        if (strcasecmp(text, choices[*out]) == 0)
            return CK_OK;
        const size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", *out ? ", " : "", choices[*out]);
    }
    return ck_fail(err, CK_ERR_INVALID, "%s takes one of %s, not \"%s\"", option, list, text);
}

ck_status cli_read_flag(const char *option, const char *text, bool *out, ck_error *err)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "n", "t", NULL};
    unsigned index = 0;
    CK_TRY(cli_read_choice(option, text, words, &index, err));
    *out = index % 2;
    return CK_OK;
}

int64_t cli_number(const struct argp_state *state, const char *option, const char *text,
                   int64_t least, int64_t most)
{
    int64_t value = 0;
    ck_error err;
    if (cli_read_number(option, text, least, most, &value, &err) != CK_OK)
        argp_error(state, "%s", err.message);
    return value;
}

unsigned cli_choice(const struct argp_state *state, const char *option, const char *text,
                    const char *const *choices)
{
    unsigned index = 0;
    ck_error err;
    if (cli_read_choice(option, text, choices, &index, &err) != CK_OK)
        argp_error(state, "%s", err.message);
    return index;
}

uint32_t cli_milliseconds(const struct argp_state *state, const char *option, const char *seconds,
                          uint32_t most_ms)
{
    char *end;
    const double ms = strtod(seconds, &end) * 1000;
    if (*end || !(ms >= 1 && ms <= most_ms))
        argp_error(state, "%s takes seconds from 0.001 to %u, not \"%s\"", option, most_ms / 1000,
                   seconds);
    return (uint32_t)ms;
}

error_t cli_parse_name(int key, char *text, const struct argp_state *state, const char **out)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a program");
    if (key != ARGP_KEY_ARG || *out)
        return ARGP_ERR_UNKNOWN;
    *out = text;
    return 0;
}

ck_status cli_get_info(ck_info **out, ck_error *err)
{
    ck_client *client;
    CK_TRY(ck_connect(&cli.connect, &client, err));
    const ck_status status = ck_info_get(client, out, err);
    ck_disconnect(client);
    return status;
}

int cli_fail(const ck_error *err)
{
    fprintf(stderr, "ckctl: %s\n", cli_escaped(err->message).text);
    cli_emit(json_pack("{s:s, s:o}", "error", ck_status_name(err->status), "message",
                       cli_string(err->message)));
    return CLI_FAILED;
}

void cli_emit(json_t *value)
{
    if (cli.json) {
        json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
        putchar('\n');
    }
    json_decref(value);
}

/* Of the first character in UTF-8, or 0 if there is none. */
static size_t character_bytes(const char *text)
{
    for (size_t length = 1; length <= strnlen(text, 4); length++) {
        json_t *valid = json_stringn(text, length);
        json_decref(valid);
        if (valid)
            return length;
    }
    return 0;
}

json_t *cli_string(const char *text)
{
    json_t *string = json_string(text);
    char *mended = string ? NULL : calloc(strlen(text) + 1, sizeof REPLACEMENT_CHARACTER);
    if (!mended)
        return string;
    for (char *end = mended; *text;) {
        const size_t length = character_bytes(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT_CHARACTER);
        text += length ? length : 1;
    }
    string = json_string(mended);
    free(mended);
    return string;
}

void cli_set(json_t *object, const char *key, json_t *value)
{
    json_t *valid = cli_string(key);
    json_object_set_new(object, json_string_value(valid), value);
    json_decref(valid);
}

json_t *cli_numbers(const int64_t *values, uint32_t count)
{
    json_t *array = json_array();
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer(values[i]));
    return array;
}

cli_safe_text cli_escaped(const char *text)
{
    cli_safe_text out;
    out.columns = text_escape(text, out.text, sizeof out.text);
    return out;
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
