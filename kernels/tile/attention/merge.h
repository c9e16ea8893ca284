// How a tile's sums become results. Waves or blocks that each saw some of a row's keys leave
// *shares*: rows of ABI_ATTENTION_PITCH floats. Merged in order, they give the same bits each time.
#pragma once
#include "tile/attention/task.h"
#include "tile/team.h"

namespace tile::attention
{
struct alignas(8) float_pair {
    float first, second;
};

// Some neighbouring columns of a row.
template <int Cols> struct merged {
    float sums[Cols] = {}, highest = hidden, total = 0;

    // Takes in `count` shares that lie `stride` floats apart. `AtOnce` are loaded together.
    template <int AtOnce, int Width>
    CKD_INLINE void take(const float *row, int col, int stride, int count)
    {
        CKD_NO_UNROLL
        for (int first = 0; first < count; first += AtOnce) {
            arch::chunk values[AtOnce][Cols / 4];
            float_pair ends[AtOnce];
            float top = highest;
            CKD_UNROLL
            for (int i = 0; i < AtOnce; ++i) {
                const float *const share = row + arch::least(first + i, count - 1) * stride;
                ends[i] = *reinterpret_cast<const float_pair *>(share + Width);
                CKD_UNROLL
                for (int j = 0; j < Cols / 4; ++j)
                    values[i][j] = arch::load_chunk(share + col + 4 * j);
                top = higher(top, ends[i].first);
            }
            const float level = level_of(top), decay = arch::exp2(highest - level);
            highest = top;
            total *= decay;
            CKD_UNROLL
            for (float &sum : sums)
                sum *= decay;
            CKD_UNROLL
            for (int i = 0; i < AtOnce; ++i) {
                const float weight = first + i < count ? arch::exp2(ends[i].first - level) : 0;
                total += weight * ends[i].second;
                CKD_UNROLL
                for (int j = 0; j < Cols; ++j)
                    sums[j] += weight * values[i][j / 4].template get<float>(j % 4);
            }
        }
    }

    template <int Width> CKD_INLINE void leave(float *row, int col) const
    {
        CKD_UNROLL
        for (int j = 0; j < Cols; j += 4)
            arch::store_chunk(row + col + j, arch::narrow_chunk<float>(sums + j));
        if (col == 0)
            row[Width] = highest, row[Width + 1] = total;
    }

    template <class T, class Task> CKD_INLINE void write(const Task &work, int row, int col) const
    {
        const bool empty = total == 0 || row >= work.live;
        const float scale = arch::reciprocal(total);
        struct alignas(arch::least<int>(Cols * sizeof(T), ABI_CHUNK_BYTES)) run {
            unsigned words[Cols * sizeof(T) / 4];
        } values;
        const auto value = [&](int j) { return empty ? 0 : sums[j] * scale; };
        CKD_UNROLL
        for (int j = 0; j < Cols; j += 4 / sizeof(T)) {
            if constexpr (sizeof(T) == 2)
                values.words[j / 2] = arch::narrow_pair<T>(value(j), value(j + 1));
            else
                values.words[j] = arch::bits_as<unsigned>(value(j));
        }
        col += work.first_col;
        T *const to = work.row(ABI_ANSWERS, row);
        if (work.form.aligned >> ABI_ANSWERS & 1) {
            run &whole = *reinterpret_cast<run *>(to + col);
            whole = values;
            return;
        }
        using bits = arch::unsigned_of<sizeof(T)>;
        CKD_UNROLL
        for (int j = 0; j < Cols; ++j)
            if (col + j < work.form.value_dim)
                to[(col + j) * work.form.element_strides[ABI_ANSWERS]] = arch::bits_as<T>(
                    bits(values.words[j * sizeof(T) / 4] >> j * sizeof(T) % 4 * 8));
    }
};

// Calls `visit` with the row and first column of each run of `Cols` that the tile has to write.
template <int Cols, int Threads, class Task, class Visit>
CKD_INLINE void each_run(const Task &work, Visit visit)
{
    constexpr int across = Task::width / Cols;
    const int col = unsigned(arch::thread_index()) % across * Cols;
    if (work.first_col + col < work.form.value_dim) {
        CKD_NO_UNROLL
        for (int row = unsigned(arch::thread_index()) / across; row < work.written;
             row += Threads / across)
            visit(row, col);
    }
}

// Ends a block that has `Shares` tiles of shares at the start of LDS. Of the blocks that split a
// tile's keys, all arrive whatever the lengths say, and the last writes the result.
template <class Cfg, int Shares, class Task>
CKD_INLINE void finish(const abi_attention &args, const Task &work)
{
    using T = typename Cfg::element;
    constexpr int width = Task::width, pitch = ABI_ATTENTION_PITCH(width);
    constexpr int tile = Task::rows * pitch, cols = arch::chunk::holds<T>;
    static_assert(Shares * tile * sizeof(float) <= Cfg::lds_bytes, "the shares must fit in LDS");
    const float *const staged = reinterpret_cast<const float *>(arch::lds());
    const unsigned splits = work.splits, first = work.block - work.split;
    float *const partials = arch::at<float>(args.partials) + abi_size(first) * tile;

    arch::barrier();
    each_run<cols, Cfg::threads>(work, [&](int row, int col) {
        merged<cols> sums;
        sums.template take<Shares, width>(staged + row * pitch, col, tile, Shares);
        if (splits == 1)
            sums.template write<T>(work, row, col);
        else
            sums.template leave<width>(partials + work.split * tile + row * pitch, col);
    });
    if (splits == 1 ||
        !arrives_last(block_team<Cfg::threads>{}, arch::at<unsigned>(args.arrivals) + first, splits,
                      reinterpret_cast<unsigned *>(arch::lds())))
        return;
    each_run<4, Cfg::threads>(work, [&](int row, int col) {
        merged<4> sums;
        sums.template take<Cfg::merged_at_once, width>(partials + row * pitch, col, tile, splits);
        sums.template write<T>(work, row, col);
    });
}
} // namespace tile::attention
