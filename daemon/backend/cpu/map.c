/* Maps, a block of elements at a time. */
#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/cpu/values.h"
#include "daemon/backend/loops.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#include <sys/param.h>

#define NODE_COST 4 /* in multiply-adds */

typedef struct map_job {
    const ck_map_attributes *map;
    ir_typing typing;
    ck_type result;
    loops nest;
    uint8_t tensors[CK_MAP_NODES];
} map_job;

static void fill(values *to, const ck_map_node *constant, int count)
{
    for (int i = 0; i < count; i++) {
        if (number_is_float(constant->type) && constant->type != CK_F64)
            to->floats[i] = (float)constant->real;
        else
            to->integers[i] = constant->integer;
    }
}

/* Loads a block's operands and indices, or stores its `result`. A block may span several rows. */
static void move(const map_job *job, int64_t first, int count, values *nodes, const values *result)
{
    const loops_axis *row = &job->nest.axes[0];
    for (int at = 0, length; at < count; at += length) {
        uint64_t addresses[LOOPS_MAX_TENSORS];
        loops_locate(&job->nest, first + at, addresses);
        length = (int)MIN(count - at, row->length - (first + at) % row->length);
        if (result)
            values_store((values_run){addresses[0], row->strides[0], job->result, length}, result,
                         at);
        for (int64_t n = 0; !result && n < job->map->count; n++) {
            const values_run run = {addresses[job->tensors[n]], row->strides[job->tensors[n]],
                                    job->typing.types[n], length};
            if (job->map->nodes[n].function == CK_FN_OPERAND)
                values_load(&nodes[n], at, run);
            for (int i = 0; job->map->nodes[n].function == CK_FN_INDEX && i < length; i++)
                nodes[n].integers[at + i] = (int64_t)run.address + i * run.stride;
        }
    }
}

static void evaluate(const map_job *job, int64_t n, values *nodes, int count)
{
    const ck_map_node *node = &job->map->nodes[n];
    const ck_type *types = job->typing.types, type = job->typing.computes[n];
    const int arity = ck_function_arity(node->function);
    const unsigned positions[] = {node->a, node->b, node->c};
    const values *arguments[3] = {0};
    values spares[3];
    for (int i = 0; i < arity; i++) {
        /* Only a cast rounds to less than an f32. */
        const bool stays_wide =
            node->function != CK_FN_CAST && number_is_float(type) && type != CK_F64;
        const ck_type as = arity == 3 && i == 0 ? CK_BOOL : stays_wide ? CK_F32 : type;
        arguments[i] =
            values_convert(&spares[i], as, &nodes[positions[i]], types[positions[i]], count);
    }
    if (node->function == CK_FN_CAST) {
        const values_run rounded = {(uintptr_t)&spares[1], (int64_t)ck_type_size(type), type,
                                    count};
        values_store(rounded, arguments[0], 0);
        values_load(&nodes[n], 0, rounded);
    } else if (arity == 3) {
        values_choose(&nodes[n], type, arguments[0], arguments[1], arguments[2], count);
    } else if (arity) {
        values_apply(&nodes[n], node->function, type, arguments[0], arguments[arity - 1], count);
    }
}

static void map_share(void *context, share part)
{
    const map_job *job = context;
    const int64_t last = job->map->count - 1;
    values nodes[CK_MAP_NODES], spare;
    for (int64_t n = 0; n <= last; n++)
        if (job->map->nodes[n].function == CK_FN_CONSTANT)
            fill(&nodes[n], &job->map->nodes[n], (int)MIN(part.end - part.first, VALUES_COUNT));
    for (uint64_t first = part.first; first < part.end; first += VALUES_COUNT) {
        const int count = (int)MIN(part.end - first, VALUES_COUNT);
        move(job, (int64_t)first, count, nodes, NULL);
        for (int64_t n = 0; n <= last; n++)
            evaluate(job, n, nodes, count);
        move(job, (int64_t)first, count, nodes,
             values_convert(&spare, job->result, &nodes[last], job->typing.types[last], count));
    }
}

ck_status cpu_map_step(const step *work, ck_error *err)
{
    (void)err;
    if (view_is_empty(work->result.parts))
        return CK_OK;
    ck_type types[IR_MAX_OPERANDS];
    step_operand_types(work, types);
    map_job job = {&work->op->with.map, ir_expression_typing(&work->op->with.map, types),
                   work->result.parts->type};
    loops_of_map(&job.nest, work, 0, job.tensors);
    spread_loop(map_share, &job, (uint64_t)loops_elements(&job.nest),
                NODE_COST * (uint64_t)(job.map->count + 1));
    return CK_OK;
}
