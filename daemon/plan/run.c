#include "daemon/plan/run.h"

#include "proto/error.h"
#include "proto/ir/tensor.h"

#include <inttypes.h>
#include <sys/param.h>
#include <utlist.h>

#define SMALL_RUN_TENSORS 8
#define SHELF_MAX_RUNS 512

static struct run_shelf *shelf_for(run_cache *cache, uint32_t tensor_count)
{
    return tensor_count <= SMALL_RUN_TENSORS ? &cache->small : &cache->large;
}

run *run_create(run_cache *cache, uint32_t tensor_count)
{
    struct run_shelf *shelf = shelf_for(cache, tensor_count);
    run *self = shelf->runs;
    if (self) {
        shelf->runs = self->next;
        shelf->count--;
    } else {
        const size_t capacity = shelf == &cache->small ? SMALL_RUN_TENSORS : RING_MAX_TENSORS;
        self = malloc(sizeof *self + capacity * sizeof(run_tensor));
        if (!self)
            return NULL;
    }
    self->program = NULL;
    self->is_pinned = self->is_timed = false;
    self->count = tensor_count;
    for (uint32_t i = 0; i < tensor_count; i++)
        self->tensors[i].buffer = NULL;
    return self;
}

void run_free(run_cache *cache, run *self)
{
    run_unpin(self);
    for (uint32_t i = 0; i < self->count; i++)
        buffer_release(self->tensors[i].buffer);
    program_release(self->program);

    struct run_shelf *shelf = shelf_for(cache, self->count);
    if (shelf->count == SHELF_MAX_RUNS) {
        free(self);
        return;
    }
    LL_PREPEND(shelf->runs, self);
    shelf->count++;
}

void run_cache_destroy(run_cache *cache)
{
    LL_CONCAT(cache->small.runs, cache->large.runs);
    run *kept, *next;
    LL_FOREACH_SAFE (cache->small.runs, kept, next)
        free(kept);
}

static const char *tensor_name(const run *self, uint32_t index)
{
    const ir_program *ir = self->program ? self->program->ir : NULL;
    if (!ir || index >= ir->input_count + ir->output_count)
        return "an extra tensor";
    return index < ir->input_count ? ir->inputs[index].name
                                   : ir->outputs[index - ir->input_count].name;
}

static ck_status resolve_tensor(run *self, uint32_t index, const ck_tensor *given,
                                handle_table *handles, ck_error *err)
{
    run_tensor *tensor = &self->tensors[index];
    const char *name = tensor_name(self, index);
    tensor->span = (span){0};
    tensor->staged = false;
    tensor->written = index >= self->first_output || self->program->writes_input[index];
    CK_TRY(handles_find_buffer(handles, given->buffer, name, &tensor->buffer, err));

    uint64_t extent = 0;
    const ck_status status = buffer_view(tensor->buffer, given, name, &tensor->view, &extent, err);
    if (tensor->buffer->residence != RESIDES_CONSTANT)
        tensor->span = (span){tensor->buffer->id, given->offset,
                              status == CK_OK ? given->offset + extent : tensor->buffer->bytes};
    else if (status == CK_OK && tensor->written)
        return ck_fail(err, CK_ERR_INVALID, "%s: %s cannot lie in a constant buffer", name,
                       index < self->first_output ? "a cache that an append writes" : "an output");
    if (status == CK_OK && tensor->written && index < self->first_output)
        return tensor_check_writable(given, name, err);
    return status;
}

/* Carries on after the first failure, to learn the spans of the outputs. */
static ck_status resolve(run *self, const ring_entry *entry, handle_table *handles, ck_error *err)
{
    ck_status status = handles_find_program(handles, entry->program, &self->program, err);
    self->first_output = self->program ? self->program->ir->input_count : 0;
    for (uint32_t i = 0; i < self->count; i++) {
        self->tensors[i].created_after = entry->created_after[i];
        if (status == CK_OK)
            status = resolve_tensor(self, i, &entry->tensors[i], handles, err);
        else
            (void)resolve_tensor(self, i, &entry->tensors[i], handles, NULL);
    }
    return status;
}

static bool same_view(const view *a, const view *b)
{
    return a->address == b->address && a->type == b->type && a->rank == b->rank &&
           memcmp(a->shape, b->shape, sizeof a->shape) == 0 &&
           memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

/* Whether writing an output straight to its place would spoil an input that is still needed. */
static bool spoils_input(const run *self, uint32_t output, uint32_t input)
{
    const ir_program *ir = self->program->ir;
    if (self->program->is_laid_out)
        return true;
    const uint32_t writer =
        self->program->producer[ir->outputs[output - self->first_output].value - 1];
    const uint32_t last_reader = self->program->last_use[input];
    if (last_reader != writer)
        return last_reader > writer;

    const ir_op *op = &ir->ops[writer - 1];
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (op->operands[i] == input + 1 && !ir_op_works_in_place(op, i))
            return true;
    return !same_view(&self->tensors[output].view, &self->tensors[input].view);
}

static ck_status check_overlaps(run *self, ck_error *err)
{
    for (uint32_t later = 0; later < self->count; later++) {
        run_tensor *second = &self->tensors[later];
        for (uint32_t earlier = 0; earlier < later; earlier++) {
            const run_tensor *first = &self->tensors[earlier];
            if (!(first->written || second->written) || !span_overlaps(first->span, second->span))
                continue;
            if (earlier >= self->first_output)
                return ck_fail(err, CK_ERR_INVALID, "outputs %s and %s overlap",
                               tensor_name(self, earlier), tensor_name(self, later));
            if (first->written || later < self->first_output)
                return ck_fail(err, CK_ERR_INVALID, "%s and %s overlap, and an append writes %s",
                               tensor_name(self, earlier), tensor_name(self, later),
                               tensor_name(self, first->written ? earlier : later));
            second->staged |= spoils_input(self, later, earlier);
        }
    }
    return CK_OK;
}

ck_status run_check_cost(limit_id most, uint64_t cost, ck_error *err)
{
    const uint64_t limit = MIN(limit_get(most), RUN_MAX_COST);
    if (cost <= limit)
        return CK_OK;
    error_set(err, CK_ERR_LIMIT, "the run costs %" PRIu64, cost);
    return limit_refuse(most, limit, err);
}

static ck_status check_limits(const program *code, const binding *bound,
                              const quota_account *account, ck_error *err)
{
    const memory *home = code->table->home;
    CK_TRY(run_check_cost(home->dev->processors ? LIMIT_GPU_RUN_COST : LIMIT_CPU_RUN_COST,
                          bound->cost, err));
    return program_has_intermediates(code)
               ? quota_check_scratch(account, &home->pool, bound->scratch_bytes, err)
               : CK_OK;
}

ck_status run_check(run *self, const ring_entry *entry, handle_table *handles, ck_error *err)
{
    self->lane = RUN_NORMAL;
    self->deadline_ns = entry->deadline_ns;
    self->is_resubmitted = entry->alone;
    CK_TRY(resolve(self, entry, handles, err));
    self->is_timed = entry->priority == RING_PRIORITY_TIMED;
    const int64_t priority = self->is_timed ? CK_PRIORITY_BACKGROUND : entry->priority;
    CK_TRY(ring_check_priority(priority, err));
    self->lane = (run_lane)(CK_PRIORITY_INTERACTIVE - priority);
    const ir_program *ir = self->program->ir;
    const binding *bound = NULL;
    CK_TRY(ir_bind_sizes(ir, entry->tensors, entry->count, self->sizes, err));
    CK_TRY(program_bind(self->program, self->sizes, &bound, err));
    CK_TRY(ir_check_outputs(ir, bound->shapes, entry->tensors + self->first_output, err));
    CK_TRY(check_limits(self->program, bound, handles->account, err));
    self->cost = bound->cost;
    self->scratch_bytes = bound->scratch_bytes;
    self->row_class = bound->row_class;
    return check_overlaps(self, err);
}

static bool touches(const run *self, span bytes)
{
    for (uint32_t i = 0; i < self->count; i++)
        if (span_overlaps(self->tensors[i].span, bytes))
            return true;
    return false;
}

static bool writes_into(const run *writer, const run *other)
{
    for (uint32_t i = 0; i < writer->count; i++)
        if (writer->tensors[i].written && touches(other, writer->tensors[i].span))
            return true;
    return false;
}

bool run_conflicts(const run *a, const run *b)
{
    return writes_into(a, b) || writes_into(b, a);
}

uint64_t run_total_cost(run *const *runs, uint32_t count)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += runs[i]->cost;
    return sum;
}

constant_list run_constant_inputs(const run *self, buffer **room)
{
    size_t count = 0;
    for (uint32_t i = 0; i < self->first_output; i++)
        if (self->tensors[i].view.residence == RESIDES_CONSTANT)
            room[count++] = self->tensors[i].buffer;
    return (constant_list){room, count};
}

/* A constant's view holds only its offset, but while it is pinned. */
static void set_pinned(run *self, bool pinned)
{
    for (run_tensor *each = self->tensors; each < self->tensors + self->first_output; each++) {
        if (each->view.residence == RESIDES_CONSTANT) {
            const uint64_t base = residency_address(each->buffer);
            each->view.address += pinned ? base : -base;
        }
    }
    self->is_pinned = pinned;
}

bool run_pin(run *self, bool insists)
{
    if (self->is_pinned)
        return true;
    buffer *room[RING_MAX_TENSORS];
    const constant_list weights = placement_constants(&self->program->placement);
    if (!residency_try_pin(weights, insists))
        return false;
    if (!residency_try_pin(run_constant_inputs(self, room), insists)) {
        residency_unpin(weights);
        return false;
    }
    placement_refresh(self->program);
    set_pinned(self, true);
    return true;
}

void run_unpin(run *self)
{
    if (!self->is_pinned)
        return;
    buffer *room[RING_MAX_TENSORS];
    set_pinned(self, false);
    residency_unpin(run_constant_inputs(self, room));
    residency_unpin(placement_constants(&self->program->placement));
}
