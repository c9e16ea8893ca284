// Convolution of planes with so few channels that a tap is less than a chunk, with the window
// compiled in. A block keeps its filters in LDS, and copies the patch of x under each tile there,
// from any strides. A line of a window is then a run of words, from which lanes pick their
// operands.
#pragma once
#include "abi.h"
#include "abi/image.h"
#include "arch/atoms.h"
#include "tile/epilogue.h"
#include "tile/run.h"
#include "tile/signal.h"
#include "tile/windows.h"

namespace ops
{
template <class Cfg> class stem_block
{
    using T = typename Cfg::element;
    using atom = typename Cfg::atom;
    using chunk = arch::chunk;
    using bits = unsigned short;
    static constexpr int waves = Cfg::threads / arch::wave_size, strips = ABI_STEM_ROWS / waves;
    static constexpr int across = Cfg::cols / atom::n;
    static_assert(atom::m == ABI_STEM_COLS && sizeof(T) == 2, "a row of the tile is an atom's");

    // The patch.
    static constexpr int channels = ABI_STEM_CHANNELS(Cfg::channels, Cfg::col_stride);
    static constexpr int lines = (ABI_STEM_ROWS - 1) * Cfg::row_stride + Cfg::window_rows;
    static constexpr int line =
        ((ABI_STEM_COLS - 1) * Cfg::col_stride + Cfg::window_cols) * channels;
    static constexpr int line_words = (line + 1) / 2 + atom::depth;

    // Along k, each line of a window is padded to whole groups, which have a word for each of an
    // atom's chunks. Four groups fill those chunks, and make a step.
    static constexpr int run = Cfg::window_cols * channels;
    static constexpr int run_groups = (run + 2 * atom::depth - 1) / (2 * atom::depth);
    static constexpr int steps = (Cfg::window_rows * run_groups + 3) / 4;
    static constexpr int words = steps * 4 * atom::depth;

    // A lane has `paired` neighbouring columns of an atom. Filters are dealt out to the atoms so
    // that those add up to pieces of neighbouring filters.
    static constexpr int paired = atom::c_at(0, 1).row == atom::c_at(0, 0).row ? 2 : 1;
    static constexpr int held = paired * across, piece = arch::least(held, 8);
    static constexpr int lane_rows = atom::c_values / paired;

    struct storage {
        chunk filters[steps][Cfg::cols][atom::depth];
        unsigned patch[lines][line_words];
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "it must fit in LDS");

  public:
    CKD_INLINE stem_block(const abi_conv &args, int first_filter)
        : args(args), gemm(args.gemm), first_filter(first_filter)
    {
    }

    // A thread takes one word of k, in many filters.
    CKD_INLINE void stage_filters() const
    {
        constexpr int abreast = threads_for(words);
        CKD_NO_UNROLL
        for (int word = thread() % abreast; word < words; word += abreast) {
            const int group = word / atom::depth, down = group / run_groups;
            const int first = 2 * (group % run_groups * atom::depth + word % atom::depth);
            const bits *from[2];
            bool exists[2];
            CKD_UNROLL
            for (int i = 0; i < 2; ++i) {
                const int tap = (first + i) / channels, channel = (first + i) % channels;
                exists[i] =
                    down < Cfg::window_rows && tap < Cfg::window_cols && channel < Cfg::channels;
                from[i] = arch::at<const bits>(gemm.b.address) + down * args.tap_pitch[1] +
                          tap * args.tap_pitch[2] + channel * args.channel_pitch;
            }
            constexpr int apart = Cfg::threads / abreast;
            CKD_UNROLL
            for (int i = 0; i < Cfg::cols; i += apart) {
                const int col = i + thread() / abreast;
                const abi_size offset =
                    arch::least(first_filter + filter_of(col / atom::n, col % atom::n),
                                int(gemm.n) - 1) *
                    args.filter_pitch;
                const unsigned low = exists[0] ? from[0][offset] : 0;
                const unsigned high = exists[1] ? from[1][offset] : 0;
                lds().filters[group / 4][col][word % atom::depth].words[group % 4] =
                    low | high << 16;
            }
        }
    }

    CKD_INLINE void compute(unsigned tile) const
    {
        const int col = tile::peel(tile, gemm.schedule.tile_cols) * ABI_STEM_COLS;
        const int row = tile::peel(tile, gemm.schedule.tile_rows) * ABI_STEM_ROWS;
        stage_patch(tile, row, col);
        arch::barrier();
        float sums[strips][across][atom::c_values] = {};
        CKD_UNROLL
        for (int step = 0; step < steps; ++step)
            multiply(sums, step);
        arch::barrier();
        CKD_UNROLL
        for (int strip = 0; strip < strips; ++strip)
            write(sums[strip], tile, row + wave() * strips + strip, col);
    }

  private:
    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned thread() { return unsigned(arch::thread_index()) % Cfg::threads; }
    static CKD_INLINE int lane() { return thread() % arch::wave_size; }
    static CKD_INLINE int wave() { return thread() / arch::wave_size; }

    // The power of two that covers `count`, as far as the block has threads.
    static CKD_INLINE constexpr int threads_for(int count)
    {
        int threads = 16;
        while (threads < count && threads < Cfg::threads)
            threads *= 2;
        return threads;
    }

    static CKD_INLINE int filter_of(int which, int col)
    {
        constexpr int atoms = piece / paired;
        return which / atoms * atoms * atom::n + col / paired * piece + which % atoms * paired +
               col % paired;
    }

    CKD_INLINE void stage_patch(unsigned image, int row, int col) const
    {
        constexpr int abreast = threads_for(line), apart = Cfg::threads / abreast;
        constexpr int count = (lines + apart - 1) / apart;
        const abi_window_axis &down = gemm.windows.axes[1], &along = gemm.windows.axes[2];
        const int first = thread() / abreast, top = row * Cfg::row_stride - down.before + first;
        CKD_NO_UNROLL
        for (int element = thread() % abreast; element < line; element += abreast) {
            const int channel = element % channels;
            const int left = col * Cfg::col_stride - along.before + element / channels;
            const bool exists = channel < Cfg::channels && unsigned(left) < unsigned(along.size);
            const bits *const from = arch::at<const bits>(gemm.a.address) +
                                     image * gemm.a.row_stride + top * down.pitch +
                                     left * along.pitch + channel * gemm.a.col_stride;
            unsigned column[count];
            CKD_UNROLL
            for (int i = 0; i < count; ++i)
                column[i] = exists && unsigned(top + i * apart) < unsigned(down.size)
                                ? from[i * apart * down.pitch]
                                : 0;
            CKD_UNROLL
            for (int i = 0; i < count; ++i)
                if (first + i * apart < lines)
                    reinterpret_cast<bits *>(lds().patch[first + i * apart])[element] = column[i];
        }
    }

    // What follows a line in the patch belongs to other windows, and may be NaN.
    static CKD_INLINE chunk operand(int strip, arch::spot at, int step)
    {
        chunk gathered{};
        CKD_UNROLL
        for (int i = 0; i < 4; ++i) {
            const int down = (4 * step + i) / run_groups, group = (4 * step + i) % run_groups;
            if (down >= Cfg::window_rows)
                continue;
            const int word = group * atom::depth + at.col, left = run - 2 * word;
            gathered.words[i] = lds().patch[(wave() * strips + strip) * Cfg::row_stride + down]
                                           [at.row * (Cfg::col_stride * channels / 2) + word];
            if (group == run_groups - 1)
                gathered.words[i] &= left > 1 ? ~0u : left == 1 ? 0xffff : 0;
        }
        return gathered;
    }

    static CKD_INLINE void multiply(float (&sums)[strips][across][atom::c_values], int step)
    {
        chunk a[strips][atom::a_chunks];
        CKD_UNROLL
        for (int i = 0; i < strips * atom::a_chunks; ++i)
            a[i / atom::a_chunks][i % atom::a_chunks] =
                operand(i / atom::a_chunks, atom::a_at(lane(), i % atom::a_chunks), step);
        CKD_UNROLL
        for (int j = 0; j < across; ++j) {
            chunk b[atom::b_chunks];
            CKD_UNROLL
            for (int part = 0; part < atom::b_chunks; ++part) {
                const arch::spot at = atom::b_at(lane(), part);
                b[part] = arch::load_chunk(&lds().filters[step][j * atom::n + at.row][at.col]);
            }
            CKD_UNROLL
            for (int strip = 0; strip < strips; ++strip)
                atom::multiply(sums[strip][j], a[strip], b);
        }
    }

    CKD_INLINE void write(const float (&sums)[across][atom::c_values], unsigned image, int row,
                          int col) const
    {
        using D = typename Cfg::result;
        const abi_window_axis &down = gemm.windows.axes[1], &along = gemm.windows.axes[2];
        const arch::spot mine = atom::c_at(lane(), 0);
        const tile::corner start{0, (image * down.places + row) * along.places + col + mine.row,
                                 first_filter + filter_of(0, mine.col)};
        if (row >= down.places)
            return;
        const auto place = [](int i) {
            return arch::spot{atom::c_at(0, i / held * paired).row,
                              filter_of(i % held / paired, i % paired)};
        };
        float values[lane_rows * held];
        CKD_UNROLL
        for (int i = 0; i < lane_rows * held; ++i)
            values[i] = sums[i % held / paired][i / held * paired + i % paired];
        tile::begin_epilogue(gemm, values, start, place).template finish_as<Cfg>();
        D *const d = arch::at<D>(gemm.d.address) + start.row * gemm.d.row_stride + start.col;
        CKD_UNROLL
        for (int i = 0; i < lane_rows * held; i += piece)
            if (col + mine.row + place(i).row < along.places && start.col + place(i).col < gemm.n)
                tile::run<D, piece>::of(values + i)
                    .store(d + place(i).row * gemm.d.row_stride + place(i).col);
    }

    const abi_conv &args;
    const abi_gemm &gemm;
    const int first_filter;
};

// The schedule's layers are the slices of the filters, and `steps` is how many tiles there are.
template <class Cfg> CKD_INLINE void stem(const abi_conv &args)
{
    const abi_schedule &plan = args.gemm.schedule;
    tile::run_block<Cfg::threads>(args.gemm.signal, [&](unsigned worker) {
        const stem_block<Cfg> block(args, tile::peel(worker, plan.layers) * Cfg::cols);
        tile::await_around(args.gemm.b_is_constant, [&] { block.stage_filters(); });
        CKD_NO_UNROLL
        for (unsigned tile = worker; tile < plan.steps; tile += plan.workers)
            block.compute(tile);
    });
}
} // namespace ops
