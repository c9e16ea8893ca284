// The folds of ck_fold, from elements of type `X` to a result of type `Result`.
#pragma once
#include "prim/functor.h"
#include "tile/line.h"

namespace tile
{
// Every fold but those that find an index.
template <int X, int Result, int Fold> struct value_fold {
    static constexpr bool compares = Fold == ABI_MIN || Fold == ABI_MAX;
    static constexpr bool is_wide =
        X == ABI_F64 || Result == ABI_F64 || !arch::is_float(Result); // if it is real

    using state = arch::either<
        compares, exact_number<X>,
        arch::either<arch::is_float(Result) || Fold == ABI_MEAN,
                     arch::either<is_wide, double, float>,
                     arch::either<arch::element_bytes(Result) == 8, arch::u64, arch::u32>>>;
    using op = arch::either<compares, arch::either<Fold == ABI_MIN, prim::minimum, prim::maximum>,
                            arch::either<Fold == ABI_PRODUCT, prim::product, prim::sum>>;

    static CKD_INLINE state identity()
    {
        if constexpr (compares && !arch::is_float(X) && arch::element_bytes(X) < 4) {
            constexpr int is_signed = arch::is_signed_integer(X);
            constexpr int span = 1 << (X == ABI_BOOL ? 1 : 8 * arch::element_bytes(X) - is_signed);
            return Fold == ABI_MIN ? span - 1 : -span * is_signed;
        } else {
            return op::template identity<state>();
        }
    }
    // For a thread whose first element is this one.
    static CKD_INLINE state start(abi_size) { return identity(); }

    template <class Bits> static CKD_INLINE state take(state total, Bits element, abi_size)
    {
        return op{}(total, arch::decode<state>(X, element));
    }
    CKD_INLINE state operator()(state a, state b) const { return op{}(a, b); }

    static CKD_INLINE arch::u64 finish(state total, abi_size count)
    {
        return arch::encode(Result, Fold == ABI_MEAN ? total / state(count) : total);
    }
};

template <int X, int Result, int Fold> struct index_fold {
    using number = exact_number<X>;
    struct state {
        arch::u64 index; // all ones if there is no element
        number value;
    };

    static CKD_INLINE state identity() { return start(-1); }
    static CKD_INLINE state start(abi_size index)
    {
        return {arch::u64(index),
                Fold == ABI_ARG_MIN ? arch::highest<number>() : arch::lowest<number>()};
    }
    static CKD_INLINE bool beats(number next, number best)
    {
        return !(Fold == ABI_ARG_MIN ? next >= best : next <= best) && best == best;
    }

    template <class Bits> static CKD_INLINE state take(state best, Bits element, abi_size index)
    {
        const number next = arch::decode<number>(X, element);
        if (beats(next, best.value))
            best = {arch::u64(index), next};
        return best;
    }
    CKD_INLINE state operator()(state a, state b) const
    {
        if (beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index))
            a = b;
        return a;
    }

    static CKD_INLINE arch::u64 finish(state best, abi_size) { return best.index; }
};

template <int X, int Result, int Fold>
using fold =
    arch::either<(Fold >= ABI_ARG_MIN), index_fold<X, Result, Fold>, value_fold<X, Result, Fold>>;
} // namespace tile
