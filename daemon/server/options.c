#include "daemon/server/options.h"

#include "daemon/fail.h"
#include "daemon/store/store.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char options_help[] =
    "Usage: ckd [OPTION]...\n"
    "Serves this machine's GPUs to programs that use libckclient.\n"
    "\n"
    "  --socket PATH    where to listen; by default $CKD_SOCKET, else $XDG_RUNTIME_DIR/ckd.sock\n"
    "                   for an ordinary user, else " OPTIONS_SYSTEM_SOCKET "\n"
    "  --backend NAME   auto, hip or cpu; auto takes the CPU only if there is no GPU\n"
    "  --device N       a GPU to open; repeat it for several; by default every discrete one\n"
    "  --cache-dir DIR  where to keep compiled kernels; by default $CACHE_DIRECTORY, else\n"
    "                   $XDG_CACHE_HOME/ckd, else ~/.cache/ckd\n"
    "  --state-dir DIR  where to keep published programs; by default $STATE_DIRECTORY, else\n"
    "                   $XDG_STATE_HOME/ckd, else ~/.local/state/ckd\n"
    "  --publish-quota SIZE\n"
    "                   the most disk that one user's published programs take; by default 64G\n"
    "  --pool-cap SIZE  the most memory to take on each device, such as 512M or 20G;\n"
    "                   by default 90% of it\n"
    "  --user-quota KIND=SIZE, --client-quota KIND=SIZE\n"
    "                   the most device, constant or pinned memory that one user, or one client,\n"
    "                   may hold; repeat it for several kinds; by default there is no limit\n"
    "  --tune-after MS  tune a problem in the background once it has taken this much GPU time;\n"
    "                   by default 1000; `never` keeps each problem's kernel from changing\n"
    "  --help           print this text\n"
    "  --version        print the version\n";

static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A path that is cut short is still too long to use, and fails there. */
static void set_path(char *to, const char *start, const char *rest)
{
    snprintf(to, PATH_MAX, "%s%s", start, rest);
}

static void set_folder(char *to, const char *systemd, const char *xdg, const char *in_home)
{
    const char *const places[][2] = {{systemd, ""}, {xdg, "/ckd"}, {"HOME", in_home}};
    for (size_t i = 0; i < CK_COUNTOF(places) && !*to; i++) {
        const char *start = environment(places[i][0]);
        if (start)
            set_path(to, start, places[i][1]);
    }
}

static void set_defaults(options *out)
{
    *out = (options){.socket = OPTIONS_SYSTEM_SOCKET, .tune_after_ns = 1000000000};
    /* A system service has no XDG_RUNTIME_DIR, whichever user it runs as. */
    const char *socket = environment("CKD_SOCKET"), *runtime = environment("XDG_RUNTIME_DIR");
    if (socket)
        set_path(out->socket, socket, "");
    else if (runtime && geteuid() != 0)
        set_path(out->socket, runtime, "/ckd.sock");

    set_folder(out->cache_dir, "CACHE_DIRECTORY", "XDG_CACHE_HOME", "/.cache/ckd");
    set_folder(out->state_dir, "STATE_DIRECTORY", "XDG_STATE_HOME", "/.local/state/ckd");
    out->publish_quota = STORE_DEFAULT_QUOTA;
}

static ck_status parse_backend(const char *text, backend_choice *out, ck_error *err)
{
    static const char *const names[] = {
        [BACKEND_AUTO] = "auto", [BACKEND_HIP] = "hip", [BACKEND_CPU] = "cpu"};
    for (size_t i = 0; i < CK_COUNTOF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *out = (backend_choice)i;
            return CK_OK;
        }
    }
    return ck_fail(err, CK_ERR_INVALID, "--backend is '%s', not auto, hip or cpu", text);
}

/* Returns what follows the number, or NULL if there is none. */
static const char *parse_number(const char *text, uint64_t *out)
{
    char *rest = NULL;
    errno = 0;
    *out = strtoull(text, &rest, 10);
    return isdigit((unsigned char)*text) && errno == 0 ? rest : NULL;
}

static ck_status add_device(options *out, const char *text, ck_error *err)
{
    uint64_t ordinal = 0;
    const char *rest = parse_number(text, &ordinal);
    if (!rest || *rest || ordinal > INT_MAX)
        return ck_fail(err, CK_ERR_INVALID, "--device is '%s', not a GPU's number", text);
    for (size_t i = 0; i < out->device_count; i++)
        if (out->devices[i] == (int)ordinal)
            return ck_fail(err, CK_ERR_INVALID, "--device %s is given twice", text);
    if (out->device_count == BACKEND_MAX_DEVICES)
        return ck_fail(err, CK_ERR_LIMIT, "--device: at most %d are allowed", BACKEND_MAX_DEVICES);
    out->devices[out->device_count++] = (int)ordinal;
    return CK_OK;
}

static ck_status parse_size(const char *option, const char *text, uint64_t *out, ck_error *err)
{
    static const char units[] = "KMGT";
    uint64_t number = 0;
    const char *rest = parse_number(text, &number);
    const char *unit = rest && *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    const unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (!rest || rest[unit ? 1 : 0] || number == 0 || number > (uint64_t)INT64_MAX >> shift)
        return ck_fail(err, CK_ERR_INVALID, "%s is '%s', not a size such as 512M or 20G", option,
                       text);
    *out = number << shift;
    return CK_OK;
}

static ck_status parse_quota(const char *option, const char *text, limit_settings *limits,
                             ck_error *err)
{
    const char *value = strchr(text, '=');
    char name[64];
    if (value) {
        snprintf(name, sizeof name, "%s-%.*s", option[2] == 'u' ? "user" : "client",
                 (int)(value - text), text);
        return limits_parse(limits, name, value + 1, err);
    }
    return ck_fail(err, CK_ERR_INVALID, "%s is '%s', not device=SIZE, constant=SIZE or pinned=SIZE",
                   option, text);
}

static ck_status parse_tune_after(const char *text, uint64_t *out, ck_error *err)
{
    uint64_t ms = 0;
    const char *rest = parse_number(text, &ms);
    const bool never = strcmp(text, "never") == 0;
    if (!never && (!rest || *rest || ms > UINT32_MAX))
        return ck_fail(err, CK_ERR_INVALID, "--tune-after is '%s', not milliseconds or never",
                       text);
    *out = never ? TUNING_NEVER : ms * 1000000;
    return CK_OK;
}

static ck_status apply(options *out, int option, const char *word, ck_error *err)
{
    switch (option) {
    case 's':
        set_path(out->socket, optarg, "");
        return CK_OK;
    case 'c':
        set_path(out->cache_dir, optarg, "");
        return CK_OK;
    case 'S':
        set_path(out->state_dir, optarg, "");
        return CK_OK;
    case 'P':
        return parse_size("--publish-quota", optarg, &out->publish_quota, err);
    case 'b':
        return parse_backend(optarg, &out->backend, err);
    case 'd':
        return add_device(out, optarg, err);
    case 'p':
        return parse_size("--pool-cap", optarg, &out->pool_cap, err);
    case 'U':
        return parse_quota("--user-quota", optarg, &out->limits, err);
    case 'C':
        return parse_quota("--client-quota", optarg, &out->limits, err);
    case 't':
        return parse_tune_after(optarg, &out->tune_after_ns, err);
    case 'h':
    case 'v':
        out->action = option == 'h' ? OPTIONS_HELP : OPTIONS_VERSION;
        return CK_OK;
    case ':':
        return ck_fail(err, CK_ERR_INVALID, "%s needs a value", word);
    default:
        return ck_fail(err, CK_ERR_INVALID, "unknown option %s", word);
    }
}

ck_status options_parse(int argc, char **argv, options *out, ck_error *err)
{
    static const struct option known[] = {{"socket", required_argument, NULL, 's'},
                                          {"backend", required_argument, NULL, 'b'},
                                          {"device", required_argument, NULL, 'd'},
                                          {"cache-dir", required_argument, NULL, 'c'},
                                          {"state-dir", required_argument, NULL, 'S'},
                                          {"publish-quota", required_argument, NULL, 'P'},
                                          {"pool-cap", required_argument, NULL, 'p'},
                                          {"user-quota", required_argument, NULL, 'U'},
                                          {"client-quota", required_argument, NULL, 'C'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'v'},
                                          {"tune-after", required_argument, NULL, 't'},
                                          {0}};

    set_defaults(out);
    for (;;) {
        const char *word = argv[optind];
        const int option = getopt_long(argc, argv, "+:h", known, NULL);
        if (option == -1)
            break;
        CK_TRY(apply(out, option, word, err));
    }
    if (optind < argc)
        return ck_fail(err, CK_ERR_INVALID, "unexpected argument '%s'", argv[optind]);
    if (out->backend == BACKEND_CPU && out->device_count > 0)
        return ck_fail(err, CK_ERR_INVALID, "--device chooses a GPU, but --backend is cpu");
    return CK_OK;
}
