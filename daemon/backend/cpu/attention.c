/* Attention in blocks: two products by BLAS, around a running softmax. */
#include "daemon/backend/cpu/heads.h"
#include "daemon/backend/cpu/vector_math.h"
#include "proto/error.h"

#include <cblas.h>
#include <stdlib.h>

enum { QUERIES = 128, KEYS = 256, DIM = CK_ATTENTION_MAX_DIM };

typedef struct rows {
    int64_t first, count;
} rows;

/* One head of one sequence. */
typedef struct attending {
    const step *work;
    int64_t batch, head, kv_head;
    rows queries, keys;
    int dim, value_dim;
    float scale;
    float q[QUERIES][DIM], kv[KEYS][DIM], scores[QUERIES][KEYS], sums[QUERIES][DIM];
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

static void widen_rows(float (*to)[DIM], const attending *self, int index, int64_t first, int count)
{
    const view *tensor = input(self, index);
    const int64_t head = index == CK_ATTENTION_Q ? self->head : self->kv_head;
    for (int i = 0; i < count; i++)
        convert_to_floats(to[i], heads_row(tensor, self->batch, head, first + i),
                          tensor->shape[IR_DIM]);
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

static void mask_scores(const attending *self, float *scores, int64_t query, rows keys)
{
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
    float *scores = self->scores[row], highest = self->highest[row];
    for (int i = 0; i < count; i++)
        highest = scores[i] > highest ? scores[i] : highest;
    const float level = highest == -INFINITY ? 0 : highest;
    const float decay = expf(self->highest[row] - level);
    for (int i = 0; i < count; i++)
        scores[i] = expf(scores[i] - level);
    float total = 0;
    for (int i = 0; i < count; i++)
        total += scores[i];
    for (int i = 0; i < self->value_dim; i++)
        self->sums[row][i] *= decay;
    self->total[row] = self->total[row] * decay + total;
    self->highest[row] = highest;
}

static void attend_block(attending *self, int64_t query, int count)
{
    widen_rows(self->q, self, CK_ATTENTION_Q, self->queries.first + query, count);
    for (int row = 0; row < count; row++) {
        memset(self->sums[row], 0, (size_t)self->value_dim * sizeof(float));
        self->highest[row] = -INFINITY;
        self->total[row] = 0;
    }
    const rows last = keys_seen(self, query + count - 1);
    const int64_t end = last.first + last.count;
    for (int64_t key = keys_seen(self, query).first; key < end; key += KEYS) {
        const int keys = (int)clamped(end - key, 0, KEYS);
        widen_rows(self->kv, self, CK_ATTENTION_K, self->keys.first + key, keys);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, keys, self->dim, self->scale,
                    self->q[0], DIM, self->kv[0], DIM, 0, self->scores[0], KEYS);
        for (int row = 0; row < count; row++) {
            mask_scores(self, self->scores[row], query + row, (rows){key, keys});
            weigh(self, row, keys);
        }
        widen_rows(self->kv, self, CK_ATTENTION_V, self->keys.first + key, keys);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, count, self->value_dim, keys, 1,
                    self->scores[0], KEYS, self->kv[0], DIM, 1, self->sums[0], DIM);
    }
    for (int row = 0; row < count; row++) {
        double values[DIM];
        for (int i = 0; i < self->value_dim; i++)
            values[i] = self->total[row] == 0 ? 0 : self->sums[row][i] / self->total[row];
        convert_from_doubles(heads_row(self->work->result.parts, self->batch, self->head,
                                       self->queries.first + query + row),
                             values, self->value_dim);
    }
}

/* A sequence's rows of q, or of k and v. Packed ones never overlap, which bounds the work. */
static rows rows_of(const attending *self, int tensor, int lengths, int offsets, int64_t sequence)
{
    const operand *operands = self->work->operands;
    const rows before = tensor == CK_ATTENTION_Q ? self->queries : self->keys;
    const int64_t all = input(self, tensor)->shape[IR_LENGTH];
    const int64_t first = clamped(heads_position(&operands[offsets], sequence, 0),
                                  operands[offsets].count ? before.first + before.count : 0, all);
    const int64_t end = heads_position(&operands[offsets], sequence + 1,
                                       heads_position(&operands[lengths], sequence, all));
    return (rows){first, clamped(end, first, all) - first};
}

static void attend_sequence(attending *self, int64_t sequence)
{
    self->queries =
        rows_of(self, CK_ATTENTION_Q, CK_ATTENTION_Q_LENGTHS, CK_ATTENTION_Q_OFFSETS, sequence);
    self->keys =
        rows_of(self, CK_ATTENTION_K, CK_ATTENTION_KV_LENGTHS, CK_ATTENTION_KV_OFFSETS, sequence);
    const int64_t heads = input(self, CK_ATTENTION_Q)->shape[IR_HEADS];
    for (self->head = 0; self->head < heads; self->head++) {
        self->kv_head = self->head / (heads / input(self, CK_ATTENTION_K)->shape[IR_HEADS]);
        for (int64_t query = 0; query < self->queries.count; query += QUERIES)
            attend_block(self, query, (int)clamped(self->queries.count - query, 0, QUERIES));
    }
}

ck_status cpu_attention(const step *work, ck_error *err)
{
    const view *result = work->result.parts;
    if (view_is_empty(result))
        return CK_OK;
    attending *self = malloc(sizeof *self);
    if (!self)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for an attention's blocks");
    const double scale = work->op->with.attention.scale;
    self->work = work;
    self->queries = self->keys = (rows){0};
    self->dim = (int)input(self, CK_ATTENTION_Q)->shape[IR_DIM];
    self->value_dim = (int)result->shape[IR_DIM];
    self->scale = (float)(!isnan(scale) ? scale : self->dim ? 1 / sqrt(self->dim) : 1);

    const operand *offsets = &work->operands[CK_ATTENTION_Q_OFFSETS];
    if (offsets->count || work->operands[CK_ATTENTION_Q_LENGTHS].count) {
        static const float zero;
        view zeros = *result; /* for the rows that are in no sequence */
        zeros.address = (uintptr_t)&zero;
        memset(zeros.strides, 0, sizeof zeros.strides);
        cpu_copy(&zeros, result);
    }
    const int64_t sequences =
        offsets->count ? offsets->parts->shape[0] - 1 : result->shape[IR_BATCH];
    for (int64_t sequence = 0; sequence < sequences; sequence++) {
        self->batch = offsets->count ? 0 : sequence;
        attend_sequence(self, sequence);
    }
    free(self);
    return CK_OK;
}
