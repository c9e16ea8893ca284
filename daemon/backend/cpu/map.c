/* Maps, a block of elements at a time. */
#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/cpu/values.h"
#include "daemon/backend/loops.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#include <sys/param.h>

#define NODE_COST 2 /* in multiply-adds */

typedef struct map_job {
    const ck_map_attributes *map;
    ir_typing typing;
    ck_type result;
    int64_t last; /* the node whose values are stored */
    loops nest;
    uint8_t tensors[CK_MAP_NODES];
} map_job;

/* A thread's place in the loops, and each node's values there. */
typedef struct block {
    int64_t first;
    int count;
    uint64_t addresses[LOOPS_MAX_TENSORS]; /* of its first element */
    bool is_in_one_row;
    const values *held[CK_MAP_NODES]; /* in `nodes`, or where an operand lies */
    values nodes[CK_MAP_NODES];
} block;

static void fill(values *to, const ck_map_node *constant, int count)
{
    for (int i = 0; i < count; i++) {
        if (values_are_floats(constant->type))
            to->floats[i] = (float)constant->real;
        else
            to->integers[i] = constant->integer;
    }
}

/* Some of a block: part of a row, or whole rows that follow one another along the second axis. */
typedef struct patch {
    const uint64_t *addresses;
    int at, length, rows;
} patch;

static inline values_run run_of(const map_job *job, const uint64_t *addresses, int tensor,
                                ck_type type, int count)
{
    return (values_run){addresses[tensor], job->nest.axes[0].strides[tensor], type, count};
}

static inline int64_t pitch_of(const map_job *job, int tensor)
{
    return job->nest.axes[1].strides[tensor];
}

/* The patch as one row, if that is how it lies in the tensor. */
static inline patch joined(const map_job *job, patch part, int tensor)
{
    if (part.rows > 1 && pitch_of(job, tensor) == job->nest.axes[0].strides[tensor] * part.length)
        return (patch){part.addresses, part.at, part.length * part.rows, 1};
    return part;
}

static void repeat_first_row(values *to, patch part, ck_type type)
{
    const size_t size = values_are_floats(type) ? sizeof(float) : sizeof(double);
    char *first = (char *)to + (size_t)part.at * size;
    const size_t row = (size_t)part.length * size, all = (size_t)part.rows * row;
    for (size_t done = row; done < all; done *= 2)
        memcpy(first + done, first, MIN(done, all - done));
}

static void load_node(const map_job *job, block *self, int64_t n, patch part)
{
    const int tensor = job->tensors[n];
    part = joined(job, part, tensor);
    values_run run = run_of(job, part.addresses, tensor, job->typing.types[n], part.length);
    const bool is_operand = job->map->nodes[n].function == CK_FN_OPERAND;
    if (is_operand && part.length == self->count && values_in_place(run)) {
        self->held[n] = values_in_place(run);
        return;
    }
    for (int row = 0, at = part.at; row < part.rows; row++, at += part.length) {
        if (row > 0 && !pitch_of(job, tensor)) {
            repeat_first_row(&self->nodes[n], part, run.type);
            return;
        }
        run.address += (uint64_t)(row ? pitch_of(job, tensor) : 0);
        if (is_operand)
            values_load(&self->nodes[n], at, run);
        for (int i = 0; !is_operand && i < part.length; i++)
            self->nodes[n].integers[at + i] = (int64_t)run.address + i * run.stride;
    }
}

static void store_result(const map_job *job, const values *result, patch part)
{
    part = joined(job, part, 0);
    values_run run = run_of(job, part.addresses, 0, job->result, part.length);
    for (int row = 0; row < part.rows; row++) {
        run.address += (uint64_t)(row ? pitch_of(job, 0) : 0);
        values_store(run, result, part.at + row * part.length);
    }
}

static inline patch patch_at(const map_job *job, const block *self, int at,
                             const uint64_t *addresses)
{
    if (self->is_in_one_row)
        return (patch){addresses, 0, self->count, 1};
    const int64_t length = job->nest.axes[0].length, height = job->nest.axes[1].length;
    const int64_t first = self->first + at, left = self->count - at;
    if (first % length || left < length)
        return (patch){addresses, at, (int)MIN(left, length - first % length), 1};
    return (patch){addresses, at, (int)length,
                   (int)MIN(left / length, height - first / length % height)};
}

/* Loads a block's operands and indices, or stores its `result`. */
static void move(const map_job *job, block *self, const values *result)
{
    uint64_t later[LOOPS_MAX_TENSORS];
    for (int at = 0; at < self->count;) {
        if (at)
            loops_locate(&job->nest, self->first + at, later);
        const patch part = patch_at(job, self, at, at ? later : self->addresses);
        if (result)
            store_result(job, result, part);
        for (int64_t n = 0; !result && n < job->map->count; n++) {
            const ck_function function = job->map->nodes[n].function;
            if (function == CK_FN_OPERAND || function == CK_FN_INDEX)
                load_node(job, self, n, part);
        }
        at += part.length * part.rows;
    }
}

static void evaluate(const map_job *job, int64_t n, const block *self, values *to)
{
    const ck_map_node *node = &job->map->nodes[n];
    const ck_type *types = job->typing.types, type = job->typing.computes[n];
    const int arity = ck_function_arity(node->function), count = self->count;
    const unsigned positions[] = {node->a, node->b, node->c};
    const values *arguments[3] = {0};
    values spares[3];
    for (int i = 0; i < arity; i++) {
        /* Only a cast rounds to less than an f32. */
        const bool stays_wide = node->function != CK_FN_CAST && values_are_floats(type);
        const ck_type as = arity == 3 && i == 0 ? CK_BOOL : stays_wide ? CK_F32 : type;
        arguments[i] =
            values_convert(&spares[i], as, self->held[positions[i]], types[positions[i]], count);
    }
    if (node->function == CK_FN_CAST) {
        const values_run rounded = {(uintptr_t)&spares[1], (int64_t)ck_type_size(type), type,
                                    count};
        values_store(rounded, arguments[0], 0);
        values_load(to, 0, rounded);
    } else if (arity == 3) {
        values_choose(to, type, arguments[0], arguments[1], arguments[2], count);
    } else if (arity) {
        values_apply(to, node->function, type, arguments[0], arguments[arity - 1], count);
    }
}

/* Where the last node can put its values so that they need no store; NULL if nowhere. */
static values *final_place(const map_job *job, const block *self)
{
    const int64_t last = job->last;
    values *place = values_in_place(run_of(job, self->addresses, 0, job->result, self->count));
    const patch part = joined(job, patch_at(job, self, 0, self->addresses), 0);
    bool can = part.length == self->count && job->typing.types[last] == job->result &&
               ck_function_arity(job->map->nodes[last].function) > 0;
    for (int64_t n = 0; n < last; n++)
        can &= self->held[n] != place;
    return can ? place : NULL;
}

static void map_block(const map_job *job, block *self)
{
    const int64_t last = job->last;
    loops_locate(&job->nest, self->first, self->addresses);
    for (int64_t n = 0; n <= last; n++)
        self->held[n] = &self->nodes[n];
    move(job, self, NULL);
    values *place = final_place(job, self), spare;
    for (int64_t n = 0; n <= last; n++)
        evaluate(job, n, self, n == last && place ? place : &self->nodes[n]);
    if (place)
        return;
    const values *result =
        values_convert(&spare, job->result, self->held[last], job->typing.types[last], self->count);
    if (job->typing.types[last] == job->result && result != &self->nodes[last])
        result = memcpy(&spare, result, /* perhaps the result itself */
                        (size_t)self->count * ck_type_size(job->result));
    move(job, self, result);
}

static void map_share(void *context, share part)
{
    const map_job *job = context;
    const int64_t row_length = job->nest.axes[0].length, end = (int64_t)part.end;
    block self;
    for (int64_t n = 0; n < job->map->count; n++)
        if (job->map->nodes[n].function == CK_FN_CONSTANT)
            fill(&self.nodes[n], &job->map->nodes[n],
                 (int)MIN(part.end - part.first, VALUES_COUNT));
    for (self.first = (int64_t)part.first; self.first < end; self.first += self.count) {
        const int64_t left_in_row = row_length - self.first % row_length;
        const int64_t more_rows =
            left_in_row < VALUES_COUNT ? (VALUES_COUNT - left_in_row) / row_length : 0;
        self.count =
            (int)MIN(MIN(end - self.first, VALUES_COUNT), left_in_row + more_rows * row_length);
        self.is_in_one_row = self.count <= left_in_row;
        map_block(job, &self);
    }
}

/* A final cast to the result's type is what the store does anyway. */
static int64_t stored_node(const ck_map_attributes *map, ck_type result)
{
    const ck_map_node *last = &map->nodes[map->count - 1];
    return last->function == CK_FN_CAST && last->type == result ? last->a : map->count - 1;
}

ck_status cpu_map_step(const step *work, ck_error *err)
{
    (void)err;
    if (view_is_empty(work->result.parts))
        return CK_OK;
    ck_type types[IR_MAX_OPERANDS];
    step_operand_types(work, types);
    map_job job = {&work->op->with.map, ir_expression_typing(&work->op->with.map, types),
                   work->result.parts->type,
                   stored_node(&work->op->with.map, work->result.parts->type)};
    loops_of_map(&job.nest, work, 0, job.tensors);
    spread_loop(map_share, &job, (uint64_t)loops_elements(&job.nest),
                NODE_COST * (uint64_t)(job.map->count + 1));
    return CK_OK;
}
