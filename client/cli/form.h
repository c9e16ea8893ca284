/* A GEMM's sizes, types and layouts, as the gemm, tune and kernel commands all take them. */
#pragma once

#include "client/cli/cli.h"

enum { FORM_A, FORM_B, FORM_C, FORM_BIAS, FORM_A_SCALE, FORM_B_SCALE, FORM_D, FORM_OPERANDS };

typedef enum form_layout { FORM_USUAL, FORM_BY_ROWS, FORM_BY_COLUMNS } form_layout;

#define FORM_WHOLE INT64_MAX /* a block as long as its axis */

/* Zeros ask for the defaults. */
typedef struct form_matrix {
    ck_type type;
    form_layout layout;
    int64_t pitch;
    bool has_batch_stride;
    int64_t batch_stride;
    int64_t block[2]; /* of its scales, if it has any */
} form_matrix;

typedef struct gemm_form {
    int64_t m, n, k;
    int64_t batch;       /* 0 for plain matrices */
    form_matrix a, b, d; /* c lies as d does */
    double alpha, beta;
    bool bias;
    ck_activation activation;
    ck_precision precision;
    ck_schedule schedule;
    ck_reduction reduction;
    uint32_t splits;
    bool sized;    /* the user has given m, n or k */
    bool is_given; /* or any of these options */
} gemm_form;

#define FORM_DEFAULTS                                                                              \
    {                                                                                              \
        .m = 1024, .n = 1024, .k = 1024, .a.type = CK_F16, .alpha = 1                              \
    }

/* The form's options, whose input is a gemm_form, and then the common ones. */
extern const struct argp_child form_options[];

/* The key of the option with this name, which may have `_` for `-`; or 0. */
int form_option_key(const char *name);
ck_status form_set(gemm_form *form, int key, const char *text, ck_error *err);

ck_status form_read_type(const char *option, const char *text, ck_type *out, ck_error *err);

/* Without buffers. An absent tensor has rank 0. */
typedef struct form_tensors {
    ck_tensor items[FORM_OPERANDS];
    uint64_t bytes[FORM_OPERANDS]; /* from the first element to the last */
} form_tensors;

ck_status form_lay_out(const gemm_form *form, form_tensors *out, ck_error *err);

/* It points into `tensors`. */
ck_gemm_desc form_describe(const gemm_form *form, const ck_tensor tensors[FORM_OPERANDS]);

ck_status form_create_problem(const gemm_form *form, ck_problem **out, ck_error *err);

/* "f16", or "f16 x i4 -> f32" where the types differ. */
cli_text form_types(const gemm_form *form);

/* An object with the sizes and types. */
json_t *form_json(const gemm_form *form);
