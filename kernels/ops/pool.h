// Max and average pooling. Several threads share a large window.
#pragma once
#include "prim/functor.h"
#include "tile/items.h"
#include "tile/signal.h"

namespace ops
{
// What one thread has seen of a window.
template <class Cfg> class pooled
{
    using T = typename Cfg::element;
    static constexpr int width = Cfg::width;
    static constexpr int side = 3; // of the square of taps whose loads are in flight together

  public:
    float values[width];

    CKD_INLINE pooled()
    {
        CKD_UNROLL
        for (float &value : values)
            value = Cfg::averages ? 0 : arch::lowest<float>();
    }

    template <class Values> CKD_INLINE void add(const Values &others)
    {
        CKD_UNROLL
        for (int i = 0; i < width; ++i)
            values[i] =
                Cfg::averages ? values[i] + others[i] : prim::maximum()(values[i], others[i]);
    }

    CKD_INLINE void gather(const abi_pool &args, const tile::item<width> &at, unsigned sharer)
    {
        const taps planes(args.axes[0], at.place[0], 0, 0);
        const taps lines(args.axes[1], at.place[1], sharer >> args.across_bits, args.down_bits);
        const taps cols(args.axes[2], at.place[2], sharer % (1 << args.across_bits),
                        args.across_bits);
        const T *const x = at.template plane<const T>(args.x);
        CKD_NO_UNROLL
        for (abi_size d = planes.first; d < planes.end; d += planes.step) {
            CKD_NO_UNROLL
            for (abi_size h = lines.first; d >= 0 && h < lines.end; h += side * lines.step) {
                CKD_NO_UNROLL
                for (abi_size w = cols.first; w < cols.end; w += side * cols.step)
                    add_square(args.x, x + d * args.x.pitch[0], lines, h, cols, w);
            }
        }
    }

    CKD_INLINE void average(const abi_pool &args, const tile::item<width> &at)
    {
        float count = 1;
        CKD_UNROLL
        for (int i = 0; i < ABI_SPACE; ++i)
            count *= counted(args.axes[i], at.place[i], args.counts_padding);
        CKD_UNROLL
        for (float &value : values)
            value /= arch::most(count, 1.f);
    }

  private:
    // The elements under one thread's taps on an axis. Those below 0 are padding.
    struct taps {
        abi_size first, end, step;

        CKD_INLINE taps(const abi_window_axis &axis, abi_size place, unsigned sharer, unsigned bits)
        {
            const abi_size start = place * axis.stride - axis.before;
            first = start + abi_size(sharer) * axis.dilation;
            end = arch::least(start + (axis.window - 1) * axis.dilation + 1, axis.size);
            step = abi_size(axis.dilation) << bits;
        }

        CKD_INLINE bool has(abi_size element) const { return element >= 0 && element < end; }
    };

    CKD_INLINE void add_square(const abi_image &x, const T *plane, const taps &lines, abi_size top,
                               const taps &cols, abi_size left)
    {
        const auto is_inside = [&](int i) {
            return lines.has(top + i / side * lines.step) && cols.has(left + i % side * cols.step);
        };
        tile::run<T, width> seen[side * side];
        CKD_UNROLL
        for (int i = 0; i < side * side; ++i)
            if (is_inside(i))
                seen[i] =
                    tile::run<T, width>::load(plane + (top + i / side * lines.step) * x.pitch[1] +
                                              (left + i % side * cols.step) * x.pitch[2]);
        CKD_UNROLL
        for (int i = 0; i < side * side; ++i)
            if (is_inside(i))
                add(seen[i]);
    }

    static CKD_INLINE float counted(const abi_window_axis &axis, abi_size place, bool with_padding)
    {
        const abi_size start = place * axis.stride - axis.before;
        const auto before = [&](abi_size limit) {
            const abi_size room = arch::most<abi_size>(limit - start, 0);
            return arch::least(
                axis.dilation > 1 ? (room + axis.dilation - 1) / axis.dilation : room, axis.window);
        };
        return float(with_padding ? before(axis.size + axis.after) : before(axis.size) - before(0));
    }
};

template <class Cfg> CKD_INLINE void pool(const abi_pool &args)
{
    tile::run_block<Cfg::threads>(args.signal, [&](unsigned block) {
        const unsigned bits = args.down_bits + args.across_bits, items = Cfg::threads >> bits;
        // Neighbours in a wave are neighbours in x.
        const unsigned thread = arch::thread_index(), apart = args.items.runs_first ? items : 1;
        const unsigned sharer = thread / apart % (1 << bits);
        const unsigned own = args.items.runs_first ? thread % items : thread >> bits;
        const abi_size blocks = arch::block_count() - args.signal.inherited;
        pooled<Cfg> *const shared = reinterpret_cast<pooled<Cfg> *>(arch::lds());
        arch::await_previous_kernel<true>();
        CKD_NO_UNROLL
        for (abi_size first = abi_size(block) * items; first < args.items.count;
             first += blocks * items) {
            const tile::item<Cfg::width> at(args.items,
                                            arch::least(first + own, args.items.count - 1));
            pooled<Cfg> mine;
            mine.gather(args, at, sharer);
            // Each thread hands its values over once, so a round needs one barrier.
            CKD_NO_UNROLL
            for (unsigned half = 1u << bits >> 1; half > 0; half /= 2) {
                if (sharer / half == 1)
                    shared[thread] = mine;
                arch::barrier();
                if (sharer < half)
                    mine.add(shared[thread + half * apart].values);
            }
            if (bits)
                arch::barrier();
            if (sharer == 0 && first + own < args.items.count) {
                if constexpr (Cfg::averages)
                    mine.average(args, at);
                at.template store<typename Cfg::result>(args.result, mine.values);
            }
        }
    });
}
} // namespace ops
