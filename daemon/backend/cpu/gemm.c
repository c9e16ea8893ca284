/* GEMM on BLAS, a tile at a time, so that memory and BLAS's 32-bit sizes stay bounded. A tile's
 * rows may come from several parts: that is how a batch reads its weights only once. */
#include "daemon/backend/cpu/epilogue.h"
#include "daemon/backend/cpu/ops.h"
#include "proto/error.h"

#include <stdlib.h>
#include <sys/param.h>

_Static_assert(TILE_K * 128 * 128 <= 1 << 24, "one panel's sums of i8 products are exact in fp32");

enum { A, B };

typedef struct product {
    const step *work;
    int64_t m, n, k;
    ck_type sum_type;  /* f32, f64 or i32 */
    scale inner[2];    /* those that vary along k, and so multiply the operands */
    scale outer[2];    /* the others, which multiply the sums */
    void *panels[2];   /* room for one tile's */
    void *sums;        /* of a tile */
    float *panel_sums; /* which are added to i32 sums */
} product;

static product describe(const step *work)
{
    const operand *a = &work->operands[IR_GEMM_A], *b = &work->operands[IR_GEMM_B];
    product it = {work, matrix_length(a, 0), matrix_length(b, 1), matrix_length(b, 0), CK_F32};
    const scale scales[] = {
        matrix_scale(&work->operands[IR_GEMM_A_SCALE], a, work->op->gemm.a_block),
        matrix_scale(&work->operands[IR_GEMM_B_SCALE], b, work->op->gemm.b_block)};
    for (int i = A; i <= B && it.k > 0; i++)
        (scales[i].block[i == A] < it.k ? it.inner : it.outer)[i] = scales[i];
    if (a->parts->type == CK_F64)
        it.sum_type = CK_F64;
    if (a->parts->type == CK_I8 && !it.inner[A].values && !it.inner[B].values)
        it.sum_type = CK_I32;
    return it;
}

static range range_from(int64_t first, int64_t end, int64_t most)
{
    return (range){first, MIN(end - first, most)};
}

static void add_panels(const product *it, panel a, panel b, int m, int n, int k)
{
    const bool whole = it->sum_type == CK_I32;
    if (it->sum_type == CK_F64)
        cblas_dgemm(CblasRowMajor, a.order, b.order, m, n, k, 1, a.data, a.stride, b.data, b.stride,
                    1, it->sums, n);
    else
        cblas_sgemm(CblasRowMajor, a.order, b.order, m, n, k, 1, a.data, a.stride, b.data, b.stride,
                    whole ? 0 : 1, whole ? it->panel_sums : it->sums, n);
    for (int i = 0; whole && i < m * n; i++)
        ((uint32_t *)it->sums)[i] += (uint32_t)(int32_t)it->panel_sums[i];
}

static void multiply_tile(const product *it, range rows, range columns)
{
    const operand *operands = it->work->operands;
    memset(it->sums, 0, (size_t)(rows.count * columns.count) * ck_type_size(it->sum_type));
    for (int64_t done = 0; done < it->k; done += TILE_K) {
        const range depth = range_from(done, it->k, TILE_K);
        add_panels(it,
                   matrix_panel(&operands[IR_GEMM_A], &it->inner[A], rows, depth, it->panels[A]),
                   matrix_panel(&operands[IR_GEMM_B], &it->inner[B], depth, columns, it->panels[B]),
                   (int)rows.count, (int)columns.count, (int)depth.count);
    }
}

static void finish_tile(const product *it, range rows, range columns)
{
    double column_scales[TILE_N], sums[TILE_N];
    for (int64_t j = 0; j < columns.count; j++)
        column_scales[j] = matrix_scale_at(&it->outer[B], 0, columns.first + j);
    for (int64_t i = 0; i < rows.count; i++) {
        const double row_scale = matrix_scale_at(&it->outer[A], rows.first + i, 0);
        convert_to_doubles(sums, (line){it->sums, it->sum_type, i * columns.count, 1},
                           columns.count);
        for (int64_t j = 0; j < columns.count; j++)
            sums[j] *= row_scale * column_scales[j];
        epilogue_finish(it->work, rows.first + i, columns, sums);
    }
}

static void multiply(const product *it)
{
    for (int64_t i = 0; i < it->m; i += TILE_M) {
        for (int64_t j = 0; j < it->n; j += TILE_N) {
            const range rows = range_from(i, it->m, TILE_M), columns = range_from(j, it->n, TILE_N);
            multiply_tile(it, rows, columns);
            finish_tile(it, rows, columns);
        }
    }
}

/* Points `matrix` at a copy of its one part, moved on to the next matrix of the batch. */
static void advance(operand *matrix, view *copy)
{
    if (!matrix->count)
        return;
    *copy = *matrix->parts;
    copy->address += (uint64_t)copy->batch_stride * ck_type_bits(copy->type) / 8;
    matrix->parts = copy;
}

ck_status cpu_gemm(const step *work, ck_error *err)
{
    step current = *work;
    product it = describe(&current);
    if (it.m == 0 || it.n == 0)
        return CK_OK;

    const size_t m = (size_t)MIN(it.m, TILE_M), n = (size_t)MIN(it.n, TILE_N);
    const size_t k = (size_t)MIN(it.k, TILE_K), size = ck_type_size(it.sum_type);
    const size_t bytes = ((m + n) * k + m * n * (it.sum_type == CK_I32 ? 2 : 1)) * size;
    char *room = malloc(bytes);
    if (!room)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %zu bytes of GEMM tiles", bytes);
    it.panels[A] = room;
    it.panels[B] = room + m * k * size;
    it.sums = room + (m + n) * k * size;
    it.panel_sums = (float *)it.sums + m * n;

    view moved[IR_MAX_OPERANDS + 1];
    multiply(&it);
    for (int64_t repeat = 0; repeat < work->repeats; repeat++) {
        for (int i = 0; i < IR_MAX_OPERANDS; i++)
            advance(&current.operands[i], &moved[i]);
        advance(&current.result, &moved[IR_MAX_OPERANDS]);
        multiply(&it);
    }
    free(room);
    return CK_OK;
}
