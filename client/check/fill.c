#include "client/check/check.h"
#include "client/check/random.h"
#include "proto/number.h"

void check_fill(void *data, ck_type type, size_t count, uint64_t seed)
{
    const uint64_t stream = random_at(seed, 0);
    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = random_at(stream, i);
        if (number_is_float(type))
            number_store(data, type, i, (float)(bits >> 40) * 0x1p-23f - 1);
        else
            ((uint8_t *)data)[i] = (uint8_t)bits;
    }
}
