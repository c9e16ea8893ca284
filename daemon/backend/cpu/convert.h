/* Moves a strided line of floating-point elements to and from dense floats. */
#pragma once

#include <ckclient.h>

/* `stride` is in elements. */
void convert_load(float *to, const void *from, ck_type type, int64_t stride, int64_t count);
void convert_store(void *to, ck_type type, int64_t stride, const float *from, int64_t count);
