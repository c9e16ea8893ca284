// Which rows and keys of an attention a block works on.
#pragma once
#include "abi/attention.h"
#include "arch/atomic.h"
#include "arch/lane.h"
#include "arch/typed.h"
#include "prim/functor.h"
#include "tile/peel.h"

namespace tile::attention
{
constexpr float hidden = __builtin_bit_cast(float, 0xff800000u); // the score of a key not seen

CKD_INLINE float higher(float a, float b)
{
    return prim::maximum_number()(a, b);
}

// Has a value worked out here and kept in a register. The compiler would rather read the arguments
// again at each use, which is slow for a part that is chosen at run time.
CKD_INLINE void hold([[maybe_unused]] abi_address &value)
{
#if defined(__CUDA_ARCH__) && !defined(CKD_SIMT)
    asm volatile("" : "+l"(value));
#endif
}

// What a row's scores are measured from. One that has seen no key still gets weights of 0.
CKD_INLINE float level_of(float highest)
{
    return highest == hidden ? 0 : highest;
}

struct span {
    int begin, end;
    CKD_INLINE int count() const { return end - begin; }
    CKD_INLINE bool holds(int index) const { return (index >= begin) & (index < end); }
};

// One sequence's rows of q, and of k and v.
struct sequence {
    span queries, keys;

    // The keys that a query may see. Both are counted from the sequence's first.
    CKD_INLINE span seen_by(const abi_attention_form &form, int query) const
    {
        if (!form.causal)
            return {0, keys.count()};
        const int end = arch::least(query + 1, queries.count()) +
                        (form.causal == ABI_BOTTOM_RIGHT ? keys.count() - queries.count() : 0);
        const int seen = arch::most(arch::least(end, keys.count()), 0);
        return {form.window ? arch::least(arch::most(end - form.window, 0), seen) : 0, seen};
    }
    // The keys that some of the queries from `first` to `last` see, and those that all do.
    CKD_INLINE span seen_by_any(const abi_attention_form &form, int first, int last) const
    {
        if (first >= queries.count())
            return {0, 0};
        return {seen_by(form, first).begin, seen_by(form, last).end};
    }
    CKD_INLINE span seen_by_all(const abi_attention_form &form, int first, int last) const
    {
        return {seen_by(form, last).begin, seen_by(form, first).end};
    }
};

// A length or an offset, of queries (side 0) or of keys, brought within its tensor.
CKD_INLINE int extent(const abi_attention_form &form, const abi_attention_part &part, int side,
                      int index)
{
    const int all = side ? part.keys : part.queries;
    if (!form.extent_types[side])
        return all;
    const abi_size place = index * form.extent_strides[side];
    const abi_size stated =
        form.extent_types[side] == ABI_I64
            ? abi_size(arch::load_relaxed(arch::at<arch::u64>(part.extents[side]) + place))
            : int(arch::load_relaxed(arch::at<unsigned>(part.extents[side]) + place));
    return int(arch::least<abi_size>(arch::most<abi_size>(stated, 0), all));
}

CKD_INLINE sequence unpacked(const abi_attention_form &form, const abi_attention_part &part,
                             int batch)
{
    return {{0, extent(form, part, 0, batch)}, {0, extent(form, part, 1, batch)}};
}

// A block's tile of `Rows` rows and `Width` columns, over keys in steps of `Step`. Cfg::assume()
// writes what the kernel has compiled in over a copy of the form, so that the rest folds away.
template <class Cfg, int Rows, int Width, int Step> struct task {
    using T = typename Cfg::element;
    static constexpr int rows = Rows, width = Width;

    abi_attention_form form;
    const abi_attention_part part;
    unsigned block, split, splits;
    int batch, kv_head, first_col;
    struct bounds {
        sequence own;
        int first_row;
    } at;
    int written, live; // of the tile's rows: those in the result, and those of real queries
    span keys;         // this block's share
    span unbounded;    // the keys that every row sees

    // Reads nothing but the arguments, so it may come before the previous kernel's end.
    CKD_INLINE task(const abi_attention &args, unsigned block)
        : task(args, block, part_of(args, block))
    {
    }

    // Reads the lengths or offsets. A client can change them, so one thread reads for all.
    CKD_INLINE void settle()
    {
        if (!form.extent_types[0] && !form.extent_types[1])
            return;
        bounds &shared = *reinterpret_cast<bounds *>(arch::lds());
        if (arch::thread_index() == 0)
            shared = form.packed ? search() : bounds{unpacked(form, part, batch), at.first_row};
        arch::barrier();
        at = shared;
        arch::barrier();
        share_keys();
    }

    CKD_INLINE int steps() const { return (keys.count() + Step - 1) / Step; }

    CKD_INLINE int query_of(int row) const { return unsigned(at.first_row + row) / form.group; }

    // Where a row of the tile starts in q, the result or the mask.
    CKD_INLINE abi_address row_start(int tensor, int row) const
    {
        const int query = query_of(row), member = at.first_row + row - query * form.group;
        const abi_size stride =
            tensor == ABI_MASK ? part.mask_row_stride : form.row_strides[tensor];
        return origins[tensor] +
               (member * part.tensors[tensor].head_stride + (first_of(0) + query) * stride) *
                   element_bytes(tensor);
    }
    CKD_INLINE T *row(int tensor, int row) const { return arch::at<T>(row_start(tensor, row)); }
    // Of k or v.
    CKD_INLINE const T *key(int tensor, int key) const
    {
        return arch::at<const T>(origins[tensor]) + (first_of(1) + key) * form.row_strides[tensor];
    }

    // An element of the mask, and what it adds to a score.
    CKD_INLINE unsigned mask_bits(abi_address row, int key) const
    {
        return unsigned(
            arch::load_bits(element_bytes(ABI_MASK), row,
                            arch::least(key, keys.end - 1) * form.element_strides[ABI_MASK]));
    }
    CKD_INLINE float bias(unsigned bits) const
    {
        if (form.mask_type == ABI_BOOL)
            return bits ? 0 : hidden;
        const float value = form.mask_type == ABI_F16    ? arch::decode<float>(ABI_F16, bits)
                            : form.mask_type == ABI_BF16 ? arch::decode<float>(ABI_BF16, bits)
                                                         : arch::bits_as<float>(bits);
        // Models mask with the lowest float, which must stay finite in units of log2.
        constexpr float log2_e = 1.44269504f, lowest = -2e38f;
        return (value < lowest && value != hidden ? lowest : value) * log2_e;
    }

  private:
    abi_address origins[ABI_HEADED]; // of the sequence's first head of the group

    CKD_INLINE abi_size element_bytes(int tensor) const
    {
        return tensor == ABI_MASK ? arch::element_bytes(form.mask_type) : sizeof(T);
    }
    CKD_INLINE abi_size first_of(int side) const
    {
        return !form.packed ? 0 : side ? at.own.keys.begin : at.own.queries.begin;
    }

    static CKD_INLINE int part_of(const abi_attention &args, unsigned block)
    {
        if (block < args.ends[0])
            return 0;
        int index = 0;
        CKD_UNROLL
        for (int i = 0; i + 1 < ABI_ATTENTION_PARTS; ++i)
            index += block >= args.ends[i];
        return index;
    }

    CKD_INLINE task(const abi_attention &args, unsigned block, int index)
        : form(args.form), part(args.parts[index]), block(block)
    {
        Cfg::assume(form);
        unsigned rest = block - (index ? args.ends[index - 1] : 0);
        splits = Cfg::may_split ? part.splits : 1;
        split = peel(rest, splits);
        first_col =
            Cfg::may_slice ? peel<unsigned>(rest, (form.value_dim + Width - 1) / Width) * Width : 0;
        // Late rows come first, since causal ones have the most keys.
        at = {{{0, part.queries}, {0, part.keys}}, int(part.tiles - 1 - peel(rest, part.tiles))};
        kv_head = peel<unsigned>(rest, form.kv_heads);
        batch = rest;
        CKD_UNROLL
        for (int tensor = 0; tensor < ABI_HEADED; ++tensor) {
            const abi_heads &heads = part.tensors[tensor];
            const int head =
                kv_head * (tensor == ABI_KEYS || tensor == ABI_VALUES ? 1 : form.group);
            origins[tensor] =
                heads.address +
                (batch * heads.batch_stride + head * heads.head_stride) * element_bytes(tensor);
            if (tensor != ABI_MASK || form.mask_type)
                hold(origins[tensor]);
        }
        if (!form.packed) {
            at.first_row *= Rows;
            share_keys();
        }
    }

    // Packed sequence s has the tiles from first_tile(s) on, which leaves each enough of them.
    // Until this has run, at.first_row is the tile's number.
    CKD_INLINE bounds search() const
    {
        const auto first_tile = [&](int offset, int s) { return offset * form.group / Rows + s; };
        int found = 0;
        CKD_NO_UNROLL
        for (int end = part.sequences; end - found > 1;) {
            const int middle = found + (end - found) / 2;
            if (first_tile(extent(form, part, 0, middle), middle) <= at.first_row)
                found = middle;
            else
                end = middle;
        }
        const auto rows_of = [&](int side) {
            const int begin = extent(form, part, side, found);
            return span{begin, arch::most(begin, extent(form, part, side, found + 1))};
        };
        const sequence own = {rows_of(0), rows_of(1)};
        const int tile = at.first_row - first_tile(own.queries.begin, found);
        const int all = own.queries.count() * form.group;
        return {own, tile < 0 || tile > all / Rows ? all : tile * Rows};
    }

    CKD_INLINE void share_keys()
    {
        const auto rows_of = [&](int queries) {
            return arch::most(arch::least(queries * form.group - at.first_row, Rows), 0);
        };
        live = rows_of(at.own.queries.count());
        written = form.packed ? live : rows_of(part.queries);
        const int first = query_of(0), last = query_of(arch::most(live - 1, 0));
        keys = at.own.seen_by_any(form, first, last);
        if (splits > 1) {
            const int share = (steps() + splits - 1) / splits * Step;
            keys.begin = arch::least<int>(keys.begin + split * share, keys.end);
            keys.end = arch::least(keys.begin + share, keys.end);
        }
        unbounded = at.own.seen_by_all(form, first, last);
    }
};
} // namespace tile::attention
