// The portable pipeline: every wave loads and multiplies, through two stages of LDS.
#pragma once

#include "tile/loader.h"
#include "tile/schedule.h"
#include "tile/signal.h"
#include "tile/staged.h"

namespace tile
{
template <class Cfg> class portable_pipeline
{
    using T = typename Cfg::element;
    using sum = arch::sum_of<T>;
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
    using sums = sum[down * across * atom::c_values];

    // The epilogue takes over the stages' LDS, for as many stripes as fit.
    static constexpr int pitch = Cfg::cols + ABI_STAGING_PAD;
    static constexpr int room = Cfg::lds_bytes / (stripe_rows * pitch * sizeof(sum));
    static constexpr int staged_stripes = room >= down ? down : room >= 2 && down % 2 == 0 ? 2 : 1;
    static_assert(room >= 1, "a stripe of sums must fit in LDS");

  public:
    static CKD_INLINE void run(const abi_gemm &args)
    {
        run_block<threads>(args.signal, [&](unsigned worker) {
            scheduler tiles(args.schedule, worker);
            arch::await_previous_kernel();
            for (piece work; tiles.next(work);) {
                const corner at{work.layer, abi_size(work.row) * Cfg::rows,
                                abi_size(work.col) * Cfg::cols};
                sums acc = {};
                accumulate(acc, args, at, work);
                if (combine<Cfg::splits, 1>(acc, args.schedule, work, worker, team{}, 0,
                                            reinterpret_cast<unsigned *>(arch::lds())))
                    write(acc, args, at);
                arch::barrier();
            }
        });
    }

  private:
    static CKD_INLINE int lane() { return unsigned(arch::thread_index()) % arch::wave_size; }

    static CKD_INLINE arch::spot wave_origin()
    {
        const int wave = arch::thread_index() / arch::wave_size;
        return {wave / Cfg::waves_across * atom::m, wave % Cfg::waves_across * atom::n};
    }

    static CKD_INLINE void accumulate(sums &acc, const abi_gemm &args, corner at, const piece &work)
    {
        stage *const lds = reinterpret_cast<stage *>(arch::lds());
        loader<T, Cfg::rows, Cfg::depth, Cfg::a_layout, threads> a(args.a, args.m, args.k, at.layer,
                                                                   at.row);
        loader<T, Cfg::cols, Cfg::depth, Cfg::b_layout, threads> b(args.b, args.n, args.k, at.layer,
                                                                   at.col);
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
        // Unrolled, the many loads of a scalar atom would all move up, and run out of registers.
        if constexpr (atom::c_values == 1) {
            CKD_NO_UNROLL
            for (int k = 0; k < Cfg::depth; k += atom::depth)
                multiply(acc, from, k);
        } else {
            CKD_UNROLL
            for (int k = 0; k < Cfg::depth; k += atom::depth)
                multiply(acc, from, k);
        }
    }

    static CKD_INLINE void multiply(sums &acc, stage &from, int k)
    {
        static_assert(stripe_rows % 8 == 0 && stripe_cols % 8 == 0, "stripes must share a swizzle");
        const arch::spot wave = wave_origin();
        arch::chunk b[across][atom::b_chunks];
        CKD_UNROLL
        for (int j = 0; j < across; ++j) {
            CKD_UNROLL
            for (int part = 0; part < atom::b_chunks; ++part) {
                const arch::spot at = atom::b_at(lane(), part);
                b[j][part] = arch::load_chunk(from.b.at(wave.col + at.row, k + at.col) +
                                              j * stripe_cols * Cfg::depth);
            }
        }
        CKD_UNROLL
        for (int i = 0; i < down; ++i) {
            arch::chunk a[atom::a_chunks];
            CKD_UNROLL
            for (int part = 0; part < atom::a_chunks; ++part) {
                const arch::spot at = atom::a_at(lane(), part);
                a[part] = arch::load_chunk(from.a.at(wave.row + at.row, k + at.col) +
                                           i * stripe_rows * Cfg::depth);
            }
            CKD_UNROLL
            for (int j = 0; j < across; ++j)
                atom::multiply(reinterpret_cast<sum(&)[atom::c_values]>(
                                   acc[(i * across + j) * atom::c_values]),
                               a, b[j]);
        }
    }

    static CKD_INLINE void write(const sums &acc, const abi_gemm &args, corner start)
    {
        sum *const staged = reinterpret_cast<sum *>(arch::lds());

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
            write_staged<rows, Cfg::cols>(args, team{}, staged, start.moved(pass * rows, 0));
        }
    }
};
} // namespace tile
