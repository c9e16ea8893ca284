/* The matrix instructions whose operands are in one wave's registers. */
#include "tests/simt/machine/layout.h"
#include "tests/simt/machine/state.h"

enum { MAX_LANES = 64, MAX_ITEMS = 16 };

typedef struct operands {
    const void *inputs[2];
    float *d;
} operands;

/* layout_find()'s answers, as row-major indices. */
static uint16_t indices[SIMT_ATOM_COUNT][3][MAX_LANES][MAX_ITEMS];

__attribute__((constructor)) static void tabulate_layouts(void)
{
    for (size_t atom = 0; atom < SIMT_ATOM_COUNT; atom++) {
        const layout *shape = &layouts[atom];
        for (layout_matrix matrix = LAYOUT_A; matrix <= LAYOUT_D; matrix++)
            for (unsigned i = 0; i < shape->lanes * shape->items[matrix]; i++) {
                const unsigned holder = i % shape->lanes, item = i / shape->lanes;
                const layout_place place = layout_find(shape, matrix, holder, item);
                const unsigned columns = matrix == LAYOUT_A ? shape->k : shape->n;
                indices[atom][matrix][holder][item] =
                    (uint16_t)(place.row * columns + place.column);
            }
    }
}

void multiply_dense(size_t m, size_t n, size_t k, const float *restrict a, const float *restrict b,
                    float *restrict d)
{
    typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
    for (size_t row = 0; row < m; row++)
        for (size_t column = 0; column < n; column += 8) {
            four *out = (four *)&d[row * n + column], low = out[0], high = out[1];
            for (size_t i = 0; i < k; i++) {
                const four *in = (const four *)&b[i * n + column];
                low += a[row * k + i] * in[0];
                high += a[row * k + i] * in[1];
            }
            out[0] = low;
            out[1] = high;
        }
    if (current->launch->wrong_matrix)
        d[0] += 1;
}

static void require_equal_halves(const lane *lanes)
{
    for (size_t i = 0; i < 16; i++) {
        const operands *low = lanes[i].operands, *high = lanes[i + 16].operands;
        for (size_t matrix = LAYOUT_A; matrix <= LAYOUT_B; matrix++)
            if (memcmp(low->inputs[matrix], high->inputs[matrix], 16 * sizeof(uint16_t)) != 0)
                simt_fault("v_wmma needs the same %c in lanes %zu and %zu", "AB"[matrix], i,
                           i + 16);
    }
}

void simt_multiply(simt_atom atom, simt_type type, const void *a, const void *b, float *d)
{
    const layout *shape = &layouts[atom];
    operands mine = {{a, b}, d};
    const lane *lanes = wave_meet(shape->name, &mine);
    if (!lanes)
        return;
    if (shape->family == LAYOUT_WMMA)
        require_equal_halves(lanes);

    float *const dense[] = {current->matrices[0], current->matrices[1], current->matrices[2]};
    for (size_t i = 0; i < shape->lanes; i++) {
        const operands *each = lanes[i].operands;
        for (size_t matrix = LAYOUT_A; matrix <= LAYOUT_B; matrix++)
            for (size_t item = 0; item < shape->items[matrix]; item++)
                dense[matrix][indices[atom][matrix][i][item]] =
                    element_value(type, each->inputs[matrix], item);
        for (size_t item = 0; item < shape->items[LAYOUT_D]; item++)
            dense[LAYOUT_D][indices[atom][LAYOUT_D][i][item]] = each->d[item];
    }
    multiply_dense(shape->m, shape->n, shape->k, dense[LAYOUT_A], dense[LAYOUT_B], dense[LAYOUT_D]);
    for (size_t i = 0; i < shape->lanes; i++) {
        const operands *each = lanes[i].operands;
        for (size_t item = 0; item < shape->items[LAYOUT_D]; item++)
            each->d[item] = dense[LAYOUT_D][indices[atom][LAYOUT_D][i][item]];
    }
}

float simt_dot2(simt_u32 a, simt_u32 b, float c)
{
    const float low = number_from_f16((uint16_t)a) * number_from_f16((uint16_t)b);
    const float high = number_from_f16((uint16_t)(a >> 16)) * number_from_f16((uint16_t)(b >> 16));
    return low + high + c + (float)current->launch->wrong_matrix;
}
