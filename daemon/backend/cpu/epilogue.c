#include "daemon/backend/cpu/epilogue.h"

#include "daemon/backend/cpu/values.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#include <sys/param.h>

_Static_assert(TILE_N <= VALUES_COUNT, "a row of a tile fits a block");

/* A tile's columns, with what all their rows share. */
typedef struct strip {
    const step *work;
    const scale *outer;
    ck_type type; /* of the arithmetic, which for i32 is modulo 2^32 */
    int64_t first;
    int count; /* of elements at once: those of a row, or of several that adjoin */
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

static void repeat_row(values *block, ck_type type, int64_t width, int64_t rows)
{
    const size_t bytes = (size_t)width * (type == CK_F32 ? sizeof(float) : sizeof(int64_t));
    for (size_t row = 1; row < (size_t)rows; row++)
        memcpy((char *)block + row * bytes, block, bytes);
}

/* Requires the count of one row. */
static void prepare(strip *self, int64_t rows)
{
    const ir_gemm *gemm = &self->work->op->gemm;
    const view *bias = operand_view(&self->work->operands[IR_GEMM_BIAS]);
    if (self->work->operands[IR_GEMM_C].count && gemm->beta != 1)
        values_fill(&self->beta, self->type, gemm->beta, self->count * (int)rows);
    if (self->outer[1].values) {
        for (int j = 0; j < self->count; j++)
            values_set(&self->column_factors, self->type, j,
                       gemm->alpha * matrix_scale_at(&self->outer[1], 0, self->first + j));
        repeat_row(&self->column_factors, self->type, self->count, rows);
    } else if (gemm->alpha != 1) {
        values_fill(&self->column_factors, self->type, gemm->alpha, self->count * (int)rows);
    }
    if (!bias)
        return;
    values_load_as(&self->bias, self->type,
                   values_run_of(line_of(bias, self->first * bias->strides[0], 0), self->count));
    repeat_row(&self->bias, self->type, self->count, rows);
}

static bool rows_adjoin(const operand *matrix, int64_t width)
{
    return matrix->count == 0 || (matrix->count == 1 && matrix->parts->strides[1] == 1 &&
                                  matrix->parts->strides[0] == width);
}

/* Short rows go several at a time where they can, since each call has a cost of its own. */
static int64_t rows_at_once(const strip *self, int64_t width)
{
    const operand *operands = self->work->operands;
    bool adjoin = !self->outer[0].values && rows_adjoin(&self->work->result, width) &&
                  rows_adjoin(&operands[IR_GEMM_C], width);
    for (int i = 0; i < CK_MAX_EXTRAS; i++)
        adjoin &= rows_adjoin(&operands[IR_GEMM_EXTRA + i], width);
    return adjoin ? VALUES_COUNT / width : 1;
}

static void finish_rows(strip *self, int64_t row, line sums)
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
    self.first = columns.first;
    self.count = (int)columns.count;
    const int64_t together = MIN(rows_at_once(&self, columns.count), rows.count);
    prepare(&self, together);
    for (int64_t i = 0; i < rows.count; i += together) {
        self.count = (int)(columns.count * MIN(together, rows.count - i));
        finish_rows(&self, rows.first + i, (line){(void *)sums, sum_type, i * columns.count, 1});
    }
}
