// Max and average pooling. Several threads share a large window.
#pragma once
#include "prim/functor.h"
#include "tile/items.h"
#include "tile/signal.h"

namespace ops
{
// A NaN wins.
CKD_INLINE float larger(float a, float b)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return ptx::max_or_nan(a, b);
#else
    return prim::maximum()(a, b);
#endif
}

// What one thread has seen of a window.
template <class Cfg> class pooled
{
    using T = typename Cfg::element;
    using index = typename tile::item<Cfg::width>::index;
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
            values[i] = Cfg::averages ? values[i] + others[i] : larger(values[i], others[i]);
    }

    CKD_INLINE void gather(const abi_pool &args, const tile::item<width> &at, unsigned sharer)
    {
        const taps planes(args.axes[0], at.place[0], 0, 0);
        const taps lines(args.axes[1], at.place[1], sharer >> args.across_bits, args.down_bits);
        const taps cols(args.axes[2], at.place[2], sharer % (1 << args.across_bits),
                        args.across_bits);
        if (args.axes[1].size == 0 || args.axes[2].size == 0)
            return;
        const T *const x = at.template plane<const T>(args.x);
        CKD_NO_UNROLL
        for (index d = planes.first; d < planes.end; d += planes.step) {
            CKD_NO_UNROLL
            for (index h = lines.first; d >= 0 && h < lines.end; h += side * lines.step) {
                CKD_NO_UNROLL
                for (index w = cols.first; w < cols.end; w += side * cols.step)
                    add_square(args.x, x + d * index(args.x.pitch[0]), lines, h, cols, w);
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
        index first, end, step;

        CKD_INLINE taps(const abi_window_axis &axis, index place, unsigned sharer, unsigned bits)
        {
            const index start = place * axis.stride - axis.before;
            first = start + index(sharer) * axis.dilation;
            end =
                arch::least(start + (index(axis.window) - 1) * axis.dilation + 1, index(axis.size));
            step = index(axis.dilation) << bits;
        }

        CKD_INLINE bool has(index element) const { return element >= 0 && element < end; }
    };

    CKD_INLINE void add_square(const abi_image &x, const T *plane, const taps &lines, index top,
                               const taps &cols, index left)
    {
        // A tap that is absent reads the plane's first element, and is dropped.
        index down[side], across[side];
        bool has_line[side], has_col[side];
        CKD_UNROLL
        for (int i = 0; i < side; ++i, top += lines.step, left += cols.step) {
            has_line[i] = lines.has(top);
            has_col[i] = cols.has(left);
            down[i] = (has_line[i] ? top : 0) * index(x.pitch[1]);
            across[i] = (has_col[i] ? left : 0) * index(x.pitch[2]);
        }
        tile::run<T, width> seen[side * side];
        CKD_UNROLL
        for (int i = 0; i < side * side; ++i)
            seen[i] = tile::run<T, width>::load(plane + down[i / side] + across[i % side]);
        CKD_UNROLL
        for (int i = 0; i < side * side; ++i)
            if (has_line[i / side] && has_col[i % side])
                add(seen[i]);
    }

    static CKD_INLINE float counted(const abi_window_axis &axis, index place, bool with_padding)
    {
        const index start = place * axis.stride - axis.before;
        const auto before = [&](index limit) {
            const index room = arch::most<index>(limit - start, 0);
            return arch::least(axis.dilation > 1 ? (room + axis.dilation - 1) / axis.dilation
                                                 : room,
                               index(axis.window));
        };
        return float(with_padding ? before(index(axis.size) + axis.after)
                                  : before(index(axis.size)) - before(0));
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
