/* ONNX files, for ckctl run and ckctl publish. */
#pragma once

#include "client/cli/cli.h"

#define MODEL_MAX_AXES 32

typedef struct model_options {
    ck_type float_type;
    ck_onnx_axis axes[MODEL_MAX_AXES];
    size_t axis_count;
} model_options;

/* A child parser, whose input is a model_options. */
extern const struct argp model_parser;

/* Otherwise it is a published program's name. */
bool model_is_file(const char *target);

/* *conversion is NULL unless it was converted. The caller releases it. */
ck_status model_load(ck_client *client, const char *path, const model_options *options,
                     ck_program *out, json_t **conversion, ck_error *err);

/* Adds the error of each of a finished run's outputs, from a run of the unconverted model. */
ck_status model_measure(ck_client *client, const char *path, const model_options *options,
                        const ck_signature *signature, const ck_tensor *tensors, json_t *conversion,
                        ck_error *err);

void model_print_conversion(json_t *conversion);
