#include "daemon/backend/cpu/blas.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#define FEW_ROWS 8    /* for which sgemm spends longer packing b than multiplying */
#define CACHED_ROWS 8 /* of b as it lies, which stay in L1 while each of a's rows visits */

/* The ops share out their own tiles, with the work before and after each product. */
__attribute__((constructor)) static void use_one_thread(void)
{
    openblas_set_num_threads(1);
}

static void multiply_few_rows(panel a, panel b, int m, int n, int k, float *sums, int pitch)
{
    const ptrdiff_t down = a.order == CblasNoTrans ? a.stride : 1;
    const int across = a.order == CblasNoTrans ? 1 : a.stride;
    const int lines = b.order == CblasNoTrans ? k : n, most = m == 1 ? lines : CACHED_ROWS;
    for (ptrdiff_t first = 0; first < lines; first += most) {
        const float *block = (const float *)b.data + first * b.stride;
        const int count = MIN(lines - (int)first, most);
        for (ptrdiff_t i = 0; i < m; i++) {
            const float *row = (const float *)a.data + i * down;
            if (b.order == CblasNoTrans)
                cblas_sgemv(CblasRowMajor, CblasTrans, count, n, 1, block, b.stride,
                            row + first * across, across, 1, sums + i * pitch, 1);
            else
                cblas_sgemv(CblasRowMajor, CblasNoTrans, count, k, 1, block, b.stride, row, across,
                            1, sums + i * pitch + first, 1);
        }
    }
}

void blas_multiply(panel a, panel b, int m, int n, int k, bool adds, float *sums, int pitch)
{
    if (m > FEW_ROWS) {
        cblas_sgemm(CblasRowMajor, a.order, b.order, m, n, k, 1, a.data, a.stride, b.data, b.stride,
                    adds ? 1 : 0, sums, pitch);
        return;
    }
    for (ptrdiff_t i = 0; !adds && i < m; i++)
        memset(sums + i * pitch, 0, (size_t)n * sizeof *sums);
    multiply_few_rows(a, b, m, n, k, sums, pitch);
}
