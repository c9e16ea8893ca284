#include "client/check/check.h"
#include "client/check/random.h"
#include "proto/number.h"
#include "proto/spread.h"

typedef struct filling {
    void *data;
    ck_type type;
    uint64_t stream;
} filling;

static void fill_share(void *context, share part)
{
    const filling it = *(const filling *)context;
    for (size_t i = part.first; i < part.end; i++) {
        const uint64_t bits = random_at(it.stream, i);
        if (it.type == CK_F64)
            number_store(it.data, it.type, i, (double)(bits >> 11) * 0x1p-52 - 1);
        else if (number_is_float(it.type))
            number_store(it.data, it.type, i, (double)(bits >> 40) * 0x1p-23 - 1);
        else if (it.type == CK_I32)
            number_store(it.data, it.type, i, (double)(bits >> 43) - 0x1p20);
        else
            number_store_integer(it.data, it.type == CK_I4 ? CK_U8 : it.type, i,
                                 (int64_t)(it.type == CK_BOOL ? bits % 2 : bits));
    }
}

void check_fill(void *data, ck_type type, size_t count, uint64_t seed)
{
    filling it = {data, type, random_at(seed, 0)};
    spread_loop(fill_share, &it, type == CK_I4 ? count / 2 + count % 2 : count, 1);
}
