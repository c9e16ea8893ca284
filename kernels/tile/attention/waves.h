// Attention on sm_80 and later, for short sequences and for decoding. Keys and values stream into
// a ring of stages, and scores never leave the registers. Waves down the block take different rows;
// waves across it take different keys of each step, and are merged at the end.
#pragma once
#include "tile/attention/merge.h"
#include "tile/attention/softmax.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
namespace tile::attention
{
template <class Cfg> class waves
{
    using T = typename Cfg::element;
    static constexpr int dim = Cfg::dim, chunks = dim / 8, step_keys = Cfg::cols;
    static constexpr int stacks = Cfg::rows / Cfg::waves_down / 16; // of 16 rows, in a wave
    static constexpr int wave_keys = step_keys / Cfg::waves_across;
    static constexpr int apart = Cfg::threads / chunks; // rows that the block loads at once
    static constexpr bool holds_queries = stacks * dim <= 128;

    using line = arch::chunk[chunks + 1]; // padded, so that eight rows lie in different banks
    struct storage {
        line queries[Cfg::rows];
        struct {
            line keys[step_keys], values[step_keys];
        } stages[Cfg::stages];
        float biases[2][step_keys]; // of a mask that is the same for every row
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "the stages must fit in LDS");
    static_assert(Cfg::stages >= 2 && step_keys % apart == 0 && step_keys <= Cfg::threads,
                  "the block must load whole steps");

  public:
    CKD_INLINE waves(const abi_attention &args, unsigned block) : args(args), work(args, block) {}

    CKD_INLINE void run()
    {
        arch::await_previous_kernel();
        work.settle();
        load_queries();
        CKD_NO_UNROLL
        for (int stage = 0; stage < Cfg::stages; ++stage)
            load_step(stage, work.keys.begin + stage * step_keys);
        keep_bias(0, fetch_bias(work.keys.begin));
        ptx::async_wait<Cfg::stages - 1>();
        arch::barrier();
        if constexpr (holds_queries) {
            CKD_UNROLL
            for (int i = 0; i < stacks * dim / 16; ++i)
                read_queries(queries[i % stacks][i / stacks], i % stacks, i / stacks);
        }

        CKD_NO_UNROLL
        for (int key = work.keys.begin, stage = 0, turn = 0; key < work.keys.end; turn ^= 1) {
            const float next_bias = fetch_bias(key + step_keys);
            if (first_row() < work.live && key + first_key() < work.keys.end)
                attend(stage, key, lds().biases[turn]);
            keep_bias(turn ^ 1, next_bias);
            // Afterwards the next stage is complete, and nobody reads this one.
            ptx::async_wait<Cfg::stages - 2>();
            arch::barrier();
            load_step(stage, key + Cfg::stages * step_keys);
            key += step_keys;
            stage = stage + 1 == Cfg::stages ? 0 : stage + 1;
        }
        if (work.keys.count() == 0)
            arch::barrier();
        leave_shares();
        finish<Cfg, Cfg::waves_across>(args, work);
    }

  private:
    const abi_attention &args;
    task<Cfg::rows, dim, step_keys> work;
    unsigned queries[stacks][holds_queries ? dim / 16 : 1][4];
    float sums[stacks][dim / 2] = {};
    running_softmax softmax[stacks];

    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned thread() { return arch::thread_index(); }
    static CKD_INLINE unsigned lane() { return arch::lane_index(); }
    // The wave's, in the tile and in a step.
    static CKD_INLINE int first_row() { return thread() / 32 / Cfg::waves_across * stacks * 16; }
    static CKD_INLINE int first_key() { return thread() / 32 % Cfg::waves_across * wave_keys; }
    static CKD_INLINE int own_row(int stack, int half)
    {
        return first_row() + stack * 16 + half * 8 + lane() / 4;
    }

    static CKD_INLINE void multiply(float *sums, const unsigned (&a)[4], const unsigned (&b)[4])
    {
        CKD_UNROLL
        for (int i = 0; i < 2; ++i)
            ptx::mma_m16n8k16<arch::same<T, arch::bf16>>(
                *reinterpret_cast<float(*)[4]>(sums + 4 * i), a, {b[2 * i], b[2 * i + 1]});
    }

    // ---- Loading ----

    CKD_INLINE void load_queries() const
    {
        const int col = thread() % chunks;
        CKD_UNROLL
        for (int first = 0; first < Cfg::rows; first += apart) {
            const int row = first + thread() / chunks;
            if (Cfg::rows % apart == 0 || row < Cfg::rows)
                ptx::async_copy(ptx::lds_address(&lds().queries[row][col]),
                                work.template row<const T>(ABI_QUERIES, row) + col * 8,
                                row < work.live && col * 8 < work.form.dim);
        }
    }

    CKD_INLINE void load_keys(line *to, int tensor, int key, int tensor_dim) const
    {
        const int row = thread() / chunks, col = thread() % chunks;
        const int left = col * 8 < tensor_dim ? work.keys.end - key - row : 0;
        const unsigned place = ptx::lds_address(&to[row][col]);
        const T *from = work.template key<T>(tensor, key + row) + col * 8;
        CKD_UNROLL
        for (int i = 0; i < step_keys; i += apart, from += apart * work.form.row_strides[tensor])
            ptx::async_copy(place + i * sizeof(line), from, i < left);
    }

    CKD_INLINE void load_step(int stage, int key) const
    {
        if (key < work.keys.end) {
            load_keys(lds().stages[stage].keys, ABI_KEYS, key, work.form.dim);
            load_keys(lds().stages[stage].values, ABI_VALUES, key, work.form.value_dim);
        }
        ptx::async_commit();
    }

    CKD_INLINE void read_queries(unsigned (&pairs)[4], int stack, int k) const
    {
        const unsigned first =
            ptx::lds_address(&lds().queries[first_row() + lane() % 16][lane() / 16]);
        ptx::ldmatrix_x4<false>(pairs, first + stack * 16 * sizeof(line) + k * 32);
    }

    // ---- Masks ----

    CKD_INLINE bool masks_rows_alike() const
    {
        return work.form.mask_type && work.part.mask_row_stride == 0 &&
               (work.form.group == 1 || work.part.tensors[ABI_MASK].head_stride == 0);
    }

    CKD_INLINE float fetch_bias(int first) const
    {
        float fetched = 0;
        const int key = first + thread();
        if (masks_rows_alike() && thread() < step_keys && key < work.keys.end)
            with_biases(work.form, work.part, [&](auto bias) {
                fetched =
                    bias(work.row_place(ABI_MASK, 0) + key * work.form.element_strides[ABI_MASK]);
            });
        return fetched;
    }

    CKD_INLINE void keep_bias(int turn, float bias) const
    {
        if (masks_rows_alike() && thread() < step_keys)
            lds().biases[turn][thread()] = bias;
    }

    // Scales the scores, and adds the mask. `key` is the step's first.
    CKD_INLINE void mask(float (&scores)[wave_keys / 2], int stack, int key,
                         const float *biases) const
    {
        const int own = first_key() + lane() % 4 * 2;
        const auto add = [&](auto bias_of) {
            CKD_UNROLL
            for (int i = 0; i < wave_keys / 2; ++i)
                scores[i] = scores[i] * work.form.scale + bias_of(i);
        };
        if (!work.form.mask_type)
            add([](int) { return 0.0f; });
        else if (masks_rows_alike())
            add([&](int i) { return biases[own + key_of(i)]; });
        else
            with_biases(work.form, work.part, [&](auto bias) {
                const abi_size places[] = {
                    work.row_place(ABI_MASK, arch::least(own_row(stack, 0), work.live - 1)),
                    work.row_place(ABI_MASK, arch::least(own_row(stack, 1), work.live - 1))};
                // The host sees to it that a row of the mask spans under 2^31 elements.
                const int stride = int(work.form.element_strides[ABI_MASK]);
                add([&](int i) {
                    return bias(places[half_of(i)] +
                                arch::least(key + own + key_of(i), work.keys.end - 1) * stride);
                });
            });

        const int first = key + first_key();
        if (first < work.unbounded.begin || first + wave_keys > work.unbounded.end)
            bound(scores,
                  {work.at.own.seen_by(work.form, work.query_of(own_row(stack, 0))),
                   work.at.own.seen_by(work.form, work.query_of(own_row(stack, 1)))},
                  key + own);
    }

    // ---- Multiplying ----

    CKD_INLINE void attend(int stage, int key, const float *biases)
    {
        float scores[stacks][wave_keys / 2] = {};
        const unsigned keys = ptx::lds_address(
            &lds().stages[stage].keys[first_key() + lane() % 8 + lane() / 16 * 8][lane() / 8 % 2]);
        CKD_UNROLL
        for (int k = 0; k < dim / 16; ++k) {
            if constexpr (!holds_queries) {
                CKD_UNROLL
                for (int stack = 0; stack < stacks; ++stack)
                    read_queries(queries[stack][0], stack, k);
            }
            CKD_UNROLL
            for (int n = 0; n < wave_keys; n += 16) {
                unsigned pairs[4];
                ptx::ldmatrix_x4<false>(pairs, keys + n * sizeof(line) + k * 32);
                CKD_UNROLL
                for (int stack = 0; stack < stacks; ++stack)
                    multiply(scores[stack] + n / 2, queries[stack][holds_queries ? k : 0], pairs);
            }
        }

        CKD_UNROLL
        for (int stack = 0; stack < stacks; ++stack) {
            mask(scores[stack], stack, key, biases);
            if (softmax[stack].weigh(scores[stack], 1))
                softmax[stack].rescale(sums[stack]);
        }

        const unsigned values =
            ptx::lds_address(&lds().stages[stage].values[first_key() + lane() % 16][lane() / 16]);
        CKD_UNROLL
        for (int k = 0; k < wave_keys; k += 16) {
            unsigned weights[stacks][4];
            CKD_UNROLL
            for (int stack = 0; stack < stacks; ++stack)
                pack_weights<T>(weights[stack], scores[stack] + k / 2);
            CKD_UNROLL
            for (int n = 0; n < dim; n += 16) {
                unsigned pairs[4];
                ptx::ldmatrix_x4<true>(pairs, values + k * sizeof(line) + n * sizeof(T));
                CKD_UNROLL
                for (int stack = 0; stack < stacks; ++stack)
                    multiply(sums[stack] + n / 2, weights[stack], pairs);
            }
        }
    }

    CKD_INLINE void leave_shares() const
    {
        struct alignas(8) pair {
            float first, second;
        };
        using row = pair[ABI_ATTENTION_PITCH(dim) / 2];
        row *const shares =
            reinterpret_cast<row *>(arch::lds()) + first_key() / wave_keys * Cfg::rows;
        CKD_UNROLL
        for (int i = 0; i < 2 * stacks; ++i) {
            const int stack = i / 2, half = i % 2;
            row &own = shares[own_row(stack, half)];
            CKD_UNROLL
            for (int n = 0; n < dim / 8; ++n)
                own[n * 4 + lane() % 4] = {sums[stack][4 * n + 2 * half],
                                           sums[stack][4 * n + 2 * half + 1]};
            const float total = softmax[stack].total(half);
            if (lane() % 4 == 0)
                own[dim / 2] = {softmax[stack].highest[half], total};
        }
    }
};
} // namespace tile::attention
#endif
