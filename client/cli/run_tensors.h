/* The tensors of `ckctl run`: from files or zeros, and back to files. */
#pragma once

#include "client/cli/model.h"
#include "proto/ring.h"

/* NAME=VALUE, as it was typed. */
typedef struct run_setting {
    const char *name, *value;
} run_setting;

typedef struct run_settings {
    run_setting items[RING_MAX_TENSORS];
    size_t count;
} run_settings;

typedef struct run_options {
    const char *target;
    run_settings inputs, outputs, sizes;
    model_options model;
    ck_memory memory;
    bool plan; /* an input that has no file is then zeros */
} run_options;

/* Exits with a message if the text is not NAME=VALUE. */
void run_settings_add(const struct argp_state *state, const char *option, char *text,
                      run_settings *to);

ck_status run_find_size(const ck_signature *signature, const char *name, size_t *out,
                        ck_error *err);

/* Creates the inputs and then the outputs. They last as long as the client. */
ck_status run_tensors_create(ck_client *client, ck_program program, const ck_signature *signature,
                             const run_options *options, ck_tensor *tensors, ck_error *err);

/* The same, of zeros in shared memory, with a value for each of the signature's sizes. */
ck_status run_tensors_create_zeros(ck_client *client, ck_program program,
                                   const ck_signature *signature, const int64_t *sizes,
                                   ck_tensor *tensors, ck_error *err);

/* Writes the files that were asked for, and adds an entry for each result to `report`. */
ck_status run_tensors_deliver(ck_client *client, const ck_signature *signature,
                              const run_options *options, const ck_tensor *tensors, json_t *report,
                              ck_error *err);
