// Moves one step of an operand from memory, through registers, into LDS with k contiguous.
#pragma once
#include "arch/number.h"

namespace tile
{
// `Rows` rows of `Depth` chunks. Chunks trade places within a row, so that lanes which read one
// chunk of eight rows, or four chunks of two, use different banks.
template <int Rows, int Depth> struct panel {
    static_assert(Depth == 4 || Depth == 8, "the swizzle covers 64 or 128 bytes");
    arch::chunk chunks[Rows * Depth];

    static CKD_INLINE constexpr int place(int row, int index)
    {
        return row * Depth + (index ^ (row / 2 % 4 | (Depth == 8 ? row % 2 * 4 : 0)));
    }
    CKD_INLINE arch::chunk *at(int row, int index) { return &chunks[place(row, index)]; }
};

// Elements past k are zeros. Rows past the operand's end hold anything: their results are dropped.
template <class T, int Rows, int Depth, int Layout, int Threads> class loader
{
    using chunk = arch::chunk;
    static constexpr int width = chunk::holds<T>;
    static constexpr int span = Depth * width; // of k, in one step
    static constexpr int count = (Rows * Depth + Threads - 1) / Threads;
    static constexpr int busy = Rows * Depth / count; // threads that have chunks to move
    static_assert(busy * count == Rows * Depth && busy % Depth == 0, "chunks must share evenly");
    // Putting a chunk together at once would wait for its loads.
    static constexpr bool defers = Layout == ABI_STRIDED && sizeof(T) == 2;
    static constexpr int turned_run = arch::least(count, width);
    static_assert(Layout != ABI_MN_MAJOR || (count % turned_run == 0 && width % turned_run == 0),
                  "a thread fills whole chunks, or part of one");

  public:
    CKD_INLINE loader(const abi_matrix &matrix, abi_size rows, abi_size k, unsigned layer,
                      abi_size first_row)
        : matrix(matrix), k(k), origin(arch::at<const T>(matrix.address) +
                                       layer * matrix.layer_stride + first_row * matrix.row_stride),
          last_row(arch::least<abi_size>(rows - first_row, Rows) - 1)
    {
    }

    CKD_INLINE void fetch(unsigned step)
    {
        const T *const start = origin + abi_size(step) * span * matrix.col_stride;
        left = arch::least<abi_size>(k - abi_size(step) * span, span);
        if (busy < Threads && arch::thread_index() >= busy)
            return;
        CKD_UNROLL
        for (int i = 0; i < count; ++i) {
            const arch::spot at = spot_of(i);
            if constexpr (Layout == ABI_MN_MAJOR) {
                held[i] = at.col < left && at.row <= last_row
                              ? arch::load_chunk(start + at.col * matrix.col_stride + at.row)
                              : chunk{};
            } else {
                // A chunk past k is fetched from the step's start instead, and dropped.
                const int col = at.col < left ? at.col : 0;
                const T *const row = start + arch::least(at.row, last_row) * matrix.row_stride;
                if constexpr (Layout == ABI_K_MAJOR)
                    held[i] = arch::load_chunk(row + col);
                else if constexpr (!defers)
                    held[i] = arch::gather_chunk(row + col * matrix.col_stride, matrix.col_stride,
                                                 left - col);
                else
                    fetch_raw(i, row + col * matrix.col_stride, arch::least(left - col, +width));
            }
        }
    }

    CKD_INLINE void stash(panel<Rows, Depth> &to) const
    {
        if (busy < Threads && arch::thread_index() >= busy)
            return;
        if constexpr (Layout == ABI_MN_MAJOR) {
            struct alignas(turned_run * sizeof(T)) run {
                T elements[turned_run];
            };
            CKD_UNROLL
            for (int first = 0; first < count; first += turned_run) {
                const arch::spot at = spot_of(first);
                CKD_UNROLL
                for (int row = 0; row < width; ++row) {
                    run turned;
                    CKD_UNROLL
                    for (int i = 0; i < turned_run; ++i)
                        turned.elements[i] = held[first + i].template get<T>(row);
                    reinterpret_cast<run *>(
                        to.at(at.row + row, at.col / width))[at.col % width / turned_run] = turned;
                }
            }
        } else {
            CKD_UNROLL
            for (int i = 0; i < count; ++i) {
                const arch::spot at = spot_of(i);
                const chunk whole = defers ? assemble(i) : held[i];
                arch::store_chunk(to.at(at.row, at.col / width),
                                  left < span ? first_of(whole, left - at.col) : whole);
            }
        }
    }

  private:
    // The row and the k at which this thread's chunk `i` starts. Neighbours in a wave are
    // neighbours in memory.
    CKD_INLINE arch::spot spot_of(int i) const
    {
        const int thread = unsigned(arch::thread_index()) % Threads;
        if constexpr (Layout == ABI_MN_MAJOR)
            return {thread / (span / count) * width, thread % (span / count) * count + i};
        const int index = thread + i * busy;
        if (Layout == ABI_STRIDED && matrix.row_stride < matrix.col_stride)
            return {index % Rows, index / Rows * width};
        return {index / Depth, index % Depth * width};
    }

    CKD_INLINE void fetch_raw(int i, const T *first, int elements)
    {
        if (matrix.col_stride == 1) {
            raw[i] = arch::loose_chunk(first, elements * sizeof(T));
            return;
        }
        CKD_UNROLL
        for (int each = 0; each < 8; ++each, first += each < elements ? matrix.col_stride : 0)
            raw[i].words[each] = *reinterpret_cast<const unsigned short *>(first);
    }

    CKD_INLINE chunk assemble(int i) const
    {
        if (matrix.col_stride == 1)
            return raw[i].aligned(reinterpret_cast<abi_address>(
                origin + arch::least(spot_of(i).row, last_row) * matrix.row_stride));
        chunk whole{};
        CKD_UNROLL
        for (int each = 0; each < 4; ++each)
            whole.words[each] = raw[i].words[2 * each] | raw[i].words[2 * each + 1] << 16;
        return whole;
    }

    static CKD_INLINE chunk first_of(const chunk &whole, int elements)
    {
        chunk kept{};
        CKD_UNROLL
        for (int i = 0; i < width; ++i)
            kept.put(i, i < elements ? whole.get<T>(i) : T{});
        return kept;
    }

    const abi_matrix &matrix;
    const abi_size k;
    const T *const origin;
    const int last_row;
    int left; // of k, in the fetched step
    chunk held[count];
    arch::loose_chunk raw[count];
};
} // namespace tile
