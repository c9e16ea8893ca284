/* A table of GEMMs, from a CSV file. */
#pragma once

#include "client/cli/form.h"

typedef struct shape_list {
    gemm_form *forms; /* the caller frees them, after a failure too */
    size_t count;
} shape_list;

/* Each row starts from `defaults`. The path "-" is standard input. */
ck_status shapes_read(const char *path, const gemm_form *defaults, shape_list *out, ck_error *err);
