/* A problem whose requests come from host memory, and return to it, one at a time. */
#pragma once

#include "tests/bench/worker/side.h"

/* Once in a process. `given` stays valid. */
ck_status host_open(const problem *given, ck_error *error);
ck_status host_tune(double seconds, ck_error *error);
ck_status host_loop(double seconds, float *timings, size_t capacity, reply *answer);
ck_status host_check(ck_error *error);
