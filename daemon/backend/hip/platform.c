#include "daemon/backend/hip/platform.h"

#include "daemon/fail.h"

#include <dlfcn.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3 }; /* the child's standard input, output and error */

#define NAP_US 2000
#define MOST_MINUTES 10

/* In a process group of its own, so that its children can be killed with it. */
static ck_status spawn(const char *program, const char *argument, const int *files, pid_t *child,
                       ck_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAMS; i++)
        posix_spawn_file_actions_adddup2(&actions, files[i], i);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {(char *)program, (char *)argument, NULL};
    errno = posix_spawn(child, program, &actions, &attributes, arguments, environ);
    const ck_status status = errno ? fail_errno(err, "starting %s", program) : CK_OK;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static ck_status check_patience(const char *program, const _Atomic bool *stopping, long naps,
                                ck_error *err)
{
    if (stopping && *stopping)
        return ck_fail(err, CK_ERR_DISCONNECTED, "the daemon is stopping");
    if (naps * NAP_US >= MOST_MINUTES * 60000000L)
        return ck_fail(err, CK_ERR_SYSTEM, "%s did not finish in %d minutes", program,
                       MOST_MINUTES);
    return CK_OK;
}

static ck_status await(const char *program, pid_t child, const _Atomic bool *stopping, int *outcome,
                       ck_error *err)
{
    for (long naps = 0;; naps++) {
        const pid_t ended = waitpid(child, outcome, WNOHANG);
        if (ended != 0)
            return ended > 0 ? CK_OK : fail_errno(err, "waiting for %s", program);
        const ck_status status = check_patience(program, stopping, naps, err);
        if (status != CK_OK) {
            kill(-child, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(child, outcome, 0));
            return status;
        }
        usleep(NAP_US);
    }
}

static ck_status explain(const char *program, int outcome, int log, ck_error *err)
{
    char text[CK_MESSAGE_SIZE] = "";
    if (pread(log, text, sizeof text - 1, 0) < 0)
        text[0] = '\0';
    for (char *end = strchr(text, '\n'); end; end = strchr(end, '\n'))
        *end = ' ';
    if (WIFSIGNALED(outcome))
        return ck_fail(err, CK_ERR_SYSTEM, "%s died of signal %d: %s", program, WTERMSIG(outcome),
                       text);
    return ck_fail(err, CK_ERR_DEVICE, "%s failed: %s", program, text);
}

/* The output gets a terminator, which *bytes does not count. */
static ck_status read_output(int file, char **output, size_t *bytes, ck_error *err)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return fail_errno(err, "reading the compiler's output");
    *bytes = (size_t)facts.st_size;
    *output = calloc(*bytes + 1, 1);
    if (!*output)
        return fail_no_host_memory(err);
    if (pread(file, *output, *bytes, 0) == facts.st_size)
        return CK_OK;
    free(*output);
    *output = NULL;
    return fail_errno(err, "reading the compiler's output");
}

/* Files in memory stand in for pipes, which would need draining while the child runs. */
static ck_status run(const char *program, const char *argument, const char *input,
                     const _Atomic bool *stopping, char **output, size_t *bytes, ck_error *err)
{
    int files[STREAMS], outcome = 0;
    pid_t child = 0;
    ck_status status = CK_OK;
    for (int i = 0; i < STREAMS; i++) {
        files[i] = memfd_create("ckd-compile", MFD_CLOEXEC);
        if (files[i] < 0)
            status = fail_errno(err, "making a file for the compiler");
    }
    if (status == CK_OK && pwrite(files[0], input, strlen(input), 0) != (ssize_t)strlen(input))
        status = fail_errno(err, "writing the compiler's input");
    if (status == CK_OK)
        status = spawn(program, argument, files, &child, err);
    if (status == CK_OK)
        status = await(program, child, stopping, &outcome, err);
    if (status == CK_OK)
        status = outcome == 0 ? read_output(files[1], output, bytes, err)
                              : explain(program, outcome, files[2], err);
    for (int i = 0; i < STREAMS; i++)
        if (files[i] >= 0)
            close(files[i]);
    return status;
}

ck_status platform_compile(const platform *vendor, const char *target, const char *source,
                           const _Atomic bool *stopping, void **code, size_t *bytes, ck_error *err)
{
    char *output = NULL;
    const ck_status status =
        run(vendor->compiler_path, target, source, stopping, &output, bytes, err);
    *code = output;
    return status;
}

static ck_status identify_compiler(platform *vendor, ck_error *err)
{
    char *line = NULL;
    size_t bytes;
    const ck_status status = run(vendor->compiler_path, "--version", "", NULL, &line, &bytes, err);
    if (line)
        snprintf(vendor->compiler_version, sizeof vendor->compiler_version, "%.*s",
                 (int)strcspn(line, "\n"), line);
    free(line);
    return status;
}

static ck_status module_path(const char *name, const char *suffix, char *path, ck_error *err)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return fail_errno(err, "finding the daemon's own file");
    if (snprintf(path, PATH_MAX, "%s/lib/ckd/ckd-%s%s", dirname(dirname(self)), name, suffix) >=
        PATH_MAX)
        return ck_fail(err, CK_ERR_LIMIT, "the path of the %s driver module is too long", name);
    return CK_OK;
}

ck_status platform_open(const char *name, platform *out, ck_error *err)
{
    char path[PATH_MAX];
    CK_TRY(module_path(name, ".so", path, err));
    CK_TRY(module_path(name, "-compile", out->compiler_path, err));
    if (access(path, F_OK) != 0)
        return ck_fail(
            err, CK_ERR_UNSUPPORTED,
            "%s is missing: install the GPU's toolkit (CUDA or ROCm), and build ckd again", path);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    out->driver = module ? dlsym(module, DRIVER_SYMBOL) : NULL;
    if (!out->driver)
        return ck_fail(err, CK_ERR_DEVICE, "loading %s: %s", path, dlerror());
    CK_TRY(out->driver->open(&out->device_count, out->driver_version, sizeof out->driver_version,
                             err));
    return out->device_count > 0 ? identify_compiler(out, err) : CK_OK;
}
