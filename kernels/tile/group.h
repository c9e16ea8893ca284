// The Hopper pipeline's consumer for wgmma: each group of four waves multiplies bands of 64 rows.
//
// The "left" operand gives those rows. That is a, unless the configuration is swapped, which suits
// a d of few rows.
#pragma once
#include "tile/boxes.h"
#include "tile/pairs.h"
#include "tile/staged.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
template <class Cfg> class group_consumer
{
    using ring = stage_ring<Cfg>;
    using a_operand = typename ring::a_operand;
    using b_operand = typename ring::b_operand;
    using sum = arch::sum_of<typename Cfg::element>;
    static constexpr int rows = Cfg::swapped ? Cfg::cols : Cfg::rows;
    static constexpr int cols = Cfg::swapped ? Cfg::rows : Cfg::cols;
    static constexpr int bands = rows / (Cfg::groups * arch::group_rows); // of each group
    static_assert(bands * Cfg::groups * arch::group_rows == rows, "groups must tile the block");
    using sums = sum[bands * cols / 2];
    static constexpr int staging_bytes = Cfg::staging_bytes / Cfg::groups;

  public:
    CKD_INLINE group_consumer(const abi_gemm &args, int group)
        : args(args), group(group), team{group + 1, group * arch::group_threads}
    {
    }

    CKD_INLINE void consume(const piece &work)
    {
        sums acc = {};
        // The writers come first, so that the terms which they fetch arrive meanwhile.
        if constexpr (Cfg::exit == ABI_EXIT_STAGED) {
            if (add_up(acc, work))
                write_slabs(acc, ring::origin(work));
        } else if constexpr (Cfg::exit == ABI_EXIT_PAIRS) {
            const pair_writer<Cfg> writer(args, group, ring::origin(work));
            add_up(acc, work);
            writer.write(acc, staging());
        } else {
            const box_writer<Cfg> writer(args, group, ring::origin(work));
            if (add_up(acc, work))
                writer.write(acc, at, staging(), boxes_used);
        }
    }

  private:
    const abi_gemm &args;
    const int group;
    const named_team<arch::group_threads> team;
    ring at;
    unsigned boxes_used = 0;

    CKD_INLINE unsigned char *staging() const
    {
        return ring::lds().staging + group * staging_bytes;
    }

    // Returns whether this block has the tile to write.
    CKD_INLINE bool add_up(sums &acc, const piece &work)
    {
        if constexpr (Cfg::promotes)
            accumulate_promoting(acc, work.end - work.begin);
        else
            accumulate(acc, work.end - work.begin);
        return combine<Cfg::splits, ring::cluster * Cfg::groups>(
            acc, args.schedule, work, ring::worker(), team, ring::rank() * Cfg::groups + group,
            &ring::lds().verdicts[group]);
    }

    // Read from one lane, so that descriptors are worked out once for the wave.
    CKD_INLINE unsigned await_stage() const
    {
        const unsigned start = ptx::from_lane(arch::in_descriptor(at.address()), 0);
        at.await_full();
        return start;
    }

    // Starts one band's product over one slice of the stage that starts at `a`.
    CKD_INLINE void multiply(sum *d, unsigned a, int band, int slice, bool keep) const
    {
        const unsigned b = a + arch::in_descriptor(a_operand::bytes);
        const int row = (group * bands + band) * arch::group_rows;
        if constexpr (Cfg::swapped)
            arch::group_multiply<cols, b_operand, a_operand>(d, b, row, a, slice, keep);
        else
            arch::group_multiply<cols, a_operand, b_operand>(d, a, row, b, slice, keep);
    }

    CKD_INLINE void accumulate(sums &acc, unsigned steps)
    {
        unsigned previous = 0;
        arch::pin(acc);
        CKD_NO_UNROLL
        for (unsigned step = 0; step < steps; ++step, at.advance()) {
            const unsigned a = await_stage();
            ptx::wgmma_fence();
            CKD_UNROLL
            for (int slice = 0; slice < a_operand::slices; ++slice) {
                CKD_UNROLL
                for (int band = 0; band < bands; ++band)
                    multiply(acc + band * cols / 2, a, band, slice, slice > 0 || step > 0);
            }
            ptx::wgmma_commit();
            // This step stays in flight, which keeps the tensor cores fed across the barriers.
            ptx::wgmma_wait<1>();
            if (step > 0)
                at.release(previous);
            previous = at.stage;
        }
        ptx::wgmma_wait<0>();
        arch::pin(acc);
        at.release(previous);
    }

    // The tensor cores cut their sums short, to some 14 bits for fp8. So they add up only one step,
    // and ordinary adders take it from there, while the other group has the tensor cores.
    CKD_INLINE void accumulate_promoting(sums &acc, unsigned steps)
    {
        sum fresh[cols / 2] = {};
        CKD_NO_UNROLL
        for (unsigned step = 0; step < steps; ++step, at.advance()) {
            const unsigned a = await_stage();
            CKD_UNROLL
            for (int band = 0; band < bands; ++band) {
                arch::pin(fresh);
                ptx::wgmma_fence();
                CKD_UNROLL
                for (int slice = 0; slice < a_operand::slices; ++slice)
                    multiply(fresh, a, band, slice, slice > 0);
                ptx::wgmma_commit();
                ptx::wgmma_wait<0>();
                arch::pin(fresh);
                if (band == bands - 1)
                    at.release(at.stage);
                CKD_UNROLL
                for (int i = 0; i < cols / 2; ++i)
                    acc[band * cols / 2 + i] += fresh[i];
            }
        }
    }

    // For any epilogue: the group stages up to 64 x 64 sums at a time, turned if they are swapped.
    CKD_INLINE void write_slabs(const sums &acc, corner start) const
    {
        constexpr int slab_cols = cols < 64 ? cols : 64;
        constexpr int staged_rows = Cfg::swapped ? slab_cols : arch::group_rows;
        constexpr int staged_cols = Cfg::swapped ? arch::group_rows : slab_cols;
        constexpr int pitch = staged_cols + ABI_STAGING_PAD;
        constexpr int per_band = cols / slab_cols, per_slab = slab_cols / 2;
        static_assert(staged_rows * pitch * sizeof(sum) <= staging_bytes, "a slab must fit");
        sum *const staged = reinterpret_cast<sum *>(staging());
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
                    const arch::spot to = arch::group_result_at(team.rank(), i);
                    staged[Cfg::swapped ? to.col * pitch + to.row : to.row * pitch + to.col] =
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
