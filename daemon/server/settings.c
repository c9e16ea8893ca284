#include "daemon/server/settings.h"

#include "daemon/amount.h"
#include "daemon/fail.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

#define MAX_PORT 65535

/* Each reader fills in the whole of its field, so that equal values have equal bytes. Its message
 * says what was wanted, or what else is wrong. */
typedef ck_status read_value(const char *text, void *field, ck_error *err);

static ck_status read_path(const char *text, void *field, ck_error *err)
{
    if (strlen(text) >= PATH_MAX)
        return ck_fail(err, CK_ERR_INVALID, "not a path of at most %d bytes", PATH_MAX - 1);
    memset(field, 0, PATH_MAX);
    memcpy(field, text, strlen(text) + 1);
    return CK_OK;
}

static ck_status read_socket(const char *text, void *field, ck_error *err)
{
    const size_t most = sizeof((struct sockaddr_un *)0)->sun_path - 1;
    if (!*text || strlen(text) > most)
        return ck_fail(err, CK_ERR_INVALID, "not a path of 1 to %zu bytes", most);
    return read_path(text, field, err);
}

static ck_status read_backend(const char *text, void *field, ck_error *err)
{
    static const char *const names[] = {
        [BACKEND_AUTO] = "auto", [BACKEND_HIP] = "hip", [BACKEND_CPU] = "cpu"};
    for (size_t i = 0; i < CK_COUNTOF(names); i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *(backend_choice *)field = (backend_choice)i;
            return CK_OK;
        }
    }
    return ck_fail(err, CK_ERR_INVALID, "not auto, hip or cpu");
}

/* Returns what follows the number, or NULL if there is none or it is above `most`. */
static const char *read_number(const char *text, uint64_t most, uint64_t *out)
{
    char *rest = NULL;
    *out = strtoull(text, &rest, 10);
    return isdigit((unsigned char)*text) && *out <= most ? rest : NULL;
}

static ck_status read_devices(const char *text, void *field, ck_error *err)
{
    device_choice *list = field;
    do {
        uint64_t ordinal = 0;
        if (!(text = read_number(text, INT_MAX, &ordinal)))
            return ck_fail(err, CK_ERR_INVALID, "not a GPU's number, or a list such as 0,1");
        for (size_t i = 0; i < list->count; i++)
            if (list->ordinals[i] == (int)ordinal)
                return ck_fail(err, CK_ERR_INVALID, "so GPU %d is given twice", (int)ordinal);
        if (list->count == BACKEND_MAX_DEVICES)
            return ck_fail(err, CK_ERR_INVALID, "but at most %d are allowed", BACKEND_MAX_DEVICES);
        list->ordinals[list->count++] = (int)ordinal;
        text += strspn(text, ", \t");
    } while (*text);
    return CK_OK;
}

static ck_status read_pool_cap(const char *text, void *field, ck_error *err)
{
    const pool_choice cap = {amount_read(text), amount_read_percent(text)};
    if (!cap.bytes && !cap.percent)
        return ck_fail(err, CK_ERR_INVALID, "not a size such as 512M or 20G, or a percentage");
    *(pool_choice *)field = cap;
    return CK_OK;
}

static ck_status read_tune_after(const char *text, void *field, ck_error *err)
{
    uint64_t ms = 0;
    const char *rest = read_number(text, UINT32_MAX, &ms);
    const bool never = strcasecmp(text, "never") == 0;
    if (!never && (!rest || (*rest && strcmp(rest + strspn(rest, " "), "ms") != 0)))
        return ck_fail(err, CK_ERR_INVALID, "not milliseconds or never");
    *(uint64_t *)field = never ? TUNING_NEVER : ms * 1000000;
    return CK_OK;
}

/* Names other than localhost are not looked up, so that a start never waits for a name server. */
static bool read_host(const char *text, int length, uint16_t port, metrics_choice *out)
{
    char host[INET6_ADDRSTRLEN + 1];
    const bool is_v6 = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    snprintf(host, sizeof host, "%.*s", length - 2 * is_v6, text + is_v6);
    if (is_v6) {
        out->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1;
    }
    out->v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    return !*host || strcasecmp(host, "localhost") == 0 ||
           inet_pton(AF_INET, host, &out->v4.sin_addr) == 1;
}

static ck_status read_metrics(const char *text, void *field, ck_error *err)
{
    memset(field, 0, sizeof(metrics_choice));
    if (!*text || strcasecmp(text, "off") == 0)
        return CK_OK;
    uint64_t port = 0;
    const char *colon = strrchr(text, ':');
    const char *rest = read_number(colon ? colon + 1 : text, MAX_PORT, &port);
    if (!rest || *rest || !read_host(text, colon ? (int)(colon - text) : 0, (uint16_t)port, field))
        return ck_fail(err, CK_ERR_INVALID,
                       "not a port, an address such as 0.0.0.0:9464 or [::]:9464, or off");
    return CK_OK;
}

#define FIELD(name) offsetof(settings, name), sizeof((settings *)0)->name

static const struct setting {
    setting_info info;
    read_value *read;
    size_t offset, size;
} table[] = {
    {{"socket", "PATH",
      "Where to listen, unless systemd passes a socket. By default $CKD_SOCKET, else "
      "$XDG_RUNTIME_DIR/ckd.sock for an ordinary user, else /run/ckd/ckd.sock.",
      .is_path = true, .needs_restart = true},
     read_socket,
     FIELD(socket)},
    {{"backend", "NAME",
      "auto, hip or cpu; auto takes the CPU only if there is no GPU. By default $CKD_BACKEND, else "
      "auto.",
      .needs_restart = true},
     read_backend,
     FIELD(backend)},
    {{"device", "N", "A GPU to open, or a list such as 0,1. By default every discrete one.",
      .needs_restart = true},
     read_devices,
     FIELD(devices)},
    {{"cache-dir", "DIR",
      "Where to keep compiled kernels. By default $CACHE_DIRECTORY, else $XDG_CACHE_HOME/ckd, else "
      "~/.cache/ckd.",
      .is_path = true, .needs_restart = true},
     read_path,
     FIELD(cache_dir)},
    {{"state-dir", "DIR",
      "Where to keep published programs. By default $STATE_DIRECTORY, else $XDG_STATE_HOME/ckd, "
      "else ~/.local/state/ckd.",
      .is_path = true, .needs_restart = true},
     read_path,
     FIELD(state_dir)},
    {{"pool-cap", "SIZE",
      "The most memory to take on each device, such as 512M, 20G or 50%. By default 90%.",
      .needs_restart = true},
     read_pool_cap,
     FIELD(pool_cap)},
    {{"tune-after", "MS",
      "Tune a problem in the background once it has taken this much GPU time; never keeps each "
      "problem's kernel from changing. By default 1000.",
      .needs_restart = true},
     read_tune_after,
     FIELD(tune_after_ns)},
    {{"metrics", "[ADDRESS:]PORT",
      "Serve Prometheus metrics at this port, on loopback unless an address is given. By default "
      "off."},
     read_metrics,
     FIELD(metrics)},
};
_Static_assert(CK_COUNTOF(table) == SETTINGS_FIRST_LIMIT, "the limits follow the table");

setting_info settings_describe(size_t index)
{
    if (index < SETTINGS_FIRST_LIMIT)
        return table[index].info;
    const limit_info *limit = &limit_table[index - SETTINGS_FIRST_LIMIT];
    return (setting_info){limit->name, strcmp(limit->unit, "bytes") == 0 ? "SIZE" : "N",
                          limit->meaning};
}

static bool is_spelling_of(const char *name, const char *text)
{
    for (; *name && *name == (*text == '_' ? '-' : tolower((unsigned char)*text)); name++)
        text++;
    return !*name && !*text;
}

ck_status settings_find(const char *name, size_t *index, ck_error *err)
{
    for (*index = 0; *index < SETTINGS_COUNT; ++*index)
        if (is_spelling_of(settings_describe(*index).name, name))
            return CK_OK;
    return ck_fail(err, CK_ERR_INVALID, "there is no setting named '%.60s'", name);
}

ck_status settings_set(settings *self, size_t index, const char *text, ck_error *err)
{
    const char *name = settings_describe(index).name;
    if (index >= SETTINGS_FIRST_LIMIT)
        return limits_parse(&self->limits, name, text, err);
    ck_error why;
    if (table[index].read(text, (char *)self + table[index].offset, &why) != CK_OK)
        return ck_fail(err, CK_ERR_INVALID, "%s is '%.120s', %s", name, text, why.message);
    return CK_OK;
}

static uint64_t limit_of(const settings *self, size_t id)
{
    return self->limits.of[id] ? self->limits.of[id] : limit_table[id].initial;
}

bool settings_differ(const settings *one, const settings *other, size_t index)
{
    if (index >= SETTINGS_FIRST_LIMIT)
        return limit_of(one, index - SETTINGS_FIRST_LIMIT) !=
               limit_of(other, index - SETTINGS_FIRST_LIMIT);
    const size_t offset = table[index].offset;
    return memcmp((const char *)one + offset, (const char *)other + offset, table[index].size) != 0;
}
