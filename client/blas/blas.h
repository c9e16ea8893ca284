/* The Fortran BLAS routines that libckblas replaces. */
#pragma once

#include <ckclient.h>

CK_API void sgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
                   const float *alpha, const float *a, const int *lda, const float *b,
                   const int *ldb, const float *beta, float *c, const int *ldc);
CK_API void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
                   const double *alpha, const double *a, const int *lda, const double *b,
                   const int *ldb, const double *beta, double *c, const int *ldc);

/* Reports a bad argument and exits. A program may define its own, which may return. */
CK_API void xerbla_(const char *routine, const int *position, size_t routine_length);
