// The Hopper pipeline: one thread keeps the copy engine filling a ring of stages, and one or two
// groups of waves multiply from it.
//
// The "left" operand gives the product's rows, 64 to an instruction. That is a, unless the
// configuration is swapped, which suits a d of few rows. The blocks of a cluster take neighbouring
// tiles, and each fetches a part of the operand that they share.
#pragma once
#include "arch/wgmma.h"
#include "tile/schedule.h"
#include "tile/signal.h"
#include "tile/staged.h"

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

struct wave_team {
    static constexpr int size = arch::wave_size;
    CKD_INLINE int rank() const { return arch::thread_index() % size; }
    CKD_INLINE void sync() const { ptx::warp_barrier(); }
};

template <class Cfg> class hopper_pipeline
{
    using sum = arch::sum_of<typename Cfg::element>;
    static constexpr int rows = Cfg::swapped ? Cfg::cols : Cfg::rows;
    static constexpr int cols = Cfg::swapped ? Cfg::rows : Cfg::cols;
    static constexpr int cluster = Cfg::cluster_down * Cfg::cluster_across;
    static constexpr int groups = Cfg::groups;
    static constexpr int bands = rows / (groups * arch::group_rows); // of each group
    static_assert(bands * groups * arch::group_rows == rows && cluster <= 2 && groups <= 2,
                  "groups must tile the block");

    using a_operand =
        arch::boxed_operand<typename Cfg::element, Cfg::rows, Cfg::a_layout, Cfg::cluster_across>;
    using b_operand =
        arch::boxed_operand<typename Cfg::b_element, Cfg::cols, Cfg::b_layout, Cfg::cluster_down>;
    using group_team = named_team<arch::group_threads>;
    using sums = sum[bands * cols / 2];

    // An epilogue takes up to 64 x 64 sums at a time.
    static constexpr int slab_cols = cols < 64 ? cols : 64;
    static constexpr int box_bytes = ABI_STORE_ROWS * ABI_BOX_BYTES;
    static constexpr int staging_bytes = Cfg::staging_bytes / groups;

    struct storage {
        unsigned char stages[Cfg::stages][a_operand::bytes + b_operand::bytes];
        unsigned char staging[groups][staging_bytes];
        unsigned long long full[Cfg::stages], empty[Cfg::stages];
        unsigned verdicts[groups + 1];
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "the stages must fit in LDS");

    // A position in the ring of stages.
    struct cursor {
        unsigned stage = 0, parity = 0;
        CKD_INLINE void advance()
        {
            if (++stage == Cfg::stages) {
                stage = 0;
                parity ^= 1;
            }
        }
    };

  public:
    static CKD_INLINE void run(const abi_gemm &args)
    {
        constexpr int consumers = groups * arch::group_threads;
        if (arch::thread_index() == consumers)
            prepare(args);
        ptx::warp_barrier();
        if constexpr (cluster > 1)
            ptx::cluster_barrier();
        else
            arch::barrier();

        // Read from one lane, so that the compiler knows that a wave takes one branch.
        const int group = ptx::from_lane(arch::thread_index() / arch::group_threads, 0);
        if (group == groups) {
            if constexpr (groups > 1)
                ptx::registers_lower<40>();
            const int spare = arch::thread_index() - consumers - arch::wave_size;
            if (arch::thread_index() == consumers)
                produce(args);
            else if (spare >= 0 && spare < arch::wave_size && args.signal.inherited &&
                     arch::block_index() == 0)
                signal_previous(wave_team{}, args.signal);
        } else {
            if constexpr (groups > 1)
                ptx::registers_raise<232>();
            consume(args, group);
            signal(named_team<consumers>{groups + 1, 0}, args.signal, &lds().verdicts[groups]);
        }
    }

  private:
    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned worker() { return arch::block_index() / cluster; }
    static CKD_INLINE int rank() { return arch::block_index() % cluster; }
    static CKD_INLINE unsigned full(unsigned stage) { return ptx::lds_address(&lds().full[stage]); }
    static CKD_INLINE unsigned empty(unsigned stage)
    {
        return ptx::lds_address(&lds().empty[stage]);
    }

    // Where this block's part of a cluster's tile starts in d.
    static CKD_INLINE corner origin(const piece &work)
    {
        return {work.layer,
                int(work.row * Cfg::cluster_down + rank() % Cfg::cluster_down) * Cfg::rows,
                int(work.col * Cfg::cluster_across + rank() % Cfg::cluster_across) * Cfg::cols};
    }

    // An operand that the whole batch shares has one layer in its map.
    static CKD_INLINE int layer_of(const abi_matrix &matrix, const piece &work)
    {
        return matrix.layer_stride ? work.layer : 0;
    }

    static CKD_INLINE void prepare(const abi_gemm &args)
    {
        ptx::tensor_map_prefetch(&args.a_map);
        ptx::tensor_map_prefetch(&args.b_map);
        if constexpr (Cfg::boxed_result)
            ptx::tensor_map_prefetch(&args.d_map);
        CKD_UNROLL
        for (int stage = 0; stage < Cfg::stages; ++stage) {
            ptx::mbarrier_init(full(stage), 1);
            ptx::mbarrier_init(empty(stage), cluster * groups * 4);
        }
        ptx::fence_async_proxy();
    }

    static CKD_INLINE void produce(const abi_gemm &args)
    {
        scheduler tiles(args.schedule, worker());
        piece work;
        bool more = tiles.next(work);
        // The first stages can come as far as L2 while the previous kernel ends.
        if (more) {
            const unsigned end = arch::least(work.end, work.begin + Cfg::stages);
            CKD_NO_UNROLL
            for (unsigned step = work.begin; step < end; ++step) {
                if (work.row == 0)
                    b_operand::prefetch(args.b_map, layer_of(args.b, work), origin(work).col, step,
                                        rank());
                if (work.col == 0)
                    a_operand::prefetch(args.a_map, layer_of(args.a, work), origin(work).row, step,
                                        rank());
            }
        }
        arch::await_previous_kernel();

        cursor at;
        for (; more; more = tiles.next(work)) {
            const corner start = origin(work);
            CKD_NO_UNROLL
            for (unsigned step = work.begin; step < work.end; ++step, at.advance()) {
                const unsigned to = ptx::lds_address(lds().stages[at.stage]);
                ptx::mbarrier_wait(empty(at.stage), at.parity ^ 1);
                ptx::mbarrier_arrive_expect(full(at.stage), sizeof lds().stages[0]);
                a_operand::load(to, args.a_map, layer_of(args.a, work), start.row, step, rank(),
                                full(at.stage));
                b_operand::load(to + a_operand::bytes, args.b_map, layer_of(args.b, work),
                                start.col, step, rank(), full(at.stage));
            }
        }
        // The other block still arrives at this one's barriers, which must outlive that.
        if constexpr (cluster > 1)
            for (int i = 0; i < Cfg::stages; ++i, at.advance())
                ptx::mbarrier_wait(empty(at.stage), at.parity ^ 1);
    }

    static CKD_INLINE void consume(const abi_gemm &args, int group)
    {
        const group_team team{group + 1, group * arch::group_threads};

        scheduler tiles(args.schedule, worker());
        cursor at;
        unsigned boxes_used = 0;
        arch::await_previous_kernel();
        for (piece work; tiles.next(work);) {
            sums acc = {};
            if constexpr (Cfg::promotes)
                accumulate_promoting(acc, at, group, work.end - work.begin);
            else
                accumulate(acc, at, group, work.end - work.begin);
            if (!combine<Cfg::splits, cluster * groups>(acc, args.schedule, work, worker(), team,
                                                        rank() * groups + group,
                                                        &lds().verdicts[group]))
                continue;
            if constexpr (Cfg::boxed_result)
                write_boxes(acc, args, team, group, origin(work), boxes_used);
            else
                write_slabs(acc, args, team, group, origin(work));
        }
        if (Cfg::boxed_result && team.rank() % 32 == 0)
            ptx::bulk_wait();
    }

    // Starts one band's product over one slice of a stage.
    static CKD_INLINE void multiply(sum *d, unsigned stage, int band, int slice, bool keep)
    {
        const unsigned a = ptx::lds_address(lds().stages[stage]), b = a + a_operand::bytes;
        const int row = band * arch::group_rows;
        if constexpr (Cfg::swapped)
            arch::group_multiply<cols, b_operand, a_operand>(d, b, row, a, slice, keep);
        else
            arch::group_multiply<cols, a_operand, b_operand>(d, a, row, b, slice, keep);
    }

    static CKD_INLINE void accumulate(sums &acc, cursor &at, int group, unsigned steps)
    {
        unsigned previous = 0;
        pin(acc);
        CKD_NO_UNROLL
        for (unsigned step = 0; step < steps; ++step, at.advance()) {
            ptx::mbarrier_wait(full(at.stage), at.parity);
            ptx::wgmma_fence();
            CKD_UNROLL
            for (int slice = 0; slice < a_operand::slices; ++slice) {
                CKD_UNROLL
                for (int band = 0; band < bands; ++band)
                    multiply(acc + band * cols / 2, at.stage, group * bands + band, slice,
                             slice > 0 || step > 0);
            }
            ptx::wgmma_commit();
            // This step stays in flight, which keeps the tensor cores fed across the barriers.
            ptx::wgmma_wait<1>();
            if (step > 0)
                release(previous);
            previous = at.stage;
        }
        ptx::wgmma_wait<0>();
        pin(acc);
        release(previous);
    }

    // The tensor cores cut their sums short, to some 14 bits for fp8. So they add up only one step,
    // and ordinary adders take it from there, while the other group has the tensor cores.
    static CKD_INLINE void accumulate_promoting(sums &acc, cursor &at, int group, unsigned steps)
    {
        sum fresh[cols / 2] = {};
        CKD_NO_UNROLL
        for (unsigned step = 0; step < steps; ++step, at.advance()) {
            ptx::mbarrier_wait(full(at.stage), at.parity);
            CKD_UNROLL
            for (int band = 0; band < bands; ++band) {
                pin(fresh);
                ptx::wgmma_fence();
                CKD_UNROLL
                for (int slice = 0; slice < a_operand::slices; ++slice)
                    multiply(fresh, at.stage, group * bands + band, slice, slice > 0);
                ptx::wgmma_commit();
                ptx::wgmma_wait<0>();
                pin(fresh);
                if (band == bands - 1)
                    release(at.stage);
                CKD_UNROLL
                for (int i = 0; i < cols / 2; ++i)
                    acc[band * cols / 2 + i] += fresh[i];
            }
        }
    }

    template <int Count> static CKD_INLINE void pin(sum (&values)[Count])
    {
        CKD_UNROLL
        for (sum &value : values)
            ptx::pin(value);
    }

    // Each wave tells every block that writes into this stage.
    static CKD_INLINE void release(unsigned stage)
    {
        const int lane = arch::thread_index() % 32;
        if (lane >= cluster)
            return;
        if constexpr (cluster > 1)
            ptx::mbarrier_arrive_at(empty(stage), lane);
        else
            ptx::mbarrier_arrive(empty(stage));
    }

    // Each wave finishes its sums in registers and hands them to the copy engine, which writes them
    // while the next tile is multiplied.
    static CKD_INLINE void write_boxes(const sums &acc, const abi_gemm &args, group_team team,
                                       int group, corner start, unsigned &used)
    {
        using D = typename Cfg::result;
        constexpr int boxes = staging_bytes / (4 * box_bytes);
        constexpr int box_cols = ABI_BOX_BYTES / sizeof(D), count = box_cols / 2;
        static_assert(!Cfg::swapped && cols % box_cols == 0 && boxes > 0,
                      "sums must fill whole boxes");
        const int lane = team.rank() % 32, wave = team.rank() / 32;
        const arch::spot mine = arch::group_result_at(team.rank(), 0);
        CKD_UNROLL
        for (int slab = 0; slab < bands * cols / box_cols; ++slab) {
            const corner at =
                start.moved((group * bands + slab / (cols / box_cols)) * arch::group_rows,
                            slab % (cols / box_cols) * box_cols);
            arch::either<arch::same<D, int>, int, float> values[count];
            CKD_UNROLL
            for (int i = 0; i < count; ++i)
                values[i] = acc[slab * count + i];
            begin_epilogue(args, values, at.moved(mine.row, mine.col), [](int i) {
                return arch::group_result_at(0, i);
            }).template finish_as<Cfg>();

            unsigned char *const box =
                lds().staging[group] + (wave * boxes + used++ % boxes) * box_bytes;
            if (lane == 0)
                ptx::bulk_wait_read<boxes - 1>();
            ptx::warp_barrier();
            arch::box_store<D>(box, lane, values);
            ptx::fence_async_proxy();
            ptx::warp_barrier();
            if (lane == 0) {
                ptx::tma_store(&args.d_map, at.col, at.row + wave * ABI_STORE_ROWS, at.layer,
                               ptx::lds_address(box));
                ptx::bulk_commit();
            }
        }
    }

    // For any d: the group stages its sums, turned if the product is swapped.
    static CKD_INLINE void write_slabs(const sums &acc, const abi_gemm &args, group_team team,
                                       int group, corner start)
    {
        constexpr int staged_rows = Cfg::swapped ? slab_cols : arch::group_rows;
        constexpr int staged_cols = Cfg::swapped ? arch::group_rows : slab_cols;
        constexpr int pitch = staged_cols + ABI_STAGING_PAD;
        constexpr int per_band = cols / slab_cols, per_slab = slab_cols / 2;
        static_assert(staged_rows * pitch * sizeof(float) <= staging_bytes, "a slab must fit");
        sum *const staged = reinterpret_cast<sum *>(lds().staging[group]);
        // Rolled, so that the epilogue's code appears once; the test keeps `acc` in registers.
        CKD_NO_UNROLL
        for (int pass = 0; pass < bands * per_band; ++pass) {
            team.sync();
            CKD_UNROLL
            for (int slab = 0; slab < bands * per_band; ++slab) {
                if (slab != pass)
                    continue;
                CKD_UNROLL
                for (int i = 0; i < per_slab; ++i) {
                    const arch::spot at = arch::group_result_at(team.rank(), i);
                    staged[Cfg::swapped ? at.col * pitch + at.row : at.row * pitch + at.col] =
                        acc[slab * per_slab + i];
                }
            }
            team.sync();
            const int left = (group * bands + pass / per_band) * arch::group_rows;
            const int right = pass % per_band * slab_cols;
            write_staged<staged_rows, staged_cols>(args, team, staged,
                                                   Cfg::swapped ? start.moved(right, left)
                                                                : start.moved(left, right));
        }
    }
};
} // namespace tile
#endif
