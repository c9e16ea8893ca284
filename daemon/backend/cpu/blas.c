#include "daemon/backend/cpu/blas.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define FEW_ROWS 8    /* for which sgemm spends longer packing b than multiplying */
#define CACHED_ROWS 8 /* of b as it lies, which stay in L1 while each of a's rows visits */

/* OpenBLAS's kernels for AVX-512 pack nothing if a product is small. A slice of b makes it so. */
#define SLICED_ROWS 32  /* of a, at most */
#define SLICE_LINES 32  /* of b as it lies */
#define SHORTEST_DOT 32 /* or they pack a transposed b after all */
static bool skips_packing;

/* The ops share out their own tiles, with the work before and after each product. */
__attribute__((constructor)) static void prepare(void)
{
    openblas_set_num_threads(1);
    const char *core = openblas_get_corename();
    skips_packing = strcasecmp(core, "SkylakeX") == 0 || strcasecmp(core, "Cooperlake") == 0 ||
                    strcasecmp(core, "SapphireRapids") == 0;
}

static bool slices_go_unpacked(panel b, int k)
{
    return skips_packing && (b.order == CblasNoTrans || k >= SHORTEST_DOT);
}

static void add_rows(panel a, panel b, int m, int n, int k, float *sums, int pitch)
{
    const ptrdiff_t down = a.order == CblasNoTrans ? a.stride : 1;
    const int across = a.order == CblasNoTrans ? 1 : a.stride;
    const bool is_plain = b.order == CblasNoTrans;
    for (ptrdiff_t i = 0; i < m; i++)
        cblas_sgemv(CblasRowMajor, is_plain ? CblasTrans : CblasNoTrans, is_plain ? k : n,
                    is_plain ? n : k, 1, b.data, b.stride, (const float *)a.data + i * down, across,
                    1, sums + i * pitch, 1);
}

static void add_product(panel a, panel b, int m, int n, int k, float *sums, int pitch)
{
    cblas_sgemm(CblasRowMajor, a.order, b.order, m, n, k, 1, a.data, a.stride, b.data, b.stride, 1,
                sums, pitch);
}

static void add_slices(panel a, panel b, int m, int n, int k, float *sums, int pitch)
{
    const bool by_rows =
        slices_go_unpacked(b, k) ? m == 1 && b.order == CblasNoTrans : m <= FEW_ROWS;
    __typeof__(add_rows) *const add = by_rows ? add_rows : add_product;
    const int lines = b.order == CblasNoTrans ? k : n;
    const int most = !by_rows ? SLICE_LINES : m == 1 ? lines : CACHED_ROWS;
    for (ptrdiff_t first = 0; first < lines; first += most) {
        const int count = MIN(lines - (int)first, most);
        const panel slice = {(const float *)b.data + first * b.stride, b.order, b.stride};
        const ptrdiff_t skipped = first * (a.order == CblasNoTrans ? 1 : a.stride);
        if (b.order == CblasNoTrans)
            add((panel){(const float *)a.data + skipped, a.order, a.stride}, slice, m, n, count,
                sums, pitch);
        else
            add(a, slice, m, count, k, sums + first, pitch);
    }
}

void blas_multiply(panel a, panel b, int m, int n, int k, bool adds, float *sums, int pitch)
{
    /* Even packed, slices of rows keep the reads of b in order. */
    if (m > (slices_go_unpacked(b, k) || b.order == CblasNoTrans ? SLICED_ROWS : FEW_ROWS)) {
        cblas_sgemm(CblasRowMajor, a.order, b.order, m, n, k, 1, a.data, a.stride, b.data, b.stride,
                    adds ? 1 : 0, sums, pitch);
        return;
    }
    for (ptrdiff_t i = 0; !adds && i < m; i++)
        memset(sums + i * pitch, 0, (size_t)n * sizeof *sums);
    add_slices(a, b, m, n, k, sums, pitch);
}
