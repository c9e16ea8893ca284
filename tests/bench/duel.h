/* Times many GEMMs on the device, ckd against cuBLASLt, with one lasting worker for each side. */
#pragma once

#include "tests/bench/shapes.h"

enum { OURS, PEER, SIDES };
enum { MAX_CASES = 200 };

/* What one side made of one case. */
typedef struct showing {
    double median, least, most; /* microseconds a launch, over the rounds; 0 if it did not run */
    uint32_t launches;          /* in each round */
    side_status status;
    ck_error failure;
} showing;

typedef struct bout {
    gemm_case of;
    showing sides[SIDES];
    int rounds;
} bout;

typedef struct duel {
    const char *name;
    double seconds; /* that each case's rounds take, unless the fewest rounds take longer */
    size_t count;
    bout bouts[MAX_CASES];
} duel;

/* The one duel, emptied. */
duel *duel_begin(const char *name, double seconds);
void duel_add(duel *contest, gemm_case added);

/* A case that a side refuses or gets wrong is noted in its showing, and the others go on. The duel
 * itself fails only with a worker or the daemon. */
ck_status duel_run(const bench *run, duel *contest, ck_error *err);
