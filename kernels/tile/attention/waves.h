// Attention on sm_80 and later, for short sequences and for decoding. Keys and values stream into
// a ring of stages, and scores never leave the registers. Waves down the block take different rows;
// waves across it take different keys of each step, and are merged at the end.
#pragma once
#include "tile/attention/merge.h"
#include "tile/attention/products.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
namespace tile::attention
{
template <class Cfg> class waves
{
    using T = typename Cfg::element;
    static constexpr int dim = Cfg::dim, chunks = dim / 8, step_keys = Cfg::cols;
    static constexpr int wave_keys = step_keys / Cfg::waves_across;
    static constexpr int apart = Cfg::threads / chunks; // rows that the block loads at once

    using products = typename Cfg::template products<T, dim, wave_keys>;
    using line = typename products::line;
    struct storage {
        line queries[Cfg::rows];
        struct {
            line keys[step_keys], values[step_keys];
        } stages[Cfg::stages];
        float biases[ABI_ATTENTION_BIASES]; // of a mask that is the same for every row
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "the stages must fit in LDS");
    static_assert(Cfg::rows == 16 * Cfg::waves_down, "a wave has 16 rows");
    static_assert(Cfg::stages >= 2 && step_keys % apart == 0 &&
                      ABI_ATTENTION_BIASES % step_keys == 0,
                  "the block must load whole steps");

  public:
    CKD_INLINE waves(const abi_attention &args, unsigned block) : args(args), work(args, block) {}

    CKD_INLINE void run()
    {
        if constexpr (!Cfg::passing) // which would only be slowed
            prefetch();
        arch::await_previous_kernel<true>();
        work.settle();
        load_queries();
        CKD_UNROLL
        for (int stage = 0; stage < Cfg::stages; ++stage)
            load_step(stage, work.keys.begin + stage * step_keys);
        load_biases(work.keys.begin);
        await_stage<Cfg::stages - 1>();
        products product(lds().queries, first_row());

        CKD_NO_UNROLL
        for (int key = work.keys.begin, stage = 0;;) {
            if ((Cfg::by_group || first_row() < work.live) && key + first_key() < work.keys.end &&
                !is_padding(key))
                attend(product, stage, key);
            if ((key += step_keys) >= work.keys.end)
                break;
            // Afterwards the next stage is complete, and nobody reads this one.
            await_stage<Cfg::stages - 2>();
            load_step(stage, key + (Cfg::stages - 1) * step_keys);
            stage = stage + 1 == Cfg::stages ? 0 : stage + 1;
            if (masks_alike() && bias_place(key) == 0) {
                load_biases(key);
                arch::barrier();
            }
        }

        if constexpr (Cfg::may_split) {
            arch::barrier();
            leave_shares();
            finish<Cfg, Cfg::waves_across>(args, work);
        } else {
            write();
        }
    }

  private:
    const abi_attention &args;
    task<Cfg, Cfg::rows, dim, step_keys> work;
    float sums[dim / 2] = {};
    running_softmax softmax;
    bool has_seen_a_key = false; // every row has, and the mask hardly weighed it down

    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned thread() { return arch::thread_index(); }
    static CKD_INLINE unsigned lane() { return arch::lane_index(); }
    // The wave's, in the tile and in a step.
    static CKD_INLINE int first_row() { return thread() / 32 / Cfg::waves_across * 16; }
    static CKD_INLINE int first_key() { return thread() / 32 % Cfg::waves_across * wave_keys; }
    static CKD_INLINE int own_row(int half) { return first_row() + half * 8 + lane() / 4; }

    // ---- Loading ----

    // What the first stages will load, of the tensors whose rows adjoin.
    CKD_INLINE void prefetch() const
    {
        if (thread() != 0 || work.form.packed)
            return;
        const auto fetch = [&](int tensor, const T *first, int rows, int width) {
            if (rows > 0 && work.form.row_strides[tensor] == width)
                arch::prefetch(first, rows * width * sizeof(T));
        };
        const int keys = arch::least(work.keys.count(), Cfg::stages * step_keys);
        if (work.form.group == 1)
            fetch(ABI_QUERIES, work.row(ABI_QUERIES, 0), work.live, work.form.dim);
        fetch(ABI_KEYS, work.key(ABI_KEYS, work.keys.begin), keys, work.form.dim);
        fetch(ABI_VALUES, work.key(ABI_VALUES, work.keys.begin), keys, work.form.value_dim);
    }

    CKD_INLINE void load_queries() const
    {
        const int col = thread() % chunks;
        CKD_UNROLL
        for (int first = 0; first < Cfg::rows; first += apart) {
            const int row = first + thread() / chunks;
            if (Cfg::rows % apart == 0 || row < Cfg::rows)
                ptx::async_copy(line::address_of(lds().queries, row, col),
                                work.row(ABI_QUERIES, row) + col * 8,
                                row < work.live && col * 8 < work.form.dim);
        }
    }

    CKD_INLINE void load_keys(line *to, int tensor, int key, int tensor_dim) const
    {
        const int row = thread() / chunks, col = thread() % chunks;
        const int left = col * 8 < tensor_dim ? work.keys.end - key - row : 0;
        const unsigned place = line::address_of(to, row, col);
        const T *from = work.key(tensor, key + row) + col * 8;
        CKD_UNROLL
        for (int i = 0; i < step_keys; i += apart, from += apart * work.form.row_strides[tensor])
            ptx::async_copy<Cfg::passing>(line::moved(place, i, 0), from, i < left);
    }

    CKD_INLINE void load_step(int stage, int key) const
    {
        if (key < work.keys.end) {
            load_keys(lds().stages[stage].keys, ABI_KEYS, key, work.form.dim);
            load_keys(lds().stages[stage].values, ABI_VALUES, key, work.form.value_dim);
        }
        ptx::async_commit();
    }

    template <int Pending> static CKD_INLINE void await_stage()
    {
        ptx::async_wait<Pending>();
        if constexpr (Cfg::by_group)
            products::publish();
        arch::barrier();
    }

    // ---- Masks ----

    CKD_INLINE bool masks_alike() const { return work.form.mask_type && !Cfg::masks_each_row; }
    CKD_INLINE int bias_place(int key) const
    {
        return unsigned(key - work.keys.begin) % ABI_ATTENTION_BIASES;
    }

    CKD_INLINE void load_biases(int key) const
    {
        if (!masks_alike() || key >= work.keys.end)
            return;
        constexpr int count = ABI_ATTENTION_BIASES / Cfg::threads;
        const abi_address row = work.row_start(ABI_MASK, 0);
        unsigned bits[count];
        CKD_UNROLL
        for (int i = 0; i < count; ++i)
            bits[i] = work.mask_bits(row, key + i * Cfg::threads + thread());
        CKD_UNROLL
        for (int i = 0; i < count; ++i)
            lds().biases[i * Cfg::threads + thread()] = work.bias(bits[i]);
    }

    // Whether the mask leaves the wave's keys of a step no weight. The lowest float does so only
    // beside another key.
    CKD_INLINE bool is_padding(int key)
    {
        if (!masks_alike())
            return false;
        constexpr float deep = -1e38f, shallow = -1e30f;
        const float *const biases = lds().biases + bias_place(key) + first_key();
        bool weighs = false, is_open = false;
        CKD_UNROLL
        for (int i = 0; i < wave_keys; i += 32) {
            const float bias = biases[(i + lane()) % wave_keys];
            weighs |= !(bias <= (has_seen_a_key ? deep : hidden));
            is_open |= bias > shallow;
        }
        has_seen_a_key |= !work.form.causal && arch::ballot(is_open);
        return !arch::ballot(weighs);
    }

    // Applies the mask and the bounds; with a mask, also the scale. `key` is the step's first.
    CKD_INLINE void mask(float (&scores)[wave_keys / 2], int key) const
    {
        const int own = first_key() + lane() % 4 * 2;
        if (masks_alike()) {
            const auto biases =
                reinterpret_cast<const float_pair *>(lds().biases + bias_place(key) + own);
            CKD_UNROLL
            for (int i = 0; i < wave_keys / 2; ++i) {
                const float_pair pair = biases[i / 4 * 4];
                scores[i] = scores[i] * work.form.scale + (i % 2 ? pair.second : pair.first);
            }
        } else if (work.form.mask_type) {
            const abi_address rows[] = {
                work.row_start(ABI_MASK, arch::least(own_row(0), work.live - 1)),
                work.row_start(ABI_MASK, arch::least(own_row(1), work.live - 1))};
            CKD_UNROLL
            for (int i = 0; i < wave_keys / 2; ++i)
                scores[i] = scores[i] * work.form.scale +
                            work.bias(work.mask_bits(rows[half_of(i)], key + own + key_of(i)));
        }

        const int first = key + first_key();
        if (first < work.unbounded.begin || first + wave_keys > work.unbounded.end)
            bound(scores,
                  {work.at.own.seen_by(work.form, work.query_of(own_row(0))),
                   work.at.own.seen_by(work.form, work.query_of(own_row(1)))},
                  key + own);
    }

    CKD_INLINE void attend(products &product, int stage, int key)
    {
        float scores[wave_keys / 2];
        product.score(scores, lds().stages[stage].keys + first_key());
        mask(scores, key);
        if (softmax.weigh(scores, work.form.mask_type ? 1 : work.form.scale))
            softmax.rescale(sums);
        product.add(sums, scores, lds().stages[stage].values + first_key());
    }

    // ---- Ending ----

    // A wave's results take the place of its queries, from where they leave in whole chunks.
    CKD_INLINE void write() const
    {
        static_assert(Cfg::waves_across == 1, "waves that share rows must merge them");
        arch::wave_barrier();
        CKD_UNROLL
        for (int half = 0; half < 2; ++half) {
            const int row = own_row(half);
            const float total = softmax.total(half), scale = arch::reciprocal(total);
            const bool empty = total == 0 || row >= work.live;
            CKD_UNROLL
            for (int n = 0; n < chunks; ++n) {
                const float *const pair = &sums[4 * n + 2 * half];
                line::chunk_at(lds().queries, row, n).words[lane() % 4] =
                    empty ? 0 : arch::narrow_pair<T>(pair[0] * scale, pair[1] * scale);
            }
        }
        arch::wave_barrier();
        const int col = lane() % chunks;
        CKD_UNROLL
        for (int i = 0; i < 16; i += 32 / chunks) {
            const int row = first_row() + i + lane() / chunks;
            if (row < work.written && col * 8 < work.form.value_dim)
                arch::store_chunk(work.row(ABI_ANSWERS, row) + col * 8,
                                  line::chunk_at(lds().queries, row, col));
        }
    }

    CKD_INLINE void leave_shares() const
    {
        using row = float_pair[ABI_ATTENTION_PITCH(dim) / 2];
        row *const shares =
            reinterpret_cast<row *>(arch::lds()) + first_key() / wave_keys * Cfg::rows;
        CKD_UNROLL
        for (int half = 0; half < 2; ++half) {
            row &own = shares[own_row(half)];
            CKD_UNROLL
            for (int n = 0; n < dim / 8; ++n)
                own[n * 4 + lane() % 4] = {sums[4 * n + 2 * half], sums[4 * n + 2 * half + 1]};
            const float total = softmax.total(half);
            if (lane() % 4 == 0)
                own[dim / 2] = {softmax.highest[half], total};
        }
    }
};
} // namespace tile::attention
#endif
