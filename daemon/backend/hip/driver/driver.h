/* What a driver module offers: the HIP calls that the backend makes, in types of our own.
 *
 * A platform is a pair of files in the module directory: ckd-<platform>.so, which exports
 * `ckd_driver`, and the program ckd-<platform>-compile. Given a target as its argument, that reads
 * HIP source from standard input and writes a code object to standard output, or a log to standard
 * error and a non-zero status. Given --version, it prints a line that identifies the compiler. */
#pragma once

#include <ckclient.h>

typedef struct driver_stream driver_stream;
typedef struct driver_module driver_module;
typedef struct driver_function driver_function;
typedef struct driver_graph driver_graph;
typedef struct driver_event driver_event;

typedef struct driver_properties {
    char name[256];
    char target[64]; /* "sm_90a" or "gfx942", without feature suffixes */
    uint64_t memory_bytes;
    uint32_t processors; /* multiprocessors, or compute units */
    uint32_t wave_size;
    uint32_t lds_bytes; /* the most that one block can have */
    bool integrated;
} driver_properties;

typedef struct driver_launch {
    driver_function *function;
    uint32_t blocks, threads; /* both one-dimensional */
    uint32_t lds_bytes;       /* dynamic */
    uint32_t cluster;         /* blocks in a cluster; above 1 on sm_90a only */
    /* sm_90a only: it may start once the kernel before it allows that, and itself waits for that
     * kernel's end with ptx::grid_dependency_wait(). */
    bool early;
    const void *arguments; /* the kernel's one parameter, a struct; copied by the call */
    size_t argument_bytes;
} driver_launch;

/* A tensor for sm_90a's copy engine, whose boxes lie in LDS with the 128-byte swizzle. Axis 0 is
 * the contiguous one. Elements outside the tensor load as zeros, and are not stored. */
typedef struct driver_tensor_map {
    uint64_t address;
    uint32_t element_bytes;
    uint64_t shape[3];
    uint64_t stride_bytes[2]; /* of axes 1 and 2 */
    uint32_t box[3];
} driver_tensor_map;

/* The same for images, whose axes are the channels, two or three of space, and the batch. A box is
 * 128 bytes of channels, from one tap of each of `pixels` windows. */
typedef struct driver_window_map {
    uint64_t address;
    uint32_t element_bytes, rank;
    uint64_t shape[5];
    uint64_t stride_bytes[4]; /* from axis 1 on */
    /* On each axis of space, the first window's corner from the first element, the last one's from
     * the last, and the distance between them. */
    int lower[3], upper[3];
    uint32_t steps[3];
    uint32_t pixels;
} driver_window_map;

#define DRIVER_TENSOR_MAP_BYTES 128

/* Calls act on the device that the calling thread last passed to `use`. Running out of memory is
 * CK_ERR_NO_MEMORY, and any other failure CK_ERR_DEVICE. */
typedef struct driver {
    /* *count is 0 if the runtime works and sees no device. */
    ck_status (*open)(int *count, char *version, size_t version_size, ck_error *err);
    ck_status (*describe)(int ordinal, driver_properties *out, ck_error *err);
    ck_status (*use)(int ordinal, ck_error *err);

    ck_status (*memory_free)(uint64_t *bytes, ck_error *err);
    ck_status (*allocate)(uint64_t bytes, uint64_t *address, ck_error *err);
    void (*release)(uint64_t address);
    ck_status (*map)(void *host, uint64_t bytes, uint64_t *address, ck_error *err);
    void (*unmap)(void *host);

    /* Streams wait for one another only by stream_follow(). */
    ck_status (*stream_create)(driver_stream **out, ck_error *err);
    void (*stream_destroy)(driver_stream *stream);
    ck_status (*stream_wait)(driver_stream *stream, ck_error *err);
    /* Fails if the device has faulted; work that is still running is no failure. */
    ck_status (*stream_check)(driver_stream *stream, ck_error *err);

    /* What is queued on `later` from now on waits for what `earlier` has now. The event is free for
     * another use at once. */
    ck_status (*stream_follow)(driver_stream *later, driver_stream *earlier, driver_event *event,
                               ck_error *err);
    ck_status (*event_create)(driver_event **out, ck_error *err);
    void (*event_destroy)(driver_event *event);

    /* Queued on the stream: host memory must stay valid until stream_wait(). */
    ck_status (*zero)(driver_stream *stream, uint64_t address, uint64_t bytes, ck_error *err);
    ck_status (*upload)(driver_stream *stream, uint64_t address, const void *from, uint64_t bytes,
                        ck_error *err);
    ck_status (*download)(driver_stream *stream, void *to, uint64_t address, uint64_t bytes,
                          ck_error *err);
    /* By the copy engine, between device memory and mapped host memory. */
    ck_status (*move)(driver_stream *stream, uint64_t to, uint64_t from, uint64_t bytes,
                      ck_error *err);
    ck_status (*launch)(driver_stream *stream, const driver_launch *launch, ck_error *err);

    /* Launches that one call makes, in order. *out is untouched by a failure. */
    ck_status (*graph_create)(const driver_launch *launches, size_t count, driver_graph **out,
                              ck_error *err);
    ck_status (*graph_launch)(driver_stream *stream, driver_graph *graph, ck_error *err);
    void (*graph_destroy)(driver_graph *graph);

    /* Loads a code object, and finds the kernel `name`, which will get `lds_bytes` of LDS. */
    ck_status (*load)(const void *code, size_t bytes, const char *name, uint32_t lds_bytes,
                      driver_module **module, driver_function **function, ck_error *err);
    void (*unload)(driver_module *module);

    /* Writes DRIVER_TENSOR_MAP_BYTES at `out`, which is aligned to 64 bytes. sm_90a only. */
    ck_status (*encode_tensor_map)(const driver_tensor_map *map, void *out, ck_error *err);
    ck_status (*encode_window_map)(const driver_window_map *map, void *out, ck_error *err);
} driver;

#define DRIVER_SYMBOL "ckd_driver"
