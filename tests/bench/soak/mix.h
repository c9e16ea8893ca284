/* One client of the soak: a mix of small requests, each checked against plain loops. */
#pragma once

#include <ckclient.h>

#include <stdatomic.h>

/* In memory that all the clients share. */
typedef struct mix_score {
    _Atomic int64_t unclaimed; /* requests */
    _Atomic uint64_t checked, wrong;
} mix_score;

/* Makes requests until none is unclaimed. It prints wrong results, and returns other failures. */
ck_status mix_run(const char *socket, uint64_t seed, mix_score *score, ck_error *err);
