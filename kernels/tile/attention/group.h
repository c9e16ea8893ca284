// One of the two groups of four waves that multiply in the sm_90a attention kernel.
//
// In each step a group starts the scores of the next keys and the sums of the last weights. It
// works on its softmax while the matrix units do those sums, and then the other group's products.
// Steps run on from one tile into the next, so that writing a tile's results leaves no gap either.
#pragma once
#include "tile/attention/feeder.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile::attention
{
template <class Cfg> class group
{
    using T = typename Cfg::element;
    using ring = slot_ring<Cfg>;
    static constexpr int side = ring::side, dim = Cfg::dim;

    // What a tile's results need, once the next tile has begun.
    struct ending {
        float scales[2];
        int query, layer;
    };

  public:
    static constexpr int threads = ring::groups * arch::group_threads; // of both

    CKD_INLINE explicit group(const abi_long_attention &args) : args(args) {}

    CKD_INLINE void run()
    {
        clear(scores);
        clear(sums);
        begin_tile();
        await_slot();
        weigh<0>(start_scores());
        await_slot();
        pack();

        ending last;
        CKD_NO_UNROLL
        for (;;) {
            CKD_NO_UNROLL
            while (work.steps > 0) {
                if (step())
                    softmax.rescale(sums);
                pack();
            }
            last = end_tile();
            if (!begin_tile())
                break;
            step();
            pack();
            write(last);
        }

        await_sums(start_sums());
        write(last);
    }

  private:
    const abi_long_attention &args;
    ring at;
    unsigned query_parity = 0;
    assignment work;
    running_softmax softmax;
    unsigned queries[dim / 16][4], weights[side / 16][4];
    float scores[side / 2], sums[dim / 2];

    CKD_INLINE void await_slot() const { ptx::mbarrier_wait(ring::full(at.slot), at.parity); }

    static CKD_INLINE int own_row(int half)
    {
        return arch::wave_index() * 16 + half * 8 + arch::lane_index() / 4;
    }

    CKD_INLINE bool begin_tile()
    {
        ptx::mbarrier_wait(ring::full(Cfg::stages), query_parity);
        query_parity ^= 1;
        work = ring::lds().next;
        if (work.steps == 0)
            return false;
        const unsigned lane = arch::lane_index(), row = arch::wave_index() * 16 + lane % 16;
        CKD_UNROLL
        for (int k = 0; k < dim / 16; ++k)
            ptx::ldmatrix_x4<false>(
                queries[k], ptx::lds_address(ring::lds().queries) + k / 4 * ring::box_bytes +
                                arch::box_place(row, k % 4 * 32 + lane / 16 * 16));
        arch::wave_barrier();
        ring::release(Cfg::stages);
        softmax = {};
        return true;
    }

    // These give the slot that they read.
    CKD_INLINE int start_scores()
    {
        start_product<T, side, ABI_K_MAJOR>(scores, queries, at.address());
        return at.advance();
    }
    CKD_INLINE int start_sums()
    {
        start_product<T, dim, ABI_MN_MAJOR>(sums, weights, at.address());
        return at.advance();
    }

    CKD_INLINE void await_sums(int used)
    {
        ptx::wgmma_wait<0>();
        arch::pin(sums);
        ring::release(used);
    }

    // Waits for the scores, with `Pending` products behind them, and makes weights of them.
    template <int Pending> CKD_INLINE bool weigh(int used)
    {
        ptx::wgmma_wait<Pending>();
        arch::pin(scores);
        ring::release(used);
        const int key = work.end - side;
        if (key < work.unbounded.begin || work.end > work.unbounded.end)
            bound(scores,
                  {work.own.seen_by(args.form, work.query + own_row(0)),
                   work.own.seen_by(args.form, work.query + own_row(1))},
                  key + arch::lane_index() % 4 * 2);
        work.end = key;
        --work.steps;
        const bool rises = softmax.weigh(scores, args.form.scale);
        arch::pin(scores);
        return rises;
    }

    // Requires that the next keys have arrived. It gives true if the sums must be rescaled.
    CKD_INLINE bool step()
    {
        const int keys = start_scores();
        await_slot();
        const int values = start_sums();
        const bool rises = weigh<1>(keys);
        // The assembler would move the softmax behind the wait for the sums, and lose their
        // overlap. So a wait that has to come first seems to depend on it.
        ptx::mbarrier_wait(ring::full(at.slot), at.parity ^ softmax.never());
        await_sums(values);
        return rises;
    }

    CKD_INLINE void pack()
    {
        arch::pin(scores);
        pack_pinned<T>(weights, scores);
    }

    CKD_INLINE ending end_tile() const
    {
        const auto scale = [&](int half) {
            const float total = softmax.total(half);
            const bool empty = total == 0 || work.query + own_row(half) >= work.own.queries.end;
            return empty ? 0 : arch::reciprocal(total);
        };
        return {{scale(0), scale(1)}, work.query, work.layer};
    }

    // Sends a wave's sums on their way, and clears them.
    CKD_INLINE void write(const ending &tile)
    {
        const int lane = arch::lane_index(), row = tile.query + arch::wave_index() * 16;
        auto &boxes = ring::lds().results[arch::wave_index()];
        if (lane == 0)
            ptx::bulk_wait_read<0>();
        arch::wave_barrier();
        CKD_UNROLL
        for (int i = 0; i < dim / 2; ++i)
            sums[i] = tile.scales[half_of(i)] == 0 ? 0 : sums[i] * tile.scales[half_of(i)];
        CKD_UNROLL
        for (int box = 0; box < ring::boxes; ++box)
            arch::box_store<T>(boxes[box], lane, sums + 32 * box);
        ptx::fence_async_proxy();
        arch::wave_barrier();
        if (lane == 0 && row < args.part.queries) {
            CKD_UNROLL
            for (int box = 0; box < ring::boxes; ++box)
                if (64 * box < args.form.value_dim)
                    ptx::tma_store(&args.maps[ABI_ANSWERS], 64 * box, row, tile.layer,
                                   ptx::lds_address(boxes[box]));
            ptx::bulk_commit();
        }
        arch::wave_barrier(); // or the compiler takes the whole loop to be divergent
        clear(sums);
    }
};
} // namespace tile::attention
#endif
