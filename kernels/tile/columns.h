// The terms of a compiled-in epilogue that vary only by column, such as a bias. A thread fetches
// its share before the products, so that the epilogue does not wait for memory.
#pragma once
#include "arch/typed.h"
#include "tile/epilogue.h"

namespace tile
{
// `Pairs` pairs of neighbouring columns, `Apart` from one to the next.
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
} // namespace tile
