// The Hopper pipeline's ring of stages, which the copy engine fills. The blocks of a cluster take
// neighbouring tiles, and each fetches a part of the operand that they share. Or they take one
// tile, and a part of k each.
#pragma once
#include "tile/epilogue.h"
#include "tile/im2col.h"
#include "tile/schedule.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
// An object is one thread's position in the ring. A whole wave makes it.
template <class Cfg> class stage_ring
{
  public:
    static constexpr int sharers = Cfg::cluster_down * Cfg::cluster_across;
    static constexpr int cluster = sharers * Cfg::cluster_deep;
    static_assert(sharers == 1 || cluster == 2, "a block shares one operand at most");
    static constexpr bool has_windows = Cfg::a_layout == ABI_WINDOWS;
    using a_operand = arch::either<
        has_windows, window_operand<typename Cfg::element, Cfg::rows, Cfg::cluster_across>,
        arch::boxed_operand<typename Cfg::element, Cfg::rows, Cfg::a_layout, Cfg::cluster_across>>;
    using b_operand =
        arch::boxed_operand<typename Cfg::b_element, Cfg::cols, Cfg::b_layout, Cfg::cluster_down>;
    // A box of i4 weights spans as much of k as four of a.
    static constexpr int a_boxes = Cfg::depth * ABI_CHUNK_BYTES / ABI_BOX_BYTES;
    static constexpr bool has_nibbles = a_boxes > 1;
    static constexpr int a_bytes = a_boxes * a_operand::bytes;
    // All that multiply.
    using consumers = named_team<Cfg::groups * arch::group_threads>;

    // A term as large as d can follow a tile's steps through the ring, in the order of the
    // epilogue's slabs: a box for each group, and as many such rounds as fit a stage.
    static constexpr bool carries_term = Cfg::lined_term >= 0 && Cfg::exit == ABI_EXIT_ENGINE;
    static constexpr int stage_bytes = a_bytes + b_operand::bytes;
    static constexpr int slab_bytes = ABI_TERM_ROWS * ABI_BOX_BYTES, slab_cols = ABI_BOX_BYTES / 2;
    static constexpr int rounds = Cfg::rows / (Cfg::groups * ABI_TERM_ROWS) * Cfg::cols / slab_cols;
    static constexpr int stage_rounds = stage_bytes / (Cfg::groups * slab_bytes);

    struct storage {
        unsigned char stages[Cfg::stages][stage_bytes];
        unsigned char staging[Cfg::staging_bytes];
        unsigned long long full[Cfg::stages], empty[Cfg::stages];
        unsigned long long parts; // which the cluster's blocks send into `staging`
        unsigned verdicts[Cfg::groups + 1];
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "the stages must fit in LDS");

    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned worker() { return arch::block_index() / cluster; }
    static CKD_INLINE int rank() { return arch::block_index() % cluster; }
    static CKD_INLINE consumers everyone() { return {Cfg::groups + 1, 0}; }

    // This block's steps of a cluster's tile.
    static CKD_INLINE piece share_of(piece work)
    {
        if constexpr (Cfg::cluster_deep > 1) {
            work.begin = work.end * rank() / Cfg::cluster_deep;
            work.end = work.end * (rank() + 1) / Cfg::cluster_deep;
        }
        return work;
    }

    // Where this block's part of a cluster's tile starts in d.
    static CKD_INLINE corner origin(const piece &work)
    {
        return {work.layer,
                int(work.row * Cfg::cluster_down + rank() % Cfg::cluster_down) * Cfg::rows,
                int(work.col * Cfg::cluster_across + rank() % Cfg::cluster_across) * Cfg::cols};
    }

    unsigned stage = 0;

    CKD_INLINE void advance()
    {
        if (++stage == Cfg::stages) {
            stage = 0;
            parity ^= 1;
        }
    }

    CKD_INLINE void await_full() const { ptx::mbarrier_wait(full(stage), parity); }
    CKD_INLINE void await_empty() const { ptx::mbarrier_wait(empty(stage), parity ^ 1); }

    // In LDS.
    CKD_INLINE unsigned address() const { return base + stage * stage_bytes; }
    CKD_INLINE unsigned full(unsigned of) const { return base + barriers + of * 8; }

    // Each wave tells every block that writes into the stage.
    CKD_INLINE void release(unsigned used) const
    {
        const int lane = arch::thread_index() % arch::wave_size;
        if (lane >= sharers)
            return;
        if constexpr (sharers > 1)
            ptx::mbarrier_arrive_at(empty(used), lane);
        else
            ptx::mbarrier_arrive(empty(used));
    }

    CKD_INLINE void prepare(const abi_gemm &args) const
    {
        CKD_UNROLL
        for (int i = 0; i < 2; ++i) {
            ptx::tensor_map_prefetch(&args.a_maps[i]);
            ptx::tensor_map_prefetch(&args.b_maps[i]);
        }
        if constexpr (Cfg::exit == ABI_EXIT_ENGINE)
            ptx::tensor_map_prefetch(&args.d_map);
        if constexpr (carries_term)
            ptx::tensor_map_prefetch(&args.term_map);
        if constexpr (Cfg::cluster_deep > 1) {
            ptx::mbarrier_init(ptx::lds_address(&lds().parts), 1);
            ptx::mbarrier_arrive_expect(ptx::lds_address(&lds().parts), Cfg::staging_bytes);
        }
        CKD_UNROLL
        for (int each = 0; each < Cfg::stages; ++each) {
            ptx::mbarrier_init(full(each), 2); // one for each operand
            ptx::mbarrier_init(empty(each), sharers * consumers::size / arch::wave_size);
        }
        ptx::fence_async_proxy();
    }

  private:
    static constexpr int barriers = Cfg::stages * stage_bytes + Cfg::staging_bytes;
    // Through a lane, or the compiler would work it out anew, and slowly, in each step.
    const unsigned base = ptx::from_lane(ptx::lds_address(&lds()), 0);
    unsigned parity = 0;

    CKD_INLINE unsigned empty(unsigned of) const { return full(Cfg::stages + of); }
};
} // namespace tile
#endif
