// The streaming pipeline, for a few rows of a against i4 weights. Each weight is used once, so it
// goes from memory straight to a register, and is widened there. Only a passes through LDS.
//
// The product is swapped: a wave takes one atom's rows of weights, and all of a.
#pragma once
#include "tile/schedule.h"
#include "tile/signal.h"
#include "tile/staged.h"

namespace tile
{
template <class Cfg> class streaming_pipeline
{
    using T = typename Cfg::element;
    using atom = typename Cfg::atom;
    using chunk = arch::chunk;
    using team = block_team<Cfg::threads>;
    static constexpr int across = Cfg::rows / atom::n;
    static_assert(Cfg::cols == Cfg::threads / arch::wave_size * atom::m &&
                      across * atom::n == Cfg::rows,
                  "atoms must tile the block");

    // A lane's chunk of weights serves four atoms, a word each. Between them, the lanes of a wave
    // load one run of k, which has one scale for each row.
    static constexpr int runs = ABI_STREAM_SPAN / ABI_STREAM_RUN, run_chunks = ABI_STREAM_RUN / 8;
    static_assert(atom::depth * 4 == run_chunks, "an atom must span 32 elements");
    static constexpr int step_bytes = ABI_STREAM_SPAN / 2;
    static constexpr int steps_ahead = 3; // on their way to L2

    static constexpr int row_chunks = runs * run_chunks;
    static constexpr int a_count = Cfg::rows * row_chunks / Cfg::threads;
    using stage = chunk[Cfg::rows][row_chunks + ABI_STREAM_PAD];
    static constexpr int pitch = Cfg::cols + ABI_STAGING_PAD;
    static_assert(a_count * Cfg::threads == Cfg::rows * row_chunks &&
                      2 * sizeof(stage) <= Cfg::lds_bytes &&
                      Cfg::rows * pitch * sizeof(float) <= Cfg::lds_bytes,
                  "a must share evenly, and fit in LDS");

    using sums = float[across * atom::c_values];

  public:
    static CKD_INLINE void run(const abi_gemm &args)
    {
        run_block<Cfg::threads>(args.signal, [&](unsigned worker) {
            scheduler tiles(args.schedule, worker);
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
    struct weights {
        chunk packed[atom::a_chunks];
        typename Cfg::scale scales[atom::c_values];
    };

    const abi_gemm &args;
    const piece work;
    const corner start;

    CKD_INLINE streaming_pipeline(const abi_gemm &args, const piece &work)
        : args(args), work(work), start{work.layer, abi_size(work.row) * Cfg::rows,
                                        abi_size(work.col) * Cfg::cols}
    {
    }

    static CKD_INLINE int lane() { return arch::thread_index() % arch::wave_size; }
    static CKD_INLINE int wave_col() { return arch::thread_index() / arch::wave_size * atom::m; }

    // Columns past n repeat the last, and their sums are dropped.
    CKD_INLINE abi_size column(int offset) const
    {
        return arch::least(start.col + offset, args.n - 1);
    }

    CKD_INLINE const unsigned char *weights_of(int offset) const
    {
        return arch::at<const unsigned char>(args.b.address) +
               ((start.layer * args.b.layer_stride + column(offset) * args.b.row_stride) >> 1);
    }

    CKD_INLINE void prefetch(unsigned first_step, unsigned steps) const
    {
        const abi_size from = abi_size(first_step) * step_bytes;
        const abi_size to = arch::least(
            abi_size(arch::least(first_step + steps, work.end)) * step_bytes, args.k / 2);
        if (arch::thread_index() < Cfg::cols && from < to)
            arch::prefetch(weights_of(arch::thread_index()) + from, to - from);
    }

    CKD_INLINE weights fetch_weights(unsigned run) const
    {
        const abi_matrix &scales = args.b_scales.matrix;
        const unsigned group = run / unsigned(args.b_scales.block_k / ABI_STREAM_RUN);
        weights fetched;
        CKD_UNROLL
        for (int i = 0; i < atom::a_chunks; ++i) {
            const arch::spot at = atom::a_at(lane(), i);
            fetched.packed[i] =
                arch::load_chunk(weights_of(wave_col() + at.row) + at.col * ABI_CHUNK_BYTES +
                                 abi_size(run) * (ABI_STREAM_RUN / 2));
        }
        CKD_UNROLL
        for (int i = 0; i < atom::c_values; ++i)
            fetched.scales[i] = arch::at<const typename Cfg::scale>(
                scales.address)[start.layer * scales.layer_stride + group * scales.col_stride +
                                column(wave_col() + atom::c_at(lane(), i).row) * scales.row_stride];
        return fetched;
    }

    CKD_INLINE void fetch_a(chunk (&held)[a_count], unsigned step) const
    {
        CKD_UNROLL
        for (int i = 0; i < a_count; ++i) {
            const int index = arch::thread_index() + i * Cfg::threads;
            const abi_size row = start.row + index / row_chunks;
            const abi_size k = abi_size(step) * ABI_STREAM_SPAN + index % row_chunks * 8;
            held[i] = row < args.m && k < args.k
                          ? arch::load_chunk(arch::at<const T>(args.a.address) +
                                             start.layer * args.a.layer_stride +
                                             row * args.a.row_stride + k)
                          : chunk{};
        }
    }

    // Within a run, the chunks that one atom needs come to lie side by side.
    static CKD_INLINE void stash_a(const chunk (&held)[a_count], stage &to)
    {
        CKD_UNROLL
        for (int i = 0; i < a_count; ++i) {
            const int index = arch::thread_index() + i * Cfg::threads, k = index % row_chunks;
            arch::store_chunk(
                &to[index / row_chunks][k / run_chunks * run_chunks + k % 4 * 4 + k / 4 % 4],
                arch::in_nibble_order(held[i]));
        }
    }

    static CKD_INLINE void multiply(sums &acc, const weights &from, const stage &a, int run)
    {
        float products[across][atom::c_values] = {};
        CKD_UNROLL
        for (int word = 0; word < 4; ++word) {
            chunk left[atom::a_chunks];
            CKD_UNROLL
            for (int i = 0; i < atom::a_chunks; ++i)
                left[i] = arch::expand_nibbles<T>(from.packed[i].words[word]);
            CKD_UNROLL
            for (int j = 0; j < across; ++j) {
                const arch::spot at = atom::b_at(lane(), 0);
                const chunk right[] = {arch::load_chunk(
                    &a[j * atom::n + at.row][run * run_chunks + word * 4 + at.col])};
                atom::multiply(products[j], left, right);
            }
        }
        CKD_UNROLL
        for (int i = 0; i < across * atom::c_values; ++i)
            acc[i] += products[i / atom::c_values][i % atom::c_values] *
                      arch::widen(from.scales[i % atom::c_values]);
    }

    CKD_INLINE void accumulate(sums &acc) const
    {
        stage *const lds = reinterpret_cast<stage *>(arch::lds());
        const unsigned end = arch::least<abi_size>(work.end * runs, args.k / ABI_STREAM_RUN);
        prefetch(work.begin, steps_ahead);
        arch::await_previous_kernel();

        chunk a[a_count];
        weights held[runs];
        fetch_a(a, work.begin);
        CKD_UNROLL
        for (int run = 0; run < runs; ++run)
            held[run] = fetch_weights(arch::least(work.begin * runs + run, end - 1));
        CKD_NO_UNROLL
        for (unsigned step = work.begin; step < work.end; ++step) {
            stash_a(a, lds[step % 2]);
            // Afterwards this stage is complete, and nobody reads the other.
            arch::barrier();
            prefetch(step + steps_ahead, 1);
            if (step + 1 < work.end)
                fetch_a(a, step + 1);
            CKD_UNROLL
            for (int run = 0; run < runs; ++run) {
                if (step * runs + run < end)
                    multiply(acc, held[run], lds[step % 2], run);
                if ((step + 1) * runs + run < end)
                    held[run] = fetch_weights((step + 1) * runs + run);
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
