// Hopper's warp-group product, on operands that the copy engine has laid out in LDS.
#pragma once
#include "arch/number.h"
#include "arch/ptx_wgmma.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace arch
{
constexpr int group_threads = 128; // four waves, which issue a wgmma together
constexpr int group_rows = 64;

// An address or a distance in LDS, as a wgmma descriptor counts it.
CKD_INLINE constexpr unsigned in_descriptor(unsigned bytes)
{
    return bytes >> 4 & 0x3fff;
}

// One step of an operand: `Rows` rows of 128 bytes of k, swizzled. K-major, the rows follow one
// another. MN-major, each 64 of them form a box whose lines are values of k.
template <class T, int Rows, int Layout, int Sharers> struct boxed_operand {
    using element = T;
    static constexpr bool mn_major = Layout == ABI_MN_MAJOR;
    static constexpr int bytes = Rows * ABI_BOX_BYTES;
    static constexpr int line = ABI_BOX_BYTES / sizeof(T);
    static constexpr int slices = 4; // instructions along k
    static_assert(Rows % (mn_major ? line : 8 * ABI_K_MAJOR_BOXES(Rows, Sharers)) == 0,
                  "rows must fill whole boxes");
    static_assert(!mn_major || sizeof(T) == 2, "wgmma transposes only 16-bit types");

    // The copy engine is several times slower at making up rows past an operand's end than at
    // loading real ones. So a short tile takes shorter or fewer boxes, and the rest of it in LDS is
    // stale, which reaches only sums that are dropped.
    CKD_INLINE boxed_operand(const abi_tensor_map (&maps)[2], int layer, int row, int all_rows,
                             int rank)
        : left(least(most(all_rows - row, 0), Rows)), map(&maps[!mn_major && left < Rows]),
          layer(layer), row(row), rank(rank)
    {
    }

    // What arrives in one step, from all sharers.
    CKD_INLINE int arriving() const
    {
        return (mn_major ? (left + line - 1) / line * line : count * ABI_BOX_ROWS(left, count)) *
               ABI_BOX_BYTES;
    }

    // The step that starts at element `k`.
    CKD_INLINE void load(unsigned to, int k, unsigned barrier, bool passing = false) const
    {
        boxes(k, [&](int offset, int x, int y) {
            if constexpr (Sharers > 1)
                ptx::tma_load_multicast(to + offset, map, x, y, layer, barrier, (1 << Sharers) - 1);
            else if (passing)
                ptx::tma_load_passing(to + offset, map, x, y, layer, barrier);
            else
                ptx::tma_load(to + offset, map, x, y, layer, barrier);
        });
    }

    CKD_INLINE void prefetch(int k) const
    {
        boxes(k, [&](int, int x, int y) { ptx::tma_prefetch(map, x, y, layer); });
    }

    // `start` is in_descriptor(), and `row` a multiple of 64.
    static CKD_INLINE unsigned long long descriptor(unsigned start, int row, int slice)
    {
        constexpr unsigned slice_bytes = ABI_BOX_BYTES / slices * (mn_major ? line : 1);
        constexpr unsigned between_boxes = mn_major ? line * ABI_BOX_BYTES : 16;
        constexpr unsigned long long between_eights = 8 * ABI_BOX_BYTES, swizzle_128 = 1;
        const unsigned low =
            start + row * in_descriptor(ABI_BOX_BYTES) +
            (slice * in_descriptor(slice_bytes) + (in_descriptor(between_boxes) << 16));
        return low | between_eights >> 4 << 32 | swizzle_128 << 62;
    }

  protected:
    static constexpr int count = ABI_K_MAJOR_BOXES(Rows, Sharers);
    const int left;
    const abi_tensor_map *const map;
    const int layer, row, rank;

    // Where a k-major box starts among the rows.
    CKD_INLINE int box_start(int box) const
    {
        return (box + (Sharers > 1 ? rank : 0)) * ((left + 7) / 8 * 8 - ABI_BOX_ROWS(left, count));
    }

    // Visits the boxes that the cluster's block `rank` fetches for all `Sharers` blocks.
    template <class Visit> CKD_INLINE void boxes(int k, Visit visit) const
    {
        if constexpr (mn_major) {
            const int skipped = Sharers > 1 ? rank * (line / Sharers) : 0;
            CKD_UNROLL
            for (int first = 0; first < Rows; first += line)
                if (first < left)
                    visit((first + skipped) * ABI_BOX_BYTES, row + first, k + skipped);
        } else if (left > 0) {
            CKD_UNROLL
            for (int i = 0; i < count; i += Sharers)
                visit(box_start(i) * ABI_BOX_BYTES, k, row + box_start(i));
        }
    }
};

// Starts d (+)= 64 rows of A from `row` on, times all `Cols` rows of B, over one slice of k.
template <int Cols, class A, class B, class Sum>
CKD_INLINE void group_multiply(Sum *d, unsigned a, int row, unsigned b, int slice, bool accumulate)
{
    constexpr int a_type = type_code<typename A::element>, b_type = type_code<typename B::element>;
    constexpr int first = Cols > 256 ? 192 : Cols;
    const unsigned long long left = A::descriptor(a, row, slice);
    ptx::wgmma<first, a_type, b_type, A::mn_major, B::mn_major>(d, left, B::descriptor(b, 0, slice),
                                                                accumulate);
    if constexpr (Cols > first)
        ptx::wgmma<Cols - first, a_type, b_type, A::mn_major, B::mn_major>(
            d + first / 2, left, B::descriptor(b, first, slice), accumulate);
}

template <class V, int Count> CKD_INLINE void pin(V (&values)[Count])
{
    CKD_UNROLL
    for (int i = 0; i < Count; ++i)
        ptx::pin(values[i]);
}

// Where accumulator `i` of a group's thread lies in its 64 rows.
CKD_INLINE spot group_result_at(int thread, int i)
{
    return {thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8, i / 4 * 8 + thread % 4 * 2 + i % 2};
}

// Where a byte of a row lies in a box.
CKD_INLINE int box_place(unsigned row, unsigned byte)
{
    return row * ABI_BOX_BYTES + (byte ^ row % 8 * ABI_CHUNK_BYTES);
}

// Writes a wave's 16 rows of 128 bytes, from each lane's accumulators in order, into a swizzled box
// for the copy engine.
template <class D, class Value>
CKD_INLINE void box_store(unsigned char *box, int lane, const Value *values)
{
    if constexpr (sizeof(D) == 2) {
        CKD_UNROLL
        for (int i = 0; i < 4; ++i)
            ptx::stmatrix_x4(
                ptx::lds_address(box + box_place(lane % 16, (2 * i + lane / 16) * ABI_CHUNK_BYTES)),
                narrow_chunk<D>(values + 8 * i).words);
    } else {
        struct alignas(8) pair {
            D first, second;
        };
        CKD_UNROLL
        for (int i = 0; i < 16; i += 2) {
            const spot at = group_result_at(lane, i);
            *reinterpret_cast<pair *>(box + box_place(at.row, at.col * sizeof(D))) = {
                values[i], values[i + 1]};
        }
    }
}
} // namespace arch
#endif
