/* Maps, a block of elements at a time. */
#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/cpu/values.h"
#include "daemon/backend/loops.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#include <sys/param.h>

#define NODE_COST 2  /* in multiply-adds */
#define LONG_ROW 128 /* which is worth blocks of its own */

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
        if (number_is_float(constant->type) && constant->type != CK_F64)
            to->floats[i] = (float)constant->real;
        else
            to->integers[i] = constant->integer;
    }
}

static inline values_run run_of(const map_job *job, const uint64_t *addresses, int tensor,
                                ck_type type, int count)
{
    return (values_run){addresses[tensor], job->nest.axes[0].strides[tensor], type, count};
}

/* Loads a block's operands and indices, or stores its `result`. A block may span several rows. */
static void move(const map_job *job, block *self, const values *result)
{
    const int64_t row_length = job->nest.axes[0].length;
    uint64_t later[LOOPS_MAX_TENSORS];
    for (int at = 0, length = self->count; at < self->count; at += length) {
        const uint64_t *addresses = at ? later : self->addresses;
        if (at)
            loops_locate(&job->nest, self->first + at, later);
        if (!self->is_in_one_row)
            length = (int)MIN(self->count - at, row_length - (self->first + at) % row_length);
        if (result)
            values_store(run_of(job, addresses, 0, job->result, length), result, at);
        for (int64_t n = 0; !result && n < job->map->count; n++) {
            const ck_function function = job->map->nodes[n].function;
            const values_run run =
                run_of(job, addresses, job->tensors[n], job->typing.types[n], length);
            if (function == CK_FN_OPERAND && self->is_in_one_row && values_in_place(run))
                self->held[n] = values_in_place(run);
            else if (function == CK_FN_OPERAND)
                values_load(&self->nodes[n], at, run);
            for (int i = 0; function == CK_FN_INDEX && i < length; i++)
                self->nodes[n].integers[at + i] = (int64_t)run.address + i * run.stride;
        }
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
        const bool stays_wide =
            node->function != CK_FN_CAST && number_is_float(type) && type != CK_F64;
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
    bool can = self->is_in_one_row && job->typing.types[last] == job->result &&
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
        self.count = (int)MIN(end - self.first, VALUES_COUNT);
        if (row_length >= LONG_ROW)
            self.count = (int)MIN(self.count, left_in_row);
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
