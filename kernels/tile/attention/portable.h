// Attention on any GPU, for any strides and dims. Both products use a matrix atom, and the scores
// pass through LDS between them, so nothing depends on the atom's layout.
#pragma once
#include "arch/atoms.h"
#include "prim/reduce.h"
#include "tile/attention/merge.h"

namespace tile::attention
{
// A square of sums, whose atoms the waves take in turns.
template <class Cfg> struct square {
    using atom = typename Cfg::atom;
    static constexpr int stripe_rows = Cfg::waves_down * atom::m;
    static constexpr int stripe_cols = Cfg::waves_across * atom::n;
    static constexpr int down = ABI_ATTENTION_SIDE / stripe_rows;
    static constexpr int across = ABI_ATTENTION_SIDE / stripe_cols;

    float sums[down][across][atom::c_values] = {};

    // Adds a b^T over `depth` chunks, for the stripes that start before row `rows`.
    template <int APitch, int BPitch>
    CKD_INLINE void multiply(const arch::chunk (*a)[APitch], const arch::chunk (*b)[BPitch],
                             int depth, int rows)
    {
        const arch::spot wave = origin();
        CKD_NO_UNROLL
        for (int k = 0; k < depth; k += atom::depth) {
            arch::chunk right[across][atom::b_chunks];
            CKD_UNROLL
            for (int n = 0; n < across * atom::b_chunks; ++n) {
                const arch::spot at = atom::b_at(arch::lane_index(), n % atom::b_chunks);
                right[n / atom::b_chunks][n % atom::b_chunks] =
                    b[n / atom::b_chunks * stripe_cols + wave.col + at.row][k + at.col];
            }
            CKD_UNROLL
            for (int i = 0; i < down; ++i) {
                if (i * stripe_rows >= rows)
                    continue;
                arch::chunk left[atom::a_chunks];
                CKD_UNROLL
                for (int n = 0; n < atom::a_chunks; ++n) {
                    const arch::spot at = atom::a_at(arch::lane_index(), n);
                    left[n] = a[i * stripe_rows + wave.row + at.row][k + at.col];
                }
                CKD_UNROLL
                for (int j = 0; j < across; ++j)
                    atom::multiply(sums[i][j], left, right[j]);
            }
        }
    }

    template <class Visit> CKD_INLINE void each(Visit visit)
    {
        const arch::spot wave = origin();
        CKD_UNROLL
        for (int n = 0; n < down * across * atom::c_values; ++n) {
            const int i = n / atom::c_values / across, j = n / atom::c_values % across;
            const arch::spot at = atom::c_at(arch::lane_index(), n % atom::c_values);
            visit(sums[i][j][n % atom::c_values], i * stripe_rows + wave.row + at.row,
                  j * stripe_cols + wave.col + at.col);
        }
    }

    static CKD_INLINE arch::spot origin()
    {
        return {arch::wave_index() / Cfg::waves_across * atom::m,
                arch::wave_index() % Cfg::waves_across * atom::n};
    }
};

template <class Cfg> class portable
{
    using T = typename Cfg::element;
    static constexpr int side = ABI_ATTENTION_SIDE, panels = 2, holds = arch::chunk::holds<T>;
    static constexpr int slab = Cfg::depth * holds;     // of the dim, multiplied at once
    static constexpr int pitch = side / 4 + 1;          // in chunks, with room for floats
    static constexpr int sharers = Cfg::threads / side; // of a row of scores
    static constexpr int owned = side / sharers;

    struct storage {
        arch::chunk queries[side][Cfg::depth + 1];
        arch::chunk others[side][pitch]; // keys, and then values transposed
        arch::chunk scores[side][pitch]; // which become weights of type T
        float decays[side];
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes && Cfg::depth < pitch, "it must fit in LDS");

  public:
    CKD_INLINE portable(const abi_attention &args, unsigned block) : args(args), work(args, block)
    {
    }

    CKD_INLINE void run()
    {
        arch::await_previous_kernel();
        work.settle();
        square<Cfg> sums[panels];
        CKD_NO_UNROLL
        for (int key = work.keys.begin; key < work.keys.end; key += side) {
            score(key);
            weigh(key);
            CKD_UNROLL
            for (int panel = 0; panel < panels; ++panel)
                if (work.first_col + panel * side < work.form.value_dim)
                    add_values(sums[panel], key, work.first_col + panel * side);
        }

        const auto shares =
            reinterpret_cast<float(*)[ABI_ATTENTION_PITCH(panels * side)]>(arch::lds());
        CKD_UNROLL
        for (int panel = 0; panel < panels; ++panel)
            sums[panel].each(
                [&](float sum, int row, int col) { shares[row][panel * side + col] = sum; });
        total = prim::wave_reduce<sharers>(total, prim::sum());
        if (thread() % sharers == 0) {
            shares[thread() / sharers][panels * side] = highest;
            shares[thread() / sharers][panels * side + 1] = total;
        }
        finish<Cfg, 1>(args, work);
    }

  private:
    const abi_attention &args;
    task<Cfg, side, panels * side, side> work;
    float highest = hidden, total = 0; // of this thread's row of scores

    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }
    static CKD_INLINE unsigned thread() { return arch::thread_index(); }

    // A row's elements from `col` on, with zeros past its end.
    CKD_INLINE arch::chunk fetch(int tensor, const T *row, int col) const
    {
        const int dim = tensor == ABI_VALUES ? work.form.value_dim : work.form.dim;
        arch::chunk values{};
        if (col >= dim)
            return values;
        if (work.form.aligned >> tensor & 1)
            return arch::load_chunk(row + col);
        CKD_UNROLL
        for (int i = 0; i < holds; ++i)
            if (col + i < dim)
                values.put(i, row[(col + i) * work.form.element_strides[tensor]]);
        return values;
    }

    // Fills the rows of a slab, of which `count` exist. All loads start before the first store.
    template <int Pitch, class Row>
    CKD_INLINE void load_slab(arch::chunk (*to)[Pitch], int tensor, int col, int count, Row row_at)
    {
        constexpr int apart = Cfg::threads / Cfg::depth;
        const int first = thread() / Cfg::depth, k = thread() % Cfg::depth;
        arch::chunk values[side / apart] = {};
        CKD_UNROLL
        for (int i = 0; i < side / apart; ++i)
            if (first + i * apart < count)
                values[i] = fetch(tensor, row_at(first + i * apart), col + k * holds);
        CKD_UNROLL
        for (int i = 0; i < side / apart; ++i)
            to[first + i * apart][k] = values[i];
    }

    CKD_INLINE void score(int key)
    {
        square<Cfg> scores;
        CKD_NO_UNROLL
        for (int col = 0; col < work.form.dim; col += slab) {
            if (work.form.dim > slab || key == work.keys.begin)
                load_slab(lds().queries, ABI_QUERIES, col, work.live,
                          [&](int row) { return work.row(ABI_QUERIES, row); });
            load_slab(lds().others, ABI_KEYS, col, work.keys.end - key,
                      [&](int row) { return work.key(ABI_KEYS, key + row); });
            arch::barrier();
            const int depth = (arch::least(work.form.dim - col, slab) + holds - 1) / holds;
            scores.multiply(lds().queries, lds().others, depth, work.live);
            arch::barrier();
        }
        scores.each([&](float sum, int row, int col) {
            reinterpret_cast<float *>(lds().scores[row])[col] = sum * work.form.scale;
        });
        arch::barrier();
    }

    // Turns the scores into weights where they lie, and notes how each row's sums must shrink.
    CKD_INLINE void weigh(int first_key)
    {
        const int row = thread() / sharers, col = thread() % sharers * owned;
        const int key = first_key + col;
        float scores[owned];
        CKD_UNROLL
        for (int i = 0; i < owned; ++i)
            scores[i] = lds().scores[row][col / 4 + i / 4].template get<float>(i % 4);
        if (work.form.mask_type && row < work.live) {
            const abi_address mask = work.row_start(ABI_MASK, row);
            unsigned bits[owned];
            CKD_UNROLL
            for (int i = 0; i < owned; ++i)
                bits[i] = work.mask_bits(mask, key + i);
            CKD_UNROLL
            for (int i = 0; i < owned; ++i)
                scores[i] += work.bias(bits[i]);
        }

        const span seen = work.at.own.seen_by(work.form, work.query_of(row));
        float top = highest;
        CKD_UNROLL
        for (int i = 0; i < owned; ++i) {
            scores[i] = seen.holds(key + i) ? scores[i] : hidden;
            top = higher(top, scores[i]);
        }
        top = prim::wave_reduce<sharers>(top, prim::maximum_number());
        const float level = level_of(top), decay = arch::exp2(highest - level);
        highest = top;
        total *= decay;
        CKD_UNROLL
        for (float &each : scores)
            total += each = arch::exp2(each - level);
        arch::wave_barrier();
        CKD_UNROLL
        for (int i = 0; i < owned; i += holds)
            lds().scores[row][(col + i) / holds] = arch::narrow_chunk<T>(scores + i);
        if (col == 0)
            lds().decays[row] = decay;
    }

    CKD_INLINE void add_values(square<Cfg> &sums, int first_key, int first_col)
    {
        constexpr int count = owned / holds;
        const int key = thread() % side, col = thread() / side * owned;
        arch::chunk values[count] = {};
        if (first_key + key < work.keys.end) {
            const T *const row = work.key(ABI_VALUES, first_key + key);
            CKD_UNROLL
            for (int i = 0; i < count; ++i)
                values[i] = fetch(ABI_VALUES, row, first_col + col + i * holds);
        }
        CKD_UNROLL
        for (int i = 0; i < owned; ++i)
            reinterpret_cast<T *>(lds().others[col + i])[key] =
                values[i / holds].template get<T>(i % holds);
        arch::barrier();
        sums.each([](float &sum, int row, int) { sum *= lds().decays[row]; });
        sums.multiply(lds().scores, lds().others, side / holds, work.live);
        arch::barrier();
    }
};
} // namespace tile::attention
