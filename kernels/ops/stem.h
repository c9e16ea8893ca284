// Convolution of planes with so few channels that a tap is less than a chunk, with the window
// compiled in. A block keeps its filters in LDS, and copies the patch of x under each tile there,
// from any strides. A line of a window is then a run of words, from which lanes pick their
// operands.
#pragma once
#include "abi.h"
#include "abi/image.h"
#include "arch/atoms.h"
#include "tile/columns.h"
#include "tile/signal.h"
#include "tile/windows.h"

namespace ops
{
// The power of two that covers `count`, as far as there are threads.
CKD_INLINE constexpr int threads_for(int count, int threads)
{
    int enough = 16;
    while (enough < count && enough < threads)
        enough *= 2;
    return enough;
}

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

    // A thread copies columns of it. If they are few, it fetches them a tile ahead.
    static constexpr int copiers = threads_for(line, Cfg::threads), layers = Cfg::threads / copiers;
    static constexpr int passes = (line + copiers - 1) / copiers,
                         height = (lines + layers - 1) / layers;
    static constexpr bool fetches_ahead = passes * height <= 24;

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
        tile::staged_columns<Cfg, Cfg::cols> columns;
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
        constexpr int abreast = threads_for(words, Cfg::threads);
        const bits *const w = arch::at<const bits>(gemm.b.address);
        const int last = int(gemm.n) - 1 - first_filter, pitch = int(args.filter_pitch);
        lds().columns.stage(gemm, first_filter);
        CKD_NO_UNROLL
        for (int word = thread() % abreast; word < words; word += abreast) {
            const int group = word / atom::depth, down = group / run_groups;
            const int first = 2 * (group % run_groups * atom::depth + word % atom::depth);
            abi_size from[2];
            unsigned mask = 0;
            CKD_UNROLL
            for (int i = 0; i < 2; ++i) {
                const int tap = (first + i) / channels, channel = (first + i) % channels;
                from[i] = first_filter * args.filter_pitch;
                if (down < Cfg::window_rows && tap < Cfg::window_cols && channel < Cfg::channels) {
                    from[i] += down * args.tap_pitch[1] + tap * args.tap_pitch[2] +
                               channel * args.channel_pitch;
                    mask |= 0xffffu << 16 * i;
                }
            }
            CKD_UNROLL
            for (int i = 0; i < Cfg::cols; i += Cfg::threads / abreast) {
                const int col = i + thread() / abreast;
                const unsigned offset =
                    arch::least(filter_of(col / atom::n, col % atom::n), last) * pitch;
                lds().filters[group / 4][col][word % atom::depth].words[group % 4] =
                    (w[from[0] + offset] | unsigned(w[from[1] + offset]) << 16) & mask;
            }
        }
    }

    CKD_INLINE void compute(unsigned first) const
    {
        const abi_schedule &plan = gemm.schedule;
        unsigned columns[passes][height];
        if (fetches_ahead)
            fetch_patch(columns, spot_of(first));
        CKD_NO_UNROLL
        for (unsigned tile = first; tile < plan.steps; tile += plan.workers) {
            const spot at = spot_of(tile);
            if (!fetches_ahead)
                fetch_patch(columns, at);
            stash_patch(columns);
            arch::barrier();
            if (fetches_ahead && tile + plan.workers < plan.steps)
                fetch_patch(columns, spot_of(tile + plan.workers));
            float sums[strips][across][atom::c_values] = {};
            CKD_UNROLL
            for (int step = 0; step < steps; ++step)
                multiply(sums, step);
            arch::barrier();
            CKD_UNROLL
            for (int strip = 0; strip < strips; ++strip)
                write(sums[strip], at.image, at.row + wave() * strips + strip, at.col);
        }
    }

  private:
    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned thread() { return unsigned(arch::thread_index()) % Cfg::threads; }
    static CKD_INLINE int lane() { return thread() % arch::wave_size; }
    static CKD_INLINE int wave() { return thread() / arch::wave_size; }

    struct spot {
        unsigned image;
        int row, col;
    };

    CKD_INLINE spot spot_of(unsigned tile) const
    {
        const int col = tile::peel(tile, gemm.schedule.tile_cols) * ABI_STEM_COLS;
        const int row = tile::peel(tile, gemm.schedule.tile_rows) * ABI_STEM_ROWS;
        return {tile, row, col};
    }

    static CKD_INLINE int filter_of(int which, int col)
    {
        constexpr int atoms = piece / paired;
        return which / atoms * atoms * atom::n + col / paired * piece + which % atoms * paired +
               col % paired;
    }

    CKD_INLINE void fetch_patch(unsigned (&columns)[passes][height], spot at) const
    {
        const abi_window_axis &down = gemm.windows.axes[1], &along = gemm.windows.axes[2];
        const int size = int(down.size), pitch = int(down.pitch);
        const int top = at.row * Cfg::row_stride - down.before + thread() / copiers;
        CKD_UNROLL
        for (int pass = 0; pass < passes; ++pass) {
            const int element = pass * copiers + thread() % copiers, channel = element % channels;
            const int left = at.col * Cfg::col_stride - along.before + element / channels;
            const bool exists =
                element < line && channel < Cfg::channels && unsigned(left) < unsigned(along.size);
            const bits *const from = arch::at<const bits>(gemm.a.address) +
                                     (at.image * gemm.a.row_stride + top * down.pitch +
                                      left * along.pitch + channel * gemm.a.col_stride);
            CKD_UNROLL
            for (int i = 0; i < height; ++i)
                columns[pass][i] = exists && unsigned(top + i * layers) < unsigned(size)
                                       ? from[i * layers * pitch]
                                       : 0;
        }
    }

    static CKD_INLINE void stash_patch(const unsigned (&columns)[passes][height])
    {
        CKD_UNROLL
        for (int i = 0; i < passes * height; ++i) {
            const int element = i / height * copiers + thread() % copiers;
            const int down = i % height * layers + thread() / copiers;
            if (element < line && down < lines)
                reinterpret_cast<bits *>(lds().patch[down])[element] =
                    columns[i / height][i % height];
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
            for (int strip = 0; strip < strips; ++strip) {
                atom::multiply(sums[strip][j], a[strip], b);
                arch::settle(sums[strip][j]);
            }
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
        lds().columns.template finish<piece>(gemm, values, start, filter_of(0, mine.col), place);
        const abi_size pitch = gemm.d.row_stride;
        const int places = int(along.places) - col - mine.row, filters = int(gemm.n - start.col);
        D *const d = arch::at<D>(gemm.d.address) + start.row * pitch + start.col;
        CKD_UNROLL
        for (int i = 0; i < lane_rows * held; i += piece)
            if (place(i).row < places && place(i).col < filters)
                tile::run<D, piece>::of(values + i).store(d + place(i).row * pitch + place(i).col);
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
        tile::await_around(args.has_constant_weights, [&] { block.stage_filters(); });
        block.compute(worker);
    });
}
} // namespace ops
