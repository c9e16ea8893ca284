// Softmax and the norms but RMS, of rows that run across memory. A block or a cluster takes a
// *slab*: some neighbouring columns, from top to bottom. A row is one column, or in a group norm
// several. Each thread keeps its first packets in LDS, and reads any others a second time.
#pragma once
#include "arch/cluster.h"
#include "arch/packet.h"
#include "tile/lookahead.h"
#include "tile/signal.h"
#include "tile/summary.h"
#include "tile/walk.h"

namespace ops
{
template <class Config> class held_slab
{
    static constexpr int kind = Config::kind, width = Config::width, threads = Config::threads;
    static constexpr int cluster = Config::cluster, held = Config::packets;
    // Threads stand `lanes` abreast and `down` deep. A *layer* of them merges by itself.
    static constexpr int lanes = Config::team, down = threads / lanes, apart = down * cluster;
    static constexpr int layers = threads / arch::most(lanes, arch::wave_size);
    // Neighbouring columns that are sure to be in one group share a tally, as a *strip*.
    static constexpr int fold = Config::fold, own_strips = width / fold,
                         strips = lanes * own_strips;
    static constexpr bool is_softmax = tile::is_softmax(kind);

    template <int Tensor> static constexpr int type = Config::types[Tensor];
    template <int Tensor> using packet = arch::packet<type<Tensor> ? type<Tensor> : ABI_F32, width>;
    static constexpr int batch = type<ABI_ROWS_RESIDUAL> ? 4 : 8; // loads in flight
    static constexpr int late_batch = 4; // while writing, which takes more registers
    static_assert(held % batch == 0, "a batch is kept whole, or not at all");
    static_assert(kind != ABI_ROWS_RMS, "squares are summed about the mean");

    using summary = tile::summary<float>;
    struct alignas(8) tally {
        float centre, sum; // in the end, `sum` gives way to the factor
    };
    struct alignas(ABI_CHUNK_BYTES) storage {
        unsigned long long barrier[2];
        tally by_layer[layers][strips];
        tally by_block[cluster > 1 ? cluster : 1][cluster > 1 ? strips : 2];
        struct alignas(sizeof(packet<ABI_ROWS_X>)) {
            packet<ABI_ROWS_X> x;
        } kept[held][threads];
    };
    static_assert(sizeof(storage) <= Config::lds_bytes, "the host has counted LDS");
    static CKD_INLINE storage &shared() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE int slot(unsigned strip)
    {
        return strip % own_strips * lanes + strip / own_strips;
    }

    const tile::walk_part<Config::rank> part;
    typename tile::walk_part<Config::rank>::place place;
    int rank, column, top; // of the block in its cluster, and of the thread's first element
    int count;             // of its packets

    CKD_INLINE unsigned step(int tensor) const { return part.own_word(ABI_SLAB_STEPS + tensor); }
    template <int Tensor> CKD_INLINE abi_address start() const
    {
        return part.address(Tensor, place) + abi_address(top) * step(Tensor) +
               column * packet<Tensor>::size;
    }
    template <int Tensor> CKD_INLINE abi_address below(abi_address first, int i) const
    {
        return first + abi_address(unsigned(i * apart)) * step(Tensor);
    }
    // The last packet stands in for those past it.
    template <int Tensor, int Count>
    CKD_INLINE void load(packet<Tensor> (&out)[Count], abi_address first, int done) const
    {
        CKD_UNROLL
        for (int i = 0; i < Count; ++i)
            out[i] =
                type<Tensor>
                    ? packet<Tensor>::load(below<Tensor>(first, arch::least(done + i, count - 1)))
                    : packet<Tensor>{};
    }
    static CKD_INLINE float value(const packet<ABI_ROWS_X> &x,
                                  const packet<ABI_ROWS_RESIDUAL> &residual, int j)
    {
        const float own = x.template value<float>(j);
        return type<ABI_ROWS_RESIDUAL> ? own + residual.template value<float>(j) : own;
    }

    // The elements of a column that fall to `many` threads, from the one whose top is `first`.
    CKD_INLINE int share(int first, int many) const
    {
        const unsigned length = part.own_word(ABI_SLAB_LENGTH);
        return length / apart * many +
               arch::least(arch::most(int(length % apart) - first, 0), many);
    }

    // Of the values, `present` count, and the others repeat the last of those. A norm sums about
    // the mean of the `done` so far, and then moves it.
    static CKD_INLINE void add_batch(tally &total, int done, const float (&values)[batch * fold],
                                     int present)
    {
        if constexpr (is_softmax) {
            const prim::maximum_number larger;
            const float top = larger(total.centre, prim::thread_reduce(values, larger));
            total = {top, summary{0, total.centre, total.sum}.sum_about(kind, top)};
            CKD_UNROLL
            for (int i = 0; i < batch; ++i)
                total.sum +=
                    float(i < present) * tile::exponential(values[i] - summary::shift(top));
        } else {
            const float pivot = done ? total.centre : values[0];
            float sum = 0, squares = 0;
            CKD_UNROLL
            for (int i = 0; i < batch * fold; ++i) {
                const float off = i < present ? values[i] - pivot : 0;
                sum += off, squares += off * off;
            }
            const float move = sum * arch::reciprocal(float(done + present));
            total = {pivot + move, total.sum + (squares - sum * move)};
        }
    }

    CKD_INLINE void merge_layer(tally (&totals)[own_strips]) const
    {
        float ours = float(count) * fold;
        CKD_UNROLL
        for (int mask = lanes; mask < arch::wave_size; mask *= 2) {
            const float theirs = arch::from_lane_xor(ours, mask);
            CKD_UNROLL
            for (int j = 0; j < own_strips; ++j) {
                const tally other = arch::from_lane_xor(totals[j], mask);
                const summary both = summary{ours, totals[j].centre, totals[j].sum}.with(
                    kind, {theirs, other.centre, other.sum});
                totals[j] = {both.centre, both.sum};
            }
            ours += theirs;
        }
        const unsigned layer = arch::thread_index() / (threads / layers),
                       lane = arch::thread_index() % (threads / layers);
        CKD_UNROLL
        for (int j = 0; j < own_strips; ++j)
            if (lane < lanes)
                shared().by_layer[layer][j * lanes + lane] = totals[j];
    }

    template <int Count, class Heard> static CKD_INLINE tally merged(int many, Heard heard)
    {
        many = Count ? Count : many;
        float centre = summary::empty(kind).centre, all = 0, sum = 0;
        for (int i = 0; i < many; ++i) {
            const summary one = heard(i);
            all += one.count;
            centre = is_softmax ? prim::maximum_number()(centre, one.centre)
                                : centre + one.count * one.centre;
        }
        centre = is_softmax ? centre : centre / arch::most(all, 1.f);
        for (int i = 0; i < many; ++i)
            sum += heard(i).sum_about(kind, centre);
        return {centre, sum};
    }

    // Of a strip, over tallies that each stand for `many` threads.
    template <int Count>
    CKD_INLINE tally merged(const tally (&table)[Count][strips], int at, int first, int many) const
    {
        return merged<Count>(Count, [&](int i) {
            const tally told = table[i][at];
            return summary{float(share(first + i * many, many)) * fold, told.centre, told.sum};
        });
    }

    static CKD_INLINE void publish(int at, tally total)
    {
        if (is_softmax)
            total.sum = summary{0, total.centre, total.sum}.factor(kind, 0);
        shared().by_layer[0][at] = total;
    }

    CKD_INLINE void merge_blocks() const
    {
        const auto of_block = [&](int at) {
            return merged(shared().by_layer, at, rank * down, down / layers);
        };
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
        if constexpr (cluster > 1) {
            const unsigned barrier = ptx::lds_address(shared().barrier);
            ptx::cluster_await();
            for (int item = arch::thread_index(); item < strips / 2 * cluster; item += threads) {
                const int at = item % (strips / 2) * 2;
                const tally left = of_block(at), right = of_block(at + 1);
                const float fields[] = {left.centre, left.sum, right.centre, right.sum};
                ptx::send_chunk(ptx::lds_address(&shared().by_block[rank][at]),
                                arch::narrow_chunk<float>(fields).words, barrier,
                                item / (strips / 2));
            }
            arch::barrier();
            ptx::mbarrier_wait(barrier, 0);
            for (int at = arch::thread_index(); at < strips; at += threads)
                publish(at, merged(shared().by_block, at, 0, down));
        }
#endif
        if constexpr (cluster == 1) {
            CKD_NO_UNROLL
            for (int at = arch::thread_index(); at < strips; at += threads)
                publish(at, of_block(at));
        }
    }

    // A norm has no more strips than threads.
    CKD_INLINE void merge_groups(float epsilon) const
    {
        const unsigned own = arch::thread_index(), group = part.own_word(ABI_SLAB_GROUP) / fold;
        const float length = float(part.own_word(ABI_SLAB_LENGTH)) * fold;
        const unsigned first = own / group * group;
        const bool takes_part = first + group <= strips;
        tally *const totals = shared().by_layer[0], total{};
        if (takes_part)
            total = merged<0>(group, [&](int i) {
                const tally told = totals[slot(first + i)];
                return summary{length, told.centre, told.sum};
            });
        arch::barrier();
        if (takes_part)
            totals[slot(own)] = {total.centre,
                                 summary{length * group, 0, total.sum}.factor(kind, epsilon)};
        arch::barrier();
    }

    template <int Tensor> CKD_INLINE packet<Tensor> weights() const
    {
        if (!type<Tensor>)
            return {};
        return packet<Tensor>::gather(
            part.address(Tensor, place) + abi_address(column) * step(Tensor), step(Tensor), width);
    }

  public:
    CKD_INLINE held_slab(const abi_walk &walk, unsigned block) : part(walk, block)
    {
        const unsigned thread = arch::thread_index();
        place = part.locate(part.block / cluster);
        rank = part.block % cluster;
        column = thread % lanes * width;
        top = rank * down + thread / lanes;
        const int left =
            part.own_word(ABI_SLAB_ALL_COLUMNS) - unsigned(part.address(ABI_SLAB_COLUMN, place));
        count =
            column < arch::least<int>(left, part.own_word(ABI_SLAB_COLUMNS)) ? share(top, 1) : 0;
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
        if constexpr (cluster > 1)
            ptx::cluster_expect(ptx::lds_address(shared().barrier), sizeof(storage::by_block));
#endif
    }

    CKD_INLINE void read() const
    {
        const abi_address x_start = start<ABI_ROWS_X>();
        const abi_address residual_start = is_softmax ? 0 : start<ABI_ROWS_RESIDUAL>();
        tally totals[own_strips];
        CKD_UNROLL
        for (int j = 0; j < own_strips; ++j)
            totals[j] = {summary::empty(kind).centre, 0};
        arch::await_previous_kernel();
        CKD_NO_UNROLL
        for (int done = 0; done < count; done += batch) {
            packet<ABI_ROWS_X> x[batch];
            packet<ABI_ROWS_RESIDUAL> residual[batch];
            load<ABI_ROWS_X>(x, x_start, done);
            load<ABI_ROWS_RESIDUAL>(residual, residual_start, done);
            CKD_UNROLL
            for (int i = 0; i < batch; ++i)
                if (done < held)
                    shared().kept[done + i][arch::thread_index()].x = x[i];
            CKD_UNROLL
            for (int j = 0; j < own_strips; ++j) {
                float values[batch * fold];
                CKD_UNROLL
                for (int i = 0; i < batch * fold; ++i)
                    values[i] = value(x[i / fold], residual[i / fold], j * fold + i % fold);
                add_batch(totals[j], done * fold, values, arch::least(count - done, batch) * fold);
            }
        }
        merge_layer(totals);
    }

    CKD_INLINE void merge(float epsilon) const
    {
        arch::barrier();
        merge_blocks();
        arch::barrier();
        if constexpr (!is_softmax)
            merge_groups(epsilon);
    }

    CKD_INLINE void write() const
    {
        if (count == 0)
            return;
        const auto scales = weights<ABI_ROWS_SCALE>();
        const auto biases = weights<ABI_ROWS_BIAS>();
        tally totals[width];
        CKD_UNROLL
        for (int j = 0; j < width; ++j) {
            totals[j] = shared().by_layer[0][j / fold * lanes + column / width];
            if (type<ABI_ROWS_SCALE>)
                totals[j].sum *= scales.template value<float>(j);
        }
        const abi_address x_start = start<ABI_ROWS_X>(), result_start = start<ABI_ROWS_RESULT>();
        const abi_address residual_start = is_softmax ? 0 : start<ABI_ROWS_RESIDUAL>();
        const abi_address sum_start = is_softmax ? 0 : start<ABI_ROWS_SUM>();
        // What was read last is the likeliest to be in the cache still.
        CKD_NO_UNROLL
        for (int done = (count - 1) / late_batch * late_batch; done >= 0; done -= late_batch) {
            packet<ABI_ROWS_X> x[late_batch];
            packet<ABI_ROWS_RESIDUAL> residual[late_batch];
            load<ABI_ROWS_RESIDUAL>(residual, residual_start, done);
            if (done < held) {
                CKD_UNROLL
                for (int i = 0; i < late_batch; ++i)
                    x[i] = shared().kept[done + i][arch::thread_index()].x;
            } else {
                load<ABI_ROWS_X>(x, x_start, done);
            }
            CKD_UNROLL
            for (int i = 0; i < late_batch; ++i) {
                if (done + i >= count)
                    continue;
                float values[width];
                CKD_UNROLL
                for (int j = 0; j < width; ++j)
                    values[j] = value(x[i], residual[i], j);
                if (type<ABI_ROWS_SUM>)
                    packet<ABI_ROWS_SUM>::rounded(values).store(
                        below<ABI_ROWS_SUM>(sum_start, done + i));
                CKD_UNROLL
                for (int j = 0; j < width; ++j) {
                    const float centred = values[j] - totals[j].centre, factor = totals[j].sum;
                    values[j] = kind == ABI_ROWS_SOFTMAX       ? tile::exponential(centred) * factor
                                : kind == ABI_ROWS_LOG_SOFTMAX ? centred - factor
                                                               : centred * factor;
                    if (type<ABI_ROWS_BIAS>)
                        values[j] += biases.template value<float>(j);
                    if (Config::activation != ABI_IDENTITY)
                        values[j] = tile::activate(Config::activation, values[j]);
                }
                packet<ABI_ROWS_RESULT>::rounded(values).store(
                    below<ABI_ROWS_RESULT>(result_start, done + i));
            }
        }
    }
};

template <class Config> CKD_INLINE void slab(const abi_rows &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        tile::look_ahead(args.ahead, block);
        const held_slab<Config> part(args.walk, block);
        part.read();
        part.merge(args.epsilon);
        part.write();
    });
}
} // namespace ops
