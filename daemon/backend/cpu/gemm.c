/* GEMM on BLAS, a tile at a time, so that memory and BLAS's 32-bit sizes stay bounded. A tile's
 * rows may come from several parts: that is how a batch reads its weights only once. */
#include "daemon/backend/cpu/epilogue.h"
#include "daemon/backend/cpu/ops.h"
#include "daemon/fail.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

_Static_assert(TILE_K * 128 * 128 <= 1 << 24, "one panel's sums of i8 products are exact in fp32");

#define TILE_GRAIN 16   /* BLAS's kernels are fastest on multiples of this */
#define BLAS_SPEED 4    /* in multiply-adds, for the time that a plain loop spends on one */
#define READ_AS_ROWS 16 /* reading an operand takes as long as multiplying so many rows by it */

enum { A, B };

typedef struct product {
    const step *work;
    int64_t m, n, k;
    ck_type sum_type; /* f32, f64 or i32 */
    scale inner[2];   /* those that vary along k, and so multiply the operands */
    scale outer[2];   /* the others, which multiply the sums */
    int64_t tile[2];  /* its rows and columns */
    atomic_bool lacked_memory;
} product;

/* A thread's, for one tile. */
typedef struct room {
    void *panels[2];
    void *sums;
    float *panel_sums; /* which are added to i32 sums */
} room;

static void describe(product *it, const step *work)
{
    const operand *a = &work->operands[IR_GEMM_A], *b = &work->operands[IR_GEMM_B];
    *it = (product){work, matrix_length(a, 0), matrix_length(b, 1), matrix_length(b, 0), CK_F32};
    const scale scales[] = {
        matrix_scale(&work->operands[IR_GEMM_A_SCALE], a, work->op->gemm.a_block),
        matrix_scale(&work->operands[IR_GEMM_B_SCALE], b, work->op->gemm.b_block)};
    for (int i = A; i <= B && it->k > 0; i++)
        (scales[i].block[i == A] < it->k ? it->inner : it->outer)[i] = scales[i];
    if (a->parts->type == CK_F64)
        it->sum_type = CK_F64;
    if (a->parts->type == CK_I8 && !it->inner[A].values && !it->inner[B].values)
        it->sum_type = CK_I32;
}

static range range_from(int64_t first, int64_t end, int64_t most)
{
    return (range){first, MIN(end - first, most)};
}

static void add_panels(const product *it, const room *own, panel a, panel b, int m, int n, int k)
{
    const bool whole = it->sum_type == CK_I32;
    if (it->sum_type == CK_F64)
        cblas_dgemm(CblasRowMajor, a.order, b.order, m, n, k, 1, a.data, a.stride, b.data, b.stride,
                    1, own->sums, n);
    else
        blas_multiply(a, b, m, n, k, !whole, whole ? own->panel_sums : own->sums, n);
    for (int i = 0; whole && i < m * n; i++)
        ((uint32_t *)own->sums)[i] += (uint32_t)(int32_t)own->panel_sums[i];
}

static void compute_tile(const product *it, const room *own, range rows, range columns)
{
    const operand *operands = it->work->operands;
    memset(own->sums, 0, (size_t)(rows.count * columns.count) * ck_type_size(it->sum_type));
    for (int64_t done = 0; done < it->k; done += TILE_K) {
        const range depth = range_from(done, it->k, TILE_K);
        add_panels(
            it, own, matrix_panel(&operands[IR_GEMM_A], &it->inner[A], rows, depth, own->panels[A]),
            matrix_panel(&operands[IR_GEMM_B], &it->inner[B], depth, columns, own->panels[B]),
            (int)rows.count, (int)columns.count, (int)depth.count);
    }
    epilogue_finish(it->work, it->outer, rows, columns, own->sums, it->sum_type);
}

/* Points `matrix` at a copy of its one part, moved on to a later matrix of the batch. */
static void advance(operand *matrix, int64_t matrices, view *copy)
{
    if (!matrix->count || !matrices)
        return;
    *copy = *matrix->parts;
    copy->address += (uint64_t)(matrices * copy->batch_stride) * ck_type_bits(copy->type) / 8;
    matrix->parts = copy;
}

static void compute_tiles(void *context, share part)
{
    product *all = context;
    const size_t m = (size_t)all->tile[A], n = (size_t)all->tile[B];
    const size_t k = (size_t)MIN(all->k, TILE_K), size = ck_type_size(all->sum_type);
    char *memory = malloc(((m + n) * k + m * n * (all->sum_type == CK_I32 ? 2 : 1)) * size);
    if (!memory) {
        all->lacked_memory = true;
        return;
    }
    room own = {{memory, memory + m * k * size}, memory + (m + n) * k * size};
    own.panel_sums = (float *)own.sums + m * n;

    const int64_t down = howmany(all->m, all->tile[A]), across = howmany(all->n, all->tile[B]);
    for (int64_t tile = (int64_t)part.first; tile < (int64_t)part.end; tile++) {
        step current = *all->work;
        view moved[IR_MAX_OPERANDS + 1];
        for (int i = 0; i < IR_MAX_OPERANDS; i++)
            advance(&current.operands[i], tile / down / across, &moved[i]);
        advance(&current.result, tile / down / across, &moved[IR_MAX_OPERANDS]);
        product it;
        describe(&it, &current);
        compute_tile(&it, &own, range_from(tile % down * all->tile[A], it.m, all->tile[A]),
                     range_from(tile / down % across * all->tile[B], it.n, all->tile[B]));
    }
    free(memory);
}

static uint64_t cost_of(int64_t m, int64_t n, int64_t k)
{
    return (uint64_t)((m + READ_AS_ROWS) * n * (k + READ_AS_ROWS) / BLAS_SPEED);
}

/* As few tiles as keep the threads evenly busy, since BLAS packs the operands for each. */
static void choose_tile(product *it, int64_t matrices)
{
    const int64_t threads = spread_shares((uint64_t)(matrices * it->m * it->n),
                                          cost_of(it->m, 1, it->k) / (uint64_t)it->m + 1);
    const int64_t sides[] = {it->m, it->n};
    int64_t counts[] = {howmany(it->m, TILE_M), howmany(it->n, TILE_N)};
    for (int64_t tiles;
         (tiles = matrices * counts[A] * counts[B]) % threads && tiles < 4 * threads;)
        counts[sides[A] / counts[A] > sides[B] / counts[B] ? A : B]++;
    for (int i = A; i <= B; i++)
        it->tile[i] = MIN(roundup(howmany(sides[i], counts[i]), TILE_GRAIN), sides[i]);
}

ck_status cpu_gemm(const step *work, ck_error *err)
{
    product it;
    describe(&it, work);
    if (it.m == 0 || it.n == 0)
        return CK_OK;
    const int64_t matrices = work->repeats + 1;
    choose_tile(&it, matrices);
    spread_loop(compute_tiles, &it,
                (uint64_t)(matrices * howmany(it.m, it.tile[A]) * howmany(it.n, it.tile[B])),
                cost_of(it.tile[A], it.tile[B], it.k));
    return it.lacked_memory ? fail_no_host_memory(err) : CK_OK;
}
