/* The cpu backend's vtable. Device memory is ordinary memory, and a launch runs to its end. */
#include "daemon/backend/cpu/cpu.h"

#include "daemon/backend/cpu/ops.h"
#include "proto/error.h"
#include "proto/spread.h"

#include <cblas.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define UNCHECKED_MEBIBYTES 64 /* small ops do not read /proc */

typedef struct cpu_device {
    device base;
    uint64_t finished; /* batches */
} cpu_device;

/* Finds the value on the first "key : value" line of a file in /proc. */
static bool read_field(const char *path, const char *key, char *value, size_t size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[256];
    const char *colon = NULL;
    while (!colon && fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            colon = strchr(line, ':');
    fclose(file);
    if (!colon)
        return false;
    const char *text = colon + strspn(colon, ": \t");
    snprintf(value, size, "%.*s", (int)strcspn(text, "\n"), text);
    return true;
}

static ck_status cpu_allocate(device *dev, uint64_t bytes, uint64_t *address, ck_error *err)
{
    void *memory = NULL;
    if (bytes > dev->memory_total || posix_memalign(&memory, 256, bytes) != 0)
        return ck_fail(err, CK_ERR_NO_MEMORY,
                       "cannot allocate %" PRIu64 " of this machine's %" PRIu64 " bytes", bytes,
                       dev->memory_total);
    *address = (uintptr_t)memory;
    return CK_OK;
}

static void cpu_release(device *dev, uint64_t address, uint64_t bytes)
{
    (void)dev, (void)bytes;
    free(cpu_pointer(address));
}

static ck_status cpu_zero(device *dev, uint64_t address, uint64_t bytes, ck_error *err)
{
    (void)dev, (void)err;
    if (bytes)
        memset(cpu_pointer(address), 0, bytes);
    return CK_OK;
}

static ck_status cpu_upload(device *dev, uint64_t address, const void *from, uint64_t bytes,
                            ck_error *err)
{
    (void)dev, (void)err;
    if (bytes)
        memcpy(cpu_pointer(address), from, bytes);
    return CK_OK;
}

static ck_status cpu_map(device *dev, void *host, uint64_t bytes, uint64_t *address, ck_error *err)
{
    (void)dev, (void)bytes, (void)err;
    *address = (uintptr_t)host;
    return CK_OK;
}

static void cpu_unmap(device *dev, void *host)
{
    (void)dev, (void)host;
}

static device_state cpu_state(device *dev)
{
    (void)dev;
    char kibibytes[32] = "0";
    read_field("/proc/meminfo", "MemAvailable", kibibytes, sizeof kibibytes);
    return (device_state){.memory_free = strtoull(kibibytes, NULL, 10) * 1024};
}

ck_status cpu_check_room(uint64_t count, uint64_t bytes_each, ck_error *err)
{
    const double mebibytes = (double)count * (double)bytes_each / 0x1p20;
    if (mebibytes <= UNCHECKED_MEBIBYTES)
        return CK_OK;
    const double spare = (double)cpu_state(NULL).memory_free / 0x1p21;
    if (mebibytes > spare)
        return ck_fail(err, CK_ERR_NO_MEMORY,
                       "the op needs %.0f MiB of working memory, and the host can spare %.0f",
                       mebibytes, spare);
    return CK_OK;
}

static void name_kernel(batch *work, const step *steps, uint32_t count)
{
    for (const step *each = steps; each < steps + count; each++) {
        if (each->op->kind == IR_GEMM)
            work->kernel = each->op->type == CK_F64 ? "cpu_dgemm" : "cpu_sgemm";
        else if (each->op->kind != IR_COPY && !strstr(work->kernel, "gemm"))
            work->kernel = "cpu_loops";
    }
}

static ck_status cpu_launch(device *dev, batch *work, ck_error *err)
{
    work->kernel = "cpu_copy";
    for (const step *each = work->steps; each < work->steps + work->step_count; each++) {
        const routine *many = each->routine;
        work->has_written |= many || each->result.count > 1; /* it may fail half way */
        CK_TRY(cpu_compute(each, err));
        work->has_written = true;
        name_kernel(work, many ? many->steps : each, many ? many->step_count : 1);
    }
    /* Pairs with the client's acquiring load of its completion word. */
    for (uint32_t i = 0; i < work->completion_count; i++)
        atomic_store((_Atomic uint64_t *)cpu_pointer(work->completions[i].address),
                     work->completions[i].value);
    ((cpu_device *)dev)->finished++;
    return CK_OK;
}

static ck_status cpu_poll(device *dev, uint64_t *finished, ck_error *err)
{
    (void)err;
    *finished = ((cpu_device *)dev)->finished;
    return CK_OK;
}

static void cpu_close(device *dev)
{
    free(dev);
}

static const backend_ops cpu_ops = {
    .allocate = cpu_allocate,
    .release = cpu_release,
    .zero = cpu_zero,
    .upload = cpu_upload,
    .map = cpu_map,
    .unmap = cpu_unmap,
    .state = cpu_state,
    .launch = cpu_launch,
    .poll = cpu_poll,
    .close = cpu_close,
};

ck_status cpu_open(device **out, ck_error *err)
{
    cpu_device *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to open the cpu backend");
    device *dev = &cpu->base;
    dev->ops = &cpu_ops;
    dev->backend = "cpu";
    if (!read_field("/proc/cpuinfo", "model name", dev->name, sizeof dev->name))
        snprintf(dev->name, sizeof dev->name, "CPU");
    snprintf(dev->driver, sizeof dev->driver, "OpenBLAS %s (%s)", CKD_OPENBLAS_VERSION,
             openblas_get_corename());
    dev->memory_total = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    *out = dev;
    return CK_OK;
}

void cpu_stand_back(void)
{
    spread_limit((unsigned)sysconf(_SC_NPROCESSORS_ONLN) / 4);
}
