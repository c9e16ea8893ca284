#include "daemon/plan/rewrite/transfer.h"

#include "daemon/fail.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/symbols.h"
#include "proto/ir/rules.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define CONSTANT_ALIGNMENT 256

static bool load_leaves(graph *g, const void *const *buffers, edge **values)
{
    const ir_program *original = g->original;
    /* A run may pass one tensor for two inputs. */
    bool appends = false;
    for (uint32_t i = 0; i < original->input_count; i++)
        appends |= original->inputs[i].written;
    for (uint32_t i = 0; i < original->input_count; i++) {
        edge *input = *values++ = &g->inputs[i];
        *input = (edge){original->inputs[i].shape, .needs_input = true, .is_mutable = appends};
        for (uint32_t axis = 0; axis < input->shape.rank; axis++)
            input->shape.dims[axis] = ir_size_value(input->shape.dims[axis], g->symbols);
    }
    for (uint32_t i = 0; i < original->constant_count; i++) {
        values[i] = known_of_original(g, i, buffers[i]);
        if (!values[i])
            return false;
    }
    return true;
}

static bool load_ops(graph *g, edge **values)
{
    const ir_program *original = g->original;
    g->epoch = 1;
    for (uint32_t at = 0; at < original->op_count; at++) {
        const ir_op *op = &original->ops[at];
        recipe wanted = {*op};
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
            wanted.in[i] = op->operands[i] ? values[op->operands[i] - 1] : NULL;
        node *added = graph_insert(g, &wanted);
        if (!added)
            return false;
        added->origin = at;
        added->has_effect = op->kind == CK_OP_APPEND || ir_rules_of(op->kind)->fault;
        for (unsigned i = 0; i < added->result_count; i++)
            values[op->result - 1 + i] = &added->out[i];
        g->epoch += op->kind == CK_OP_APPEND;
    }
    for (uint32_t i = 0; i < original->output_count; i++) {
        g->outputs[i] = values[original->outputs[i].value - 1];
        g->outputs[i]->uses++;
        g->outputs[i]->is_output = true;
    }
    return true;
}

/* The graph's symbols may show a clash that parsing could not. */
static ck_status fail_to_load(const graph *g, ck_error *err)
{
    uint64_t cost;
    ir_shape *shapes = calloc(g->original->value_count, sizeof *shapes);
    const ck_status status = shapes ? ir_infer(g->original, g->symbols, shapes, &cost, err) : CK_OK;
    free(shapes);
    return status != CK_OK ? status : fail_no_host_memory(err);
}

ck_status transfer_load(graph *g, const void *const *buffers, ck_error *err)
{
    const ir_program *original = g->original;
    CK_TRY(symbols_assign(original, g->symbols, err));
    g->inputs = calloc(original->input_count + 1, sizeof *g->inputs);
    g->outputs = calloc(original->output_count + 1, sizeof *g->outputs);
    edge **values = calloc(original->value_count, sizeof *values);
    const bool loaded =
        g->inputs && g->outputs && values && load_leaves(g, buffers, values) && load_ops(g, values);
    free(values);
    if (!loaded)
        return fail_to_load(g, err);
    graph_prune(g);
    return CK_OK;
}

void transfer_free(graph *g)
{
    node *each, *next;
    DL_FOREACH_SAFE (g->nodes, each, next)
        free(each);
    for (constant *held = g->constants; held; held = held->hh.next)
        held->value.uses = 0;
    known_prune(g);
    free(g->inputs);
    free(g->outputs);
}

static bool write_at(int fd, const char *data, uint64_t bytes, uint64_t offset)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t put =
            TEMP_FAILURE_RETRY(pwrite(fd, data + done, bytes - done, (off_t)(offset + done)));
        if (put <= 0)
            return false;
        done += (uint64_t)put;
    }
    return true;
}

static void place_blocks(graph *g, uint64_t *bytes)
{
    block *each;
    LL_FOREACH (g->blocks, each) {
        if (each->source == REWRITE_DERIVED) {
            each->offset = *bytes;
            *bytes += roundup(MAX(each->bytes, 1), CONSTANT_ALIGNMENT);
        }
    }
}

/* Each block is freed once written, so that the constants are never held twice. */
static ck_status write_blocks(graph *g, rewritten *out, ck_error *err)
{
    const int fd = memfd_create("ckd-derived", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool written = fd >= 0 && ftruncate(fd, (off_t)out->derived_bytes) == 0;
    for (block *each = g->blocks; written && each; each = each->next) {
        if (each->source == REWRITE_DERIVED) {
            written = write_at(fd, each->data, each->bytes, each->offset);
            free(each->data);
            each->data = NULL;
        }
    }
    if (written) {
        out->derived_fd = fd;
        return CK_OK;
    }
    const ck_status status = fail_errno(err, "the daemon cannot store a program's packed weights");
    if (fd >= 0)
        close(fd);
    return status;
}

static void store_constants(const graph *g, ir_program *to)
{
    ck_tensor *next = to->constants;
    for (constant *each = g->constants; each; each = each->hh.next, next++) {
        const block *home = each->block;
        *next = (ck_tensor){home->source, home->offset + each->view.address - (uintptr_t)home->data,
                            each->view.type, each->view.rank};
        memcpy(next->shape, each->view.shape, sizeof next->shape);
        memcpy(next->strides, each->view.strides, sizeof next->strides);
        each->value.number = ++to->value_count;
    }
}

static void store_ops(const graph *g, ir_program *to)
{
    ir_op *next = to->ops;
    for (node *each = g->nodes; each; each = each->next, next++) {
        *next = each->is.op;
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
            next->operands[i] = each->is.in[i] ? each->is.in[i]->number : 0;
        next->result = to->value_count + 1;
        next->origin = each->origin;
        for (unsigned i = 0; i < each->result_count; i++)
            each->out[i].number = ++to->value_count;
    }
}

ck_status transfer_store(graph *g, rewritten *out, ck_error *err)
{
    const ir_program *original = g->original;
    ir_program counts = *original;
    const node *each;
    DL_COUNT(g->nodes, each, counts.op_count);
    counts.constant_count = HASH_COUNT(g->constants);
    if (counts.op_count > IR_MAX_OPS || counts.constant_count > IR_MAX_CONSTANTS)
        return CK_OK;
    ir_program *to = ir_program_allocate(&counts);
    if (!to)
        return fail_no_host_memory(err);
    memcpy(to->sizes, original->sizes, to->size_count * sizeof *to->sizes);
    memcpy(to->inputs, original->inputs, to->input_count * sizeof *to->inputs);
    for (uint32_t i = 0; i < to->input_count; i++)
        g->inputs[i].number = ++to->value_count;
    place_blocks(g, &out->derived_bytes);
    store_constants(g, to);
    store_ops(g, to);
    for (uint32_t i = 0; i < to->output_count; i++) {
        to->outputs[i] = original->outputs[i];
        to->outputs[i].value = g->outputs[i]->number;
    }
    const ck_status status = out->derived_bytes ? write_blocks(g, out, err) : CK_OK;
    if (status == CK_OK)
        out->program = to;
    else
        ir_program_free(to);
    return status;
}
