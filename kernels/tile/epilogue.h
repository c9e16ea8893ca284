// From sums of products to elements of d.
#pragma once
#include "arch/number.h"
#include "tile/activation.h"

namespace tile
{
template <class T> struct epilogue {
    const abi_gemm &args;
    const abi_fusion fusion; // args.fusion, or the same as constants

    // Finishes `Count` sums, of which `place(i)` gives the offset from (row, col). They may lie
    // past the edges, where their results mean nothing.
    template <int Count, class Place>
    CKD_INLINE void apply(float (&values)[Count], abi_size row, abi_size col, Place place) const
    {
        const auto row_of = [&](int i) { return arch::least(row + place(i).row, args.m - 1); };
        const auto col_of = [&](int i) { return arch::least(col + place(i).col, args.n - 1); };
        CKD_UNROLL
        for (float &value : values)
            value *= args.alpha;
        add(values, fusion.c, args.beta, args.c.address,
            [&](int i) { return row_of(i) * args.c.row_stride + col_of(i) * args.c.col_stride; });
        add(values, fusion.bias, 1, args.bias,
            [&](int i) { return (fusion.bias_by_row ? row_of(i) : col_of(i)) * args.bias_stride; });
        if (fusion.activation != ABI_IDENTITY) {
            CKD_UNROLL
            for (float &value : values)
                value = activate(fusion.activation, value);
        }
    }

    // Finishes and writes Rows x Cols sums that lie in LDS, row after padded row.
    template <int Rows, int Cols, class Team>
    CKD_INLINE void write_staged(Team team, const float *staged, abi_size row, abi_size col) const
    {
        if (row >= args.m || col >= args.n)
            return;
        const int rows = arch::least<abi_size>(Rows, args.m - row);
        const int cols = arch::least<abi_size>(Cols, args.n - col);
        const int in_chunks = args.d_aligned ? cols / 8 * 8 : 0;
        if (in_chunks > 0)
            write_runs<8, Cols>(team, staged, row, col, rows, 0, in_chunks);
        if (in_chunks < cols)
            write_runs<1, Cols>(team, staged, row, col, rows, in_chunks, cols);
    }

  private:
    template <int Count, class Index>
    static CKD_INLINE void add(float (&values)[Count], int form, float scale, abi_address address,
                               Index index)
    {
        const auto add_from = [&](const auto *elements) {
            CKD_UNROLL
            for (int i = 0; i < Count; ++i)
                values[i] += scale * arch::widen(elements[index(i)]);
        };
        if (form == ABI_NARROW)
            add_from(arch::at<const T>(address));
        else if (form == ABI_WIDE)
            add_from(arch::at<const float>(address));
    }

    // Columns [from, to) of each row, `Width` neighbours to a thread.
    template <int Width, int Cols, class Team>
    CKD_INLINE void write_runs(Team team, const float *staged, abi_size row, abi_size col, int rows,
                               int from, int to) const
    {
        constexpr int runs = Cols / Width;
        CKD_NO_UNROLL
        for (int run = team.rank(); run < rows * runs; run += Team::size) {
            const int r = run / runs, c = run % runs * Width;
            if (c < from || c >= to)
                continue;
            const float *const sums = staged + r * (Cols + ABI_STAGING_PAD) + c;
            float values[Width];
            CKD_UNROLL
            for (int i = 0; i < Width; ++i)
                values[i] =
                    Width == 1 ? *sums : arch::load_chunk(sums + i / 4 * 4).get<float>(i % 4);
            apply(values, row + r, col + c, [](int i) { return arch::spot{0, i}; });
            if (fusion.d == ABI_WIDE)
                store<float>(values, row + r, col + c);
            else
                store<T>(values, row + r, col + c);
        }
    }

    template <class D, int Width>
    CKD_INLINE void store(const float (&values)[Width], abi_size row, abi_size col) const
    {
        D *const start = args.d_scattered ? arch::at<D>(args.d_rows[row])
                                          : arch::at<D>(args.d.address) + row * args.d.row_stride;
        if constexpr (Width == 1) {
            start[col * args.d.col_stride] = arch::narrow<D>(values[0]);
        } else {
            CKD_UNROLL
            for (int first = 0; first < Width; first += arch::chunk::holds<D>) {
                arch::chunk packed;
                CKD_UNROLL
                for (int i = 0; i < 4; ++i) {
                    if constexpr (sizeof(D) == 4)
                        packed.put(i, values[first + i]);
                    else
                        packed.words[i] = arch::narrow_pair<D>(values[2 * i], values[2 * i + 1]);
                }
                arch::store_chunk(start + col + first, packed);
            }
        }
    }
};
} // namespace tile
