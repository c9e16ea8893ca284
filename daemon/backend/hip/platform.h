/* A vendor's driver module and compiler, from the module directory beside the daemon. */
#pragma once

#include "daemon/backend/hip/driver/driver.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct platform {
    const driver *driver;
    int device_count;
    char driver_version[64];
    char compiler_version[128];
    char compiler_path[PATH_MAX];
} platform;

/* Loads ckd-<name>.so, which stays loaded, and starts its runtime. */
ck_status platform_open(const char *name, platform *out, ck_error *err);

/* Compiles in a child process, since compilers can abort. The caller frees *code. The child is
 * killed once `stopping`, which may be NULL, is set. CK_ERR_DEVICE is the compiler's own verdict.
 */
ck_status platform_compile(const platform *vendor, const char *target, const char *source,
                           const _Atomic bool *stopping, void **code, size_t *bytes, ck_error *err);
