// The terms of a compiled-in epilogue that vary only by column, such as a bias. They are fetched
// before the products, so that the epilogue does not wait for memory.
#pragma once
#include "tile/epilogue.h"
#include "tile/run.h"

namespace tile
{
// In registers: `Pairs` pairs of neighbouring columns, `Apart` from one to the next.
template <class Cfg, int Pairs, int Apart = 0> class column_terms
{
    static constexpr int terms = Cfg::fusion().count;

  public:
    CKD_INLINE column_terms(const abi_gemm &args, corner first) { fetch<0>(args, first); }

    // A pair's values, after `move` has been applied to each word of their bits.
    template <class Term, class Value, class Move>
    CKD_INLINE void get(int pair, Value *values, Move move) const
    {
        unsigned low = bits[Term::index][pair][0], high = bits[Term::index][pair][1];
        if constexpr (arch::element_bytes(Term::type) == 2) {
            low = move(low | high << 16);
            high = low >> 16;
        } else {
            low = move(low);
            high = move(high);
        }
        values[0] = arch::decode<Value>(Term::type, low);
        values[1] = arch::decode<Value>(Term::type, high);
    }

  private:
    template <int Index> CKD_INLINE void fetch(const abi_gemm &args, corner first)
    {
        if constexpr (Index < terms) {
            using term = term_of<Cfg, Index>;
            const abi_matrix &from = args.terms[Index];
            CKD_UNROLL
            for (int i = 0; term::by_column && i < 2 * Pairs; ++i) {
                const abi_size col = arch::least(first.col + i / 2 * Apart + i % 2, args.n - 1);
                bits[Index][i / 2][i % 2] = unsigned(
                    arch::load_bits(arch::element_bytes(term::type), from.address,
                                    first.layer * from.layer_stride + col * from.col_stride));
            }
            fetch<Index + 1>(args, first);
        }
    }

    unsigned bits[terms ? terms : 1][Pairs][2];
};

// In LDS, for a block that keeps its columns.
template <class Cfg, int Cols> struct alignas(ABI_CHUNK_BYTES) staged_columns {
    static constexpr int terms = Cfg::fusion().count;
    float values[terms ? terms : 1][Cols];

    template <int Index = 0> CKD_INLINE void stage(const abi_gemm &args, int first)
    {
        if constexpr (Index < terms) {
            using term = term_of<Cfg, Index>;
            const abi_matrix &from = args.terms[Index];
            const int col = arch::thread_index();
            if (term::by_column && col < Cols)
                values[Index][col] = arch::load_as<float>(
                    term::type, from.address,
                    arch::least<abi_size>(first + col, args.n - 1) * from.col_stride);
            stage<Index + 1>(args, first);
        }
    }

    // Finishes sums that come in runs of `Width` columns. `at` is column `col` of these.
    template <int Width, int Count, class Place>
    CKD_INLINE void finish(const abi_gemm &args, float (&sums)[Count], corner at, int col,
                           Place place) const
    {
        begin_epilogue(args, sums, at, place)
            .template finish_as<Cfg>([&](auto term, float *others) {
                CKD_UNROLL
                for (int i = 0; term.by_column && i < Count; ++i)
                    others[i] = run<float, Width>::load(
                        &values[term.index][col + place(i - i % Width).col])[i % Width];
                return term.by_column;
            });
    }
};
} // namespace tile
