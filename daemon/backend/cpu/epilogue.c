#include "daemon/backend/cpu/epilogue.h"

#include "daemon/backend/cpu/values.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#include <sys/param.h>

/* Some columns of a tile, with what all their rows share. */
typedef struct strip {
    const step *work;
    const scale *outer;
    ck_type type; /* of the arithmetic, which for i32 is modulo 2^32 */
    int64_t first;
    int count;
    values beta, bias, column_factors;
    values turns[2];
    const values *y; /* one of the two, or the sums where they lie */
} strip;

static void apply(strip *self, ck_function function, const values *with)
{
    values *next = self->y == self->turns ? self->turns + 1 : self->turns;
    values_apply(next, function, self->type, self->y, with, self->count);
    self->y = next;
}

static const values *term_of(const strip *self, const operand *term, int64_t row, values *room)
{
    return values_of(room, self->type,
                     values_run_of(matrix_line(term, row, self->first, 1), self->count));
}

static void prepare(strip *self)
{
    const ir_gemm *gemm = &self->work->op->gemm;
    const view *bias = operand_view(&self->work->operands[IR_GEMM_BIAS]);
    values_fill(&self->beta, self->type, gemm->beta, self->count);
    values_fill(&self->column_factors, self->type, gemm->alpha, self->count);
    for (int j = 0; self->outer[1].values && j < self->count; j++)
        values_set(&self->column_factors, self->type, j,
                   gemm->alpha * matrix_scale_at(&self->outer[1], 0, self->first + j));
    if (bias)
        values_load_as(
            &self->bias, self->type,
            values_run_of(line_of(bias, self->first * bias->strides[0], 0), self->count));
}

static void finish_row(strip *self, int64_t row, line sums)
{
    const ir_gemm *gemm = &self->work->op->gemm;
    const operand *operands = self->work->operands;
    values term, scaled;
    self->y = values_of(self->turns, self->type, values_run_of(sums, self->count));
    if (self->outer[0].values) {
        values_fill(&term, self->type, matrix_scale_at(&self->outer[0], row, 0), self->count);
        apply(self, CK_FN_MULTIPLY, &term);
    }
    if (self->outer[1].values || gemm->alpha != 1)
        apply(self, CK_FN_MULTIPLY, &self->column_factors);
    if (operands[IR_GEMM_C].count) {
        const values *c = term_of(self, &operands[IR_GEMM_C], row, &term);
        if (gemm->beta != 1)
            values_apply(&scaled, CK_FN_MULTIPLY, self->type, c, &self->beta, self->count);
        apply(self, CK_FN_ADD, gemm->beta != 1 ? &scaled : c);
    }
    if (operands[IR_GEMM_BIAS].count)
        apply(self, CK_FN_ADD, &self->bias);
    if (gemm->activation != CK_IDENTITY)
        apply(self, ir_activation_function(gemm->activation), self->y);
    for (int i = 0; i < CK_MAX_EXTRAS; i++)
        if (operands[IR_GEMM_EXTRA + i].count)
            apply(self, gemm->combine[i] == CK_ADD ? CK_FN_ADD : CK_FN_MULTIPLY,
                  term_of(self, &operands[IR_GEMM_EXTRA + i], row, &term));
    const line result = matrix_line(&self->work->result, row, self->first, 1);
    if (self->type == CK_F64)
        convert_from_doubles(result, self->y->doubles, self->count);
    else
        values_store(values_run_of(result, self->count), self->y, 0);
}

void epilogue_finish(const step *work, const scale outer[2], range rows, range columns,
                     const void *sums, ck_type sum_type)
{
    const ck_type result = work->result.parts->type;
    const bool is_single = sum_type == CK_F32 && number_is_float(result) && result != CK_F64;
    strip self; /* an initialiser would clear 20 KiB */
    self.work = work;
    self.outer = outer;
    self.type = result == CK_I32 ? CK_I32 : is_single ? CK_F32 : CK_F64;
    for (int64_t done = 0; done < columns.count; done += VALUES_COUNT) {
        self.first = columns.first + done;
        self.count = (int)MIN(columns.count - done, VALUES_COUNT);
        prepare(&self);
        for (int64_t i = 0; i < rows.count; i++)
            finish_row(&self, rows.first + i,
                       (line){(void *)sums, sum_type, i * columns.count + done, 1});
    }
}
