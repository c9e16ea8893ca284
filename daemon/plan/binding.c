/* What follows from one choice of a program's named sizes, and which runs may share a batch. */
#include "daemon/fail.h"
#include "daemon/plan/layout.h"
#include "daemon/plan/shape_view.h"
#include "proto/ir/rules.h"

#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#define MAX_BINDINGS 1024
#define MAX_BINDINGS_BYTES (32u << 20)
#define SMALL_OP_COST (UINT64_C(1) << 28) /* past which one op gains nothing from company */
#define GATHERED_BYTES (16u << 20)        /* nor does a run with more inputs and outputs */

ck_status binding_symbols(const ir_program *ir, uint32_t flexible, int64_t *sizes, ck_error *err)
{
    for (unsigned i = 0; i < IR_SYMBOLS; i++)
        if (flexible >> i & 1u)
            sizes[i] = ir_symbol(i);
    return flexible ? ir_derive_sizes(ir, sizes, err) : CK_OK;
}

/* Whether symbols for these sizes describe every value. They are compared with the numbers, since
 * addresses will rest on them. */
static bool can_flex(const ir_program *ir, const binding *bound, uint32_t flexible, ir_shape *room)
{
    int64_t sizes[IR_MAX_SIZES];
    uint64_t cost = 0;
    memcpy(sizes, bound->sizes, ir->size_count * sizeof *sizes);
    if (binding_symbols(ir, flexible, sizes, NULL) != CK_OK ||
        ir_infer(ir, sizes, room, &cost, NULL) != CK_OK)
        return false;
    for (uint32_t i = 0; i < ir->value_count; i++) {
        int64_t elements = 1;
        for (uint32_t axis = 0; axis < room[i].rank; axis++) {
            const int64_t size = room[i].dims[axis];
            elements = ir_times(elements, size);
            if (size == IR_UNKNOWN || elements == IR_UNKNOWN ||
                layout_evaluate(size, bound->sizes) != bound->shapes[i].dims[axis])
                return false;
        }
    }
    /* Each part of a concat must start at a number. */
    for (const ir_op *op = ir->ops; op < ir->ops + ir->op_count; op++)
        if (op->kind == CK_OP_CONCAT && room[op->result - 1].dims[op->with.concat.axis] < 0)
            return false;
    return true;
}

static ck_status find_flexible(program *self, binding *bound, ck_error *err)
{
    const ir_program *ir = self->ir;
    ir_shape *room = malloc(ir->value_count * sizeof *room);
    if (!room)
        return fail_no_host_memory(err);
    if (self->flexible && can_flex(ir, bound, self->flexible, room)) {
        bound->flexible = self->flexible;
    } else if (!self->has_flexed) {
        for (unsigned i = 0; i < MIN(ir->size_count, IR_SYMBOLS); i++)
            if (!ir->sizes[i].function && can_flex(ir, bound, bound->flexible | 1u << i, room))
                bound->flexible |= 1u << i;
        self->flexible = bound->flexible;
        self->has_flexed = true;
    }
    free(room);
    return CK_OK;
}

static uint64_t bytes_of(const ir_shape *shape)
{
    return MIN(tensor_elements(shape->rank, shape->dims), RUN_MAX_COST) * ck_type_size(shape->type);
}

/* An estimate, which takes a reshape for a copy. A value lasts as long as its views do. */
static ck_status find_scratch_bytes(const program *self, binding *bound, ck_error *err)
{
    const ir_program *ir = self->ir;
    /* How the sum changes at op n, and then for value v the last op that reads a view of it. */
    uint64_t *changes = calloc(ir->op_count + 2 + ir->value_count, sizeof *changes);
    if (!changes)
        return fail_no_host_memory(err);
    uint64_t *viewed_until = changes + ir->op_count + 2;
    for (uint32_t number = ir->op_count; number > 0; number--) {
        const ir_op *op = &ir->ops[number - 1];
        const bool is_view = shape_op_is_view(op->kind);
        for (uint32_t i = op->result - 1; i < op->result - 1 + ir_op_result_count(op); i++) {
            const uint64_t last = self->output_tensor[i]
                                      ? ir->op_count
                                      : MAX(MAX(self->last_use[i], number), viewed_until[i]);
            if (is_view)
                viewed_until[op->operands[0] - 1] = MAX(viewed_until[op->operands[0] - 1], last);
            if (self->stays_put[i] || (is_view && op->kind != CK_OP_RESHAPE))
                continue;
            changes[number] += bytes_of(&bound->shapes[i]);
            changes[last + 1] -= bytes_of(&bound->shapes[i]);
        }
    }
    bound->scratch_bytes = 0;
    for (uint64_t number = 1, live = 0; number <= ir->op_count; number++) {
        live += changes[number];
        bound->scratch_bytes = MAX(bound->scratch_bytes, live);
    }
    free(changes);
    return CK_OK;
}

static ck_status classify_laid_out(program *self, binding *bound, ck_error *err)
{
    const ir_program *ir = self->ir;
    uint64_t gathered = 0;
    for (uint32_t i = 0; i < ir->input_count; i++)
        gathered += self->stays_put[i] ? 0 : bytes_of(&bound->shapes[i]);
    for (uint32_t i = 0; i < ir->output_count; i++)
        gathered += bytes_of(&bound->shapes[ir->outputs[i].value - 1]);
    if (gathered > GATHERED_BYTES)
        return CK_OK;
    CK_TRY(find_flexible(self, bound, err));
    uint64_t hash = bound->flexible;
    for (unsigned i = 0; i < ir->size_count; i++)
        if (binding_is_rigid(ir, bound->flexible, i))
            hash = XXH3_64bits_withSeed(&bound->sizes[i], sizeof *bound->sizes, hash);
    bound->row_class = (int64_t)(hash >> 1);
    return CK_OK;
}

/* Rewriting may have removed the op that would refuse these sizes. */
static ck_status check_original(const ir_program *original, const int64_t *sizes, ck_error *err)
{
    ir_shape *shapes = malloc(original->value_count * sizeof *shapes);
    uint64_t cost;
    const ck_status status =
        shapes ? ir_infer(original, sizes, shapes, &cost, err) : fail_no_host_memory(err);
    free(shapes);
    return status;
}

static ck_status infer(program *self, binding *bound, ck_error *err)
{
    if (self->original)
        CK_TRY(check_original(self->original, bound->sizes, err));
    CK_TRY(ir_infer(self->ir, bound->sizes, bound->shapes, &bound->cost, err));
    CK_TRY(find_scratch_bytes(self, bound, err));
    bound->flexible = 0;
    bound->row_class = IR_ROWS_ALONE;
    if (self->batches && self->is_laid_out)
        return classify_laid_out(self, bound, err);
    if (self->batches && self->ir->ops->kind == IR_GEMM)
        bound->row_class = ir_row_class(self->ir, bound->shapes);
    else if (self->batches && bound->cost <= SMALL_OP_COST)
        bound->row_class = IR_ROWS_ANY;
    return CK_OK;
}

static void free_binding(binding *self)
{
    quota_release(self->charge);
    free(self);
}

/* Takes the least recent binding out of a full cache, or else makes a new one. */
static binding *vacant_binding(program *self)
{
    const size_t bytes = sizeof(binding) + self->ir->value_count * sizeof(ir_shape);
    /* Inferring a few ops again is quick. */
    const size_t most =
        MIN(self->is_laid_out ? MAX_BINDINGS : MAX_BINDINGS / 16, MAX_BINDINGS_BYTES / bytes);
    binding *oldest = self->bindings;
    quota_charge *charge = NULL;
    if (oldest &&
        (HASH_COUNT(self->bindings) >= most || !program_charge_cache(self, bytes, &charge))) {
        HASH_DEL(self->bindings, oldest);
        return oldest;
    }
    binding *added = calloc(1, bytes);
    if (added)
        added->charge = charge;
    else
        quota_release(charge);
    return added;
}

ck_status program_bind(program *self, const int64_t *sizes, const binding **out, ck_error *err)
{
    const size_t sizes_bytes = self->ir->size_count * sizeof *sizes;
    binding *bound = self->latest;
    if (bound && memcmp(bound->sizes, sizes, sizes_bytes) == 0) {
        *out = bound;
        return CK_OK;
    }
    self->latest = NULL;
    const unsigned hash = (unsigned)XXH3_64bits(sizes, sizes_bytes);
    HASH_FIND_BYHASHVALUE(hh, self->bindings, sizes, sizes_bytes, hash, bound);
    if (bound) {
        HASH_DEL(self->bindings, bound);
    } else {
        bound = vacant_binding(self);
        if (!bound)
            return fail_no_host_memory(err);
        memcpy(bound->sizes, sizes, sizes_bytes);
        const ck_status status = infer(self, bound, err);
        if (status != CK_OK) {
            free_binding(bound);
            return status;
        }
    }
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, self->bindings, bound->sizes, sizes_bytes, hash, bound);
    if (!TABLE_ADDED(bound)) {
        free_binding(bound);
        return fail_no_host_memory(err);
    }
    *out = self->latest = bound;
    return CK_OK;
}

void program_forget_bindings(program *self)
{
    binding *each = self->bindings;
    HASH_CLEAR(hh, self->bindings);
    for (binding *next; each; each = next) {
        next = each->hh.next;
        free_binding(each);
    }
    self->latest = NULL;
}
