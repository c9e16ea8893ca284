#include "tests/simt/machine/layout.h"

const layout layouts[SIMT_ATOM_COUNT] = {
    [SIMT_MMA_16X8X32] = {"mma.m16n8k32", LAYOUT_MMA, 16, 8, 32, 32, {16, 8, 4}, 4},
    [SIMT_MMA_16X8X16] = {"mma.m16n8k16", LAYOUT_MMA, 16, 8, 16, 32, {8, 4, 4}, 2},
    [SIMT_MMA_16X8X8_F64] = {"mma.m16n8k8", LAYOUT_MMA, 16, 8, 8, 32, {4, 2, 4}, 1},
    [SIMT_MMA_8X8X4_F64] = {"mma.m8n8k4", LAYOUT_MMA, 8, 8, 4, 32, {1, 1, 2}, 1},
    [SIMT_MFMA_16X16X32] = {"v_mfma 16x16x32", LAYOUT_MFMA, 16, 16, 32, 64, {8, 8, 4}, 4},
    [SIMT_MFMA_16X16X16] = {"v_mfma 16x16x16", LAYOUT_MFMA, 16, 16, 16, 64, {4, 4, 4}, 4},
    [SIMT_MFMA_16X16X8] = {"v_mfma 16x16x8", LAYOUT_MFMA, 16, 16, 8, 64, {2, 2, 4}, 4},
    [SIMT_MFMA_16X16X4] = {"v_mfma 16x16x4", LAYOUT_MFMA, 16, 16, 4, 64, {1, 1, 4}, 4},
    [SIMT_MFMA_16X16X4_F64] = {"v_mfma_f64 16x16x4", LAYOUT_MFMA, 16, 16, 4, 64, {1, 1, 4}, 1},
    [SIMT_WMMA_16X16X16] = {"v_wmma 16x16x16", LAYOUT_WMMA, 16, 16, 16, 32, {16, 16, 8}, 1},
};

/* Lanes come in groups of four, and each holds a run of neighbours from every quarter. A quarter
 * is eight groups by four runs. */
static layout_place find_mma(const layout *self, layout_matrix matrix, unsigned lane, unsigned item)
{
    const unsigned run = matrix == LAYOUT_D ? 2 : self->run;
    const unsigned group = lane / 4, along = lane % 4 * run + item % run, quarter = item / run;
    if (matrix == LAYOUT_B)
        return (layout_place){along + quarter * 4 * run, group};
    return (layout_place){group + quarter % 2 * 8, along + quarter / 2 * 4 * run};
}

/* AMD's lanes run along m in A, and along n in B and D. Groups of that many lanes share out the
 * other axis, except that WMMA gives both groups the whole of k. */
static layout_place find_amd(const layout *self, layout_matrix matrix, unsigned lane, unsigned item)
{
    const unsigned across = lane % self->n, group = lane / self->n, groups = self->lanes / self->n;
    if (matrix == LAYOUT_D) {
        const unsigned run = self->run;
        return (layout_place){(item / run * groups + group) * run + item % run, across};
    }
    const unsigned k = self->family == LAYOUT_WMMA ? item : group * self->items[matrix] + item;
    return matrix == LAYOUT_A ? (layout_place){across, k} : (layout_place){k, across};
}

layout_place layout_find(const layout *self, layout_matrix matrix, unsigned lane, unsigned item)
{
    return self->family == LAYOUT_MMA ? find_mma(self, matrix, lane, item)
                                      : find_amd(self, matrix, lane, item);
}
