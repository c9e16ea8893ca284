#include "client/lib/settings.h"

#include "client/lib/client.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_RECONNECT_MS 30000

static const char *variable(const char *name)
{
    const char *text = secure_getenv(name);
    return text && *text ? text : NULL;
}

/* "30", "0.5s" or "forever". */
static ck_status read_seconds(const char *name, const char *text, int *out_ms, ck_error *err)
{
    *out_ms = CK_FOREVER;
    if (strcmp(text, "forever") == 0)
        return CK_OK;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* the host's may want "0,5" */
    if (!plain)
        return error_of_system("read a number", err);
    char *end;
    const double ms = strtod_l(text, &end, plain) * 1000;
    freelocale(plain);
    if (end == text || (*end && strcmp(end, "s") != 0) || !(ms >= 0))
        return ck_fail(err, CK_ERR_INVALID,
                       "$%s is \"%s\"; it must be a number of seconds, or \"forever\"", name, text);
    if (ms < INT_MAX)
        *out_ms = (int)ms;
    return CK_OK;
}

static ck_status choose_wait(int given_ms, const char *name, int default_ms, int *out_ms,
                             ck_error *err)
{
    const char *text = variable(name);
    if (given_ms == CK_DEFAULT_WAIT && text)
        return read_seconds(name, text, out_ms, err);
    *out_ms = given_ms == CK_DEFAULT_WAIT ? default_ms : given_ms;
    return CK_OK;
}

ck_status settings_resolve(const ck_connect_options *options, settings *out, ck_error *err)
{
    CK_TRY(client_check_size(options->size, sizeof *options, "ck_connect_defaults", err));
    *out = (settings){.device = options->device, .timeout_ms = options->timeout_ms};
    const char *label = options->label ? options->label : variable("CKD_LABEL");
    snprintf(out->label, sizeof out->label, "%s", label ? label : program_invocation_short_name);
    CK_TRY(address_choose(options->socket, &out->address, err));
    CK_TRY(choose_wait(options->wait_ms, "CKD_WAIT", 0, &out->wait_ms, err));
    return choose_wait(options->reconnect_ms, "CKD_RECONNECT", DEFAULT_RECONNECT_MS,
                       &out->reconnect_ms, err);
}
