// The portable pipeline: every wave loads and multiplies, through two stages of LDS.
#pragma once
#include "tile/loader.h"
#include "tile/product.h"
#include "tile/schedule.h"
#include "tile/signal.h"
#include "tile/window_loader.h"

namespace tile
{
template <class Cfg> class portable_pipeline
{
    using T = typename Cfg::element;
    using team = block_team<Cfg::threads>;
    static_assert(Cfg::threads == Cfg::waves_down * Cfg::waves_across * arch::wave_size,
                  "every wave multiplies");

    struct stage {
        panel<Cfg::rows, Cfg::depth> a;
        panel<Cfg::cols, Cfg::depth> b;
    };
    static_assert(2 * sizeof(stage) <= Cfg::lds_bytes, "the stages must fit in LDS");

  public:
    static CKD_INLINE void run(const abi_gemm &args)
    {
        run_block<Cfg::threads>(args.signal, [&](unsigned worker) {
            scheduler tiles(args.schedule, worker);
            arch::await_previous_kernel();
            for (piece work; tiles.next(work);) {
                const corner at{work.layer, abi_size(work.row) * Cfg::rows,
                                abi_size(work.col) * Cfg::cols};
                atom_product<Cfg> product;
                accumulate(product, args, at, work);
                // These take over the stages' LDS.
                if (combine<Cfg::splits, 1>(product.sums, args.schedule, work, worker, team{}, 0,
                                            reinterpret_cast<unsigned *>(arch::lds())))
                    product.template write<Cfg::lds_bytes>(args, team{}, arch::lds(), at);
                arch::barrier();
            }
        });
    }

  private:
    static CKD_INLINE auto a_loader(const abi_gemm &args, corner at)
    {
        if constexpr (Cfg::a_layout == ABI_WINDOWS)
            return window_loader<T, Cfg::rows, Cfg::depth, Cfg::threads>(args, at.layer, at.row);
        else
            return loader<T, Cfg::rows, Cfg::depth, Cfg::a_layout, Cfg::threads>(
                args.a, args.m, args.k, at.layer, at.row);
    }

    static CKD_INLINE void accumulate(atom_product<Cfg> &product, const abi_gemm &args, corner at,
                                      const piece &work)
    {
        stage *const lds = reinterpret_cast<stage *>(arch::lds());
        auto a = a_loader(args, at);
        loader<T, Cfg::cols, Cfg::depth, Cfg::b_layout, Cfg::threads> b(args.b, args.n, args.k,
                                                                        at.layer, at.col);
        if (args.k == 0)
            return;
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
            product.multiply(current.a.chunks, current.b.chunks, [](int row, int k, int index) {
                return panel<Cfg::rows, Cfg::depth>::place(row, k + index);
            });
        }
    }
};
} // namespace tile
