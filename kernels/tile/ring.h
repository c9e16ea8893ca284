// The Hopper pipeline's ring of stages, which one thread keeps the copy engine filling. The blocks
// of a cluster take neighbouring tiles, and each fetches a part of the operand that they share.
#pragma once
#include "arch/wgmma.h"
#include "tile/epilogue.h"
#include "tile/schedule.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
// Threads [first, first + Threads) of a block.
template <int Threads> struct named_team {
    static constexpr int size = Threads;
    int name, first;
    CKD_INLINE int rank() const { return arch::thread_index() - first; }
    CKD_INLINE void sync() const { ptx::named_barrier(name, Threads); }
};

// An object is one thread's position in the ring.
template <class Cfg> class stage_ring
{
  public:
    static constexpr int cluster = Cfg::cluster_down * Cfg::cluster_across;
    static_assert(cluster <= 2, "a block shares one operand at most");
    using a_operand =
        arch::boxed_operand<typename Cfg::element, Cfg::rows, Cfg::a_layout, Cfg::cluster_across>;
    using b_operand =
        arch::boxed_operand<typename Cfg::b_element, Cfg::cols, Cfg::b_layout, Cfg::cluster_down>;
    // A box of i4 weights spans as much of k as four of a.
    static constexpr int a_boxes = Cfg::depth * ABI_CHUNK_BYTES / ABI_BOX_BYTES;
    static constexpr int a_bytes = a_boxes * a_operand::bytes;
    // All that multiply.
    using consumers = named_team<Cfg::groups * arch::group_threads>;

    struct storage {
        unsigned char stages[Cfg::stages][a_bytes + b_operand::bytes];
        unsigned char staging[Cfg::staging_bytes];
        unsigned long long full[Cfg::stages], empty[Cfg::stages];
        unsigned verdicts[Cfg::groups + 1];
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "the stages must fit in LDS");

    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned worker() { return arch::block_index() / cluster; }
    static CKD_INLINE int rank() { return arch::block_index() % cluster; }
    static CKD_INLINE consumers everyone() { return {Cfg::groups + 1, 0}; }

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

    // Each wave tells every block that writes into the stage.
    static CKD_INLINE void release(unsigned used)
    {
        const int lane = arch::thread_index() % arch::wave_size;
        if (lane >= cluster)
            return;
        if constexpr (cluster > 1)
            ptx::mbarrier_arrive_at(empty(used), lane);
        else
            ptx::mbarrier_arrive(empty(used));
    }

    static CKD_INLINE void prepare(const abi_gemm &args)
    {
        CKD_UNROLL
        for (int i = 0; i < 2; ++i) {
            ptx::tensor_map_prefetch(&args.a_maps[i]);
            ptx::tensor_map_prefetch(&args.b_maps[i]);
        }
        if constexpr (Cfg::exit == ABI_EXIT_ENGINE)
            ptx::tensor_map_prefetch(&args.d_map);
        CKD_UNROLL
        for (int each = 0; each < Cfg::stages; ++each) {
            ptx::mbarrier_init(full(each), 1);
            ptx::mbarrier_init(empty(each), cluster * consumers::size / arch::wave_size);
        }
        ptx::fence_async_proxy();
    }

    CKD_INLINE void produce(const abi_gemm &args)
    {
        scheduler tiles(args.schedule, worker());
        piece work;
        bool more = tiles.next(work);
        if (more) {
            const unsigned end = arch::least(work.end, work.begin + args.early_steps);
            CKD_NO_UNROLL
            for (unsigned step = work.begin; step < end; ++step)
                b_of(args, work).prefetch(step);
        }
        arch::await_previous_kernel();
        for (; more; more = tiles.next(work)) {
            const a_operand a(args.a_maps, layer_of(args.a, work), origin(work).row, args.m,
                              rank());
            const b_operand b = b_of(args, work);
            CKD_NO_UNROLL
            for (unsigned step = work.begin; step < work.end; ++step, advance()) {
                const unsigned to = ptx::lds_address(lds().stages[stage]);
                await_empty();
                ptx::mbarrier_arrive_expect(full(stage), a_boxes * a.arriving() + b.arriving());
                b.load(to + a_bytes, step, full(stage), Cfg::swapped && step < args.passing_steps);
                CKD_UNROLL
                for (int box = 0; box < a_boxes; ++box)
                    a.load(to + box * a_operand::bytes, step * a_boxes + box, full(stage));
            }
        }
        // The other block still arrives at this one's barriers, which must outlive that.
        if constexpr (cluster > 1)
            for (int i = 0; i < Cfg::stages; ++i, advance())
                await_empty();
    }

  private:
    unsigned parity = 0;

    static CKD_INLINE unsigned full(unsigned of) { return ptx::lds_address(&lds().full[of]); }
    static CKD_INLINE unsigned empty(unsigned of) { return ptx::lds_address(&lds().empty[of]); }
    CKD_INLINE void await_empty() const { ptx::mbarrier_wait(empty(stage), parity ^ 1); }

    // An operand that the whole batch shares has one layer in its map.
    static CKD_INLINE int layer_of(const abi_matrix &matrix, const piece &work)
    {
        return matrix.layer_stride ? work.layer : 0;
    }

    static CKD_INLINE b_operand b_of(const abi_gemm &args, const piece &work)
    {
        return b_operand(args.b_maps, layer_of(args.b, work), origin(work).col, args.n, rank());
    }
};
} // namespace tile
#endif
