/* In a file of its own, so that the compiler cannot assume that it is the one that gets called. */
#include "client/blas/blas.h"

#include <stdio.h>
#include <stdlib.h>

void xerbla_(const char *routine, const int *position, size_t routine_length)
{
    size_t length = strnlen(routine, routine_length);
    while (length > 0 && routine[length - 1] == ' ')
        length--;
    fprintf(stderr, " ** On entry to %.*s parameter number %2d had an illegal value\n", (int)length,
            routine, *position);
    exit(EXIT_FAILURE);
}
