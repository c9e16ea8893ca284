/* GEMM on BLAS, a tile at a time, so that memory and BLAS's 32-bit sizes stay bounded. A tile's
 * rows may come from several parts: that is how a batch reads its weights only once. */
#include "daemon/backend/cpu/convert.h"
#include "daemon/backend/cpu/ops.h"
#include "proto/error.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>

#define TILE_M 1024
#define TILE_N 512
#define TILE_K 512

/* BLAS multiplies a stride by an index of up to a tile's side, in an int. */
#define BLAS_MAX_STRIDE (INT32_MAX / TILE_M)

typedef struct range {
    int64_t first, count;
} range;

/* A block of fp32 elements, as BLAS takes it. */
typedef struct panel {
    const float *data;
    enum CBLAS_TRANSPOSE order;
    int stride;
} panel;

typedef struct scratch {
    float *a, *b, *sums;
} scratch;

static int64_t smaller(int64_t x, int64_t y)
{
    return x < y ? x : y;
}

static range range_from(int64_t first, int64_t end, int64_t most)
{
    return (range){first, smaller(end - first, most)};
}

/* Finds the part that holds *row, and makes *row relative to it. */
static const view *part_of(const operand *matrix, int64_t *row)
{
    const view *part = matrix->parts;
    for (; *row >= part->shape[0]; part++)
        *row -= part->shape[0];
    return part;
}

static void *element(const view *part, int64_t row, int64_t column)
{
    return cpu_pointer(part->address) +
           (row * part->strides[0] + column * part->strides[1]) * cpu_element_bytes(part->type);
}

static void load_row(float *to, const operand *matrix, int64_t row, range columns)
{
    const view *part = part_of(matrix, &row);
    convert_load(to, element(part, row, columns.first), part->type, part->strides[1],
                 columns.count);
}

static bool blas_can_read(const view *part, int dense_axis, int64_t length)
{
    const int64_t stride = part->strides[1 - dense_axis];
    return part->type == CK_F32 && part->strides[dense_axis] == 1 && stride >= length &&
           stride <= BLAS_MAX_STRIDE;
}

/* The block where it lies, if BLAS can read it there, or else converted into `room`. */
static panel panel_of(const operand *matrix, range rows, range columns, float *room)
{
    int64_t row = rows.first;
    const view *part = part_of(matrix, &row);
    if (row + rows.count <= part->shape[0]) {
        if (blas_can_read(part, 1, columns.count))
            return (panel){element(part, row, columns.first), CblasNoTrans, (int)part->strides[0]};
        if (blas_can_read(part, 0, rows.count))
            return (panel){element(part, row, columns.first), CblasTrans, (int)part->strides[1]};
        if (rows.count > 1 && part->strides[0] < part->strides[1]) {
            for (int64_t j = 0; j < columns.count; j++)
                convert_load(room + j * rows.count, element(part, row, columns.first + j),
                             part->type, part->strides[0], rows.count);
            return (panel){room, CblasTrans, (int)rows.count};
        }
    }
    for (int64_t i = 0; i < rows.count; i++)
        load_row(room + i * columns.count, matrix, rows.first + i, columns);
    return (panel){room, CblasNoTrans, (int)columns.count};
}

static void multiply_tile(const step *work, range rows, range columns, const scratch *room)
{
    const int64_t k = work->operands[IR_GEMM_B].parts->shape[0];
    memset(room->sums, 0, (size_t)(rows.count * columns.count) * sizeof(float));
    for (int64_t done = 0; done < k; done += TILE_K) {
        const range depth = range_from(done, k, TILE_K);
        const panel a = panel_of(&work->operands[IR_GEMM_A], rows, depth, room->a);
        const panel b = panel_of(&work->operands[IR_GEMM_B], depth, columns, room->b);
        cblas_sgemm(CblasRowMajor, a.order, b.order, (int)rows.count, (int)columns.count,
                    (int)depth.count, 1, a.data, a.stride, b.data, b.stride, 1, room->sums,
                    (int)columns.count);
    }
}

static float activate(ck_activation activation, float x)
{
    switch (activation) {
    case CK_IDENTITY:
        break;
    case CK_RELU:
        return x < 0 ? 0 : x; /* NaN stays NaN */
    case CK_GELU:
        return 0.5f * x * erfcf(-x * (float)M_SQRT1_2);
    case CK_GELU_TANH:
        return 0.5f * x *
               (1 + tanhf((float)(M_2_SQRTPI * M_SQRT1_2) * (x + 0.044715f * x * x * x)));
    case CK_SILU:
        return x / (1 + expf(-x));
    case CK_SIGMOID:
        return 1 / (1 + expf(-x));
    case CK_TANH:
        return tanhf(x);
    }
    return x;
}

/* Applies the epilogue to a tile's sums, and stores them. */
static void finish_tile(const step *work, range rows, range columns, float *sums)
{
    const ir_gemm *gemm = &work->op->gemm;
    const float alpha = (float)gemm->alpha, beta = (float)gemm->beta;
    float bias[TILE_N] = {0}, c[TILE_N] = {0};
    if (work->operands[IR_GEMM_BIAS].count) {
        const view *from = work->operands[IR_GEMM_BIAS].parts;
        const int64_t offset = columns.first * from->strides[0] * cpu_element_bytes(from->type);
        convert_load(bias, cpu_pointer(from->address) + offset, from->type, from->strides[0],
                     columns.count);
    }
    for (int64_t i = 0; i < rows.count; i++, sums += columns.count) {
        int64_t row = rows.first + i;
        if (work->operands[IR_GEMM_C].count)
            load_row(c, &work->operands[IR_GEMM_C], row, columns);
        for (int64_t j = 0; j < columns.count; j++)
            sums[j] = alpha * sums[j] + beta * c[j] + bias[j];
        if (gemm->activation != CK_IDENTITY)
            for (int64_t j = 0; j < columns.count; j++)
                sums[j] = activate(gemm->activation, sums[j]);
        const view *part = part_of(&work->result, &row);
        convert_store(element(part, row, columns.first), part->type, part->strides[1], sums,
                      columns.count);
    }
}

ck_status cpu_gemm(const step *work, ck_error *err)
{
    const view *b = work->operands[IR_GEMM_B].parts;
    const int64_t k = b->shape[0], n = b->shape[1];
    int64_t m = 0;
    for (uint32_t i = 0; i < work->result.count; i++)
        m += work->result.parts[i].shape[0];
    if (m == 0 || n == 0)
        return CK_OK;

    const int64_t tile_m = smaller(m, TILE_M), tile_n = smaller(n, TILE_N);
    const int64_t tile_k = smaller(k, TILE_K);
    const size_t bytes = (size_t)((tile_m + tile_n) * tile_k + tile_m * tile_n) * sizeof(float);
    scratch room = {.a = malloc(bytes)};
    if (!room.a)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %zu bytes of GEMM tiles", bytes);
    room.b = room.a + tile_m * tile_k;
    room.sums = room.b + tile_k * tile_n;

    for (int64_t i = 0; i < m; i += TILE_M) {
        for (int64_t j = 0; j < n; j += TILE_N) {
            const range rows = range_from(i, m, TILE_M), columns = range_from(j, n, TILE_N);
            multiply_tile(work, rows, columns, &room);
            finish_tile(work, rows, columns, room.sums);
        }
    }
    free(room.a);
    return CK_OK;
}
