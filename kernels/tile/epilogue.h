// From sums of products to the values of d.
#pragma once
#include "arch/element.h"
#include "tile/activation.h"

namespace tile
{
// An element of d.
struct corner {
    unsigned layer;
    abi_size row, col;
    CKD_INLINE corner moved(int down, int across) const
    {
        return {layer, row + down, col + across};
    }
};

// A term's place in a fusion that is compiled in.
template <class Cfg, int Index> struct term_of {
    static constexpr int index = Index, type = Cfg::fusion().terms[Index].type;
    static constexpr bool by_column = Cfg::fusion().terms[Index].varies == ABI_BY_COL;
};

// Finishes a thread's values in place. `Value` is float, double for f64, or int for an i32 result.
// `place(i)` gives the offset of value `i` from `at`; it may lie past the edges of d, where the
// result means nothing.
template <class Value, int Count, class Place> class epilogue
{
  public:
    CKD_INLINE epilogue(const abi_gemm &args, Value (&values)[Count], corner at, Place place)
        : args(args), values(values), at(at), place(place)
    {
        CKD_UNROLL
        for (Value &value : values)
            value = arch::times(value, number(args.alpha));
    }

    // By the fusion in the arguments.
    CKD_INLINE void finish() const
    {
        CKD_NO_UNROLL
        for (int term = 0; term <= args.fusion.count; ++term) {
            if (term == args.fusion.early && args.fusion.activation != ABI_IDENTITY)
                activate_all(args.fusion.activation);
            if (term < args.fusion.count) {
                const auto form = args.fusion.terms[term];
                combine(args.terms[term], form.combine, form.type, form.varies);
            }
        }
    }

    // By one that is compiled in, so that only its own code remains. `supply(term_of, others)` may
    // give a term's values and return true, if it has them nearer than memory.
    template <class Cfg, int Term = 0, class Supply> CKD_INLINE void finish_as(Supply supply) const
    {
        constexpr abi_fusion fusion = Cfg::fusion();
        if constexpr (Term == fusion.early && fusion.activation != ABI_IDENTITY)
            activate_all(fusion.activation);
        if constexpr (Term < fusion.count) {
            constexpr auto form = fusion.terms[Term];
            Value others[Count];
            if (supply(term_of<Cfg, Term>(), others))
                apply(form.combine, [&](int i) { return others[i]; });
            else
                combine(args.terms[Term], form.combine, form.type, form.varies);
            finish_as<Cfg, Term + 1>(supply);
        }
    }

    template <class Cfg> CKD_INLINE void finish_as() const
    {
        finish_as<Cfg>([](auto, Value *) { return false; });
    }

  private:
    static CKD_INLINE Value number(const abi_factor &given)
    {
        return arch::same<Value, int>     ? Value(given.i32)
               : arch::same<Value, float> ? Value(given.f32)
                                          : Value(given.f64);
    }

    CKD_INLINE void activate_all(int activation) const
    {
        CKD_UNROLL
        for (Value &value : values)
            value = activate(activation, value);
    }

    // The last offset from `start` that lies inside an axis. No offset may pass 2^20.
    static CKD_INLINE int last_inside(abi_size start, abi_size length)
    {
        return arch::least<abi_size>(length - 1 - start, 1 << 20);
    }

    template <class Other> CKD_INLINE void apply(int how, Other other_of) const
    {
        const Value factor = how == ABI_ADD_BY_BETA ? number(args.beta) : 1;
        CKD_UNROLL
        for (int i = 0; i < Count; ++i) {
            const Value other = other_of(i);
            values[i] = how == ABI_MULTIPLY ? arch::times(values[i], other)
                                            : arch::plus(values[i], arch::times(factor, other));
        }
    }

    CKD_INLINE void combine(const abi_matrix &term, int how, int type, int varies) const
    {
        const abi_size row_stride = varies & ABI_BY_ROW ? term.row_stride : 0;
        const abi_size col_stride = varies & ABI_BY_COL ? term.col_stride : 0;
        const abi_size origin =
            at.layer * term.layer_stride + at.row * row_stride + at.col * col_stride;
        const int last_row = last_inside(at.row, args.m), last_col = last_inside(at.col, args.n);
        const auto with = [&](auto element) {
            apply(how, [&](int i) {
                return element(origin + arch::least(place(i).row, last_row) * row_stride +
                               arch::least(place(i).col, last_col) * col_stride);
            });
        };
        if constexpr (arch::same<Value, float>)
            arch::with_floats(type, term.address, with);
        else
            with([&](abi_size i) { return arch::at<const Value>(term.address)[i]; });
    }

    const abi_gemm &args;
    Value (&values)[Count];
    const corner at;
    const Place place;
};

template <class Value, int Count, class Place>
CKD_INLINE auto begin_epilogue(const abi_gemm &args, Value (&values)[Count], corner at, Place place)
{
    return epilogue<Value, Count, Place>(args, values, at, place);
}
} // namespace tile
