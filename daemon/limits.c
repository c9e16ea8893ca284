#include "daemon/limits.h"

#include "daemon/amount.h"
#include "proto/error.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define IS_PERCENT (UINT64_C(1) << 63)
#define PERCENT(n) (IS_PERCENT | (n))
#define KI (UINT64_C(1) << 10)
#define MI (UINT64_C(1) << 20)
#define GI (UINT64_C(1) << 30)
#define TI (UINT64_C(1) << 40)
#define LINUX_DEFAULT_MAPPINGS 65530 /* for a service that cannot see /proc/sys */

const limit_info limit_table[LIMIT_COUNT] = {
    [LIMIT_USER_CONNECTIONS] = {"user-connections", "connections", LIMIT_OF_NOTHING, 4 * KI,
                                "A user's clients."},
    [LIMIT_USER_DESCRIPTORS] = {"user-descriptors", "descriptors", LIMIT_OF_DESCRIPTORS,
                                PERCENT(50),
                                "Descriptors that the daemon keeps for a user: one for each client "
                                "and each stored constant."},
    [LIMIT_USER_MAPPINGS] = {"user-mappings", "mappings", LIMIT_OF_MAPPINGS, PERCENT(50),
                             "Mappings that the daemon keeps for a user: one for each client and "
                             "each arena of shared memory."},
    [LIMIT_USER_WORKERS] =
        {"user-workers", "threads", LIMIT_OF_NOTHING, 32,
         "A user's requests, other than runs, that are served at once. More wait their turn."},
    [LIMIT_USER_OVERHEAD] =
        {"user-overhead", "bytes", LIMIT_OF_HOST_MEMORY, PERCENT(25),
         "The daemon's own memory for a user's requests, handles, programs and plans."},
    [LIMIT_USER_DEVICE] = {"user-device", "bytes", LIMIT_OF_POOL, PERCENT(90),
                           "A user's device buffers, and the blocks that its programs keep for "
                           "intermediate results, on each device."},
    [LIMIT_USER_CONSTANT] = {"user-constant", "bytes", LIMIT_OF_HOST_MEMORY, PERCENT(90),
                             "A user's constants, and the packed copies that programs make of "
                             "them. Equal ones count once for each device."},
    [LIMIT_USER_PINNED] = {"user-pinned", "bytes", LIMIT_OF_HOST_MEMORY, PERCENT(50),
                           "A user's shared memory."},
    [LIMIT_USER_PUBLISHED] = {"user-published", "bytes", LIMIT_OF_NOTHING, 64 * GI,
                              "Disk that a user's published programs take."},
    [LIMIT_CLIENT_DEVICE] = {"client-device", "bytes", LIMIT_OF_POOL, LIMIT_NONE,
                             "A client's device buffers."},
    [LIMIT_CLIENT_CONSTANT] = {"client-constant", "bytes", LIMIT_OF_HOST_MEMORY, LIMIT_NONE,
                               "Constants that a client has created, while it or one of its "
                               "programs holds them."},
    [LIMIT_CLIENT_PINNED] = {"client-pinned", "bytes", LIMIT_OF_HOST_MEMORY, LIMIT_NONE,
                             "A client's shared memory."},
    [LIMIT_TOTAL_PINNED] = {"total-pinned", "bytes", LIMIT_OF_HOST_MEMORY, PERCENT(75),
                            "Shared memory of all users."},
    [LIMIT_GPU_RUN_COST] = {"gpu-run-cost", "operations", LIMIT_OF_NOTHING, 64 * TI,
                            "The cost of one run on a GPU."},
    [LIMIT_CPU_RUN_COST] = {"cpu-run-cost", "operations", LIMIT_OF_NOTHING, 2 * TI,
                            "The cost of one run on the cpu backend."},
    [LIMIT_PENDING_COMPILES] = {"pending-compiles", "kernels", LIMIT_OF_NOTHING, 256,
                                "Kernels that wait for the compiler, on each device."},
    [LIMIT_CACHE_SIZE] = {"cache-size", "bytes", LIMIT_OF_NOTHING, 256 * MI,
                          "Compiled kernels in the cache folder."},
};

static _Atomic uint64_t in_force[LIMIT_COUNT];

/* Gives 0 for what is not a setting. */
static uint64_t read_setting(const char *text, bool may_be_percent)
{
    if (strcmp(text, "none") == 0)
        return LIMIT_NONE;
    const uint64_t percent = may_be_percent ? amount_read_percent(text) : 0;
    return percent ? PERCENT(percent) : amount_read(text);
}

ck_status limits_parse(limit_settings *settings, const char *name, const char *text, ck_error *err)
{
    for (limit_id id = 0; id < LIMIT_COUNT; id++) {
        const limit_info *info = &limit_table[id];
        if (strcmp(name, info->name) != 0)
            continue;
        const uint64_t setting = read_setting(text, info->whole != LIMIT_OF_NOTHING);
        if (setting == 0)
            return ck_fail(err, CK_ERR_INVALID,
                           "%s is '%s', not a number of %s such as 512 or 20G%s, or none", name,
                           text, info->unit, info->whole ? ", a percentage" : "");
        settings->of[id] = setting;
        return CK_OK;
    }
    return ck_fail(err, CK_ERR_INVALID, "there is no limit named '%s'", name);
}

void limits_apply(const limit_settings *settings)
{
    for (limit_id id = 0; id < LIMIT_COUNT; id++)
        in_force[id] = settings->of[id];
}

uint64_t limit_setting(limit_id id)
{
    const uint64_t setting = atomic_load_explicit(&in_force[id], memory_order_relaxed);
    return setting ? setting : limit_table[id].initial;
}

limit_text limit_format(uint64_t setting)
{
    static const char suffixes[] = "KMGT";
    limit_text out = {"none"};
    if (setting & IS_PERCENT) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%%", setting & ~IS_PERCENT);
    } else if (setting != LIMIT_NONE) {
        int steps = 0;
        for (; suffixes[steps] && setting && setting % KI == 0; steps++)
            setting /= KI;
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%c", setting,
                 steps ? suffixes[steps - 1] : 0);
    }
    return out;
}

static uint64_t host_bytes, most_mappings = LINUX_DEFAULT_MAPPINGS;

/* Once, since a device's thread asks at each new shape. */
static void measure_host(void)
{
    host_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    char line[32];
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file))
        most_mappings = strtoull(line, NULL, 10);
    fclose(file);
}

static uint64_t measure(limit_whole whole, uint64_t pool_cap)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct rlimit files;
    switch (whole) {
    case LIMIT_OF_HOST_MEMORY:
        pthread_once(&once, measure_host);
        return host_bytes;
    case LIMIT_OF_DESCRIPTORS:
        return getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : LIMIT_NONE;
    case LIMIT_OF_MAPPINGS:
        pthread_once(&once, measure_host);
        return most_mappings;
    default:
        return pool_cap;
    }
}

uint64_t limit_in_pool(limit_id id, uint64_t pool_cap)
{
    const uint64_t setting = limit_setting(id), percent = setting & ~IS_PERCENT;
    if (setting == percent)
        return setting;
    const uint64_t whole = measure(limit_table[id].whole, pool_cap);
    return whole >= LIMIT_NONE ? LIMIT_NONE : whole / 100 * percent + whole % 100 * percent / 100;
}

uint64_t limit_get(limit_id id)
{
    return limit_in_pool(id, LIMIT_NONE);
}

ck_status limit_refuse(limit_id id, uint64_t amount, ck_error *err)
{
    error_prefix(err, "past the limit %s of %" PRIu64 " %s", limit_table[id].name, amount,
                 limit_table[id].unit);
    return CK_ERR_LIMIT;
}
