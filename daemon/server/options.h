/* The command line, and the defaults that come from the environment. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/limits.h"

#include <limits.h>

#define OPTIONS_SYSTEM_FOLDER "/run/ckd"
#define OPTIONS_SYSTEM_SOCKET OPTIONS_SYSTEM_FOLDER "/ckd.sock"

typedef struct options {
    enum { OPTIONS_SERVE, OPTIONS_HELP, OPTIONS_VERSION } action;
    char socket[PATH_MAX];
    char cache_dir[PATH_MAX]; /* empty if there is no place for one */
    char state_dir[PATH_MAX]; /* likewise */
    uint64_t publish_quota;
    backend_choice backend;
    int devices[BACKEND_MAX_DEVICES];
    size_t device_count;
    uint64_t pool_cap;      /* 0 for the default */
    uint64_t tune_after_ns; /* or TUNING_NEVER */
    limit_settings limits;
} options;

extern const char options_help[];

ck_status options_parse(int argc, char **argv, options *out, ck_error *err);
