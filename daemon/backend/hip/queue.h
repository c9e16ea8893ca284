/* A stream of kernel launches. One thread at a time uses a queue.
 *
 * The latest launch is held back until the next begins or the queue is flushed, so that the last
 * kernel of a batch, whichever that turns out to be, can carry the completions. */
#pragma once

#include "daemon/backend/hip/gpu.h"
#include "daemon/backend/hip/spec.h"
#include "daemon/plan/batch.h"

typedef struct kernel {
    kernel_spec spec;
    char name[SPEC_NAME_SIZE];
    const char *title; /* the name, in memory that lasts as long as the device */
    driver_module *module;
    driver_function *function;
} kernel;

#define QUEUE_ARGUMENT_BYTES 4096
#define QUEUE_COUNTERS 65536
#define QUEUE_COUNTER_BYTES (2 * ABI_CHUNK_BYTES + QUEUE_COUNTERS * sizeof(uint32_t))

typedef struct queue_recorder {
    ck_status (*note)(struct queue_recorder *self, const kernel *code, const driver_launch *launch,
                      ck_error *err);
} queue_recorder;

typedef struct queue {
    union {
        abi_copy copy;
        abi_convert convert;
        abi_gemm gemm;
        unsigned char bytes[QUEUE_ARGUMENT_BYTES];
    } args; /* of the launch that is being written, or held */
    const gpu *gpu;
    driver_stream *stream;
    uint64_t counters; /* on the device: a chunk for the signal, one of zeros, then the kernels' */
    const kernel *held;
    uint32_t held_blocks;
    uint64_t holds;           /* so far */
    queue_recorder *recorder; /* if not NULL, it gets the launches */
    abi_signal owed;          /* for kernels that have been launched; the next launch inherits it */
} queue;

ck_status queue_open(queue *launches, const gpu *on, ck_error *err);
/* Also for a queue of all zeros, or one that failed to open. */
void queue_close(queue *launches);

/* Launches the held kernel, after which `args` may be written. */
ck_status queue_flush(queue *launches, ck_error *err);

/* Holds a launch of `code` on `args`. */
void queue_hold(queue *launches, const kernel *code, uint32_t blocks);

/* Makes the held kernel store these words when it ends, and `last` after them. */
void queue_signal(queue *launches, const completion *words, uint32_t count, completion last);

/* Launches the held kernel, and leaves the words to the next launch, which must follow and have
 * none of its own. That spares a busy GPU the pause that storing them takes. */
ck_status queue_flush_owing(queue *launches, const completion *words, uint32_t count,
                            completion last, ck_error *err);

/* Drops the held launch, and waits for the others. */
ck_status queue_drain(queue *launches, ck_error *err);

static inline uint64_t queue_zeros(const queue *launches)
{
    return launches->counters + ABI_CHUNK_BYTES;
}

static inline uint64_t queue_schedule_counters(const queue *launches)
{
    return queue_zeros(launches) + ABI_CHUNK_BYTES;
}
