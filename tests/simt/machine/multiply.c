/* The matrix instructions whose operands are in one wave's registers. */
#include "tests/simt/machine/layout.h"
#include "tests/simt/machine/state.h"

enum { MAX_LANES = 64, MAX_ITEMS = 16 };

typedef struct operands {
    const void *inputs[2];
    void *d;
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
            four *out = (four *)&d[row * n + column], low = {0}, high = {0};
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

static void require_equal_halves(simt_type type, const lane *lanes)
{
    for (size_t i = 0; i < 16; i++) {
        const operands *low = lanes[i].operands, *high = lanes[i + 16].operands;
        for (size_t matrix = LAYOUT_A; matrix <= LAYOUT_B; matrix++)
            if (memcmp(low->inputs[matrix], high->inputs[matrix], 16 * element_bytes(type)) != 0)
                simt_fault("v_wmma needs the same %c in lanes %zu and %zu", "AB"[matrix], i,
                           i + 16);
    }
}

static void multiply_doubles(simt_atom atom, const lane *lanes)
{
    const layout *shape = &layouts[atom];
    double dense[2][MAX_LANES * MAX_ITEMS];
    for (size_t i = 0; i < shape->lanes; i++) {
        const operands *each = lanes[i].operands;
        for (size_t matrix = LAYOUT_A; matrix <= LAYOUT_B; matrix++)
            for (size_t item = 0; item < shape->items[matrix]; item++)
                dense[matrix][indices[atom][matrix][i][item]] =
                    ((const double *)each->inputs[matrix])[item];
    }
    for (size_t i = 0; i < shape->lanes; i++) {
        double *sums = ((const operands *)lanes[i].operands)->d;
        for (size_t item = 0; item < shape->items[LAYOUT_D]; item++) {
            const unsigned index = indices[atom][LAYOUT_D][i][item];
            const size_t row = index / shape->n, column = index % shape->n;
            for (size_t k = 0; k < shape->k; k++)
                sums[item] +=
                    dense[LAYOUT_A][row * shape->k + k] * dense[LAYOUT_B][k * shape->n + column];
            sums[item] += index == 0 && current->launch->wrong_matrix;
        }
    }
}

static void multiply_floats(simt_atom atom, simt_type type, const lane *lanes)
{
    const layout *shape = &layouts[atom];
    float *const dense[] = {current->matrices[0], current->matrices[1], current->matrices[2]};
    for (size_t i = 0; i < shape->lanes; i++) {
        const operands *each = lanes[i].operands;
        for (size_t matrix = LAYOUT_A; matrix <= LAYOUT_B; matrix++)
            for (size_t item = 0; item < shape->items[matrix]; item++)
                dense[matrix][indices[atom][matrix][i][item]] =
                    element_value(type, each->inputs[matrix], item);
    }
    multiply_dense(shape->m, shape->n, shape->k, dense[LAYOUT_A], dense[LAYOUT_B], dense[LAYOUT_D]);
    for (size_t i = 0; i < shape->lanes; i++) {
        const operands *each = lanes[i].operands;
        for (size_t item = 0; item < shape->items[LAYOUT_D]; item++)
            accumulate(type, each->d, item, dense[LAYOUT_D][indices[atom][LAYOUT_D][i][item]]);
    }
}

void simt_multiply(simt_atom atom, simt_type type, const void *a, const void *b, void *d)
{
    operands mine = {{a, b}, d};
    const lane *lanes = wave_meet(layouts[atom].name, &mine);
    if (!lanes)
        return;
    if (layouts[atom].family == LAYOUT_WMMA)
        require_equal_halves(type, lanes);
    if (type == SIMT_F64)
        multiply_doubles(atom, lanes);
    else
        multiply_floats(atom, type, lanes);
}

int simt_dot4(simt_u32 a, simt_u32 b, int c)
{
    uint32_t sum = (uint32_t)c + current->launch->wrong_matrix;
    for (int shift = 0; shift < 32; shift += 8)
        sum += (uint32_t)((int8_t)(a >> shift) * (int8_t)(b >> shift));
    return (int)sum;
}

float simt_dot2(simt_u32 a, simt_u32 b, float c)
{
    const float low = number_from_f16((uint16_t)a) * number_from_f16((uint16_t)b);
    const float high = number_from_f16((uint16_t)(a >> 16)) * number_from_f16((uint16_t)(b >> 16));
    return low + high + c + (float)current->launch->wrong_matrix;
}
