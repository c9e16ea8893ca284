/* A stream is a queue, and a thread that works through it. */
#include "tests/simt/runtime/gate.h"
#include "tests/simt/runtime/runtime.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

/* All that a stream had when the event was recorded. */
typedef struct event {
    const struct stream *stream;
    uint64_t serial;
} event;

typedef struct command {
    struct command *prev, *next;
    enum { FILL, COPY, LAUNCH, WAIT, FAULT } kind;
    uint64_t serial;
    void *to;
    const void *from;
    size_t bytes;
    unsigned char value;
    event awaited;
    machine_launch launch;
} command;

typedef struct graph {
    command *commands;
} graph;

typedef struct stream {
    struct stream *next;
    gpu *device;
    machine *machine;
    pthread_t thread;
    pthread_cond_t work;
    command *commands; /* the first stays until it has finished */
    graph *capturing;  /* which then gets the commands */
    bool closing;
} stream;

static atomic_uint_fast64_t commands_queued;

/* Returns NULL, or the cause of a fault. */
static const char *execute(const stream *self, const command *next)
{
    switch (next->kind) {
    case FILL:
        memset(next->to, next->value, next->bytes);
        return NULL;
    case COPY:
        memcpy(next->to, next->from, next->bytes);
        return NULL;
    case WAIT:
        return NULL;
    case LAUNCH:
        return machine_run(self->machine, &next->launch);
    default:
        gate_pass("CKD_SIMT_FAILURE_GATE");
        if (settings.failure == FAILURE_ABORT)
            abort();
        return settings.failure == FAILURE_HANG ? machine_run(self->machine, &next->launch)
                                                : "injected device fault";
    }
}

static bool is_pending(const gpu *device, const event *awaited)
{
    for (const stream *each = device->streams; each; each = each->next)
        if (each == awaited->stream)
            return each->commands && each->commands->serial <= awaited->serial;
    return false;
}

static void *serve(void *argument)
{
    stream *self = argument;
    gpu *device = self->device;
    pthread_mutex_lock(&device->lock);
    while (self->commands || !self->closing) {
        command *next = self->commands;
        if (!next) {
            pthread_cond_wait(&self->work, &device->lock);
            continue;
        }
        while (next->kind == WAIT && is_pending(device, &next->awaited))
            pthread_cond_wait(&device->progress, &device->lock);
        const bool lost = device->fault[0];
        pthread_mutex_unlock(&device->lock);
        const char *fault = lost ? NULL : execute(self, next);
        pthread_mutex_lock(&device->lock);
        if (fault) {
            fprintf(stderr, "simt: %s (CKD_SIMT_SEED=%" PRIu64 ")\n", fault, settings.seed);
            snprintf(device->fault, sizeof device->fault, "%s", fault);
        }
        DL_DELETE(self->commands, next);
        free(next);
        pthread_cond_broadcast(&device->progress);
    }
    pthread_mutex_unlock(&device->lock);
    return NULL;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *out, unsigned flags)
{
    gpu *device = NULL;
    RUNTIME_TRY(runtime_gpu(&device));
    RUNTIME_REQUIRE(flags == hipStreamNonBlocking, "only non-blocking streams are emulated");
    stream *self = machine_allocate(sizeof *self);
    self->device = device;
    pthread_cond_init(&self->work, NULL);

    /* Signals are for the program's own threads. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int error = pthread_create(&self->thread, NULL, serve, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        free(self);
        return runtime_fail(hipErrorOutOfMemory, "no thread for a stream: %s", strerror(error));
    }
    pthread_mutex_lock(&device->lock);
    self->machine = machine_create(settings.seed + device->streams_made++);
    LL_PREPEND(device->streams, self);
    pthread_mutex_unlock(&device->lock);
    *out = self;
    return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t self)
{
    pthread_mutex_lock(&self->device->lock);
    self->closing = true;
    pthread_cond_signal(&self->work);
    pthread_mutex_unlock(&self->device->lock);
    pthread_join(self->thread, NULL);

    pthread_mutex_lock(&self->device->lock);
    LL_DELETE(self->device->streams, self);
    pthread_mutex_unlock(&self->device->lock);
    machine_destroy(self->machine);
    pthread_cond_destroy(&self->work);
    free(self);
    return hipSuccess;
}

gpu *stream_gpu(hipStream_t self)
{
    return self->device;
}

/* Waits for what is queued now, on one stream or, with NULL, on all. */
static hipError_t drain(gpu *device, const stream *only)
{
    pthread_mutex_lock(&device->lock);
    const uint64_t last = commands_queued;
    for (const stream *each = device->streams; each;) {
        if ((!only || each == only) && each->commands && each->commands->serial <= last) {
            pthread_cond_wait(&device->progress, &device->lock);
            each = device->streams;
        } else {
            each = each->next;
        }
    }
    const hipError_t result = runtime_check(device);
    pthread_mutex_unlock(&device->lock);
    return result;
}

void stream_drain_all(gpu *device)
{
    drain(device, NULL);
}

hipError_t hipStreamSynchronize(hipStream_t self)
{
    return drain(self->device, self);
}

hipError_t hipStreamQuery(hipStream_t self)
{
    pthread_mutex_lock(&self->device->lock);
    hipError_t result = runtime_check(self->device);
    if (result == hipSuccess && self->commands)
        result = hipErrorNotReady;
    pthread_mutex_unlock(&self->device->lock);
    return result;
}

static hipError_t enqueue(stream *self, const command *wanted)
{
    pthread_mutex_lock(&self->device->lock);
    const hipError_t result = runtime_check(self->device);
    if (result == hipSuccess) {
        command *queued = machine_allocate(sizeof *queued);
        *queued = *wanted;
        queued->serial = ++commands_queued;
        command **list = self->capturing ? &self->capturing->commands : &self->commands;
        DL_APPEND(*list, queued);
        pthread_cond_signal(&self->work);
    }
    pthread_mutex_unlock(&self->device->lock);
    return result;
}

hipError_t hipMemsetD8Async(void *to, unsigned char value, size_t bytes, hipStream_t queue)
{
    return enqueue(queue, &(command){.kind = FILL, .to = to, .value = value, .bytes = bytes});
}

hipError_t hipMemcpyHtoDAsync(void *to, void *from, size_t bytes, hipStream_t queue)
{
    return enqueue(queue, &(command){.kind = COPY, .to = to, .from = from, .bytes = bytes});
}

hipError_t hipMemcpyDtoHAsync(void *to, void *from, size_t bytes, hipStream_t queue)
{
    return hipMemcpyHtoDAsync(to, from, bytes, queue);
}

hipError_t stream_launch(hipStream_t self, const machine_launch *launch, bool fault)
{
    return enqueue(self, &(command){.kind = fault ? FAULT : LAUNCH, .launch = *launch});
}

hipError_t hipMemcpyAsync(void *to, void *from, size_t bytes, int kind, hipStream_t queue)
{
    RUNTIME_REQUIRE(kind == hipMemcpyDefault, "only copies of the default kind are emulated");
    return hipMemcpyHtoDAsync(to, from, bytes, queue);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *out, unsigned flags)
{
    RUNTIME_REQUIRE(flags == hipEventDisableTiming, "only events without timing are emulated");
    *out = machine_allocate(sizeof(event));
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t self)
{
    free(self);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t self, hipStream_t queue)
{
    *self = (event){queue, commands_queued};
    return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t queue, hipEvent_t awaited, unsigned flags)
{
    RUNTIME_REQUIRE(flags == 0, "a wait has no flags");
    return enqueue(queue, &(command){.kind = WAIT, .awaited = *awaited});
}

hipError_t hipStreamBeginCapture(hipStream_t self, int mode)
{
    RUNTIME_REQUIRE(mode == hipStreamCaptureModeRelaxed, "only relaxed capture is emulated");
    self->capturing = machine_allocate(sizeof(graph));
    return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t self, hipGraph_t *out)
{
    *out = self->capturing;
    self->capturing = NULL;
    return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *out, hipGraph_t captured,
                                        unsigned long long flags)
{
    RUNTIME_REQUIRE(flags == 0, "graphs have no flags");
    *out = machine_allocate(sizeof(graph));
    for (const command *each = captured->commands; each; each = each->next) {
        command *copy = machine_allocate(sizeof *copy);
        *copy = *each;
        DL_APPEND((*out)->commands, copy);
    }
    return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t ready, hipStream_t queue)
{
    for (const command *each = ready->commands; each; each = each->next)
        RUNTIME_TRY(enqueue(queue, each));
    return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t captured)
{
    command *each, *following;
    DL_FOREACH_SAFE (captured->commands, each, following)
        free(each);
    free(captured);
    return hipSuccess;
}
