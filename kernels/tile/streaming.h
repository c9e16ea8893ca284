// The streaming pipeline, for a few rows of a against i4 weights. Each weight is used once, so it
// goes from memory straight to a register, and is widened there. Only a passes through LDS.
//
// The product is swapped: a wave takes one atom's rows of weights, and all rows of a.
#pragma once
#include "tile/schedule.h"
#include "tile/signal.h"
#include "tile/staged.h"

namespace tile
{
// From a group of Cfg::scale_group elements of k to the scale that serves it.
template <class Cfg> CKD_INLINE int scale_shift(const abi_gemm &args)
{
    int shift = 0;
    while (abi_size(Cfg::scale_group) << shift < args.b_scales.block_k)
        ++shift;
    return shift;
}

// Adds one run of k to `Down` x `Across` atoms. Each word of a lane's chunk of weights serves one
// atom; `a(j, word)` is the chunk of a that goes with it, in nibble order. The products stay exact,
// since `scale(i, value, group)` is applied to their sums.
template <class Cfg, int Across, int Down, int Chunks, class A, class Scale>
CKD_INLINE void multiply_nibbles(float *sums, const arch::chunk (&weights)[Down][Chunks], A a,
                                 Scale scale)
{
    using atom = typename Cfg::atom;
    static_assert(atom::depth * 4 * 8 == ABI_STREAM_RUN, "four atoms must span a run");
    constexpr int words = 4 * Cfg::scale_group / ABI_STREAM_RUN;
    CKD_UNROLL
    for (int group = 0; group < 4 / words; ++group) {
        float products[Down][Across][atom::c_values] = {};
        CKD_UNROLL
        for (int word = group * words; word < (group + 1) * words; ++word) {
            arch::chunk right[Across][1];
            CKD_UNROLL
            for (int j = 0; j < Across; ++j)
                right[j][0] = a(j, word);
            CKD_UNROLL
            for (int i = 0; i < Down; ++i) {
                arch::chunk left[Chunks];
                CKD_UNROLL
                for (int part = 0; part < Chunks; ++part)
                    left[part] =
                        arch::expand_nibbles<typename Cfg::element>(weights[i][part].words[word]);
                CKD_UNROLL
                for (int j = 0; j < Across; ++j)
                    atom::multiply(products[i][j], left, right[j]);
            }
        }
        CKD_UNROLL
        for (int n = 0; n < Down * Across * atom::c_values; ++n) {
            const int i = n / atom::c_values / Across, value = n % atom::c_values;
            sums[n] += products[i][n / atom::c_values % Across][value] * scale(i, value, group);
        }
    }
}

template <class Cfg> class streaming_pipeline
{
    using T = typename Cfg::element;
    using atom = typename Cfg::atom;
    using chunk = arch::chunk;
    using team = block_team<Cfg::threads>;
    static constexpr int across = Cfg::rows / atom::n;
    static_assert(Cfg::cols == Cfg::waves_across * atom::m && across * atom::n == Cfg::rows,
                  "atoms must tile the block");

    static_assert(Cfg::scale_group == ABI_STREAM_RUN, "a lane's words lie in one group");
    static constexpr int run_chunks = ABI_STREAM_RUN / 8, run_bytes = ABI_STREAM_RUN / 2;
    static constexpr int runs = Cfg::depth / run_chunks;
    static constexpr int a_count = (Cfg::rows * Cfg::depth + Cfg::threads - 1) / Cfg::threads;
    using stage = chunk[Cfg::rows][Cfg::depth + ABI_STREAM_PAD];
    using sums = float[across * atom::c_values];
    static constexpr int pitch = Cfg::cols + ABI_STAGING_PAD;
    static_assert(2 * sizeof(stage) <= Cfg::lds_bytes &&
                      Cfg::rows * pitch * sizeof(float) <= Cfg::lds_bytes,
                  "a must fit in LDS, and so must the sums");

    // Scales keep their bits until they are used: widening one would wait for its load.
    using scale = typename Cfg::scale;
    using scale_bits = arch::either<sizeof(scale) == 2, unsigned short, unsigned>;
    struct weights {
        chunk packed[runs][1][atom::a_chunks];
        unsigned scales[runs][atom::c_values];
    };

  public:
    static CKD_INLINE void run(const abi_gemm &args)
    {
        run_block<Cfg::threads>(args.signal, [&](unsigned worker) {
            scheduler tiles(args.schedule, worker);
            arch::await_previous_kernel();
            for (piece work; tiles.next(work);) {
                const streaming_pipeline self(args, work);
                sums acc = {};
                self.accumulate(acc);

                if (combine<Cfg::splits, 1>(acc, args.schedule, work, worker, team{}, 0,
                                            reinterpret_cast<unsigned *>(arch::lds())))
                    self.write(acc);
                arch::barrier();
            }
        });
    }

  private:
    const abi_gemm &args;
    const piece work;
    const corner start;
    const unsigned end_run;
    const int shift;
    const unsigned char *weight_rows[atom::a_chunks];
    const scale_bits *scale_rows[atom::c_values];

    CKD_INLINE streaming_pipeline(const abi_gemm &args, const piece &work)
        : args(args), work(work), start{work.layer, abi_size(work.row) * Cfg::rows,
                                        abi_size(work.col) * Cfg::cols},
          end_run(arch::least<abi_size>(work.end * runs, args.k / ABI_STREAM_RUN)),
          shift(scale_shift<Cfg>(args))
    {
        const abi_matrix &scales = args.b_scales.matrix;
        CKD_UNROLL
        for (int i = 0; i < atom::a_chunks; ++i) {
            const arch::spot at = atom::a_at(lane(), i);
            weight_rows[i] =
                arch::at<const unsigned char>(args.b.address) + at.col * ABI_CHUNK_BYTES +
                ((start.layer * args.b.layer_stride + column(at.row) * args.b.row_stride) >> 1);
        }
        CKD_UNROLL
        for (int i = 0; i < atom::c_values; ++i)
            scale_rows[i] = arch::at<const scale_bits>(scales.address) +
                            start.layer * scales.layer_stride +
                            column(atom::c_at(lane(), i).row) * scales.row_stride;
    }

    static CKD_INLINE unsigned thread() { return arch::thread_index(); }
    static CKD_INLINE int lane() { return thread() % arch::wave_size; }
    static CKD_INLINE int wave_col() { return thread() / arch::wave_size * atom::m; }

    // Columns past n repeat the last, and their sums are dropped.
    CKD_INLINE abi_size column(int offset) const
    {
        return arch::least(start.col + wave_col() + offset, args.n - 1);
    }

    CKD_INLINE void fetch(weights &to, unsigned step) const
    {
        CKD_UNROLL
        for (int run = 0; run < runs; ++run) {
            const unsigned index = arch::least(step * runs + run, end_run - 1);
            CKD_UNROLL
            for (int i = 0; i < atom::a_chunks; ++i)
                to.packed[run][0][i] =
                    arch::load_chunk(weight_rows[i] + abi_size(index) * run_bytes);
            CKD_UNROLL
            for (int i = 0; i < atom::c_values; ++i)
                to.scales[run][i] =
                    scale_rows[i][(index >> shift) * args.b_scales.matrix.col_stride];
        }
    }

    // Visits this thread's chunks of a. Those outside it stay as they are in LDS, and are not used.
    template <class Visit> CKD_INLINE void each_of_a(unsigned step, Visit visit) const
    {
        const unsigned rows = arch::least<abi_size>(Cfg::rows, args.m - start.row);
        CKD_UNROLL
        for (int i = 0; i < a_count; ++i) {
            const unsigned index = thread() + i * Cfg::threads, row = index / Cfg::depth,
                           k = index % Cfg::depth;
            if (row < rows && step * runs + k / run_chunks < end_run)
                visit(i, row, k);
        }
    }

    CKD_INLINE void fetch_a(chunk (&held)[a_count], unsigned step) const
    {
        const T *const first = arch::at<const T>(args.a.address) +
                               start.layer * args.a.layer_stride + start.row * args.a.row_stride +
                               abi_size(step) * (Cfg::depth * 8);
        each_of_a(step, [&](int i, unsigned row, unsigned k) {
            held[i] = arch::load_chunk(first + row * args.a.row_stride + k * 8);
        });
    }

    // Within a run, the chunks that one atom needs come to lie side by side.
    CKD_INLINE void stash_a(const chunk (&held)[a_count], unsigned step, stage &to) const
    {
        each_of_a(step, [&](int i, unsigned row, unsigned k) {
            arch::store_chunk(&to[row][k / run_chunks * run_chunks + k % 4 * 4 + k / 4 % 4],
                              arch::in_nibble_order(held[i]));
        });
    }

    static CKD_INLINE void multiply(sums &acc, const weights &from, int run, const stage &a)
    {
        const arch::spot at = atom::b_at(lane(), 0);
        multiply_nibbles<Cfg, across>(
            acc, from.packed[run],
            [&](int j, int word) {
                return arch::load_chunk(
                    &a[j * atom::n + at.row][run * run_chunks + word * 4 + at.col]);
            },
            [&](int, int value, int) {
                return arch::widen(arch::bits_as<scale>(scale_bits(from.scales[run][value])));
            });
    }

    CKD_INLINE void accumulate(sums &acc) const
    {
        stage *const lds = reinterpret_cast<stage *>(arch::lds());
        chunk a[a_count] = {};
        weights held[2];
        fetch_a(a, work.begin);
        fetch(held[0], work.begin);
        CKD_NO_UNROLL
        for (unsigned step = work.begin; step < work.end;) {
            CKD_UNROLL
            for (int turn = 0; turn < 2 && step < work.end; ++turn, ++step) {
                stash_a(a, step, lds[turn]);
                // Afterwards this stage is complete, and nobody reads the other.
                arch::barrier();
                fetch_a(a, step + 1);
                fetch(held[1 - turn], step + 1);

                CKD_UNROLL
                for (int run = 0; run < runs; ++run)
                    if (step * runs + run < end_run)
                        multiply(acc, held[turn], run, lds[turn]);
            }
        }
    }

    CKD_INLINE void write(const sums &acc) const
    {
        float *const staged = reinterpret_cast<float *>(arch::lds());
        arch::barrier();
        CKD_UNROLL
        for (int i = 0; i < across * atom::c_values; ++i) {
            const arch::spot at = atom::c_at(lane(), i % atom::c_values);
            staged[(i / atom::c_values * atom::n + at.col) * pitch + wave_col() + at.row] = acc[i];
        }
        arch::barrier();
        write_staged<Cfg::rows, Cfg::cols>(args, team{}, staged, start);
    }
};
} // namespace tile
