#include "daemon/backend/rows.h"

#include "proto/error.h"
#include "proto/ir/expression.h"

static view part_or_nothing(const operand *whole, uint32_t part)
{
    return whole->count ? *operand_part(whole, part) : (view){0};
}

/* Makes two axes of the channels, if the tensor has them: the groups, and the channels of each. */
static void split_channels(view *tensor, uint32_t rank, int64_t groups)
{
    if (tensor->rank + 1 < rank)
        return;
    const uint32_t at = tensor->rank + 1 - rank;
    for (uint32_t i = tensor->rank++; i > at; i--) {
        tensor->shape[i] = tensor->shape[i - 1];
        tensor->strides[i] = tensor->strides[i - 1];
    }
    if (tensor->shape[at] == 1)
        return;
    tensor->shape[at + 1] /= groups;
    tensor->shape[at] = groups;
    tensor->strides[at] *= tensor->shape[at + 1];
}

static void describe_norm(rows *self, const step *work, uint32_t part)
{
    static const struct {
        unsigned tensor, position;
    } weights[] = {{ROWS_SCALE, CK_NORM_SCALE},
                   {ROWS_BIAS, CK_NORM_BIAS},
                   {ROWS_CENTRE, CK_NORM_MEAN},
                   {ROWS_FACTOR, CK_NORM_VARIANCE}};
    const ck_norm_attributes *norm = &work->op->with.norm;
    const uint32_t rank = self->tensors[ROWS_X].rank;
    const bool by_channel = norm->kind == CK_NORM_GROUP || norm->kind == CK_NORM_BATCH;
    self->kind = norm->kind == CK_NORM_RMS     ? ROWS_RMS
                 : norm->kind == CK_NORM_BATCH ? ROWS_GIVEN
                                               : ROWS_LAYER;
    self->activation = (ck_activation)norm->activation;
    self->epsilon = norm->epsilon;
    self->covered = ~0u << (by_channel ? 2 : norm->axis);
    self->tensors[ROWS_RESIDUAL] = part_or_nothing(&work->operands[CK_NORM_RESIDUAL], part);
    self->tensors[ROWS_SUM] = part_or_nothing(&work->results[1], part);
    for (size_t i = 0; i < CK_COUNTOF(weights); i++) {
        view *tensor = &self->tensors[weights[i].tensor];
        *tensor = part_or_nothing(&work->operands[weights[i].position], part);
        while (by_channel && tensor->type && tensor->rank + 1 < rank)
            tensor->shape[tensor->rank++] = 1;
    }
    for (unsigned i = 0; norm->kind == CK_NORM_GROUP && i < ROWS_TENSORS; i++)
        split_channels(&self->tensors[i], rank, norm->groups);
}

void rows_of(rows *self, const step *work, uint32_t part)
{
    *self = (rows){0};
    self->tensors[ROWS_X] = *operand_part(&work->operands[0], part);
    self->tensors[ROWS_RESULT] = *operand_part(&work->result, part);
    if (work->op->kind == CK_OP_NORM) {
        describe_norm(self, work, part);
    } else {
        self->kind = work->op->with.softmax.logarithm ? ROWS_LOG_SOFTMAX : ROWS_SOFTMAX;
        self->covered = 1u << work->op->with.softmax.axis;
    }
}

void rows_loops(const rows *self, bool along, uint32_t tensors, loops *out)
{
    const view *x = &self->tensors[ROWS_X];
    int64_t shape[CK_MAX_RANK];
    for (uint32_t i = 0; i < x->rank; i++)
        shape[i] = (self->covered >> i & 1u) == along ? x->shape[i] : 1;
    loops_begin(out, x->rank, shape);
    for (uint32_t i = 0; i < tensors; i++)
        loops_add(out, &self->tensors[i]);
    loops_simplify(out);
}

/* A dense tensor with an element for each row. */
static view statistic(const rows *self, uint64_t *bytes)
{
    const view *x = &self->tensors[ROWS_X];
    const bool is_wide = x->type == CK_F64 || self->tensors[ROWS_RESIDUAL].type == CK_F64;
    view out = {.type = is_wide ? CK_F64 : CK_F32, .rank = x->rank};
    int64_t elements = 1;
    for (uint32_t i = x->rank; i-- > 0; elements *= out.shape[i]) {
        out.shape[i] = self->covered >> i & 1u ? 1 : x->shape[i];
        out.strides[i] = elements;
    }
    *bytes = (uint64_t)elements * ck_type_size(out.type);
    return out;
}

uint64_t rows_statistics_bytes(const rows *self)
{
    uint64_t bytes;
    statistic(self, &bytes);
    return 2 * bytes;
}

void rows_place_statistics(rows *self, uint64_t address)
{
    uint64_t bytes;
    self->tensors[ROWS_CENTRE] = self->tensors[ROWS_FACTOR] = statistic(self, &bytes);
    self->tensors[ROWS_CENTRE].address = address;
    self->tensors[ROWS_FACTOR].address = address + bytes;
}

/* Combines the latest node with a tensor, if that is present. */
static void combine(ck_map_attributes *map, const rows *self, ck_function function, int tensor)
{
    const int latest = (int)map->count - 1;
    if (self->tensors[tensor].type)
        ck_map_append(map, function, latest, ck_map_operand(map, tensor), 0);
}

static void apply(ck_map_attributes *map, ck_function function)
{
    ck_map_append(map, function, (int)map->count - 1, 0, 0);
}

static void normalise(ck_map_attributes *map, const rows *self)
{
    if (self->kind != ROWS_RMS)
        combine(map, self, CK_FN_SUBTRACT, ROWS_CENTRE);
    if (self->kind == ROWS_SOFTMAX)
        apply(map, CK_FN_EXP);
    if (self->kind == ROWS_GIVEN) {
        const int centred = (int)map->count - 1;
        ck_map_real(map, self->epsilon);
        combine(map, self, CK_FN_ADD, ROWS_FACTOR);
        apply(map, CK_FN_RSQRT);
        ck_map_append(map, CK_FN_MULTIPLY, centred, (int)map->count - 1, 0);
    } else {
        combine(map, self, self->kind == ROWS_LOG_SOFTMAX ? CK_FN_SUBTRACT : CK_FN_MULTIPLY,
                ROWS_FACTOR);
    }
    combine(map, self, CK_FN_MULTIPLY, ROWS_SCALE);
    combine(map, self, CK_FN_ADD, ROWS_BIAS);
    if (self->activation != CK_IDENTITY)
        apply(map, ir_activation_function(self->activation));
}

ck_status rows_finish(const rows *self,
                      ck_status (*run)(void *context, const step *map, ck_error *err),
                      void *context, ck_error *err)
{
    /* The sum goes first, since the result may overwrite x. */
    static const int results[] = {ROWS_SUM, ROWS_RESULT};
    for (size_t i = 0; i < CK_COUNTOF(results); i++) {
        const view *result = &self->tensors[results[i]];
        if (!result->type)
            continue;
        ir_op op = {.kind = CK_OP_MAP, .type = result->type};
        ck_map_attributes *map = &op.with.map;
        ck_map_operand(map, ROWS_X);
        combine(map, self, CK_FN_ADD, ROWS_RESIDUAL);
        if (results[i] == ROWS_RESULT)
            normalise(map, self);

        step work = {.op = &op, .result = {result, 1}};
        ck_type types[IR_MAX_OPERANDS] = {0};
        for (const ck_map_node *node = map->nodes; node < map->nodes + map->count; node++) {
            if (node->function == CK_FN_OPERAND) {
                work.operands[node->a] = (operand){&self->tensors[node->a], 1};
                types[node->a] = self->tensors[node->a].type;
            }
        }
        ir_typing typing;
        CK_TRY(ir_expression_settle(map, types, &typing, err));
        CK_TRY(run(context, &work, err));
    }
    return CK_OK;
}
