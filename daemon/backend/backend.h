/* A device, and the one vtable that every backend implements. */
#pragma once

#include "daemon/backend/tuning.h"
#include "daemon/fault/vitals.h"
#include "daemon/plan/batch.h"

#define BACKEND_MAX_DEVICES 16

typedef struct device {
    const struct backend_ops *ops;
    const tuning_ops *tuning; /* NULL if the backend has nothing to tune */
    const char *backend;      /* "hip" or "cpu" */
    char name[256];
    char target[64];
    char driver[64];
    char compiler[128];
    char warning[CK_MESSAGE_SIZE]; /* why it is not on its fastest path; usually empty */
    uint64_t memory_total;
    uint32_t processors; /* of a GPU */
    vitals vitals;
} device;

typedef struct device_state {
    uint64_t memory_free;
    uint64_t compiling;
} device_state;

/* An op of a program, and its operands' types: 0 where absent. */
typedef struct op_use {
    const ir_op *op;
    ck_type types[IR_MAX_OPERANDS];
} op_use;

/* Arguments are already validated. */
typedef struct backend_ops {
    /* Any thread may call these. They finish before they return, and may wait for the whole device,
     * so they belong on worker threads; the device's own thread may call only `allocate`. */
    ck_status (*allocate)(device *dev, uint64_t bytes, uint64_t *address, ck_error *err);
    void (*release)(device *dev, uint64_t address, uint64_t bytes);
    ck_status (*zero)(device *dev, uint64_t address, uint64_t bytes, ck_error *err);
    ck_status (*upload)(device *dev, uint64_t address, const void *from, uint64_t bytes,
                        ck_error *err);
    /* Lets the device read and write page-aligned host memory, at *address. */
    ck_status (*map)(device *dev, void *host, uint64_t bytes, uint64_t *address, ck_error *err);
    void (*unmap)(device *dev, void *host);
    device_state (*state)(device *dev);
    /* Waits until these ops can run at any size with no wait for a compiler. It may be NULL. */
    ck_status (*prepare)(device *dev, const op_use *uses, size_t count, ck_error *err);
    /* For a daemon that is stopping: those who wait for a compiler fail. It never waits, and may be
     * NULL. */
    void (*stop_compiling)(device *dev);

    /* One thread calls these two. Batches run one after another, in the order of their launch.
     *
     * `work` is borrowed for the call, which may return before or after the batch has run. After
     * CK_OK each completion is stored exactly once, when the results are visible to the host.
     * Otherwise none is, and nothing of the batch is still running. */
    ck_status (*launch)(device *dev, batch *work, ck_error *err);
    /* Counts the launched batches that have finished, completions included. It is cheap enough to
     * spin on. A failure means that the device is lost, and that the daemon must exit. */
    ck_status (*poll)(device *dev, uint64_t *finished, ck_error *err);

    /* Requires that every batch has finished, and that all memory is released and unmapped. */
    void (*close)(device *dev);
} backend_ops;

typedef enum backend_choice { BACKEND_AUTO, BACKEND_HIP, BACKEND_CPU } backend_choice;

typedef struct backend_options {
    backend_choice choice;
    const int *ordinals; /* the GPUs to open; with none, every discrete one */
    size_t ordinal_count;
    const char *cache_dir; /* an existing directory for compiled kernels, or NULL for none */
} backend_options;

typedef struct device_list {
    device *devices[BACKEND_MAX_DEVICES];
    size_t count;
} device_list;

/* Opens at least one device, ready to launch. BACKEND_AUTO gives the CPU only on a machine that has
 * no GPU: one that fails to open is an error. */
ck_status backend_open(const backend_options *options, device_list *out, ck_error *err);

/* Where buffers of up to 2^48 bytes lie that do not exist. As a double such an address is a NaN,
 * and as an integer negative, so nothing else among a kernel's arguments looks like one. */
#define BACKEND_IMAGINARY_BUFFERS 14
static inline uint64_t backend_imaginary_address(unsigned index)
{
    return (UINT64_C(0xfff1) + index) << 48;
}

/* What a GPU would launch for a step whose result is not empty. It needs no GPU. The step's views
 * lie in imaginary buffers, which `names` names. With 0 `processors`, a typical GPU is meant. */
ck_status backend_generate(const char *target, uint32_t processors, const step *work,
                           const char *const names[IR_MAX_OPERANDS + 1], bundle *room,
                           Wire__Source *out, ck_error *err);
