#include "tests/bench/primitives/cub.h"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

template <class T> static const T *operand(const cub_call *call, int index = 0)
{
    return static_cast<const T *>(call->operands[index]);
}

template <class T> static T *result(const cub_call *call, int index = 0)
{
    return static_cast<T *>(call->results[index]);
}

cudaError_t cub_sum(cub_call *call)
{
    return cub::DeviceReduce::Sum(call->scratch, call->scratch_bytes, operand<float>(call),
                                  result<float>(call), call->count);
}

cudaError_t cub_inclusive_sum(cub_call *call)
{
    return cub::DeviceScan::InclusiveSum(call->scratch, call->scratch_bytes, operand<float>(call),
                                         result<float>(call), call->count);
}

cudaError_t cub_select(cub_call *call)
{
    return cub::DeviceSelect::Flagged(call->scratch, call->scratch_bytes, operand<float>(call),
                                      operand<unsigned char>(call, 1), result<float>(call),
                                      result<long long>(call, 1), call->count);
}

cudaError_t cub_histogram_f32(cub_call *call)
{
    return cub::DeviceHistogram::HistogramEven(call->scratch, call->scratch_bytes,
                                               operand<float>(call), result<unsigned>(call),
                                               HISTOGRAM_BINS + 1, 0.0f, 1.0f, call->count);
}

cudaError_t cub_histogram_u8(cub_call *call)
{
    return cub::DeviceHistogram::HistogramEven(call->scratch, call->scratch_bytes,
                                               operand<unsigned char>(call), result<unsigned>(call),
                                               HISTOGRAM_BINS + 1, 0, 256, call->count);
}

template <class Key> static cudaError_t sort_keys(cub_call *call)
{
    return cub::DeviceRadixSort::SortKeys(call->scratch, call->scratch_bytes, operand<Key>(call),
                                          result<Key>(call), call->count);
}

cudaError_t cub_sort_keys(cub_call *call)
{
    return sort_keys<unsigned>(call);
}

cudaError_t cub_sort_floats(cub_call *call)
{
    return sort_keys<float>(call);
}

cudaError_t cub_sort_pairs(cub_call *call)
{
    return cub::DeviceRadixSort::SortPairs(
        call->scratch, call->scratch_bytes, operand<unsigned>(call), result<unsigned>(call),
        operand<unsigned>(call, 1), result<unsigned>(call, 1), call->count);
}
