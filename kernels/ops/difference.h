// Each element of a line, less the one before it.
#pragma once
#include "prim/discontinuity.h"
#include "tile/line.h"
#include "tile/signal.h"

namespace ops
{
template <class Cfg> CKD_INLINE void difference(const abi_difference &args)
{
    using line = tile::line<Cfg::x_type, Cfg::run>;
    using number = prim::wrapping<tile::exact_number<Cfg::x_type>>;
    tile::run_block<Cfg::threads>(args.signal, [&](unsigned block) {
        const abi_extent &extent = args.extent;
        const abi_size runs = (extent.length + Cfg::run - 1) / Cfg::run;
        arch::await_previous_kernel();
        for (abi_size item = abi_size(block) * Cfg::threads + arch::thread_index();
             item < runs * extent.lines; item += args.blocks * Cfg::threads) {
            const tile::line_index both({0, args.by_columns ? extent.lines : runs, 0}, item);
            const tile::line_index index(extent, args.by_columns ? both.inner : both.outer);
            const abi_size first = (args.by_columns ? both.outer : both.inner) * Cfg::run;
            const line x(args.x, index.outer, index.inner, extent.length);
            const typename line::run loaded = x.load(first);

            number values[Cfg::run];
            CKD_UNROLL
            for (int i = 0; i < Cfg::run; ++i)
                values[i] = arch::decode<number>(Cfg::x_type, loaded.get(i));
            prim::thread_adjacent(values, values,
                                  arch::decode<number>(Cfg::x_type, first ? x[first - 1] : 0),
                                  [](number before, number own) { return own - before; });
            typename line::run stored{};
            CKD_UNROLL
            for (int i = 0; i < Cfg::run; ++i)
                stored.put(i, arch::encode(Cfg::x_type, values[i]));
            line(args.result, index.outer, index.inner, extent.length).store(first, stored);
        }
    });
}
} // namespace ops
