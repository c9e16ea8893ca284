// The portable pipeline: every wave loads and multiplies, through two stages of LDS.
#pragma once
#include "tile/epilogue.h"
#include "tile/loader.h"
#include "tile/schedule.h"

namespace tile
{
template <class Cfg> class portable_pipeline
{
    using T = typename Cfg::element;
    using atom = typename Cfg::atom;
    static constexpr int threads = Cfg::waves_down * Cfg::waves_across * arch::wave_size;
    using team = block_team<threads>;

    // Waves take turns down and across the tile, an atom each.
    static constexpr int stripe_rows = Cfg::waves_down * atom::m;
    static constexpr int stripe_cols = Cfg::waves_across * atom::n;
    static constexpr int down = Cfg::rows / stripe_rows, across = Cfg::cols / stripe_cols;
    static_assert(down * stripe_rows == Cfg::rows && across * stripe_cols == Cfg::cols &&
                      Cfg::depth % atom::depth == 0 && threads == Cfg::threads,
                  "atoms must tile the block");

    struct stage {
        panel<Cfg::rows, Cfg::depth> a;
        panel<Cfg::cols, Cfg::depth> b;
    };
    static_assert(2 * sizeof(stage) <= Cfg::lds_bytes, "the stages must fit in LDS");
    using sums = float[down * across * atom::c_values];

    // The epilogue takes over the stages' LDS, for as many stripes as fit.
    static constexpr int pitch = Cfg::cols + ABI_STAGING_PAD;
    static constexpr int room = Cfg::lds_bytes / (stripe_rows * pitch * sizeof(float));
    static constexpr int staged_stripes = room >= down ? down : room >= 2 && down % 2 == 0 ? 2 : 1;
    static_assert(room >= 1, "a stripe of sums must fit in LDS");

  public:
    static CKD_INLINE void run(const abi_gemm &args)
    {
        unsigned *const verdict = reinterpret_cast<unsigned *>(arch::lds());
        scheduler tiles(args.schedule, arch::block_index());
        arch::await_previous_kernel();
        for (piece work; tiles.next(work);) {
            const abi_size row = abi_size(work.row) * Cfg::rows;
            const abi_size col = abi_size(work.col) * Cfg::cols;
            sums acc = {};
            accumulate(acc, args, row, col, work);
            if (combine<1>(acc, args.schedule, work, arch::block_index(), team{}, 0, verdict))
                write(acc, args, row, col);
            arch::barrier();
        }
        signal(team{}, args.signal, verdict);
    }

  private:
    static CKD_INLINE int lane() { return arch::thread_index() % arch::wave_size; }

    static CKD_INLINE arch::spot wave_origin()
    {
        const int wave = arch::thread_index() / arch::wave_size;
        return {wave / Cfg::waves_across * atom::m, wave % Cfg::waves_across * atom::n};
    }

    static CKD_INLINE void accumulate(sums &acc, const abi_gemm &args, abi_size row, abi_size col,
                                      const piece &work)
    {
        stage *const lds = reinterpret_cast<stage *>(arch::lds());
        loader<T, Cfg::rows, Cfg::depth, Cfg::a_layout, threads> a(args.a, args.m, args.k, row);
        loader<T, Cfg::cols, Cfg::depth, Cfg::b_layout, threads> b(args.b, args.n, args.k, col);
        a.fetch(work.begin);
        b.fetch(work.begin);
        CKD_NO_UNROLL
        for (unsigned step = work.begin; step < work.end; ++step) {
            stage &current = lds[step % 2];
            a.stash(current.a);
            b.stash(current.b);
            // Afterwards this stage is complete, and nobody reads the other.
            arch::barrier();
            if (step + 1 < work.end) {
                a.fetch(step + 1); // Overlaps the multiply.
                b.fetch(step + 1);
            }
            multiply(acc, current);
        }
    }

    static CKD_INLINE void multiply(sums &acc, stage &from)
    {
        // Unrolled, a step of scalar 16-bit products tempts compilers to widen every operand first,
        // and they spill.
        if constexpr (atom::c_values == 1 && sizeof(T) == 2) {
            CKD_NO_UNROLL
            for (int k = 0; k < Cfg::depth; k += atom::depth)
                multiply_at(acc, from, k);
        } else {
            CKD_UNROLL
            for (int k = 0; k < Cfg::depth; k += atom::depth)
                multiply_at(acc, from, k);
        }
    }

    static CKD_INLINE void multiply_at(sums &acc, stage &from, int k)
    {
        const arch::spot wave = wave_origin();
        arch::chunk b[across][atom::b_chunks];
        CKD_UNROLL
        for (int j = 0; j < across; ++j) {
            CKD_UNROLL
            for (int part = 0; part < atom::b_chunks; ++part) {
                const arch::spot at = atom::b_at(lane(), part);
                b[j][part] =
                    arch::load_chunk(from.b.at(j * stripe_cols + wave.col + at.row, k + at.col));
            }
        }
        CKD_UNROLL
        for (int i = 0; i < down; ++i) {
            arch::chunk a[atom::a_chunks];
            CKD_UNROLL
            for (int part = 0; part < atom::a_chunks; ++part) {
                const arch::spot at = atom::a_at(lane(), part);
                a[part] =
                    arch::load_chunk(from.a.at(i * stripe_rows + wave.row + at.row, k + at.col));
            }
            CKD_UNROLL
            for (int j = 0; j < across; ++j)
                atom::multiply(reinterpret_cast<float(&)[atom::c_values]>(
                                   acc[(i * across + j) * atom::c_values]),
                               a, b[j]);
        }
    }

    static CKD_INLINE void write(const sums &acc, const abi_gemm &args, abi_size row, abi_size col)
    {
        float *const staged = reinterpret_cast<float *>(arch::lds());
        const epilogue<T> finish{args, args.fusion};
        const arch::spot wave = wave_origin();
        // Rolled, so that the epilogue's code appears once; the test keeps `acc` in registers.
        CKD_NO_UNROLL
        for (int pass = 0; pass < down / staged_stripes; ++pass) {
            arch::barrier();
            CKD_UNROLL
            for (int i = 0; i < down; ++i) {
                if (i / staged_stripes != pass)
                    continue;
                CKD_UNROLL
                for (int n = 0; n < across * atom::c_values; ++n) {
                    const arch::spot at = atom::c_at(lane(), n % atom::c_values);
                    staged[(i % staged_stripes * stripe_rows + wave.row + at.row) * pitch +
                           n / atom::c_values * stripe_cols + wave.col + at.col] =
                        acc[i * across * atom::c_values + n];
                }
            }
            arch::barrier();
            constexpr int rows = staged_stripes * stripe_rows;
            finish.template write_staged<rows, Cfg::cols>(team{}, staged, row + pass * rows, col);
        }
    }
};
} // namespace tile
