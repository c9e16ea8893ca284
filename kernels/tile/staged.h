// Writes any d, with any epilogue, from sums that lie in LDS, row after padded row.
#pragma once
#include "tile/epilogue.h"

namespace tile
{
// A thread takes a run of neighbours: along a row if d's rows start on chunks, and otherwise down a
// column, so that a wave's narrow stores lie side by side.
template <int Rows, int Cols, class Value> class staged_writer
{
    static constexpr int width = sizeof(Value) == 8 ? 2 : 8, pitch = Cols + ABI_STAGING_PAD;
    static_assert(Rows % width == 0 && Cols % width == 0, "runs must tile the sums");

  public:
    CKD_INLINE staged_writer(const abi_gemm &args, corner start)
        : args(args), start(start), rows(arch::least<abi_size>(Rows, args.m - start.row)),
          cols(arch::least<abi_size>(Cols, args.n - start.col)), along(args.d_aligned),
          down(1 - along)
    {
    }

    template <class Team, class Sum> CKD_INLINE void write(Team team, const Sum *staged) const
    {
        CKD_NO_UNROLL
        for (unsigned run = team.rank(); run < Rows * Cols / width; run += Team::size) {
            const int row = along ? run / (Cols / width) : run / Cols * width;
            const int col = along ? run % (Cols / width) * width : run % Cols;
            if (row >= rows || col >= cols)
                continue;
            Value values[width];
            read(values, staged + row * pitch + col);
            begin_epilogue(args, values, start.moved(row, col), [this](int i) {
                return arch::spot{i * down, i * along};
            }).finish();
            store(values, row, col);
        }
    }

  private:
    template <class Sum> CKD_INLINE void read(Value (&values)[width], const Sum *first) const
    {
        constexpr int held = arch::chunk::holds<Sum>;
        if (along) {
            CKD_UNROLL
            for (int i = 0; i < width; i += held) {
                const arch::chunk sums = arch::load_chunk(first + i);
                CKD_UNROLL
                for (int j = 0; j < held; ++j)
                    values[i + j] = sums.get<Sum>(j);
            }
        } else {
            CKD_UNROLL
            for (int i = 0; i < width; ++i)
                values[i] = first[i * pitch];
        }
    }

    template <class D> CKD_INLINE D *address(int row, int col) const
    {
        D *const line = args.d_scattered
                            ? arch::at<D>(args.d_rows[start.row + row])
                            : arch::at<D>(args.d.address) + start.layer * args.d.layer_stride +
                                  (start.row + row) * args.d.row_stride;
        return line + (start.col + col) * args.d.col_stride;
    }

    CKD_INLINE void store(const Value (&values)[width], int row, int col) const
    {
        const int type = args.fusion.d;
        if constexpr (!arch::same<Value, float>) {
            store_as<Value>(values, row, col);
        } else if (type == ABI_F16) {
            store_as<arch::f16>(values, row, col);
        } else if (type == ABI_BF16) {
            store_as<arch::bf16>(values, row, col);
        } else if (type == ABI_F32) {
            store_as<float>(values, row, col);
        } else {
            store_each<unsigned char>(row, col,
                                      [&](int i) { return arch::narrow_byte(type, values[i]); });
        }
    }

    template <class D>
    CKD_INLINE void store_as(const Value (&values)[width], int row, int col) const
    {
        constexpr int held = arch::chunk::holds<D>;
        arch::chunk packed[width / held];
        CKD_UNROLL
        for (int i = 0; i < width / held; ++i)
            packed[i] = arch::narrow_chunk<D>(values + i * held);
        if (!along || col + width > cols)
            return store_each<D>(row, col,
                                 [&](int i) { return packed[i / held].template get<D>(i % held); });
        CKD_UNROLL
        for (int i = 0; i < width / held; ++i)
            arch::store_chunk(address<D>(row, col) + i * held, packed[i]);
    }

    // Scattered rows are always taken along.
    template <class D, class Element>
    CKD_INLINE void store_each(int row, int col, Element element) const
    {
        D *const first = address<D>(row, col);
        const abi_size stride = along ? 1 : args.d.row_stride;
        const int count = along ? cols - col : rows - row;
        CKD_UNROLL
        for (int i = 0; i < width; ++i)
            if (i < count)
                first[i * stride] = element(i);
    }

    const abi_gemm &args;
    const corner start;
    const int rows, cols, along, down;
};

template <int Rows, int Cols, class Team, class Sum>
CKD_INLINE void write_staged(const abi_gemm &args, Team team, const Sum *staged, corner start)
{
    if (start.row >= args.m || start.col >= args.n)
        return;
    if constexpr (arch::same<Sum, int>)
        if (args.fusion.d != ABI_I32)
            return staged_writer<Rows, Cols, float>(args, start).write(team, staged);
    staged_writer<Rows, Cols, Sum>(args, start).write(team, staged);
}
} // namespace tile
