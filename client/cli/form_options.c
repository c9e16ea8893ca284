/* The options that describe a GEMM, from the command line or from a table's cells. */
#include "client/cli/form.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

/* Those that come in threes are for a, b and d. */
enum {
    OPTION_TYPE = 0x300,
    OPTION_LAYOUT = OPTION_TYPE + 3,
    OPTION_PITCH = OPTION_LAYOUT + 3,
    OPTION_STRIDE = OPTION_PITCH + 3,
    OPTION_SCALE = OPTION_STRIDE + 3,
    OPTION_BATCH = OPTION_SCALE + 3,
    OPTION_ALPHA,
    OPTION_BETA,
    OPTION_BIAS,
    OPTION_ACTIVATION,
    OPTION_PRECISION,
    OPTION_SCHEDULE,
    OPTION_SPLITS,
    OPTION_REDUCTION
};

static const struct argp_option option_list[] = {
    {"m", 'm', "M", 0, "Rows of a and d (default: 1024)", 1},
    {"n", 'n', "N", 0, "Columns of b and d (default: 1024)", 1},
    {"k", 'k', "K", 0, "Columns of a, rows of b (default: 1024)", 1},
    {"batch", OPTION_BATCH, "N", 0, "Matrices in a strided batch", 1},
    {"type", OPTION_TYPE, "TYPE", 0,
     "Of a and b: f16 (default), bf16, f32, f64, i8, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz; or i4, for "
     "weights beside an f16 a",
     2},
    {"b-type", OPTION_TYPE + 1, "TYPE", 0, "Of b, if that differs", 2},
    {"d-type", OPTION_TYPE + 2, "TYPE", 0, "Of d (default: a's; bf16 for fp8, i32 for i8)", 2},
    {"precision", OPTION_PRECISION, "NAME", 0, "For f32: full (default), tf32 or split", 2},
    {"a-scale", OPTION_SCALE, "BLOCK", 0,
     "What shares a scale: none (default), tensor, row, column, or a block such as 1x128", 2},
    {"b-scale", OPTION_SCALE + 1, "BLOCK", 0, "The same for b; 128x1 is groups along k", 2},
    {"a-layout", OPTION_LAYOUT, "LAYOUT", 0, "row (default) or column: which is contiguous", 3},
    {"b-layout", OPTION_LAYOUT + 1, "LAYOUT", 0, "The same for b (default for i4: column)", 3},
    {"d-layout", OPTION_LAYOUT + 2, "LAYOUT", 0, "The same for c and d", 3},
    {"lda", OPTION_PITCH, "N", 0, "Elements between a's rows or columns (default: dense)", 3},
    {"ldb", OPTION_PITCH + 1, "N", 0, "The same for b", 3},
    {"ldd", OPTION_PITCH + 2, "N", 0, "The same for c and d", 3},
    {"stride-a", OPTION_STRIDE, "N", 0, "Elements between a's matrices; 0 shares one", 3},
    {"stride-b", OPTION_STRIDE + 1, "N", 0, "The same for b", 3},
    {"stride-d", OPTION_STRIDE + 2, "N", 0, "The same for c and d", 3},
    {"alpha", OPTION_ALPHA, "X", 0, "Multiplies a b (default: 1)", 4},
    {"beta", OPTION_BETA, "X", 0, "Multiplies c (default: 0, and no c)", 4},
    {"bias", OPTION_BIAS, NULL, 0, "Add a bias to each row", 4},
    {"activation", OPTION_ACTIVATION, "NAME", 0,
     "none (default), relu, gelu, gelu_tanh, silu, sigmoid or tanh", 4},
    {"schedule", OPTION_SCHEDULE, "NAME", 0,
     "auto (default), data-parallel, persistent, split-k or stream-k", 5},
    {"splits", OPTION_SPLITS, "N", 0, "The most parts for split-k (default: chosen)", 5},
    {"reduction", OPTION_REDUCTION, "NAME", 0, "ordered (default) or atomic", 5},
    {0},
};

int form_option_key(const char *name)
{
    for (const struct argp_option *option = option_list; option->name; option++) {
        size_t i = 0;
        while (name[i] &&
               option->name[i] == (name[i] == '_' ? '-' : tolower((unsigned char)name[i])))
            i++;
        if (!name[i] && !option->name[i])
            return option->key;
    }
    return 0;
}

ck_status form_read_type(const char *option, const char *text, ck_type *out, ck_error *err)
{
    static const char *const names[] = {
        "f16", "bf16", "f32",  "f64",  "e4m3", "e5m2", "e4m3_fnuz", "e5m2_fnuz", "i8",    "i4",
        "i32", "fp16", "fp32", "fp64", "fp8",  "bf8",  "int8",      "int4",      "int32", NULL};
    static const ck_type types[] = {
        CK_F16, CK_BF16, CK_F32, CK_F64, CK_E4M3, CK_E5M2, CK_E4M3_FNUZ, CK_E5M2_FNUZ, CK_I8, CK_I4,
        CK_I32, CK_F16,  CK_F32, CK_F64, CK_E4M3, CK_E5M2, CK_I8,        CK_I4,        CK_I32};
    unsigned index = 0;
    CK_TRY(cli_read_choice(option, text, names, &index, err));
    *out = types[index];
    return CK_OK;
}

static ck_status read_block(const char *option, const char *text, int64_t block[2], ck_error *err)
{
    static const char *const names[] = {"none", "tensor", "row", "column", NULL};
    static const int64_t blocks[][2] = {
        {0, 0}, {FORM_WHOLE, FORM_WHOLE}, {1, FORM_WHOLE}, {FORM_WHOLE, 1}};
    unsigned index = 0;
    if (cli_read_choice(option, text, names, &index, NULL) == CK_OK) {
        memcpy(block, blocks[index], sizeof blocks[index]);
        return CK_OK;
    }
    char *rest;
    block[0] = strtoll(text, &rest, 10);
    if (block[0] > 0 && *rest == 'x' &&
        cli_read_number(option, rest + 1, 1, INT64_MAX, &block[1], NULL) == CK_OK)
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID,
                   "%s takes none, tensor, row, column or a block such as 128x1, not \"%s\"",
                   option, text);
}

static ck_status read_real(const char *option, const char *text, double *out, ck_error *err)
{
    char *end;
    *out = strtod(text, &end);
    if (end == text || *end || !isfinite(*out))
        return ck_fail(err, CK_ERR_INVALID, "%s takes a number, not \"%s\"", option, text);
    return CK_OK;
}

static ck_status set_matrix(gemm_form *form, int key, const char *option, const char *text,
                            ck_error *err)
{
    static const char *const layouts[] = {"row", "column", NULL};
    const int which = (key - OPTION_TYPE) % 3;
    form_matrix *matrix = which == 0 ? &form->a : which == 1 ? &form->b : &form->d;
    unsigned index = 0;
    switch (key - which) {
    case OPTION_TYPE:
        return form_read_type(option, text, &matrix->type, err);
    case OPTION_LAYOUT:
        CK_TRY(cli_read_choice(option, text, layouts, &index, err));
        matrix->layout = index ? FORM_BY_COLUMNS : FORM_BY_ROWS;
        return CK_OK;
    case OPTION_PITCH:
        return cli_read_number(option, text, 1, INT64_MAX, &matrix->pitch, err);
    case OPTION_STRIDE:
        matrix->has_batch_stride = true;
        return cli_read_number(option, text, 0, INT64_MAX, &matrix->batch_stride, err);
    default:
        return read_block(option, text, matrix->block, err);
    }
}

static ck_status set_whole(gemm_form *form, int key, const char *option, const char *text,
                           ck_error *err)
{
    static const char *const activations[] = {"none", "relu",    "gelu", "gelu_tanh",
                                              "silu", "sigmoid", "tanh", NULL};
    static const char *const precisions[] = {"full", "tf32", "split", NULL};
    static const char *const schedules[] = {"auto",    "data-parallel", "persistent",
                                            "split-k", "stream-k",      NULL};
    static const char *const reductions[] = {"ordered", "atomic", NULL};
    int64_t splits = 0;
    switch (key) {
    case OPTION_BATCH:
        return cli_read_number(option, text, 1, INT64_MAX, &form->batch, err);
    case OPTION_ALPHA:
        return read_real(option, text, &form->alpha, err);
    case OPTION_BETA:
        return read_real(option, text, &form->beta, err);
    case OPTION_BIAS:
        return cli_read_flag(option, text ? text : "1", &form->bias, err);
    case OPTION_ACTIVATION:
        return cli_read_choice(option, text, activations, &form->activation, err);
    case OPTION_PRECISION:
        return cli_read_choice(option, text, precisions, &form->precision, err);
    case OPTION_SCHEDULE:
        return cli_read_choice(option, text, schedules, &form->schedule, err);
    case OPTION_REDUCTION:
        return cli_read_choice(option, text, reductions, &form->reduction, err);
    case OPTION_SPLITS:
        CK_TRY(cli_read_number(option, text, 0, INT32_MAX, &splits, err));
        form->splits = (uint32_t)splits;
        return CK_OK;
    default:
        form->sized = true;
        return cli_read_number(option, text, 0, INT64_MAX,
                               key == 'm'   ? &form->m
                               : key == 'n' ? &form->n
                                            : &form->k,
                               err);
    }
}

static const struct argp_option *find_option(int key)
{
    for (const struct argp_option *option = option_list; option->name; option++)
        if (option->key == key)
            return option;
    return NULL;
}

ck_status form_set(gemm_form *form, int key, const char *text, ck_error *err)
{
    const struct argp_option *known = find_option(key);
    if (!known)
        return ck_fail(err, CK_ERR_INVALID, "there is no option %d", key);
    form->is_given = true;
    char option[32];
    snprintf(option, sizeof option, "%s%s", known->name[1] ? "--" : "-", known->name);
    return key >= OPTION_TYPE && key < OPTION_BATCH ? set_matrix(form, key, option, text, err)
                                                    : set_whole(form, key, option, text, err);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    ck_error err;
    if (!find_option(key))
        return ARGP_ERR_UNKNOWN;
    if (form_set(state->input, key, text, &err) != CK_OK)
        argp_error(state, "%s", err.message);
    return 0;
}

static const struct argp parser = {.options = option_list, .parser = parse};
const struct argp_child form_options[] = {
    {&parser, 0, "The GEMM:", 10}, {&cli_common_parser, 0, "Common options:", -2}, {0}};
