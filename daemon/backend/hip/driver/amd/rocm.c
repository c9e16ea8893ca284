#include "daemon/backend/hip/driver/amd/rocm.h"

#include <hip/hip_version.h>

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* ROCm 6 changed hipDeviceProp_t, and kept the old call for programs built with older headers. */
enum { NEWEST = 7, OLDEST = HIP_VERSION_MAJOR < 6 ? 5 : 6, FIRST_WITH_OWN_RTC = 6 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *libraries[ROCM_RTC + 1];
static char found_folder[PATH_MAX]; /* with its last slash; empty for the loader's own search */
static int found_major;
static _Thread_local char failure[512];

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        snprintf(failure, sizeof failure, "cannot load ROCm: %s", dlerror());
    return library;
}

/* True if the search ends here: a release that is broken must not give way to another. */
static bool try_folder(const char *folder, const char *rest)
{
    snprintf(found_folder, sizeof found_folder, "%s%s", folder, rest);
    for (found_major = NEWEST; found_major >= OLDEST; found_major--) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%slibamdhip64.so.%d", found_folder, found_major);
        if (*folder && access(path, F_OK) != 0)
            continue;
        libraries[ROCM_RUNTIME] = open_library(path);
        if (libraries[ROCM_RUNTIME] || *folder)
            return true;
    }
    return false;
}

static void open_runtime(void)
{
    const char *folders[][2] = {{getenv("ROCM_PATH"), "/lib/"},
                                {getenv("ROCM_PATH"), "/lib64/"},
                                {CKD_ROCM_FOLDER, "/"},
                                {"/opt/rocm", "/lib/"}};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (folders[i][0] && *folders[i][0] && try_folder(folders[i][0], folders[i][1]))
            return;
    if (!try_folder("", ""))
        snprintf(failure, sizeof failure,
                 "found no ROCm %d to %d (libamdhip64) that loads, in $ROCM_PATH, /opt/rocm or the "
                 "system's libraries",
                 OLDEST, NEWEST);
}

static void open_rtc(void)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%slibhiprtc.so.%d", found_folder, found_major);
    libraries[ROCM_RTC] =
        found_major < FIRST_WITH_OWN_RTC ? libraries[ROCM_RUNTIME] : open_library(path);
}

void *rocm_find(rocm_library library, const char *name)
{
    pthread_mutex_lock(&lock);
    if (!libraries[ROCM_RUNTIME])
        open_runtime();
    if (libraries[ROCM_RUNTIME] && !libraries[library])
        open_rtc();
    void *opened = libraries[library];
    pthread_mutex_unlock(&lock);

    void *function = opened ? dlsym(opened, name) : NULL;
    if (opened && !function)
        snprintf(failure, sizeof failure, "%s", dlerror());
    return function;
}

const char *rocm_failure(void)
{
    return *failure ? failure : NULL;
}
