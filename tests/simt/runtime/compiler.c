/* Compiles the prelude and a kernel's source into a shared library for the host. */
#include "daemon/backend/hip/driver/compiler.h"
#include "tests/simt/runtime/gate.h"
#include "tests/simt/runtime/pose.h"

#include <hip/hiprtc.h>

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

/* Each is a file in memory. */
typedef struct program {
    int source, log, code;
    XXH64_hash_t source_hash;
} program;

const char platform_target_option[] = "--offload-arch=";

/* Device code has no exceptions or libraries. The alignment checks stand in for the hardware's, and
 * report through the prelude. */
const char *const platform_options[] = {
    "-std=c++17",
    "-O1",
    "-march=native",
    "-gline-tables-only",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-unroll-loops",
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-fPIC",
    "-shared",
    "-nostdinc",
    "-nostdlib",
    "-w",
    "-fsanitize=alignment",
    "-fno-sanitize-recover=alignment",
    "-fno-sanitize-link-runtime",
#ifdef SIMT_SANITIZE
    /* Kernels use the daemon's own runtime. Calls to it compile faster than inline checks. */
    "-fsanitize=address",
    "-fsanitize-address-outline-instrumentation",
    "-fsanitize-address-use-after-return=never",
    "-fno-sanitize-address-use-after-scope",
    "-mllvm=-asan-globals=0",
#endif
    "-I",
    SIMT_SOURCE_ROOT,
    "-include",
    "tests/simt/prelude/prelude.h",
    NULL,
};

static XXH64_hash_t hash_with_prelude(const char *const *texts, XXH64_hash_t seed)
{
    XXH64_hash_t hash = XXH3_64bits_withSeed(SIMT_PRELUDE_HASH, sizeof SIMT_PRELUDE_HASH, seed);
    for (; *texts; texts++)
        hash = XXH3_64bits_withSeed(*texts, strlen(*texts), hash);
    return hash;
}

/* Kernels that were compiled with another prelude or other options must not come from the cache. */
bool platform_compiler_version(char *out, size_t size)
{
    const XXH64_hash_t hash = hash_with_prelude(platform_options, 0);
    snprintf(out, size, "simt %016llx", (unsigned long long)hash);
    return true;
}

static int create_file(void)
{
    const int fd = memfd_create("simt", 0);
    if (fd < 0)
        err(EXIT_FAILURE, "creating a file in memory");
    return fd;
}

static hiprtcResult measure_file(int fd, size_t *bytes)
{
    *bytes = (size_t)lseek(fd, 0, SEEK_END);
    return HIPRTC_SUCCESS;
}

static hiprtcResult read_file(int fd, char *out)
{
    size_t bytes = 0;
    measure_file(fd, &bytes);
    if (pread(fd, out, bytes, 0) != (ssize_t)bytes)
        err(EXIT_FAILURE, "reading a file in memory");
    return HIPRTC_SUCCESS;
}

static void count_compile(void)
{
    const char *path = getenv("CKD_SIMT_COMPILE_LOG");
    if (!path)
        return;
    FILE *log = fopen(path, "ae");
    if (!log || fputs("compile\n", log) < 0 || fclose(log) != 0)
        err(EXIT_FAILURE, "CKD_SIMT_COMPILE_LOG: %s", path);
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram *out, const char *source, const char *name,
                                 int header_count, const char **headers, const char **header_names)
{
    if (header_count || headers || header_names)
        errx(EXIT_FAILURE, "headers are not emulated");
    program *self = malloc(sizeof *self);
    if (!self)
        err(EXIT_FAILURE, "creating a program");
    *self = (program){create_file(), create_file(), create_file(), 0};
    const char *doomed = getenv("CKD_SIMT_FAIL_COMPILE");
    if (doomed && strstr(source, doomed))
        source = "#error injected compile failure";
    if (dprintf(self->source, "#line 1 \"%s\"\n%s\n", name, source) < 0)
        err(EXIT_FAILURE, "storing the source");
    self->source_hash = XXH3_64bits(source, strlen(source));
    lseek(self->source, 0, SEEK_SET);
    *out = self;
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *self)
{
    close((*self)->source);
    close((*self)->log);
    close((*self)->code);
    free(*self);
    *self = NULL;
    return HIPRTC_SUCCESS;
}

static hiprtcResult run_compiler(const program *self, const char **arguments)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, self->source, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, self->log, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, self->log, STDERR_FILENO);
    pid_t child = 0;
    int status = 0;
    errno = posix_spawn(&child, arguments[0], &files, NULL, (char *const *)arguments, environ);
    if (errno || waitpid(child, &status, 0) < 0)
        err(EXIT_FAILURE, "running %s", arguments[0]);
    posix_spawn_file_actions_destroy(&files);
    return status == 0 ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
}

static void copy_file(int from, int to, const char *path)
{
    size_t bytes = 0;
    measure_file(from, &bytes);
    if (sendfile(to, from, &(off_t){0}, bytes) != (ssize_t)bytes)
        err(EXIT_FAILURE, "copying %s", path);
}

/* Every test's daemon starts with an empty cache, and would compile the same kernels again. */
static hiprtcResult compile_once(const program *self, const char **arguments, XXH64_hash_t key)
{
    char path[PATH_MAX], draft[] = SIMT_OBJECTS "/draft-XXXXXX";
    snprintf(path, sizeof path, SIMT_OBJECTS "/%016llx.so", (unsigned long long)key);
    int kept = open(path, O_RDONLY | O_CLOEXEC);
    if (kept >= 0) {
        copy_file(kept, self->code, path);
        close(kept);
        return HIPRTC_SUCCESS;
    }
    if (run_compiler(self, arguments) != HIPRTC_SUCCESS)
        return HIPRTC_ERROR_COMPILATION;
    kept = mkstemp(draft);
    if (kept < 0) /* the folder was removed, or is another user's */
        return HIPRTC_SUCCESS;
    copy_file(self->code, kept, draft);
    if (close(kept) != 0 || rename(draft, path) != 0)
        err(EXIT_FAILURE, "%s", path);
    return HIPRTC_SUCCESS;
}

/* The first option names the target. */
hiprtcResult hiprtcCompileProgram(hiprtcProgram self, int count, const char **options)
{
    const char *target = options[0] + strlen(platform_target_option);
    const pose *posed = pose_find(target);
    if (!posed)
        errx(EXIT_FAILURE, "target %s is not emulated", target);
    count_compile();
    gate_pass("CKD_SIMT_COMPILE_GATE");

    char name[64], output[64];
    snprintf(name, sizeof name, "-DSIMT_TARGET=\"%s\"", target);
    snprintf(output, sizeof output, "-o/proc/self/fd/%d", self->code);
    const char *arguments[128] = {SIMT_CLANG, name, "-xc++", "-", "-lm", "-lgcc"};
    const char **end = arguments;
    while (*end)
        end++;
    for (const char *const *macro = posed->macros; *macro; macro++)
        *end++ = *macro;
    for (int i = 1; i < count; i++)
        *end++ = options[i];
    const XXH64_hash_t key = hash_with_prelude(arguments, self->source_hash);
    *end = output;
    return compile_once(self, arguments, key);
}

const char *hiprtcGetErrorString(hiprtcResult result)
{
    return result == HIPRTC_SUCCESS ? "no error" : "the source does not compile";
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram self, size_t *bytes)
{
    return measure_file(self->log, bytes);
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram self, char *out)
{
    return read_file(self->log, out);
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram self, size_t *bytes)
{
    return measure_file(self->code, bytes);
}

hiprtcResult hiprtcGetCode(hiprtcProgram self, char *out)
{
    return read_file(self->code, out);
}
