/* What a step is launched with. The launches may be recorded and replayed many times, so they must
 * not depend on anything but the step. */
#pragma once

#include "daemon/backend/hip/choice.h"
#include "daemon/backend/hip/queue.h"
#include "proto/ir/tensor.h"

#define STAGE_COUNTERS QUEUE_COUNTERS

typedef struct stage_block {
    uint64_t address, bytes, used;
} stage_block;

typedef struct stage stage;
struct stage {
    queue *queue;
    const target *target;
    uint32_t processors;
    bool reproducible; /* as in the batch: stage_specialised() then gives NULL */
    const kernel *copy;
    const struct stage_source *source;
    const char *kernel; /* the name of the latest that is no copy */

    stage_block block;               /* of scratch memory */
    uint64_t step_bytes, most_bytes; /* that this step has taken, and any one step */
    uint64_t earlier_bytes;          /* the most that a step before this one took */
};

/* Where a stage gets things from: a batch, or a kernel's check. */
typedef struct stage_source {
    ck_status (*general)(stage *on, const kernel_spec *spec, const kernel **out, ck_error *err);
    const kernel *(*specialised)(stage *on, const kernel_spec *spec);
    ck_status (*borrow)(stage *on, uint64_t bytes, uint64_t *address, ck_error *err);
    gemm_choice (*choose)(stage *on, const step *gemm, const gemm_problem *problem);
    /* The index of the candidate to use. */
    size_t (*pick)(stage *on, const step *work, const kernel_spec *candidates, size_t count);
} stage_source;

/* For a source that has one specialised kernel at most: picks it if it is a candidate. */
size_t stage_pick_present(stage *on, const step *work, const kernel_spec *candidates, size_t count);

/* Launches steps that have no routine. The last launch is left held. */
ck_status stage_steps(stage *on, const step *steps, uint32_t count, ck_error *err);

/* One that the op's runner lists. It waits only if the kernel has not been built yet. */
ck_status stage_general(stage *on, const kernel_spec *spec, const kernel **out, ck_error *err);

/* NULL while the kernel is on its way, or if it has failed. */
const kernel *stage_specialised(stage *on, const kernel_spec *spec);

#define STAGE_MAX_CANDIDATES 8

/* One of a few kernels that all give the step the same bits: the tuner's choice for steps of about
 * its size, or else the first, which is a general one. `work` is the step that the runner was
 * given, which the tuner runs again on random operands. */
ck_status stage_tuned(stage *on, const step *work, const kernel_spec *candidates, size_t count,
                      const kernel **out, ck_error *err);

/* That its elements would take, were they dense. */
static inline uint64_t view_bytes(const view *self)
{
    return tensor_elements(self->rank, self->shape) * ck_type_size(self->type);
}

/* Whether it lies in host memory, and is so large that only whole lines should cross the bus. */
bool stage_is_far(const view *tensor);

/* A mirror of such a tensor, if there is room. Otherwise the tensor itself, which is only slower.
 */
view stage_nearer(stage *on, const view *tensor);

/* Uninitialised device memory, aligned to 256 bytes, until the step's end. */
ck_status stage_scratch(stage *on, uint64_t bytes, uint64_t *address, ck_error *err);

/* The same, as a dense view with the type and shape of `like`. */
ck_status stage_scratch_like(stage *on, const view *like, view *out, ck_error *err);

/* The same, but its axes keep their order in memory, and broadcast ones stay so. */
ck_status stage_mirror(stage *on, const view *outer, view *out, ck_error *err);

/* STAGE_COUNTERS words of 32 bits that are 0, as each step must leave them. */
uint64_t stage_counters(const stage *on);

/* Launches a kernel of a family. `arguments` is copied, but for its signal, which is filled in. A
 * kernel ends through tile::run_block(), or with spec.has_spare_wave as the Hopper pipeline does.
 */
ck_status stage_launch(stage *on, const kernel *code, uint32_t blocks, const void *arguments,
                       ck_error *err);

/* Each of these is a launch. Addresses and bytes to zero are multiples of 16. */
ck_status stage_copy(stage *on, const view *from, const view *to, ck_error *err);
ck_status stage_zero(stage *on, uint64_t address, uint64_t bytes, ck_error *err);

/* Launches another step as a part of this one. Its general kernels belong in this op's list. */
ck_status stage_step(stage *on, const step *work, ck_error *err);

/* Calls `run` with each part that has a result, as a step of its own. */
ck_status stage_each_part(stage *on, const step *work,
                          ck_status (*run)(stage *on, const step *part, ck_error *err),
                          ck_error *err);

/* For sm_90a. `out` is aligned to 64 bytes. */
ck_status stage_tensor_map(stage *on, const driver_tensor_map *map, abi_tensor_map *out,
                           ck_error *err);
