#include "daemon/backend/hip/recording.h"

#include "daemon/fail.h"

#include <stdlib.h>
#include <utlist.h>

#define SHORTEST_GRAPH 12 /* launches: kernels cannot start early across its ends */

typedef struct recorded {
    struct recorded *prev, *next;
    const kernel *code;
    driver_launch launch;
    _Alignas(64) unsigned char arguments[];
} recorded;

struct recording {
    queue_recorder recorder; /* first, so that `note` can find the rest */
    library *kernels;
    const gpu *gpu;
    recorded *launches;
    uint32_t count;
    /* All but the first launch and the last, whose arguments can then still carry signals. */
    driver_graph *graph;
};

static ck_status note(queue_recorder *recorder, const kernel *code, const driver_launch *launch,
                      ck_error *err)
{
    recording *self = (recording *)recorder;
    const size_t bytes = (sizeof(recorded) + launch->argument_bytes + 63) / 64 * 64;
    recorded *added = aligned_alloc(_Alignof(recorded), bytes);
    if (!added)
        return fail_no_host_memory(err);
    *added = (recorded){.code = code, .launch = *launch};
    added->launch.arguments = memcpy(added->arguments, launch->arguments, launch->argument_bytes);
    library_keep(self->kernels, code);
    DL_APPEND(self->launches, added);
    self->count++;
    return CK_OK;
}

ck_status recording_begin(queue *launches, library *kernels, recording **out, ck_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return fail_no_host_memory(err);
    **out = (recording){{note}, kernels, launches->gpu};
    memset(&launches->args, 0, sizeof launches->args);
    launches->recorder = &(*out)->recorder;
    return CK_OK;
}

void recording_end(queue *launches)
{
    launches->recorder = NULL;
    launches->held = NULL;
}

void recording_free(recording *self)
{
    if (!self)
        return;
    if (self->graph && gpu_use(self->gpu, NULL) == CK_OK)
        self->gpu->vendor.driver->graph_destroy(self->graph);
    recorded *each, *next;
    DL_FOREACH_SAFE (self->launches, each, next) {
        library_unpin(self->kernels, each->code);
        free(each);
    }
    free(self);
}

/* A kernel's arguments may have padding, but what the tuner chooses shows in these. */
bool recording_equals(const recording *self, const recording *other)
{
    const recorded *one = self->launches, *two = other->launches;
    while (one && two && one->code == two->code && one->launch.blocks == two->launch.blocks) {
        one = one->next;
        two = two->next;
    }
    return !one && !two;
}

static ck_status hold(const recorded *entry, queue *launches, ck_error *err)
{
    CK_TRY(queue_flush(launches, err));
    memcpy(&launches->args, entry->arguments, entry->launch.argument_bytes);
    queue_hold(launches, entry->code, entry->launch.blocks);
    return CK_OK;
}

ck_status recording_play(const recording *self, queue *launches, ck_error *err)
{
    if (!self->graph) {
        for (const recorded *each = self->launches; each; each = each->next)
            CK_TRY(hold(each, launches, err));
        return CK_OK;
    }
    CK_TRY(hold(self->launches, launches, err));
    CK_TRY(queue_flush(launches, err));
    CK_TRY(self->gpu->vendor.driver->graph_launch(launches->stream, self->graph, err));
    return hold(self->launches->prev, launches, err);
}

void recording_make_graph(recording *self, queue *launches)
{
    if (self->graph || self->count < SHORTEST_GRAPH + 2)
        return;
    const uint32_t count = self->count - 2;
    driver_launch *middle = calloc(count, sizeof *middle);
    const recorded *each = self->launches->next;
    for (uint32_t i = 0; middle && i < count; i++, each = each->next)
        middle[i] = each->launch;
    if (middle)
        launches->gpu->vendor.driver->graph_create(middle, count, &self->graph, NULL);
    free(middle);
}
