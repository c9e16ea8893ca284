/* One op on made-up data, timed and checked. */
#pragma once

#include "client/cli/trial_op.h"

typedef enum trial_memory { TRIAL_DEVICE, TRIAL_SHARED, TRIAL_CONSTANT } trial_memory;

typedef enum trial_data { TRIAL_RANDOM, TRIAL_INTEGERS, TRIAL_ZEROS, TRIAL_ONES } trial_data;
typedef enum trial_judge { TRIAL_UNCHECKED, TRIAL_ON_CPU, TRIAL_ON_GPU } trial_judge;

/* A GEMM, or with `copy` set, a copy of a [m, k] to d [m, n], where n is k, or else `op`. */
typedef struct trial_spec {
    gemm_form form;
    bool copy;
    const trial_op *op;
    trial_data data;
    trial_memory memory;   /* of all but these: */
    trial_memory b_memory; /* of the weights, their scales and the bias */
    /* Runs take turns over enough copies of the device's operands to fill this many bytes. */
    uint64_t rotate_bytes;
    trial_judge verify;
} trial_spec;

typedef struct trial_result {
    int64_t repeats;
    double ms, tflops, gbps; /* of one run */
    char device[128], kernel[256];
    bool compiling;
    check_report report; /* all zeros unless verified */
    ck_error fault;      /* says what is wrong, if report.wrong is not 0 */
} trial_result;

typedef struct trial trial;

/* End with trial_free(), even after a failure. */
ck_status trial_create(ck_client *client, const trial_spec *spec, trial **out, ck_error *err);
void trial_free(trial *self);

/* Runs until the daemon's faster kernels have arrived. *repeats is how many fill `seconds`. */
ck_status trial_warm_up(trial *self, double seconds, int64_t *repeats, ck_error *err);

/* Submits the runs ahead, and waits for them. */
ck_status trial_run(trial *self, int64_t count, double *seconds_each, ck_error *err);

/* Submits all the runs ahead, times them, and checks the last. A wrong result is no failure. */
ck_status trial_measure(trial *self, int64_t repeats, trial_result *out, ck_error *err);

/* What was measured; and for a GEMM or a copy, that with a description. */
json_t *trial_figures(const trial_spec *spec, const trial_result *result);
json_t *trial_json(const trial_spec *spec, const trial_result *result);
