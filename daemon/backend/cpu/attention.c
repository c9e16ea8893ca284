/* Attention in blocks: two products by BLAS, around a running softmax. */
#include "daemon/backend/cpu/blas.h"
#include "daemon/backend/cpu/heads.h"
#include "daemon/backend/cpu/totals.h"
#include "daemon/backend/cpu/vector_math.h"
#include "daemon/fail.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

enum { QUERIES = 128, KEYS = 256, DIM = CK_ATTENTION_MAX_DIM };

typedef struct rows {
    int64_t first, count;
} rows;

/* One sequence. */
typedef struct sequence {
    const step *work;
    int64_t batch;
    rows queries, keys;
    atomic_bool lacked_memory;
} sequence;

/* A thread's work on one head of it. */
typedef struct attending {
    const step *work;
    int64_t batch, head, kv_head;
    rows queries, keys;
    int dim, value_dim;
    float scale;
    float q[QUERIES * DIM], kv[KEYS * DIM], scores[QUERIES][KEYS], sums[QUERIES * DIM];
    float highest[QUERIES], total[QUERIES];
} attending;

static const view *input(const attending *self, int index)
{
    return self->work->operands[index].parts;
}

static int64_t clamped(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Rows of q, k or v as floats: where they lie, or else in `room`. */
static panel rows_at(const attending *self, int index, int64_t first, int count, float *room)
{
    const view *tensor = input(self, index);
    const int64_t head = index == CK_ATTENTION_Q ? self->head : self->kv_head;
    const int64_t dim = tensor->shape[IR_DIM], pitch = tensor->strides[IR_LENGTH];
    const line start = heads_row(tensor, self->batch, head, first);
    if (start.type == CK_F32 && start.stride == 1 && pitch >= MAX(dim, 1) &&
        pitch < INT32_MAX / KEYS)
        return (panel){(const float *)start.array + start.first, CblasNoTrans, (int)pitch};
    for (int i = 0; i < count; i++)
        convert_to_floats(room + i * dim, heads_row(tensor, self->batch, head, first + i), dim);
    return (panel){room, CblasNoTrans, (int)MAX(dim, 1)};
}

/* The keys that causality and the window leave to a query, counted from the sequence's first. */
static rows keys_seen(const attending *self, int64_t query)
{
    const ck_attention_attributes *with = &self->work->op->with.attention;
    if (!with->causal)
        return (rows){0, self->keys.count};
    const int64_t end =
        query + 1 +
        (with->causal == CK_CAUSAL_BOTTOM_RIGHT ? self->keys.count - self->queries.count : 0);
    const int64_t first = with->window ? clamped(end - with->window, 0, self->keys.count) : 0;
    return (rows){first, clamped(end, first, self->keys.count) - first};
}

WIDEST_VECTORS static void scale_and_mask(const attending *self, float *scores, int64_t query,
                                          rows keys)
{
    const float scale = self->scale;
    for (int64_t i = 0; i < keys.count; i++)
        scores[i] *= scale;
    const rows seen = keys_seen(self, query);
    const bool masked = self->work->operands[CK_ATTENTION_MASK].count > 0;
    const line mask =
        masked ? heads_row(input(self, CK_ATTENTION_MASK), self->batch, self->head, query)
               : (line){0};
    if (masked) {
        float bias[KEYS];
        convert_to_floats(
            bias, (line){mask.array, mask.type, mask.first + keys.first * mask.stride, mask.stride},
            keys.count);
        for (int64_t i = 0; mask.type == CK_BOOL && i < keys.count; i++)
            bias[i] = bias[i] != 0 ? 0 : -INFINITY;
        for (int64_t i = 0; i < keys.count; i++)
            scores[i] = bias[i] == -INFINITY ? -INFINITY : scores[i] + bias[i];
    }
    for (int64_t i = 0; i < clamped(seen.first - keys.first, 0, keys.count); i++)
        scores[i] = -INFINITY;
    for (int64_t i = clamped(seen.first + seen.count - keys.first, 0, keys.count); i < keys.count;
         i++)
        scores[i] = -INFINITY;
}

/* Turns a row of scores into weights, and brings its earlier sums to their scale. */
WIDEST_VECTORS static void weigh(attending *self, int row, int count)
{
    float *scores = self->scores[row], *sums = self->sums + (ptrdiff_t)row * self->value_dim;
    const float highest =
        fmaxf(self->highest[row], (float)totals_largest(scores, CK_F32, count, 1));
    const float level = highest == -INFINITY ? 0 : highest;
    const float decay = expf(self->highest[row] - level);
    for (int i = 0; i < count; i++)
        scores[i] = flushed_expf(scores[i] - level);
    for (int i = 0; i < self->value_dim; i++)
        sums[i] *= decay;
    self->total[row] = self->total[row] * decay + (float)totals_sum(scores, CK_F32, count);
    self->highest[row] = highest;
}

static void attend_block(attending *self, int64_t query, int count)
{
    const int width = self->value_dim;
    const panel q = rows_at(self, CK_ATTENTION_Q, self->queries.first + query, count, self->q);
    memset(self->sums, 0, (size_t)count * (size_t)width * sizeof(float));
    for (int row = 0; row < count; row++) {
        self->highest[row] = -INFINITY;
        self->total[row] = 0;
    }
    const rows last = keys_seen(self, query + count - 1);
    const int64_t end = last.first + last.count;
    for (int64_t key = keys_seen(self, query).first; key < end; key += KEYS) {
        const int keys = (int)clamped(end - key, 0, KEYS);
        panel k = rows_at(self, CK_ATTENTION_K, self->keys.first + key, keys, self->kv);
        k.order = CblasTrans;
        blas_multiply(q, k, count, keys, self->dim, false, self->scores[0], KEYS);
        for (int row = 0; row < count; row++) {
            scale_and_mask(self, self->scores[row], query + row, (rows){key, keys});
            weigh(self, row, keys);
        }
        blas_multiply((panel){self->scores, CblasNoTrans, KEYS},
                      rows_at(self, CK_ATTENTION_V, self->keys.first + key, keys, self->kv), count,
                      width, keys, true, self->sums, width);
    }
    for (int row = 0; row < count; row++) {
        float values[DIM];
        for (int i = 0; i < width; i++)
            values[i] = self->total[row] == 0 ? 0 : self->sums[row * width + i] / self->total[row];
        convert_from_floats(heads_row(self->work->result.parts, self->batch, self->head,
                                      self->queries.first + query + row),
                            values, width);
    }
}

/* The items are each head's blocks of queries in turn. */
static void attend_blocks(void *context, share part)
{
    sequence *job = context;
    attending *self = malloc(sizeof *self);
    if (!self) {
        job->lacked_memory = true;
        return;
    }
    const double scale = job->work->op->with.attention.scale;
    self->work = job->work;
    self->batch = job->batch;
    self->queries = job->queries;
    self->keys = job->keys;
    self->dim = (int)input(self, CK_ATTENTION_Q)->shape[IR_DIM];
    self->value_dim = (int)job->work->result.parts->shape[IR_DIM];
    self->scale = (float)(!isnan(scale) ? scale : self->dim ? 1 / sqrt(self->dim) : 1);
    const int64_t blocks = howmany(self->queries.count, QUERIES);
    const int64_t group =
        input(self, CK_ATTENTION_Q)->shape[IR_HEADS] / input(self, CK_ATTENTION_K)->shape[IR_HEADS];
    for (int64_t item = (int64_t)part.first; item < (int64_t)part.end; item++) {
        const int64_t query = item % blocks * QUERIES;
        self->head = item / blocks;
        self->kv_head = self->head / group;
        attend_block(self, query, (int)clamped(self->queries.count - query, 0, QUERIES));
    }
    free(self);
}

/* A sequence's rows of q, or of k and v. Packed ones never overlap, which bounds the work. */
static rows rows_of(const sequence *self, int tensor, int lengths, int offsets, int64_t number)
{
    const operand *operands = self->work->operands;
    const rows before = tensor == CK_ATTENTION_Q ? self->queries : self->keys;
    const int64_t all = operands[tensor].parts->shape[IR_LENGTH];
    const int64_t first = clamped(heads_position(&operands[offsets], number, 0),
                                  operands[offsets].count ? before.first + before.count : 0, all);
    const int64_t end = heads_position(&operands[offsets], number + 1,
                                       heads_position(&operands[lengths], number, all));
    return (rows){first, clamped(end, first, all) - first};
}

static void attend_sequence(sequence *self, int64_t number)
{
    self->queries =
        rows_of(self, CK_ATTENTION_Q, CK_ATTENTION_Q_LENGTHS, CK_ATTENTION_Q_OFFSETS, number);
    self->keys =
        rows_of(self, CK_ATTENTION_K, CK_ATTENTION_KV_LENGTHS, CK_ATTENTION_KV_OFFSETS, number);
    const int64_t *shape = self->work->result.parts->shape;
    spread_loop(
        attend_blocks, self, (uint64_t)(shape[IR_HEADS] * howmany(self->queries.count, QUERIES)),
        (uint64_t)(MIN(self->queries.count + 4, QUERIES) * self->keys.count * shape[IR_DIM]));
}

ck_status cpu_attention(const step *work, ck_error *err)
{
    const view *result = work->result.parts;
    if (view_is_empty(result))
        return CK_OK;
    const operand *offsets = &work->operands[CK_ATTENTION_Q_OFFSETS];
    if (offsets->count || work->operands[CK_ATTENTION_Q_LENGTHS].count) {
        static const float zero;
        view zeros = *result; /* for the rows that are in no sequence */
        zeros.address = (uintptr_t)&zero;
        memset(zeros.strides, 0, sizeof zeros.strides);
        cpu_copy(&zeros, result);
    }
    sequence each = {work};
    const int64_t count = offsets->count ? offsets->parts->shape[0] - 1 : result->shape[IR_BATCH];
    for (int64_t number = 0; number < count; number++) {
        each.batch = offsets->count ? 0 : number;
        attend_sequence(&each, number);
    }
    return each.lacked_memory ? fail_no_host_memory(err) : CK_OK;
}
