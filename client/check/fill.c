#include "client/check/check.h"
#include "client/check/random.h"
#include "proto/number.h"

void check_fill(void *data, ck_type type, size_t count, uint64_t seed)
{
    const uint64_t stream = random_at(seed, 0);
    for (size_t i = 0; i < (type == CK_I4 ? count / 2 + count % 2 : count); i++) {
        const uint64_t bits = random_at(stream, i);
        if (type == CK_F64)
            number_store(data, type, i, (double)(bits >> 11) * 0x1p-52 - 1);
        else if (number_is_float(type))
            number_store(data, type, i, (double)(bits >> 40) * 0x1p-23 - 1);
        else if (type == CK_I32)
            number_store(data, type, i, (double)(bits >> 43) - 0x1p20);
        else
            ((uint8_t *)data)[i] = (uint8_t)bits;
    }
}
