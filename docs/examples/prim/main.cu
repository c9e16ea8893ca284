#include "running_sums.h"

#include <algorithm>
#include <cstdio>

static bool failed(cudaError_t status)
{
    if (status != cudaSuccess)
        std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}

int main()
{
    constexpr int count = 2, length = 1000;
    int *rows = nullptr;
    if (failed(cudaMallocManaged(&rows, count * length * sizeof *rows)))
        return 1;
    std::fill_n(rows, count * length, 1);
    running_sums<<<count, threads>>>(rows, length);
    if (failed(cudaGetLastError()) || failed(cudaDeviceSynchronize()))
        return 1;
    std::printf("%d %d ... %d\n", rows[length], rows[length + 1], rows[2 * length - 1]);
    return failed(cudaFree(rows));
}
