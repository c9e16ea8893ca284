/* What an operator can set. Each setting is a key of the file, and an option of the same name. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/limits.h"

#include <limits.h>
#include <netinet/in.h>

typedef struct device_choice {
    int ordinals[BACKEND_MAX_DEVICES];
    size_t count; /* 0 for every discrete GPU */
} device_choice;

typedef struct pool_choice {
    uint64_t bytes, percent; /* at least one is 0, and both for the default */
} pool_choice;

typedef union metrics_choice {
    struct sockaddr_in6 v6;
    struct sockaddr_in v4;
    struct sockaddr any; /* its family is AF_UNSPEC if there are no metrics */
} metrics_choice;

typedef struct settings {
    char socket[PATH_MAX];
    char cache_dir[PATH_MAX]; /* empty if there is no place for one */
    char state_dir[PATH_MAX]; /* likewise */
    backend_choice backend;
    device_choice devices;
    pool_choice pool_cap;
    uint64_t tune_after_ns; /* or TUNING_NEVER */
    metrics_choice metrics;
    limit_settings limits;
} settings;

/* Settings are numbered from 0, and the limits come last. */
#define SETTINGS_FIRST_LIMIT 8
#define SETTINGS_COUNT (SETTINGS_FIRST_LIMIT + LIMIT_COUNT)

typedef struct setting_info {
    const char *name;
    const char *value; /* a placeholder, such as "DIR" */
    const char *meaning;
    bool is_path;
    bool needs_restart;
} setting_info;

setting_info settings_describe(size_t index);

/* Capitals, and _ for -, are allowed. */
ck_status settings_find(const char *name, size_t *index, ck_error *err);

/* `device` adds to its list, and every other setting replaces its value. A failure's message starts
 * with the setting's name. */
ck_status settings_set(settings *self, size_t index, const char *text, ck_error *err);

bool settings_differ(const settings *one, const settings *other, size_t index);
