/* CUB's device-wide algorithms, for C. Each queues its kernels on the default stream. */
#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HISTOGRAM_BINS 256

/* Tensors are in the order of ckd's op. With no scratch memory, a call only says how much it needs.
 */
typedef struct cub_call {
    void *operands[2], *results[2];
    int count;
    void *scratch;
    size_t scratch_bytes;
} cub_call;

typedef cudaError_t cub_function(cub_call *call);

cub_function cub_sum, cub_inclusive_sum, cub_select, cub_histogram_f32, cub_histogram_u8;
cub_function cub_sort_keys, cub_sort_floats, cub_sort_pairs;

#ifdef __cplusplus
}
#endif
