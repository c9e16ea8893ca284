/* NumPy's .npy files. */
#pragma once

#include <ckclient.h>

typedef struct npy_array {
    ck_tensor view; /* of no buffer; dense, by rows or by columns */
    void *data;     /* the caller frees it */
} npy_array;

/* Whether the format has a name for the type. */
bool npy_has_type(ck_type type);

/* Errors start with the path. */
ck_status npy_read(const char *path, npy_array *out, ck_error *err);

/* The array is by rows, and of a type that the format has. */
ck_status npy_write(const char *path, const npy_array *array, ck_error *err);
