#include "daemon/server/options.h"

#include "daemon/fail.h"
#include "daemon/server/config.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_SETTING 0x100 /* among getopt's keys */
#define HELP_INDENT 28
#define HELP_WIDTH 99

static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A path that is cut short is still too long to use, and fails there. */
static void set_path(char *to, const char *start, const char *rest)
{
    memset(to, 0, PATH_MAX);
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

static ck_status set_defaults(settings *out, ck_error *err)
{
    *out = (settings){.socket = OPTIONS_SYSTEM_SOCKET, .tune_after_ns = 1000000000};
    /* A system service has no XDG_RUNTIME_DIR, whichever user it runs as. */
    const char *socket = environment("CKD_SOCKET"), *runtime = environment("XDG_RUNTIME_DIR");
    if (socket)
        set_path(out->socket, socket, "");
    else if (runtime && geteuid() != 0)
        set_path(out->socket, runtime, "/ckd.sock");

    set_folder(out->cache_dir, "CACHE_DIRECTORY", "XDG_CACHE_HOME", "/.cache/ckd");
    set_folder(out->state_dir, "STATE_DIRECTORY", "XDG_STATE_HOME", "/.local/state/ckd");

    size_t index = 0;
    const char *backend = environment("CKD_BACKEND");
    CK_TRY(settings_find("backend", &index, err));
    if (!backend || settings_set(out, index, backend, err) == CK_OK)
        return CK_OK;
    error_prefix(err, "CKD_BACKEND");
    return CK_ERR_INVALID;
}

static ck_status apply(options *out, int key, const char *word, ck_error *err)
{
    ck_error why;
    switch (key) {
    case 'f':
        out->config = optarg;
        return CK_OK;
    case 'c':
    case 'h':
    case 'v':
        out->action = key == 'c' ? OPTIONS_CHECK : key == 'h' ? OPTIONS_HELP : OPTIONS_VERSION;
        return CK_OK;
    case ':':
        return ck_fail(err, CK_ERR_INVALID, "%s needs a value", word);
    case '?':
        return ck_fail(err, CK_ERR_INVALID, "unknown option %s", word);
    default:
        if (settings_set(&out->set, (size_t)key - FIRST_SETTING, optarg, &why) != CK_OK)
            return ck_fail(err, CK_ERR_INVALID, "--%s", why.message);
        return CK_OK;
    }
}

static ck_status read_command_line(options *out, ck_error *err)
{
    struct option known[SETTINGS_COUNT + 5] = {
        [SETTINGS_COUNT] = {"config", required_argument, NULL, 'f'},
        {"check-config", no_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'}};
    for (int i = 0; i < SETTINGS_COUNT; i++)
        known[i] = (struct option){settings_describe((size_t)i).name, required_argument, NULL,
                                   FIRST_SETTING + i};
    for (optind = 1;;) {
        const char *word = out->argv[optind];
        const int key = getopt_long(out->argc, out->argv, "+:h", known, NULL);
        if (key == -1)
            break;
        CK_TRY(apply(out, key, word, err));
    }
    if (optind < out->argc)
        return ck_fail(err, CK_ERR_INVALID, "unexpected argument '%s'", out->argv[optind]);
    return CK_OK;
}

ck_status options_parse(int argc, char **argv, options *out, ck_error *err)
{
    /* The command line is read twice: first for the file's name, and then over the file. */
    *out = (options){.argc = argc, .argv = argv};
    CK_TRY(read_command_line(out, err));
    if (out->action == OPTIONS_HELP || out->action == OPTIONS_VERSION)
        return CK_OK;
    const bool chooses_devices = out->set.devices.count > 0 || out->set.backend == BACKEND_CPU;

    CK_TRY(set_defaults(&out->set, err));
    if (!out->config && (access(OPTIONS_SYSTEM_CONFIG, F_OK) == 0 || errno != ENOENT))
        out->config = OPTIONS_SYSTEM_CONFIG;
    if (out->config)
        CK_TRY(config_read(out->config, &out->set, err));
    if (chooses_devices)
        out->set.devices = (device_choice){0};
    CK_TRY(read_command_line(out, err));
    if (out->set.backend == BACKEND_CPU && out->set.devices.count > 0)
        return ck_fail(err, CK_ERR_INVALID, "a GPU is chosen, but the backend is cpu");
    return CK_OK;
}

static void print_option(const char *name, const char *value, const char *meaning)
{
    int column = printf("  --%s %s", name, value);
    while (*meaning) {
        const int length = (int)strcspn(meaning, " ");
        if (column + 1 + length > HELP_WIDTH)
            column = printf("\n") - 1;
        column +=
            printf("%*s%.*s", column < HELP_INDENT ? HELP_INDENT - column : 1, "", length, meaning);
        meaning += length + (meaning[length] == ' ');
    }
    putchar('\n');
}

static void print_help(void)
{
    puts("Usage: ckd [OPTION]...\n"
         "Serves this machine's GPUs to programs that use libckclient.\n\nOptions:");
    print_option(
        "config", "FILE",
        "Read settings from this file, and again on SIGHUP. Each setting and limit below "
        "can be a line NAME = VALUE in it; the command line wins. By default " OPTIONS_SYSTEM_CONFIG
        ", if it exists.");
    print_option("check-config", "", "Check the file and the options, and exit.");
    print_option("help", "", "Print this text.");
    print_option("version", "", "Print the version.");
    for (size_t i = 0; i < SETTINGS_COUNT; i++) {
        const setting_info about = settings_describe(i);
        char meaning[512];
        if (i == 0 || i == SETTINGS_FIRST_LIMIT)
            puts(i == 0 ? "\nSettings:" : "\nLimits:");
        if (i >= SETTINGS_FIRST_LIMIT)
            snprintf(meaning, sizeof meaning, "%s By default %s.", about.meaning,
                     limit_format(limit_table[i - SETTINGS_FIRST_LIMIT].initial).text);
        print_option(about.name, about.value, i < SETTINGS_FIRST_LIMIT ? about.meaning : meaning);
    }
}

void options_print(const options *chosen)
{
    if (chosen->action == OPTIONS_HELP)
        print_help();
    else if (chosen->action == OPTIONS_VERSION)
        puts("ckd " CKD_VERSION);
    else if (chosen->config)
        printf("%s has no mistakes\n", chosen->config);
    else
        puts("there is no " OPTIONS_SYSTEM_CONFIG ", so the defaults hold");
}
