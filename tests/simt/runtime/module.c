/* A code object is a shared library, and a kernel is one of its functions. */
#include "tests/simt/runtime/runtime.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

typedef struct symbol {
    struct symbol *next;
    gpu *device;
    void (*entry)(void);
    uint32_t lds_bytes; /* that a launch may ask for */
    char name[128];
} symbol;

typedef struct module {
    gpu *device;
    int fd; /* stays open, as the loader tells libraries apart by their paths */
    void *library;
    symbol *functions;
} module;

static hipError_t open_library(module *self, const void *code)
{
    /* The section headers come last. */
    const Elf64_Ehdr *header = code;
    if (strncmp(code, ELFMAG, SELFMAG) != 0)
        return runtime_fail(hipErrorInvalidImage, "the code object is not an ELF file");
    const size_t bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    self->fd = memfd_create("kernel", MFD_CLOEXEC);
    if (self->fd < 0 || write(self->fd, code, bytes) != (ssize_t)bytes)
        return runtime_fail(hipErrorOutOfMemory, "storing the code object: %s", strerror(errno));

    char path[64]; /* by pid, so that a debugger or a symboliser can open it too */
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), self->fd);
    self->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!self->library)
        return runtime_fail(hipErrorInvalidImage, "%s", dlerror());
    const char *target = dlsym(self->library, "simt_target");
    if (!target || strcmp(target, settings.pose->target) != 0)
        return runtime_fail(hipErrorInvalidImage, "the code object is for %s, not %s",
                            target ? target : "no target", settings.pose->target);
    return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t *out, const void *code)
{
    gpu *device = NULL;
    RUNTIME_TRY(runtime_gpu(&device));
    module *self = machine_allocate(sizeof *self);
    *self = (module){.device = device, .fd = -1};
    const hipError_t result = open_library(self, code);
    if (result == hipSuccess)
        *out = self;
    else
        hipModuleUnload(self);
    return result;
}

hipError_t hipModuleUnload(hipModule_t self)
{
    stream_drain_all(self->device);
    symbol *each = NULL, *following = NULL;
    LL_FOREACH_SAFE (self->functions, each, following)
        free(each);
    if (self->library)
        dlclose(self->library);
    if (self->fd >= 0)
        close(self->fd);
    free(self);
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *out, hipModule_t self, const char *name)
{
    void *entry = dlsym(self->library, name);
    if (!entry)
        return runtime_fail(hipErrorNotFound, "the code object has no such kernel");
    symbol *found = machine_allocate(sizeof *found);
    *found = (symbol){.device = self->device,
                      .entry = (void (*)(void))entry,
                      .lds_bytes = settings.pose->default_lds_bytes};
    snprintf(found->name, sizeof found->name, "%s", name);
    LL_PREPEND(self->functions, found);
    *out = found;
    return hipSuccess;
}

hipError_t platform_allow_lds(hipFunction_t function, uint32_t bytes)
{
    const pose *posed = settings.pose;
    RUNTIME_REQUIRE(bytes <= posed->lds_bytes, "%s has %u bytes of LDS", posed->target,
                    posed->lds_bytes);
    if (posed->default_lds_bytes < posed->lds_bytes)
        function->lds_bytes = bytes;
    return hipSuccess;
}

static bool is_doomed(const symbol *kernel, const driver_launch *launch)
{
    static atomic_uint_fast64_t launches;
    bool doomed = ++launches == settings.failing_launch ||
                  (settings.failing_kernel && strstr(kernel->name, settings.failing_kernel));
    const uint32_t *words = launch->arguments;
    for (size_t i = 0; settings.failing_word && i < launch->argument_bytes / sizeof *words; i++)
        doomed |= words[i] == settings.failing_word;
    return doomed;
}

hipError_t platform_launch(hipStream_t stream, const driver_launch *launch)
{
    const symbol *kernel = (const symbol *)launch->function;
    const uint32_t cluster = launch->cluster > 1 ? launch->cluster : 1;
    gpu *device = NULL;
    RUNTIME_TRY(runtime_gpu(&device));
    RUNTIME_REQUIRE(kernel->device == device && stream_gpu(stream) == device,
                    "the kernel, the stream and the thread belong to different devices");
    RUNTIME_REQUIRE(launch->blocks >= 1 && launch->blocks <= INT32_MAX,
                    "a grid has from 1 to %d blocks", INT32_MAX);
    RUNTIME_REQUIRE(launch->threads >= 1 && launch->threads <= MACHINE_MAX_THREADS,
                    "a block has from 1 to %d threads", MACHINE_MAX_THREADS);
    RUNTIME_REQUIRE(launch->lds_bytes <= kernel->lds_bytes, "kernel %s may have %u bytes of LDS",
                    kernel->name, kernel->lds_bytes);
    RUNTIME_REQUIRE(launch->argument_bytes <= MACHINE_ARGUMENT_BYTES,
                    "%zu bytes of arguments exceed the limit of %d", launch->argument_bytes,
                    MACHINE_ARGUMENT_BYTES);
    RUNTIME_REQUIRE(settings.pose->hopper || (cluster == 1 && !launch->early),
                    "%s has neither clusters nor early launches", settings.pose->target);
    RUNTIME_REQUIRE(cluster <= MACHINE_MAX_CLUSTER && launch->blocks % cluster == 0,
                    "a grid is made of whole clusters, of at most %d blocks", MACHINE_MAX_CLUSTER);

    machine_launch queued = {
        .kernel = kernel->entry,
        .name = kernel->name,
        .blocks = launch->blocks,
        .threads = launch->threads,
        .cluster = cluster,
        .lds_bytes = launch->lds_bytes,
        .wave_size = settings.pose->wave_size,
        .early = launch->early,
        .wrong_matrix = settings.wrong_matrix,
    };
    memset(&queued.arguments, MACHINE_GARBAGE, sizeof queued.arguments);
    memcpy(&queued.arguments, launch->arguments, launch->argument_bytes);
    return stream_launch(stream, &queued, is_doomed(kernel, launch));
}

hipError_t hipModuleLaunchKernel(hipFunction_t kernel, unsigned blocks_x, unsigned blocks_y,
                                 unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                                 unsigned threads_z, unsigned lds_bytes, hipStream_t queue,
                                 void **parameters, void **extra)
{
    RUNTIME_REQUIRE(blocks_y == 1 && blocks_z == 1 && threads_y == 1 && threads_z == 1,
                    "only one-dimensional launches are emulated");
    RUNTIME_REQUIRE(!parameters && extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
                        extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE &&
                        extra[4] == HIP_LAUNCH_PARAM_END,
                    "only arguments in one buffer are emulated");
    return platform_launch(queue, &(driver_launch){.function = (driver_function *)kernel,
                                                   .blocks = blocks_x,
                                                   .threads = threads_x,
                                                   .lds_bytes = lds_bytes,
                                                   .arguments = extra[1],
                                                   .argument_bytes = *(const size_t *)extra[3]});
}
