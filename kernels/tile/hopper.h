// The Hopper pipeline: waves specialise. Two feed a ring of stages, one signals, and up to three
// groups of four multiply.
#pragma once
#include "tile/feeder.h"
#include "tile/group.h"
#include "tile/nibbles.h"
#include "tile/product.h"
#include "tile/signal.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
// The consumer for the types that wgmma lacks, fp32 and fp64.
template <class Cfg> class atom_consumer
{
    using ring = stage_ring<Cfg>;
    static_assert(Cfg::a_layout != ABI_MN_MAJOR && Cfg::b_layout == ABI_K_MAJOR,
                  "atoms read along k");

  public:
    CKD_INLINE atom_consumer(const abi_gemm &args, int) : args(args) {}

    CKD_INLINE void consume(const piece &work)
    {
        atom_product<Cfg> product;
        CKD_NO_UNROLL
        for (unsigned step = work.begin; step < work.end; ++step, at.advance()) {
            const arch::chunk *const a =
                reinterpret_cast<arch::chunk *>(ring::lds().stages[at.stage]);
            at.await_full();
            // Atoms take every other chunk, since neighbouring rows swap neighbouring chunks.
            product.multiply(a, a + Cfg::rows * Cfg::depth, [](int row, int k, int index) {
                constexpr int depth = Cfg::atom::depth;
                return row * Cfg::depth + ((index * (Cfg::depth / depth) + k / depth) ^ (row & 7));
            });
            ptx::warp_barrier();
            at.release(at.stage);
        }
        if (combine<Cfg::splits, ring::cluster>(product.sums, args.schedule, work, ring::worker(),
                                                ring::everyone(), ring::rank(),
                                                ring::lds().verdicts))
            product.template write<Cfg::staging_bytes>(args, ring::everyone(), ring::lds().staging,
                                                       ring::origin(work));
    }

  private:
    const abi_gemm &args;
    ring at;
};

template <class Cfg> class hopper_pipeline
{
    using ring = stage_ring<Cfg>;
    using consumer =
        arch::either<Cfg::waves_down == 0, group_consumer<Cfg>,
                     arch::either<ring::has_nibbles, nibble_consumer<Cfg>, atom_consumer<Cfg>>>;
    static constexpr int producer = ring::consumers::size;

    // A processor has 512 registers for each thread of a group, which move between whole groups.
    static constexpr bool moves_registers = Cfg::groups > 1;
    static constexpr int assisting_registers = ring::has_windows ? 56 : 40;
    static constexpr int multiplying_registers = (512 - assisting_registers) / Cfg::groups / 8 * 8;

  public:
    static CKD_INLINE void run(const abi_gemm &args)
    {
        const ring start;
        if (arch::thread_index() == producer)
            start.prepare(args);
        ptx::warp_barrier();
        if constexpr (ring::cluster > 1)
            ptx::cluster_barrier();
        else
            arch::barrier();

        // Read from one lane, so that the compiler knows that a wave takes one branch.
        const int group = ptx::from_lane(arch::thread_index() / arch::group_threads, 0);
        if (group == Cfg::groups) {
            if constexpr (moves_registers)
                ptx::registers_lower<assisting_registers>();
            assist(args);
        } else {
            if constexpr (moves_registers)
                ptx::registers_raise<multiplying_registers>();
            multiply(args, group);
        }
    }

  private:
    static CKD_INLINE void assist(const abi_gemm &args)
    {
        const int wave = ptx::from_lane((arch::thread_index() - producer) / arch::wave_size, 0);
        feeder<Cfg> feeding(args);
        if (wave == 0 && ptx::elect())
            feeding.feed_a();
        else if (wave == 1 && ptx::elect())
            feeding.feed_b();
        else if (wave == 2 && args.signal.inherited && arch::block_index() == 0)
            signal_previous(wave_team{}, args.signal);
    }

    static CKD_INLINE void multiply(const abi_gemm &args, int group)
    {
        consumer self(args, group);
        scheduler tiles(args.schedule, ring::worker());
        arch::await_previous_kernel<(Cfg::resident > 1)>();
        for (piece work; tiles.next(work);)
            self.consume(ring::share_of(work));
        // The kernel's end waits for the copy engine's writes, so only its own signal has to.
        if (Cfg::exit == ABI_EXIT_ENGINE && arch::thread_index() % arch::wave_size == 0) {
            if (signals_itself(args.signal))
                ptx::bulk_wait();
            else
                ptx::bulk_wait_read<0>();
        }
        signal(ring::everyone(), args.signal, &ring::lds().verdicts[Cfg::groups]);
    }
};
} // namespace tile
#endif
