// Merges the summaries of the waves that share a row, in one block or in a cluster. Each wave tells
// every block its own, and then merges them all for itself.
#pragma once
#include "arch/cluster.h"
#include "tile/summary.h"

namespace tile
{
// `Waves` counts those of all the blocks. LDS holds a chunk for each, and one more.
template <int Waves, int Blocks> class row_team
{
    static CKD_INLINE arch::chunk *slots() { return reinterpret_cast<arch::chunk *>(arch::lds()); }

    static CKD_INLINE void exchange(const arch::chunk &own, int rank)
    {
        arch::chunk *const slot = slots() + rank * (Waves / Blocks) + arch::wave_index();
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
        if constexpr (Blocks > 1) {
            const unsigned barrier = ptx::lds_address(slots() + Waves);
            ptx::cluster_await();
            if (arch::lane_index() < Blocks)
                ptx::send_chunk(ptx::lds_address(slot), own.words, barrier, arch::lane_index());
            return ptx::mbarrier_wait(barrier, 0);
        }
#endif
        if (arch::lane_index() == 0)
            arch::store_chunk(slot, own);
        arch::barrier();
    }

  public:
    // Every thread calls it first.
    static CKD_INLINE void open()
    {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
        if constexpr (Blocks > 1)
            ptx::cluster_expect(ptx::lds_address(slots() + Waves), Waves * ABI_CHUNK_BYTES);
#endif
    }

    // `rank` is the block's in its cluster, and `count` is the whole row's.
    static CKD_INLINE summary<float> merge(int kind, const summary<float> &own, int rank,
                                           float count)
    {
        const float fields[] = {own.centre, own.sum, own.count, 0};
        exchange(arch::narrow_chunk<float>(fields), rank);

        constexpr int readers = Waves <= 4 ? 1 : arch::least(Waves, arch::wave_size),
                      each = Waves / readers;
        summary<float> heard[each];
        float centre = summary<float>::empty(kind).centre, sum = 0;
        CKD_UNROLL
        for (int i = 0; i < each; ++i) {
            const arch::chunk told =
                arch::load_chunk(slots() + i * readers + arch::lane_index() % readers);
            heard[i] = {told.get<float>(2), told.get<float>(0), told.get<float>(1)};
            centre = is_softmax(kind) ? prim::maximum_number()(centre, heard[i].centre)
                                      : centre + heard[i].count * heard[i].centre;
        }
        if (is_softmax(kind))
            centre = prim::wave_reduce<readers>(centre, prim::maximum_number());
        else
            centre = kind == ABI_ROWS_LAYER
                         ? prim::wave_reduce<readers>(centre, prim::sum()) / count
                         : 0;
        CKD_UNROLL
        for (int i = 0; i < each; ++i)
            sum += kind == ABI_ROWS_RMS ? heard[i].sum : heard[i].sum_about(kind, centre);
        return {count, centre, prim::wave_reduce<readers>(sum, prim::sum())};
    }
};
} // namespace tile
