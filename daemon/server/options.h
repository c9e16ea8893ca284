/* Gathers the settings. The command line wins over the file, and that over the environment. */
#pragma once

#include "daemon/server/settings.h"

#define OPTIONS_SYSTEM_FOLDER "/run/ckd"
#define OPTIONS_SYSTEM_SOCKET OPTIONS_SYSTEM_FOLDER "/ckd.sock"
#define OPTIONS_SYSTEM_CONFIG "/etc/ckd/ckd.conf"

typedef struct options {
    enum { OPTIONS_SERVE, OPTIONS_CHECK, OPTIONS_HELP, OPTIONS_VERSION } action;
    int argc;
    char **argv;
    const char *config; /* the file that was read, or NULL */
    settings set;
} options;

/* It may be called again, to read the file anew. */
ck_status options_parse(int argc, char **argv, options *out, ck_error *err);

/* Answers any action but OPTIONS_SERVE, on standard output. */
void options_print(const options *chosen);
