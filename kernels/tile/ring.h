// The Hopper pipeline's ring of stages, which one thread keeps the copy engine filling. The blocks
// of a cluster take neighbouring tiles, and each fetches a part of the operand that they share.
// Or they take one tile, and a part of k each.
#pragma once
#include "tile/epilogue.h"
#include "tile/im2col.h"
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

    // Each wave tells every block that writes into the stage.
    static CKD_INLINE void release(unsigned used)
    {
        const int lane = arch::thread_index() % arch::wave_size;
        if (lane >= sharers)
            return;
        if constexpr (sharers > 1)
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
        if constexpr (carries_term)
            ptx::tensor_map_prefetch(&args.term_map);
        if constexpr (Cfg::cluster_deep > 1) {
            ptx::mbarrier_init(ptx::lds_address(&lds().parts), 1);
            ptx::mbarrier_arrive_expect(ptx::lds_address(&lds().parts), Cfg::staging_bytes);
        }
        CKD_UNROLL
        for (int each = 0; each < Cfg::stages; ++each) {
            ptx::mbarrier_init(full(each), 1);
            ptx::mbarrier_init(empty(each), sharers * consumers::size / arch::wave_size);
        }
        ptx::fence_async_proxy();
    }

    CKD_INLINE void produce(const abi_gemm &args)
    {
        scheduler tiles(args.schedule, worker());
        bool is_first = true;
        for (piece work; tiles.next(work); is_first = false) {
            work = share_of(work);
            const a_operand a = a_of(args, work);
            const b_operand b(args.b_maps, layer_of(args.b, work), origin(work).col, args.n,
                              rank());
            const unsigned bytes = a_boxes * a.arriving() + b.arriving();
            cursor at(args.windows, work.begin);
            const unsigned ahead = is_first ? start_early(args, work, b, at, bytes) : 0;
            CKD_NO_UNROLL
            for (unsigned step = work.begin; step < work.end; ++step, at.advance(), advance()) {
                if (step >= ahead) {
                    await_empty();
                    begin_stage(args, stage, b, at.k, step, bytes);
                }
                load_a(a, at);
            }
            if constexpr (carries_term)
                load_term(args, work);
        }
        // The other block still arrives at this one's barriers, which must outlive that.
        if constexpr (sharers > 1)
            for (int i = 0; i < Cfg::stages; ++i, advance())
                await_empty();
    }

  private:
    using cursor =
        arch::either<has_windows, tap_cursor<b_operand::line>, k_cursor<b_operand::line>>;
    unsigned parity = 0;

    static CKD_INLINE unsigned full(unsigned of) { return ptx::lds_address(&lds().full[of]); }
    static CKD_INLINE unsigned empty(unsigned of) { return ptx::lds_address(&lds().empty[of]); }
    CKD_INLINE void await_empty() const { ptx::mbarrier_wait(empty(stage), parity ^ 1); }

    // An operand that the whole batch shares has one layer in its map.
    static CKD_INLINE int layer_of(const abi_matrix &matrix, const piece &work)
    {
        return matrix.layer_stride ? work.layer : 0;
    }

    static CKD_INLINE a_operand a_of(const abi_gemm &args, const piece &work)
    {
        if constexpr (has_windows)
            return a_operand(args, work.layer, origin(work).row, rank());
        else
            return a_operand(args.a_maps, layer_of(args.a, work), origin(work).row, args.m, rank());
    }

    static CKD_INLINE void begin_stage(const abi_gemm &args, unsigned which, const b_operand &b,
                                       int k, unsigned step, unsigned bytes)
    {
        ptx::mbarrier_arrive_expect(full(which), bytes);
        b.load(ptx::lds_address(lds().stages[which]) + a_bytes, k, full(which),
               Cfg::swapped && step < args.passing_steps);
    }

    CKD_INLINE void load_a(const a_operand &a, const cursor &at) const
    {
        const unsigned to = ptx::lds_address(lds().stages[stage]);
        if constexpr (has_windows) {
            a.load(to, at, full(stage));
        } else {
            constexpr int per_b = a_boxes * a_operand::line / b_operand::line;
            CKD_UNROLL
            for (int box = 0; box < a_boxes; ++box)
                a.load(to + box * a_operand::bytes, at.k * per_b + box * a_operand::line,
                       full(stage));
        }
    }

    // While the previous kernel ends, a constant b fills the ring, and what follows of any b starts
    // for L2. Returns the step up to which stages have begun.
    static CKD_INLINE unsigned start_early(const abi_gemm &args, const piece &work,
                                           const b_operand &b, cursor at, unsigned bytes)
    {
        const unsigned ahead =
            arch::least(work.end, work.begin + (args.b_is_constant ? Cfg::stages : 0));
        const unsigned end =
            arch::least(work.end, arch::most(ahead, work.begin + args.early_steps));
        CKD_NO_UNROLL
        for (unsigned step = work.begin; step < end; ++step, at.advance()) {
            if (step < ahead)
                begin_stage(args, step - work.begin, b, at.k, step, bytes);
            else
                b.prefetch(at.k);
        }
        arch::await_previous_kernel();
        return ahead;
    }

    CKD_INLINE void load_term(const abi_gemm &args, const piece &work)
    {
        constexpr int across = Cfg::cols / slab_cols, bands = rounds / across;
        const corner start = origin(work);
        CKD_UNROLL
        for (int first = 0; first < rounds; first += stage_rounds, advance()) {
            const int slabs = arch::least(rounds - first, +stage_rounds) * Cfg::groups;
            await_empty();
            ptx::mbarrier_arrive_expect(full(stage), slabs * slab_bytes);
            CKD_UNROLL
            for (int slab = 0; slab < slabs; ++slab) {
                const int round = first + slab / Cfg::groups, group = slab % Cfg::groups;
                ptx::tma_load(ptx::lds_address(lds().stages[stage]) + slab * slab_bytes,
                              &args.term_map, start.col + round % across * slab_cols,
                              start.row + (group * bands + round / across) * ABI_TERM_ROWS,
                              layer_of(args.terms[Cfg::lined_term], work), full(stage));
            }
        }
    }
};
} // namespace tile
#endif
