// Nearest and linear resizing.
#pragma once
#include "tile/items.h"
#include "tile/signal.h"

namespace ops
{
// An element of x on one axis, and the share of the one after it.
struct resize_source {
    abi_size index = 0;
    float next = 0;

    CKD_INLINE resize_source(const abi_resize &args, int axis, abi_size place)
    {
        const auto &by = args.axes[axis];
        if (by.last == 0)
            return;
        const double scaled = (double(place) + by.shift) * by.times;
        const double at = arch::least(
            arch::most((args.single_precision ? float(scaled) : scaled / by.over) + by.offset, 0.0),
            by.last);
        index = abi_size(at);
        const double rest = at - double(index);
        if (args.is_linear)
            next = float(rest);
        else
            index += args.rounding == ABI_HALF_UP     ? rest >= 0.5
                     : args.rounding == ABI_HALF_DOWN ? rest > 0.5
                                                      : args.rounding == ABI_CEIL && rest > 0;
    }
};

template <class Cfg>
CKD_INLINE void resize_item(const abi_resize &args, const tile::item<Cfg::width> &at)
{
    using T = typename Cfg::element;
    const resize_source sources[] = {
        {args, 0, at.place[0]}, {args, 1, at.place[1]}, {args, 2, at.place[2]}};
    // A corner of no weight is left out: it may lie outside x, or be infinite.
    const auto corner_of = [&](int corner, const T *&from, float &weight) {
        bool counts = true;
        from = at.template plane<const T>(args.x);
        weight = 1;
        CKD_UNROLL
        for (int axis = 0; axis < ABI_SPACE; ++axis) {
            const bool next = corner >> (ABI_SPACE - 1 - axis) & 1;
            from += (sources[axis].index + next) * args.x.pitch[axis];
            weight *= next ? sources[axis].next : 1 - sources[axis].next;
            counts &= !next || sources[axis].next > 0;
        }
        return counts;
    };
    constexpr int corners = 1 << ABI_SPACE;
    tile::run<T, Cfg::width> seen[corners];
    float weights[corners], values[Cfg::width];
    bool counts[corners];
    CKD_UNROLL
    for (int corner = 0; corner < corners; ++corner) {
        const T *from;
        counts[corner] = corner_of(corner, from, weights[corner]);
        if (counts[corner])
            seen[corner] = tile::run<T, Cfg::width>::load(from);
    }
    CKD_UNROLL
    for (int corner = 0; corner < corners; ++corner) {
        CKD_UNROLL
        for (int i = 0; counts[corner] && i < Cfg::width; ++i)
            values[i] = (corner ? values[i] : -0.f) + weights[corner] * seen[corner][i];
    }
    at.template store<typename Cfg::result>(args.result, values);
}

template <class Cfg> CKD_INLINE void resize(const abi_resize &args)
{
    tile::run_block<Cfg::threads>(args.signal, [&](unsigned block) {
        const abi_size blocks = arch::block_count() - args.signal.inherited;
        arch::await_previous_kernel<true>();
        CKD_NO_UNROLL
        for (abi_size index = abi_size(block) * Cfg::threads + arch::thread_index();
             index < args.items.count; index += blocks * Cfg::threads)
            resize_item<Cfg>(args, {args.items, index});
    });
}
} // namespace ops
