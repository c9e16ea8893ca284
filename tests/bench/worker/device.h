/* Problems whose operands stay on the device. Every launch takes fresh ones from the pools. */
#pragma once

#include "tests/bench/worker/side.h"

/* `given` stays valid until the next call. */
ck_status device_open(const problem *given, ck_error *error);
ck_status device_tune(double seconds, ck_error *error);
ck_status device_queue(const request *asked, float *microseconds, ck_error *error);

/* Judges some rows of the latest queue's last result. */
ck_status device_check(double *relative_error, ck_error *error);
