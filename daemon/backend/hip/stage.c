#include "daemon/backend/hip/stage.h"

#include "daemon/backend/hip/copy.h"
#include "daemon/backend/hip/family.h"
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <sys/param.h>

#define IN_PLACE_BYTES (256u << 10) /* of a tensor that a kernel reads or writes over the bus */

ck_status stage_general(stage *on, const kernel_spec *spec, const kernel **out, ck_error *err)
{
    return on->source->general(on, spec, out, err);
}

const kernel *stage_specialised(stage *on, const kernel_spec *spec)
{
    return on->reproducible ? NULL : on->source->specialised(on, spec);
}

size_t stage_pick_present(stage *on, const step *work, const kernel_spec *candidates, size_t count)
{
    (void)work;
    while (--count > 0 && !stage_specialised(on, &candidates[count]))
        continue;
    return count;
}

ck_status stage_tuned(stage *on, const step *work, const kernel_spec *candidates, size_t count,
                      const kernel **out, ck_error *err)
{
    const size_t best =
        on->reproducible || count == 1 ? 0 : on->source->pick(on, work, candidates, count);
    *out = best ? stage_specialised(on, &candidates[best]) : NULL;
    return *out ? CK_OK : stage_general(on, candidates, out, err);
}

ck_status stage_scratch(stage *on, uint64_t bytes, uint64_t *address, ck_error *err)
{
    bytes = roundup(MAX(bytes, 1), 256);
    if (bytes > on->block.bytes - on->block.used) {
        /* Outgrown blocks stay until the batch ends, so steps that are alike must come to fit in
         * one. */
        uint64_t room = MIN(on->earlier_bytes, 2 * (on->step_bytes + bytes));
        if (room <= bytes || on->source->borrow(on, room, &on->block.address, NULL) != CK_OK) {
            room = bytes;
            CK_TRY(on->source->borrow(on, room, &on->block.address, err));
        }
        on->block.bytes = room;
        on->block.used = 0;
    }
    *address = on->block.address + on->block.used;
    on->block.used += bytes;
    on->step_bytes += bytes;
    on->most_bytes = MAX(on->most_bytes, on->step_bytes);
    return CK_OK;
}

ck_status stage_scratch_like(stage *on, const view *like, view *out, ck_error *err)
{
    const ck_tensor dense = ck_tensor_view(0, 0, like->type, like->rank, like->shape);
    uint64_t bytes = 0;
    CK_TRY(tensor_dense_bytes(like->type, like->rank, like->shape, "a tensor", &bytes, err));
    *out = *like;
    out->residence = RESIDES_DEVICE;
    memcpy(out->strides, dense.strides, sizeof out->strides);
    return stage_scratch(on, bytes, &out->address, err);
}

uint64_t stage_counters(const stage *on)
{
    return queue_schedule_counters(on->queue);
}

ck_status stage_launch(stage *on, const kernel *code, uint32_t blocks, const void *arguments,
                       ck_error *err)
{
    CK_TRY(queue_flush(on->queue, err));
    const kernel_family *family = family_of(code->spec.kind);
    const size_t after = family->signal_offset + sizeof(abi_signal);
    memcpy(on->queue->args.bytes, arguments, family->signal_offset);
    memcpy(on->queue->args.bytes + after, (const char *)arguments + after,
           family->argument_bytes - after);
    queue_hold(on->queue, code, blocks);
    on->kernel = code->title;
    return CK_OK;
}

ck_status stage_copy(stage *on, const view *from, const view *to, ck_error *err)
{
    return copy_views(on, from, to, 1, err);
}

ck_status stage_zero(stage *on, uint64_t address, uint64_t bytes, ck_error *err)
{
    return copy_zeros(on->queue, on->copy, address, bytes, err);
}

ck_status stage_tensor_map(stage *on, const driver_tensor_map *map, abi_tensor_map *out,
                           ck_error *err)
{
    return on->queue->gpu->vendor.driver->encode_tensor_map(map, out, err);
}

static ck_status each_group(stage *on, const step *work, uint32_t most,
                            ck_status (*run)(stage *on, const step *group, ck_error *err),
                            ck_error *err)
{
    if (work->result.count <= most)
        return step_has_result(work) ? run(on, work, err) : CK_OK;
    for (uint32_t first = 0; first < work->result.count; first += most) {
        const step group = step_parts(work, first, MIN(most, work->result.count - first));
        if (step_has_result(&group))
            CK_TRY(run(on, &group, err));
    }
    return CK_OK;
}

ck_status stage_each_part(stage *on, const step *work,
                          ck_status (*run)(stage *on, const step *part, ck_error *err),
                          ck_error *err)
{
    return each_group(on, work, 1, run, err);
}

bool stage_is_far(const view *tensor)
{
    const view kept = view_distinct(tensor);
    return tensor->residence == RESIDES_HOST && view_bytes(&kept) > IN_PLACE_BYTES;
}

static bool must_move(const op_runner *runner, const step *work, unsigned index, const view *part)
{
    if (part->residence != RESIDES_HOST || view_is_empty(part) ||
        (work->op->kind == CK_OP_APPEND && (index == CK_APPEND_CACHE || index == IR_MAX_OPERANDS)))
        return false;
    return (index >= IR_MAX_OPERANDS ? runner->scatters : runner->revisited >> index & 1u) ||
           stage_is_far(part);
}

ck_status stage_mirror(stage *on, const view *outer, view *out, ck_error *err)
{
    *out = *outer;
    out->residence = RESIDES_DEVICE;
    const view kept = view_distinct(outer);
    for (uint32_t i = 0; i < kept.rank; i++) {
        out->strides[i] = kept.strides[i] != 0;
        for (uint32_t j = 0; j < kept.rank; j++)
            if (kept.strides[j] < kept.strides[i] || (kept.strides[j] == kept.strides[i] && j > i))
                out->strides[i] *= kept.shape[j];
    }
    return stage_scratch(on, view_bytes(&kept), &out->address, err);
}

view stage_nearer(stage *on, const view *tensor)
{
    view near;
    return stage_is_far(tensor) && stage_mirror(on, tensor, &near, NULL) == CK_OK ? near : *tensor;
}

static const operand *tensor_of(const step *work, unsigned index)
{
    return step_tensor((step *)work, index);
}

/* Copies, in one launch if they are alike, the parts that differ between two steps. */
static ck_status move_parts(stage *on, const step *from, const step *to, unsigned first,
                            unsigned end, ck_error *err)
{
    bool joins = false;
    for (unsigned index = first; index < end; index++) {
        for (uint32_t i = 0; i < tensor_of(from, index)->count; i++) {
            const view *source = &tensor_of(from, index)->parts[i],
                       *place = &tensor_of(to, index)->parts[i];
            if (source->residence == place->residence)
                continue;
            const view pair[] = {view_distinct(source), view_distinct(place)};
            CK_TRY(copy_launch(on->queue, on->copy, &pair[0], &pair[1], 1, joins, err));
            joins = true;
        }
    }
    return CK_OK;
}

static ck_status run_moved(stage *on, const op_runner *runner, const step *work, ck_error *err)
{
    view views[STEP_TENSORS][BATCH_MAX_RUNS];
    step near = *work;
    for (unsigned index = 0; index < STEP_TENSORS; index++) {
        const operand *given = tensor_of(work, index);
        for (uint32_t i = 0; i < given->count; i++) {
            views[index][i] = given->parts[i];
            if (!must_move(runner, work, index, &given->parts[i]))
                continue;
            if (index < IR_MAX_OPERANDS || runner->scatters)
                CK_TRY(stage_mirror(on, &given->parts[i], &views[index][i], err));
            else
                views[index][i] = stage_nearer(on, &given->parts[i]);
        }
        step_tensor(&near, index)->parts = given->count ? views[index] : NULL;
    }
    CK_TRY(move_parts(on, work, &near, 0, IR_MAX_OPERANDS, err));
    CK_TRY(runner->run(on, &near, err));
    return move_parts(on, &near, work, IR_MAX_OPERANDS, STEP_TENSORS, err);
}

static ck_status run_group(stage *on, const step *work, ck_error *err)
{
    const op_runner *runner = family_runner(work->op->kind);
    for (unsigned index = 0; index < STEP_TENSORS && !runner->reaches_host; index++)
        for (uint32_t i = 0; i < tensor_of(work, index)->count; i++)
            if (must_move(runner, work, index, &tensor_of(work, index)->parts[i]))
                return run_moved(on, runner, work, err);
    return runner->run(on, work, err);
}

ck_status stage_step(stage *on, const step *work, ck_error *err)
{
    const op_runner *runner = family_runner(work->op->kind);
    if (!runner)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "the hip backend cannot run %s",
                       ir_rules_of(work->op->kind)->name);
    return each_group(on, work, MAX(runner->most_parts, 1), run_group, err);
}

ck_status stage_steps(stage *on, const step *steps, uint32_t count, ck_error *err)
{
    for (uint32_t i = 0; i < count; i++) {
        on->earlier_bytes = MAX(on->earlier_bytes, on->step_bytes);
        on->block.used = on->step_bytes = 0;
        CK_TRY(stage_step(on, &steps[i], err));
    }
    return CK_OK;
}
