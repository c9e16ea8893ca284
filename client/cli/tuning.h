/* What ckctl tune does with each problem, whether it comes from a shape or from a program. */
#pragma once

#include "client/cli/run_tensors.h"

typedef struct tuning {
    ck_client *client;
    ck_tune_options how;
    uint64_t deadline_ns; /* for all problems; 0 gives each the library's default */
    size_t refused, untuned;
} tuning;

/* Gives the next problem its part of the time that is left. False if there is none. */
bool tuning_allot(tuning *self, size_t problems_left);

/* Prints the outcome, and adds it to `entry`. */
ck_status tuning_tune(tuning *self, const ck_problem *problem, const char *title, json_t *entry,
                      ck_error *err);

/* Reports a failure that need not stop the others. A lost daemon does, and is returned. */
ck_status tuning_refuse(tuning *self, const char *title, json_t *entry, const ck_error *cause);

/* Tunes the problems of a published program, at each combination of `sizes`, and adds an entry for
 * each to `report`. */
ck_status tuning_tune_program(tuning *self, const char *reference, const run_settings *sizes,
                              json_t *report, ck_error *err);
