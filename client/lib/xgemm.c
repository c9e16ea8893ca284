/* BLAS's GEMM on host pointers, in terms of the public calls. */
#include "client/lib/arena.h"
#include "client/lib/client.h"
#include "proto/ir/tensor.h"

#include <inttypes.h>
#include <sys/param.h>

/* op(a), op(b) or c, as the caller stores it. */
typedef struct matrix {
    const char *name;
    void *data;
    int64_t rows, columns, leading;
    bool by_columns; /* its columns are contiguous */

    ck_tensor stored; /* with its contiguous axis last */
    bool staged;      /* in a buffer of its own */
} matrix;

static ck_status check_transpose(ck_transpose value, const char *name, ck_error *err)
{
    if (value != CK_NO_TRANSPOSE && value != CK_TRANSPOSE && value != CK_CONJUGATE_TRANSPOSE)
        return ck_fail(err, CK_ERR_INVALID, "%s is %d, which is no ck_transpose", name, (int)value);
    return CK_OK;
}

static ck_status check_size(int64_t value, const char *name, ck_error *err)
{
    if (value < 0)
        return ck_fail(err, CK_ERR_INVALID, "%s is %" PRId64 "; it cannot be negative", name,
                       value);
    return CK_OK;
}

static ck_status check_leading(const matrix *self, ck_error *err)
{
    const int64_t least = MAX(self->by_columns ? self->rows : self->columns, 1);
    if (self->leading < least)
        return ck_fail(err, CK_ERR_INVALID, "ld%s is %" PRId64 "; it must be at least %" PRId64,
                       self->name, self->leading, least);
    return CK_OK;
}

static ck_status move(ck_client *client, const matrix *self, bool inward, ck_error *err)
{
    const int64_t element = (int64_t)ck_type_size(self->stored.type);
    const int64_t strides[] = {self->stored.shape[0] > 1 ? self->leading * element : 0, element};
    return inward ? ck_tensor_write(client, &self->stored, self->data, strides, err)
                  : ck_tensor_read(client, &self->stored, self->data, strides, err);
}

/* Uses the matrix where it lies if that is a shared buffer, and otherwise makes room for it. */
static ck_status place(ck_client *client, matrix *self, ck_type type, bool read, ck_error *err)
{
    const int64_t shape[] = {self->by_columns ? self->columns : self->rows,
                             self->by_columns ? self->rows : self->columns};
    ck_tensor *stored = &self->stored;
    *stored = (ck_tensor){0, 0, type, 2, {shape[0], shape[1]}, {self->leading, 1}};
    uint64_t extent;
    CK_TRY(tensor_check(stored, self->name, UINT64_MAX, &extent, err));
    if (extent && !self->data)
        return ck_fail(err, CK_ERR_INVALID, "%s is NULL", self->name);
    stored->buffer = ck_buffer_at(client, self->data, &stored->offset);
    if (stored->buffer && stored->offset % ck_type_size(type) == 0)
        return CK_OK;

    /* Pinning a large shared buffer takes longer than passing its bytes through a small one. */
    const bool large = tensor_elements(2, shape) * ck_type_size(type) > ARENA_LARGEST_POOLED_BLOCK;
    CK_TRY(ck_tensor_create(client, large ? CK_DEVICE : CK_SHARED, type, 2, shape, stored, err));
    self->staged = true;
    return read ? move(client, self, true, err) : CK_OK;
}

enum { A, B, C, MATRICES };

static ck_status multiply(ck_client *client, ck_type type, double alpha, double beta,
                          matrix *matrices, ck_error *err)
{
    ck_tensor views[MATRICES];
    for (int i = A; i <= C; i++) {
        matrix *each = &matrices[i];
        CK_TRY(place(client, each, type, i != C || beta != 0, err));
        views[i] = each->by_columns ? ck_tensor_transposed(&each->stored) : each->stored;
    }
    ck_gemm_desc desc = ck_gemm_of(&views[A], &views[B], &views[C]);
    if (matrices[C].by_columns) { /* the transposed product writes whole rows */
        desc.a = &views[B];
        desc.b = &views[A];
        for (int i = A; i <= C; i++)
            views[i] = ck_tensor_transposed(&views[i]);
    }
    desc.c = desc.d;
    desc.alpha = alpha;
    desc.beta = beta;
    CK_TRY(ck_gemm(client, &desc, err));
    return matrices[C].staged ? move(client, &matrices[C], false, err) : CK_OK;
}

ck_status ck_xgemm(ck_client *client, ck_type type, ck_order order, ck_transpose transa,
                   ck_transpose transb, int64_t m, int64_t n, int64_t k, double alpha,
                   const void *a, int64_t lda, const void *b, int64_t ldb, double beta, void *c,
                   int64_t ldc, ck_error *err)
{
    CLIENT_REQUIRE(client, err);
    if (type != CK_F32 && type != CK_F64)
        return ck_fail(err, CK_ERR_INVALID, "type is %s; it must be f32 or f64",
                       ck_type_name(type));
    if (order != CK_ROW_MAJOR && order != CK_COLUMN_MAJOR)
        return ck_fail(err, CK_ERR_INVALID, "order is %d, which is no ck_order", (int)order);
    CK_TRY(check_transpose(transa, "transa", err));
    CK_TRY(check_transpose(transb, "transb", err));
    CK_TRY(check_size(m, "m", err));
    CK_TRY(check_size(n, "n", err));
    CK_TRY(check_size(k, "k", err));
    const bool by_columns = order == CK_COLUMN_MAJOR;
    matrix matrices[MATRICES] = {
        {"a", (void *)a, m, k, lda, by_columns == (transa == CK_NO_TRANSPOSE)},
        {"b", (void *)b, k, n, ldb, by_columns == (transb == CK_NO_TRANSPOSE)},
        {"c", c, m, n, ldc, by_columns},
    };
    for (int i = A; i <= C; i++)
        CK_TRY(check_leading(&matrices[i], err));

    const bool only_scales = alpha == 0 || k == 0;
    if (m == 0 || n == 0 || (only_scales && beta == 1))
        return CK_OK;
    if (only_scales)
        matrices[A].columns = matrices[B].rows = 0;
    const ck_status status = multiply(client, type, only_scales ? 1 : alpha, beta, matrices, err);
    for (int i = A; i <= C; i++)
        if (matrices[i].staged)
            ck_buffer_free(client, matrices[i].stored.buffer, NULL);
    return status;
}
