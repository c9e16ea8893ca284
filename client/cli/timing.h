/* What the commands that time one op share: their options, and their report. */
#pragma once

#include "client/cli/trial.h"

typedef struct timing_options {
    trial_spec spec;
    int64_t warm_up;
    int64_t repeats; /* 0 fills a quarter of a second */
    bool b_memory_given;
} timing_options;

/* These options, whose input is a timing_options, and then the common ones. */
extern const struct argp_child timing_children[];

/* Exits with a message if `text` names no type. */
ck_type timing_type(const struct argp_state *state, const char *text);

ck_status timing_measure(ck_client *client, const timing_options *options, trial_result *result,
                         ck_error *err);

/* Ends the line that describes the op, and adds the figures and the verdict. */
void timing_print(const trial_spec *spec, const trial_result *result);

/* The rest of a command for any op but a GEMM, whose result it fills in. It releases `fields`,
 * which describe the op in JSON, and returns the exit status. */
int timing_command(timing_options *options, trial_op *op, json_t *fields);
