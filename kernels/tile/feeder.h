// Keeps the copy engine filling the Hopper pipeline's ring. A step of a small tile is over before
// one thread could start both of its loads, so each operand has a thread of its own.
#pragma once
#include "tile/ring.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
template <class Cfg> class feeder
{
    using ring = stage_ring<Cfg>;
    using a_operand = typename ring::a_operand;
    using b_operand = typename ring::b_operand;
    template <int Span>
    using cursor = arch::either<ring::has_windows, tap_cursor<Span>, k_cursor<Span>>;

  public:
    CKD_INLINE explicit feeder(const abi_gemm &args) : args(args) {}

    CKD_INLINE void feed_a()
    {
        scheduler tiles(args.schedule, ring::worker());
        for (piece work; tiles.next(work);) {
            work = ring::share_of(work);
            const a_operand a = a_of(work);
            cursor<ring::a_boxes * a_operand::line> place(args.windows, work.begin);
            arch::await_previous_kernel<(Cfg::resident > 1)>();
            CKD_NO_UNROLL
            for (unsigned step = work.begin; step < work.end;
                 ++step, place.advance(), at.advance()) {
                const unsigned barrier = claim(ring::a_boxes * a.arriving());
                if constexpr (ring::has_windows) {
                    a.load(at.address(), place, barrier);
                } else {
                    CKD_UNROLL
                    for (int box = 0; box < ring::a_boxes; ++box)
                        a.load(at.address() + box * a_operand::bytes,
                               place.k + box * a_operand::line, barrier);
                }
            }
            CKD_UNROLL
            for (int first = 0; ring::carries_term && first < ring::rounds;
                 first += ring::stage_rounds, at.advance())
                claim(0);
        }
        // The other block still arrives at this one's barriers, which must outlive that.
        if constexpr (ring::sharers > 1)
            for (int i = 0; i < Cfg::stages; ++i, at.advance())
                at.await_empty();
    }

    CKD_INLINE void feed_b()
    {
        scheduler tiles(args.schedule, ring::worker());
        bool is_first = true;
        for (piece work; tiles.next(work); is_first = false) {
            work = ring::share_of(work);
            const b_operand b(args.b_maps, layer_of(args.b, work), ring::origin(work).col, args.n,
                              ring::rank());
            cursor<b_operand::line> place(args.windows, work.begin);
            if (is_first)
                start(work, b, place);
            CKD_NO_UNROLL
            for (unsigned step = work.begin; step < work.end;
                 ++step, place.advance(), at.advance()) {
                // Widening i4 is slower than loading it, so it must start soon, and a's first load
                // would queue behind a ring of b's.
                if (ring::has_nibbles && is_first && step == work.begin + 1)
                    ptx::mbarrier_wait(at.full(0), 0);
                b.load(at.address() + ring::a_bytes, place.k, claim(b.arriving()),
                       Cfg::rows <= arch::group_rows && step < args.passing_steps);
            }
            if constexpr (ring::carries_term)
                load_term(work);
        }
    }

  private:
    const abi_gemm &args;
    ring at;

    // Waits for the stage, and returns the barrier that now expects these bytes.
    CKD_INLINE unsigned claim(unsigned bytes) const
    {
        at.await_empty();
        ptx::mbarrier_arrive_expect(at.full(at.stage), bytes);
        return at.full(at.stage);
    }

    // An operand that the whole batch shares has one layer in its map.
    static CKD_INLINE int layer_of(const abi_matrix &matrix, const piece &work)
    {
        return matrix.layer_stride ? work.layer : 0;
    }

    CKD_INLINE a_operand a_of(const piece &work) const
    {
        const int row = ring::origin(work).row;
        if constexpr (ring::has_windows)
            return a_operand(args, work.layer, row, ring::rank());
        else
            return a_operand(args.a_maps, layer_of(args.a, work), row, args.m, ring::rank());
    }

    // While the previous kernel ends, a constant b can start on the ring, and any b can start for
    // L2.
    CKD_INLINE void start(const piece &work, const b_operand &b,
                          cursor<b_operand::line> place) const
    {
        const unsigned steps = arch::least(work.end - work.begin, args.early_steps);
        const unsigned loaded = args.b_is_constant ? Cfg::stages : 0;
        CKD_NO_UNROLL
        for (unsigned step = 0; step < steps && steps > loaded; ++step, place.advance())
            b.prefetch(place.k);
        if (!args.b_is_constant)
            arch::await_previous_kernel<(Cfg::resident > 1)>();
    }

    CKD_INLINE void load_term(const piece &work)
    {
        constexpr int across = Cfg::cols / ring::slab_cols, bands = ring::rounds / across;
        const corner origin = ring::origin(work);
        arch::await_previous_kernel<(Cfg::resident > 1)>();
        CKD_UNROLL
        for (int first = 0; first < ring::rounds; first += ring::stage_rounds, at.advance()) {
            const int slabs = arch::least(ring::rounds - first, +ring::stage_rounds) * Cfg::groups;
            const unsigned barrier = claim(slabs * ring::slab_bytes);
            CKD_UNROLL
            for (int slab = 0; slab < slabs; ++slab) {
                const int round = first + slab / Cfg::groups, group = slab % Cfg::groups;
                ptx::tma_load(at.address() + slab * ring::slab_bytes, &args.term_map,
                              origin.col + round % across * ring::slab_cols,
                              origin.row + (group * bands + round / across) * ABI_TERM_ROWS,
                              layer_of(args.terms[Cfg::lined_term], work), barrier);
            }
        }
    }
};
} // namespace tile
#endif
