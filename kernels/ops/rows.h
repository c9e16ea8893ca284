// Softmax and the norms, of rows that fit in the registers of a team: part of a wave, a block, or a
// cluster of blocks. Each element is read once.
#pragma once
#include "arch/packet.h"
#include "tile/lookahead.h"
#include "tile/row_team.h"
#include "tile/signal.h"
#include "tile/walk.h"

namespace ops
{
template <class Config> class held_row
{
    static constexpr int kind = Config::kind, width = Config::width, packets = Config::packets;
    static constexpr int team = Config::team, cluster = Config::cluster;
    static constexpr int lanes = arch::least(team, arch::wave_size), waves = team / lanes * cluster;
    static constexpr bool is_softmax = tile::is_softmax(kind);
    using summary = tile::summary<float>;

    // The types of absent tensors are 0.
    template <int Tensor> static constexpr int type = Config::types[Tensor];
    template <int Tensor>
    static constexpr bool by_channel = Config::by_channel &&
                                       (Tensor == ABI_ROWS_SCALE || Tensor == ABI_ROWS_BIAS);
    template <int Tensor>
    using packet =
        arch::packet<type<Tensor> ? type<Tensor> : ABI_F32, by_channel<Tensor> ? 1 : width>;

    const tile::walk_part<Config::rank> part;
    typename tile::walk_part<Config::rank>::place place;
    int rank;   // of the block in its cluster
    int first;  // this thread's first element, which is negative if the row starts inside a packet
    int length; // 0 past the last row
    float values[packets * width];
    packet<ABI_ROWS_SCALE> scales[packets];
    packet<ABI_ROWS_BIAS> biases[packets];

    CKD_INLINE int column(int i) const { return first + i * team * cluster * width; }

    template <int Tensor> CKD_INLINE abi_address address(int i) const
    {
        const int index =
            by_channel<Tensor>
                ? tile::quotient(
                      arch::least<unsigned>(column(i), part.own_word(ABI_ROWS_LENGTH) - 1),
                      part.own_word(ABI_ROWS_CHANNEL), part.own_word(ABI_ROWS_CHANNEL + 1))
                : column(i);
        return part.address(Tensor, place) + abi_size(index) * packet<Tensor>::size;
    }

    // Past the row it takes the last channel's weights: a branch would repeat the addressing.
    template <int Tensor> CKD_INLINE packet<Tensor> load(int i) const
    {
        return type<Tensor> && (by_channel<Tensor> || column(i) < length)
                   ? packet<Tensor>::load(address<Tensor>(i))
                   : packet<Tensor>{};
    }

    // Only a softmax has packets that are partly outside the row.
    CKD_INLINE bool is_whole(int i) const
    {
        return is_softmax ? column(i) >= 0 && column(i) + width <= length : column(i) < length;
    }

    template <int Tensor> CKD_INLINE void store(int i) const
    {
        const auto rounded = packet<Tensor>::rounded(values + i * width);
        if (is_whole(i))
            rounded.store(address<Tensor>(i));
        else if (is_softmax && width > 1 && column(i) < length)
            rounded.scatter(address<Tensor>(i), rounded.size, -column(i), length - column(i));
    }

    CKD_INLINE void load_weights(int i)
    {
        scales[i] = load<ABI_ROWS_SCALE>(i), biases[i] = load<ABI_ROWS_BIAS>(i);
    }
    CKD_INLINE void load_all_weights()
    {
        CKD_UNROLL
        for (int i = 0; i < packets; ++i)
            load_weights(i);
    }

    // Elements of the row that this thread's wave holds, in a norm.
    CKD_INLINE float wave_count() const
    {
        int count = 0;
        CKD_UNROLL
        for (int i = 0; i < packets; ++i)
            count += arch::most(
                arch::least(length - column(i) + arch::lane_index() % lanes * width, lanes * width),
                0);
        return count;
    }

  public:
    CKD_INLINE held_row(const abi_walk &walk, unsigned block) : part(walk, block)
    {
        const unsigned thread = arch::thread_index();
        const unsigned row = part.block / cluster * (Config::threads / team) + thread / team;
        place = part.locate(arch::least(row, part.items() - 1));
        rank = part.block % cluster;
        first = (rank * team + thread % team) * width;
        length = part.own_word(ABI_ROWS_LENGTH);
        if (is_softmax)
            first -= unsigned(part.address(ABI_ROWS_X, place)) / packet<ABI_ROWS_X>::size % width;
        if (row >= part.items())
            first = length = 0;
    }

    CKD_INLINE void read(bool has_constant_weights)
    {
        tile::row_team<waves, cluster>::open();
        if (Config::hurries && has_constant_weights)
            load_all_weights();
        arch::await_previous_kernel();
        packet<ABI_ROWS_X> x[packets];
        packet<ABI_ROWS_RESIDUAL> residual[packets];
        CKD_UNROLL
        for (int i = 0; i < packets; ++i)
            x[i] = load<ABI_ROWS_X>(i), residual[i] = load<ABI_ROWS_RESIDUAL>(i);
        if (Config::hurries && !has_constant_weights)
            load_all_weights();
        CKD_UNROLL
        for (int i = 0; i < packets; ++i) {
            float *const held = values + i * width;
            CKD_UNROLL
            for (int j = 0; j < width; ++j) {
                held[j] = x[i].template value<float>(j);
                if (type<ABI_ROWS_RESIDUAL>)
                    held[j] += residual[i].template value<float>(j);
            }
            if (is_softmax && !is_whole(i)) {
                CKD_UNROLL
                for (int j = 0; j < width; ++j)
                    held[j] = unsigned(column(i) + j) < unsigned(length) ? held[j]
                                                                         : arch::lowest<float>();
            }
            if constexpr (type<ABI_ROWS_SUM> != 0)
                store<ABI_ROWS_SUM>(i);
        }
    }

    CKD_INLINE void write(float epsilon)
    {
        const summary own = tile::summarise<lanes, kind == ABI_ROWS_SOFTMAX>(
            kind, values, waves > 1 && kind == ABI_ROWS_LAYER ? wave_count() : float(length),
            [&](int i) { return column(i / width) < length; });
        summary all = own;
        if constexpr (waves > 1)
            all = tile::row_team<waves, cluster>::merge(kind, own, rank, length);
        float factor = all.factor(kind, epsilon);
        if (kind == ABI_ROWS_SOFTMAX && waves > 1)
            factor *= tile::exponential(own.centre - all.centre);
        CKD_UNROLL
        for (int i = 0; i < packets; ++i) {
            if (!Config::hurries)
                load_weights(i);
            constexpr bool scales_factor = Config::by_channel && type<ABI_ROWS_SCALE>;
            const float own_factor =
                scales_factor ? factor * scales[i].template value<float>(0) : factor;
            CKD_UNROLL
            for (int j = 0; j < width; ++j) {
                float &value = values[i * width + j];
                value = kind == ABI_ROWS_LOG_SOFTMAX ? value - all.centre - factor
                        : kind == ABI_ROWS_LAYER     ? (value - all.centre) * own_factor
                                                     : value * own_factor;
                if (type<ABI_ROWS_SCALE> && !scales_factor)
                    value *= scales[i].template value<float>(j);
                if (type<ABI_ROWS_BIAS>)
                    value += biases[i].template value<float>(Config::by_channel ? 0 : j);
                if (Config::activation != ABI_IDENTITY)
                    value = tile::activate(Config::activation, value);
            }
            store<ABI_ROWS_RESULT>(i);
        }
    }
};

template <class Config> CKD_INLINE void rows(const abi_rows &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        tile::look_ahead(args.ahead, block);
        held_row<Config> row(args.walk, block);
        row.read(args.has_constant_weights);
        row.write(args.epsilon);
    });
}
} // namespace ops
