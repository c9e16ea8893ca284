/* One algorithm on one length, timed on ckd and on CUB in turn. Failures end the program. */
#pragma once

#include "tests/bench/primitives/cub.h"

#include <ckclient.h>

typedef struct algorithm {
    const char *name;
    ck_op op;
    ck_type operands[2]; /* lists of one length: floats from 0 up to 1, and any other bits */
    cub_function *peer;
    int first_power, last_power; /* the usual lengths are 2^first, 2^(first + 2) and so on */
    double tolerance;            /* relative; 0 asks for equal bits */
} algorithm;

typedef struct race_times {
    double ckd_us, cub_us; /* medians; the second is 0 without a CUDA device */
    char kernel[192];
} race_times;

/* Finds CUDA's first device, and says whether there is one. */
bool race_open(ck_client *client);

/* Makes operands for lengths of up to `longest`. */
void race_prepare(const algorithm *entry, int64_t longest);

race_times race_run(const algorithm *entry, int64_t length, int trials);
