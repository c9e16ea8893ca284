/* BLAS has no way to return a failure, so any but a bad argument ends the process. */
#include "client/blas/blas.h"

#include "proto/error.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>

static ck_client *client;
static ck_error connect_error;

static void connect_once(void)
{
    (void)ck_connect(NULL, &client, &connect_error);
}

static ck_client *shared_client(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, connect_once);
    if (!client)
        errx(EXIT_FAILURE, "libckblas: %s", connect_error.message);
    return client;
}

/* Any other letter gives a value that ck_xgemm() refuses. */
static ck_transpose transpose_of(char letter)
{
    return letter == 'N' || letter == 'n'   ? CK_NO_TRANSPOSE
           : letter == 'T' || letter == 't' ? CK_TRANSPOSE
           : letter == 'C' || letter == 'c' ? CK_CONJUGATE_TRANSPOSE
                                            : (ck_transpose)0;
}

static void report(const char *routine, const ck_error *failure)
{
    static const char *const arguments[] = {"transa ", "transb ", "m ",   "n ", "k ",
                                            "alpha ",  "a ",      "lda ", "b ", "ldb ",
                                            "beta ",   "c ",      "ldc "};
    for (size_t i = 0; failure->status == CK_ERR_INVALID && i < CK_COUNTOF(arguments); i++) {
        if (strncmp(failure->message, arguments[i], strlen(arguments[i])) == 0) {
            xerbla_(routine, &(int){(int)i + 1}, strlen(routine));
            return;
        }
    }
    errx(EXIT_FAILURE, "libckblas: %sfailed: %s", routine, failure->message);
}

void sgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const float *alpha, const float *a, const int *lda, const float *b, const int *ldb,
            const float *beta, float *c, const int *ldc)
{
    ck_error failure;
    if (ck_sgemm(shared_client(), CK_COLUMN_MAJOR, transpose_of(*transa), transpose_of(*transb), *m,
                 *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc, &failure) != CK_OK)
        report("SGEMM ", &failure);
}

void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc)
{
    ck_error failure;
    if (ck_dgemm(shared_client(), CK_COLUMN_MAJOR, transpose_of(*transa), transpose_of(*transb), *m,
                 *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc, &failure) != CK_OK)
        report("DGEMM ", &failure);
}
