/* Runs kernels on the calling thread, one cluster at a time, with a fiber for each lane. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MACHINE_MAX_THREADS = 1024,
    MACHINE_MAX_CLUSTER = 8,
    MACHINE_ARGUMENT_BYTES = 4096,
    MACHINE_GARBAGE = 0xff /* a NaN in every floating-point type */
};

typedef struct machine machine;

typedef struct machine_arguments {
    _Alignas(64) uint64_t words[MACHINE_ARGUMENT_BYTES / 8];
} machine_arguments;

typedef struct machine_launch {
    machine_arguments arguments;
    void (*kernel)(void);
    const char *name;
    uint32_t blocks, threads, cluster, lds_bytes, wave_size;
    bool early;        /* it must wait for the kernel before it by itself */
    bool wrong_matrix; /* matrix instructions give one wrong element */
} machine_launch;

/* What a tensor map holds. Axis 0 is contiguous, and boxes have the 128-byte swizzle. */
typedef struct machine_tensor_map {
    uint64_t magic;
    char *base;
    uint64_t shape[3], stride_bytes[3];
    uint32_t box[3];
} machine_tensor_map;

/* The same for a map of windows. It always has five axes; a flat one has one element on the fourth.
 */
typedef struct machine_window_map {
    uint64_t magic;
    char *base;
    uint64_t stride_bytes[5];
    uint32_t last[5]; /* element of each axis */
    int lower[3], upper[3];
    uint32_t steps[3], pixels;
    bool is_flat;
} machine_window_map;

#define MACHINE_WINDOW_MAP_MAGIC UINT64_C(0x70614d776f646e57)
#define MACHINE_TENSOR_MAP_MAGIC UINT64_C(0x70614d726f736e54)

machine *machine_create(uint64_t seed);
void machine_destroy(machine *self);

/* Returns NULL, or the cause of a fault, which lives until the next call. */
const char *machine_run(machine *self, const machine_launch *launch);

/* Zeroed memory, aligned to 1024 bytes if it is that large. Exits if there is none. */
void *machine_allocate(size_t bytes);
