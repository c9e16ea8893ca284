// A kernel for HIP and CUDA alike, made of ckd's primitives.
#pragma once
#include <ckd/prim.h>

constexpr int threads = 256, items = 4;

// Each block replaces one row, of up to threads * items numbers, with its running sums.
__global__ void running_sums(int *rows, int length)
{
    namespace prim = ckd::prim;
    __shared__ prim::block_storage<int, threads> storage;
    int *const row = rows + static_cast<long long>(ckd::arch::block_index()) * length;

    int own[items];
    prim::load<prim::blocked<threads>>(own, row, length, 0);
    prim::block_inclusive_scan(own, prim::sum{}, 0, storage);
    prim::store<prim::blocked<threads>>(row, own, length);
}
