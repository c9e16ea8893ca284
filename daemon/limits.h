/* The limits that an operator can set, as docs/limits.md lists them. Any thread may use these. */
#pragma once

#include <ckclient.h>

#define LIMIT_NONE ((uint64_t)INT64_MAX)

typedef enum limit_id {
    LIMIT_USER_CONNECTIONS,
    LIMIT_USER_DESCRIPTORS,
    LIMIT_USER_MAPPINGS,
    LIMIT_USER_WORKERS,
    LIMIT_USER_OVERHEAD,
    LIMIT_USER_DEVICE,
    LIMIT_USER_CONSTANT,
    LIMIT_USER_PINNED,
    LIMIT_USER_PUBLISHED,
    LIMIT_CLIENT_DEVICE,
    LIMIT_CLIENT_CONSTANT,
    LIMIT_CLIENT_PINNED,
    LIMIT_TOTAL_PINNED,
    LIMIT_GPU_RUN_COST,
    LIMIT_CPU_RUN_COST,
    LIMIT_PENDING_COMPILES,
    LIMIT_CACHE_SIZE,
    LIMIT_COUNT
} limit_id;

/* What a percentage is taken of. */
typedef enum limit_whole {
    LIMIT_OF_NOTHING,
    LIMIT_OF_POOL,
    LIMIT_OF_HOST_MEMORY,
    LIMIT_OF_DESCRIPTORS,
    LIMIT_OF_MAPPINGS
} limit_whole;

typedef struct limit_info {
    const char *name;
    const char *unit; /* a plural, such as "bytes" */
    limit_whole whole;
    uint64_t initial; /* a setting */
    const char *meaning;
} limit_info;

extern const limit_info limit_table[LIMIT_COUNT];

/* Each is an amount, a percentage or LIMIT_NONE; 0 stands for the default. */
typedef struct limit_settings {
    uint64_t of[LIMIT_COUNT];
} limit_settings;

/* Reads an amount, a percentage or "none". */
ck_status limits_parse(limit_settings *settings, const char *name, const char *text, ck_error *err);

/* Puts all of them in force. What is already held past a lowered limit stays. */
void limits_apply(const limit_settings *settings);

/* The setting in force, for limit_format(). */
uint64_t limit_setting(limit_id id);

/* A setting, as limits_parse() reads it. */
typedef struct limit_text {
    char text[24];
} limit_text;
limit_text limit_format(uint64_t setting);

/* The amount in force. It takes no lock, and makes no system call unless the limit is a
 * percentage of descriptors. A percentage of a pool needs limit_in_pool(): here it gives
 * LIMIT_NONE. */
uint64_t limit_get(limit_id id);
uint64_t limit_in_pool(limit_id id, uint64_t pool_cap);

/* Puts "past the limit NAME of AMOUNT UNIT" before the message, and gives CK_ERR_LIMIT. */
ck_status limit_refuse(limit_id id, uint64_t amount, ck_error *err);
