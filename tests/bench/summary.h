/* Reports a duel. */
#pragma once

#include "tests/bench/duel.h"

/* Rows of the table. */
enum {
    EACH_CASE = 1,
    MEAN = 2,        /* geometric */
    WORST_CASES = 4, /* five of them */
};

/* Runs the duel, writes every case to the JSON, even if the duel broke off, and adds `rows`. Only
 * cases that both sides got right count towards the mean and the worst. */
ck_status summary_of_duel(const bench *run, duel *contest, unsigned rows, ck_error *err);
