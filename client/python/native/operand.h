/* A NumPy array or a Tensor, as a ck_tensor. An array that the daemon cannot reach is staged: it
 * has a place in a shared buffer, to or from which it is copied. */
#pragma once

#include "client/python/native/staging.h"

/* The offset in the view of a builder's value, whose buffer is its number. */
#define OPERAND_OF_BUILDER UINT64_MAX

typedef struct operand {
    ck_tensor tensor;
    PyObject *object;
    Py_buffer host; /* host.obj is NULL for a Tensor */
    bool is_result;
    bool is_updated; /* an input that the run also writes */

    bool staged;
    bool dense; /* its bytes lie in the array as they do when staged */
    uint64_t staged_bytes;
    uint8_t order[CK_MAX_RANK]; /* the axes, outermost first */
} operand;

static inline bool operand_is_written(const operand *self)
{
    return self->is_result || self->is_updated;
}

bool operand_init(void);
bool operand_check_rank(Py_ssize_t rank, const char *name);

/* Sets the tensor's type and shape. Closing is harmless after a failure. */
bool operand_open(operand *self, PyObject *object, const char *name, bool is_result);
void operand_close(operand *self);

/* Opens `out`, which must have the shape of `result`, or else a new array like `result`. */
bool operand_open_result(operand *self, PyObject *out, const ck_tensor *result);

/* Completes the tensor, but for a staged one's buffer. That gets an offset from *staged_bytes,
 * which grows. */
void operand_place(operand *self, ck_client *client, uint64_t *staged_bytes);

/* Copies a staged operand to its place, or back from it. Needs no GIL. */
ck_status operand_move(const operand *self, ck_client *client, const staging *through, bool back,
                       ck_error *err);
