// Writes any d, with any epilogue, from sums that lie in LDS, row after padded row.
#pragma once
#include "tile/epilogue.h"

namespace tile
{
// A thread takes a run of neighbours in a row. Runs start where d's row crosses a chunk, whatever
// its address, so only the ends of a row need narrow stores.
template <int Cols, class Value> class row_writer
{
    static constexpr int width = sizeof(Value) == 8 ? 2 : 8;

  public:
    template <class Team, class Sum>
    static CKD_INLINE void write(const abi_gemm &args, Team team, const Sum *staged, corner start,
                                 int rows, int cols)
    {
        const int type = args.fusion.d;
        const int size = type <= ABI_BF16                     ? 2
                         : type == ABI_F32 || type == ABI_I32 ? 4
                         : type == ABI_F64                    ? 8
                                                              : 1;
        constexpr int runs = Cols / width;
        CKD_NO_UNROLL
        for (int run = team.rank(); run < rows * runs; run += Team::size) {
            const int row = run / runs;
            const abi_address first =
                (args.d_scattered
                     ? args.d_rows[start.row + row]
                     : args.d.address + size * (start.layer * args.d.layer_stride +
                                                (start.row + row) * args.d.row_stride)) +
                size * start.col * args.d.col_stride;
            // The first run is short by `behind`, and its thread also takes the short last one.
            const int behind = int(first % ABI_CHUNK_BYTES) / size % width;
            const int last = run % runs == 0 ? cols : 0;
            int col = run % runs * width - behind;
            CKD_NO_UNROLL
            for (bool more = col < cols; more; col += Cols, more = col < last) {
                Value values[width];
                read(values, staged + row * (Cols + ABI_STAGING_PAD), col);
                begin_epilogue(args, values, start.moved(row, col), [](int i) {
                    return arch::spot{0, i};
                }).finish();
                store(args, values, first, col, cols);
            }
        }
    }

  private:
    template <class Sum>
    static CKD_INLINE void read(Value (&values)[width], const Sum *row, int col)
    {
        constexpr int held = arch::chunk::holds<Sum>;
        if (col % width == 0) {
            CKD_UNROLL
            for (int i = 0; i < width; i += held) {
                const arch::chunk sums = arch::load_chunk(row + col + i);
                CKD_UNROLL
                for (int j = 0; j < held; ++j)
                    values[i + j] = sums.get<Sum>(j);
            }
        } else {
            CKD_UNROLL
            for (int i = 0; i < width; ++i)
                values[i] = row[(col + i + Cols) % unsigned(Cols)];
        }
    }

    static CKD_INLINE void store(const abi_gemm &args, const Value (&values)[width],
                                 abi_address first, int col, int cols)
    {
        const int type = args.fusion.d;
        const abi_size stride = args.d.col_stride;
        if constexpr (!arch::same<Value, float>) {
            store_as(arch::at<Value>(first), stride, values, col, cols);
        } else if (type == ABI_F16) {
            store_as(arch::at<arch::f16>(first), stride, values, col, cols);
        } else if (type == ABI_BF16) {
            store_as(arch::at<arch::bf16>(first), stride, values, col, cols);
        } else if (type == ABI_F32) {
            store_as(arch::at<float>(first), stride, values, col, cols);
        } else {
            CKD_UNROLL
            for (int i = 0; i < width; ++i)
                if (col + i >= 0 && col + i < cols)
                    arch::at<unsigned char>(first)[(col + i) * stride] =
                        arch::narrow_byte(type, values[i]);
        }
    }

    template <class D>
    static CKD_INLINE void store_as(D *first, abi_size stride, const Value (&values)[width],
                                    int col, int cols)
    {
        constexpr int held = arch::chunk::holds<D>;
        CKD_UNROLL
        for (int i = 0; i < width; i += held, col += held) {
            const arch::chunk packed = arch::narrow_chunk<D>(values + i);
            if (stride == 1 && col >= 0 && col + held <= cols) {
                arch::store_chunk(first + col, packed);
                continue;
            }
            CKD_UNROLL
            for (int j = 0; j < held; ++j)
                if (col + j >= 0 && col + j < cols)
                    first[(col + j) * stride] = packed.get<D>(j);
        }
    }
};

template <int Rows, int Cols, class Team, class Sum>
CKD_INLINE void write_staged(const abi_gemm &args, Team team, const Sum *staged, corner start)
{
    if (start.row >= args.m || start.col >= args.n)
        return;
    const int rows = arch::least<abi_size>(Rows, args.m - start.row);
    const int cols = arch::least<abi_size>(Cols, args.n - start.col);
    if constexpr (arch::same<Sum, int>)
        if (args.fusion.d != ABI_I32)
            return row_writer<Cols, float>::write(args, team, staged, start, rows, cols);
    row_writer<Cols, Sum>::write(args, team, staged, start, rows, cols);
}
} // namespace tile
