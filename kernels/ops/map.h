// Elementwise expressions: compiled in, or interpreted.
#pragma once
#include "arch/packet.h"
#include "tile/expression.h"
#include "tile/signal.h"
#include "tile/walk.h"

namespace ops
{
// A thread takes one element, and keeps each node's value in LDS.
template <int Threads> CKD_INLINE void interpret_map(const abi_map &args, unsigned block)
{
    const tile::walk_part<0> part(args.walk, block);
    const unsigned item = part.block * Threads + arch::thread_index();
    arch::await_previous_kernel();
    if (item >= part.items())
        return;
    const auto place = part.locate(item);
    const abi_map_node *const nodes = args.form.nodes;
    tile::node_value *const values =
        reinterpret_cast<tile::node_value *>(arch::lds()) + arch::thread_index();
    tile::node_value value = 0;
    CKD_NO_UNROLL
    for (int n = 0; n < args.form.count; values[n++ * Threads] = value) {
        const abi_map_node &node = nodes[n];
        if (node.function == ABI_FN_CONSTANT) {
            value = args.constants[n];
        } else if (node.function < ABI_FN_CAST) {
            value = part.address(node.a, place);
            if (node.function == ABI_FN_OPERAND)
                value = tile::from_element(
                    node.type, arch::load_bits(arch::element_bytes(node.type), value, 0));
        } else {
            value = tile::evaluate(node.function, node.computes, nodes[node.a].type,
                                   values[node.a * Threads], nodes[node.b].type,
                                   values[node.b * Threads], nodes[node.c].type,
                                   values[node.c * Threads]);
        }
    }
    arch::store_bits(arch::element_bytes(args.form.result), part.address(0, place), 0,
                     tile::to_element(args.form.result, nodes[args.form.count - 1].type, value));
}

// Up to Config::width elements of a row: neighbours if the result is dense, and otherwise far
// enough apart that neighbouring threads take neighbours.
template <class Config> struct map_item {
    using part_type = tile::walk_part<Config::rank>;
    static constexpr int width = Config::width;
    static constexpr bool is_dense = Config::form().layouts[0] == ABI_MAP_DENSE;

    typename part_type::place place;
    unsigned apart;
    int count;

    CKD_INLINE void locate(const part_type &part, unsigned item)
    {
        place = part.locate(item);
        place.index[0] *= is_dense ? width : 1;
        apart = is_dense ? 1 : part.row_items();
        const unsigned left = part.row_length() - place.index[0];
        count = is_dense ? arch::least<unsigned>(left, width) : part.row_of(left - 1) + 1;
    }

    CKD_INLINE void locate_in_square(const part_type &part, unsigned square, int at)
    {
        place = part.locate(square);
        place.index[0] = 0, place.index[ABI_MAP_SQUARE_AXIS] = at;
        apart = 1, count = width;
    }
};

// What a thread holds for its items, of the nodes from `Node` on.
template <class Config, int Node = 0, bool = (Node < Config::form().count)> struct map_nodes {
    using item_type = map_item<Config>;
    using part_type = typename item_type::part_type;
    static constexpr int function = Config::form().nodes[Node].function,
                         type = Config::form().nodes[Node].type,
                         computes = Config::form().nodes[Node].computes;
    static constexpr int a = Config::form().nodes[Node].a, b = Config::form().nodes[Node].b,
                         c = Config::form().nodes[Node].c;
    static constexpr int layout =
        function == ABI_FN_OPERAND ? Config::form().layouts[a] : ABI_MAP_UNIFORM;
    using packet = arch::packet<type, layout == ABI_MAP_UNIFORM ? 1 : Config::width>;

    static constexpr bool is_dense = layout == ABI_MAP_DENSE || layout == ABI_MAP_TURNED;

    packet elements[Config::items];
    abi_address index[Config::items];
    unsigned step;
    map_nodes<Config, Node + 1> later;

    CKD_INLINE void load(const part_type &part, const item_type &item, int at)
    {
        if constexpr (function == ABI_FN_OPERAND || function == ABI_FN_INDEX) {
            index[at] = part.address(a, item.place);
            step = is_dense ? packet::size : part.stride(a) * item.apart;
        }
        if constexpr (function == ABI_FN_OPERAND) {
            if (layout == ABI_MAP_UNIFORM || (is_dense && item.count == Config::width))
                elements[at] = packet::load(index[at]);
            else
                elements[at] = packet::gather(index[at], step, item.count);
        }
        later.load(part, item, at);
    }

    CKD_INLINE void evaluate(const abi_map &args, int at, int i, tile::node_value *values) const
    {
        if constexpr (function == ABI_FN_OPERAND) {
            values[Node] =
                tile::from_element(type, layout == ABI_MAP_TURNED
                                             ? elements[i].get(at)
                                             : elements[at].get(layout == ABI_MAP_UNIFORM ? 0 : i));
        } else if constexpr (function == ABI_FN_CONSTANT) {
            values[Node] = args.constants[Node];
        } else if constexpr (function == ABI_FN_INDEX) {
            values[Node] = index[at] + i * step;
        } else {
            constexpr int a_type = Config::form().nodes[a].type,
                          b_type = Config::form().nodes[b].type,
                          c_type = Config::form().nodes[c].type;
            values[Node] = tile::evaluate(function, computes, a_type, values[a], b_type, values[b],
                                          c_type, values[c]);
        }
        later.evaluate(args, at, i, values);
    }
};

template <class Config, int Node> struct map_nodes<Config, Node, false> {
    template <class... Any> CKD_INLINE void load(const Any &...) {}
    template <class... Any> CKD_INLINE void evaluate(const Any &...) const {}
};

template <class Config>
CKD_INLINE void finish_item(const abi_map &args, const tile::walk_part<Config::rank> &part,
                            const map_item<Config> &item, const map_nodes<Config> &nodes, int at)
{
    constexpr int count = Config::form().count, type = Config::form().result,
                  last_type = Config::form().nodes[count - 1].type;
    constexpr bool is_single = tile::held_as(last_type) == ABI_F32;
    using packet = arch::packet<type, Config::width>;
    packet results{};
    float singles[Config::width];
    CKD_UNROLL
    for (int i = 0; i < Config::width; ++i) {
        tile::node_value values[count];
        nodes.evaluate(args, at, i, values);
        if constexpr (is_single)
            singles[i] = arch::decode<float>(ABI_F32, values[count - 1]);
        else
            results.put(i, tile::to_element(type, last_type, values[count - 1]));
    }
    if constexpr (is_single)
        results = packet::rounded(singles);
    const abi_address address = part.address(0, item.place);
    if (item.is_dense && item.count == Config::width)
        results.store(address);
    else
        results.scatter(address, item.is_dense ? packet::size : part.stride(0) * item.apart, 0,
                        item.count);
}

// All of a thread's loads go out before it computes.
template <class Config> CKD_INLINE void compiled_map(const abi_map &args, unsigned block)
{
    const tile::walk_part<Config::rank> part(args.walk, block);
    constexpr int places = Config::is_square ? 1 : Config::items; // in the walk, for each thread
    const auto number = [&](int i) {
        return (part.block * places + i % places) * Config::threads + arch::thread_index();
    };
    map_item<Config> items[Config::items];
    map_nodes<Config> nodes;
    CKD_UNROLL
    for (int i = 0; i < Config::items; ++i) {
        const unsigned within = arch::least<unsigned>(number(i), part.items() - 1);
        if constexpr (Config::is_square)
            items[i].locate_in_square(part, within, i);
        else
            items[i].locate(part, within);
    }
    arch::await_previous_kernel();
    CKD_UNROLL
    for (int i = 0; i < Config::items; ++i)
        nodes.load(part, items[i], i);
    CKD_UNROLL
    for (int i = 0; i < Config::items; ++i)
        if (number(i) < part.items())
            finish_item(args, part, items[i], nodes, i);
}

template <class Config> CKD_INLINE void map(const abi_map &args)
{
    // If the interpreter stayed a call, AMD's compiler would copy the arguments to scratch memory.
    tile::run_block<Config::threads>(
        args.signal, [&](unsigned block) __attribute__((always_inline)) {
            if constexpr (Config::rank == 0)
                interpret_map<Config::threads>(args, block);
            else
                compiled_map<Config>(args, block);
        });
}
} // namespace ops
