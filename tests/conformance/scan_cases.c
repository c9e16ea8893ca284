#include "tests/conformance/scan_cases.h"

#include "client/check/random.h"
#include "proto/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const ck_type scan_types[] = {CK_F16,       CK_BF16,      CK_F32,  CK_F64, CK_E4M3, CK_E5M2,
                              CK_E4M3_FNUZ, CK_E5M2_FNUZ, CK_BOOL, CK_I8,  CK_U8,   CK_I16,
                              CK_U16,       CK_I32,       CK_U32,  CK_I64, CK_U64};

int64_t drawn_below(int64_t bound)
{
    static uint64_t draws;
    return (int64_t)(random_at(random_at(suite_seed(), 0), draws++) % (uint64_t)bound);
}

static void store_small(const op_array *array, size_t index, int64_t fifth)
{
    number_store(array->data, array->type, index,
                 (double)(array->type == CK_BOOL
                              ? fifth % 2
                              : fifth - (number_is_unsigned(array->type) ? 0 : 2)));
}

void fill_small(const op_array *array)
{
    for (size_t i = 0; i < array->count; i++)
        store_small(array, i, drawn_below(5));
}

void fill_runs(const op_array *array)
{
    for (size_t i = 0; i < array->count;) {
        const int64_t value = drawn_below(5);
        for (int64_t left = drawn_below(drawn_below(300) ? 5 : 9000); left >= 0 && i < array->count;
             left--)
            store_small(array, i++, value);
    }
}

static void with_length(void (*test)(int64_t length, const char *name), int64_t length)
{
    char name[32];
    snprintf(name, sizeof name, "%" PRId64 " elements", length);
    test(length, name);
}

void around_boundaries(void (*test)(int64_t length, const char *name))
{
    static const int last[] = {[SCALE_SMALL] = 13, [SCALE_NORMAL] = 18, [SCALE_LARGE] = 23};
    with_length(test, 0);
    for (int power = 1; power <= last[suite.scale]; power += suite.scale == SCALE_SMALL ? 3 : 1)
        for (int64_t step = power > 18 ? 1 : -1; step <= 1; step++)
            with_length(test, (INT64_C(1) << power) + step);
}

op_tensor drawn_layout(void)
{
    return (op_tensor){.spacing = (spacing)drawn_below(STRIDED),
                       .shift = (int)drawn_below(3),
                       .place = drawn_below(4) ? IN_DEVICE : IN_SHARED};
}

op_tensor drawn_tensor(ck_type type)
{
    op_tensor made = drawn_layout();
    made.type = type;
    made.fill = fill_small;
    made.rank = 1 + (uint32_t)drawn_below(4);
    for (uint32_t i = 0; i < made.rank; i++)
        made.shape[i] = 1 + drawn_below(5);
    made.shape[drawn_below(made.rank)] = 1 + drawn_below(made.rank > 2 ? 150 : 2500);
    return made;
}
