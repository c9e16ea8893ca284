#include "daemon/plan/run.h"

#include "proto/error.h"

#include <inttypes.h>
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
    self->count = tensor_count;
    for (uint32_t i = 0; i < tensor_count; i++)
        self->tensors[i].buffer = NULL;
    return self;
}

void run_free(run_cache *cache, run *self)
{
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
    CK_TRY(handles_find_buffer(handles, given->buffer, name, &tensor->buffer, err));

    uint64_t extent = 0;
    const ck_status status = buffer_view(tensor->buffer, given, name, &tensor->view, &extent, err);
    if (tensor->buffer->residence != RESIDES_CONSTANT)
        tensor->span = (span){tensor->buffer->id, given->offset,
                              status == CK_OK ? given->offset + extent : tensor->buffer->bytes};
    else if (status == CK_OK && index >= self->first_output)
        return ck_fail(err, CK_ERR_INVALID, "%s: an output cannot lie in a constant buffer", name);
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
    const uint32_t writer =
        ir->outputs[output - self->first_output].value - ir->input_count - ir->constant_count;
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
    for (uint32_t output = self->first_output; output < self->count; output++) {
        for (uint32_t other = 0; other < output; other++) {
            if (!span_overlaps(self->tensors[output].span, self->tensors[other].span))
                continue;
            if (other >= self->first_output)
                return ck_fail(err, CK_ERR_INVALID, "outputs %s and %s overlap",
                               tensor_name(self, other), tensor_name(self, output));
            self->tensors[output].staged |= spoils_input(self, output, other);
        }
    }
    return CK_OK;
}

ck_status run_check_cost(uint64_t cost, ck_error *err)
{
    if (cost > RUN_MAX_COST)
        return ck_fail(err, CK_ERR_LIMIT,
                       "the run costs %" PRIu64 " operations, and the limit is %" PRIu64, cost,
                       RUN_MAX_COST);
    return CK_OK;
}

ck_status run_check(run *self, const ring_entry *entry, handle_table *handles, ck_error *err)
{
    CK_TRY(resolve(self, entry, handles, err));
    const ir_program *ir = self->program->ir;
    const binding *bound = NULL;
    CK_TRY(ir_bind_sizes(ir, entry->tensors, entry->count, self->sizes, err));
    CK_TRY(program_bind(self->program, self->sizes, &bound, err));
    CK_TRY(ir_check_outputs(ir, bound->shapes, entry->tensors + self->first_output, err));
    CK_TRY(run_check_cost(bound->cost, err));
    self->cost = bound->cost;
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
    for (uint32_t i = writer->first_output; i < writer->count; i++)
        if (touches(other, writer->tensors[i].span))
            return true;
    return false;
}

bool run_conflicts(const run *a, const run *b)
{
    return writes_into(a, b) || writes_into(b, a);
}
