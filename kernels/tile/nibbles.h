// The Hopper pipeline's consumer for a few rows of a against i4 weights. A stage holds 256 of k:
// one box of weights, and four of a. Each wave widens 32 rows of weights over one run of k.
#pragma once
#include "tile/ring.h"
#include "tile/streaming.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
template <class Cfg> class nibble_consumer
{
    using ring = stage_ring<Cfg>;
    using atom = typename Cfg::atom;
    using chunk = arch::chunk;
    static constexpr int runs = Cfg::waves_down, down = Cfg::cols / (Cfg::waves_across * atom::m);
    static constexpr int across = Cfg::rows / atom::n, threads = ring::consumers::size;
    static_assert(runs * ABI_STREAM_RUN == 2 * ABI_BOX_BYTES && runs * Cfg::cols == threads,
                  "a thread for each column of each run");

    // The staging area holds the scales of several steps, and in the end the sums.
    static constexpr int run_groups = ABI_STREAM_RUN / Cfg::scale_group;
    static constexpr int held_scales =
        Cfg::staging_bytes / (threads * sizeof(float)); // by a thread
    static constexpr int scaled_steps = held_scales / run_groups;
    static constexpr int pitch = Cfg::cols + ABI_STAGING_PAD;
    static_assert(Cfg::rows * pitch * sizeof(float) <= Cfg::staging_bytes, "the sums must fit");
    using sums = float[down * across * atom::c_values];

  public:
    CKD_INLINE nibble_consumer(const abi_gemm &args, int) : args(args) {}

    CKD_INLINE void consume(const piece &work)
    {
        const corner start = ring::origin(work);
        sums acc = {};
        CKD_NO_UNROLL
        for (unsigned step = 0; step < work.end - work.begin; ++step, at.advance()) {
            if (step % scaled_steps == 0)
                stage_scales(start, work.begin + step, work.end);
            at.await_full();
            multiply(acc,
                     staging() + (step % scaled_steps * runs + run()) * run_groups * Cfg::cols);
            ptx::warp_barrier();
            at.release(at.stage);
        }
        if (combine<Cfg::splits, 1>(acc, args.schedule, work, ring::worker(), ring::everyone(), 0,
                                    ring::lds().verdicts))
            write(acc, start);
    }

  private:
    const abi_gemm &args;
    ring at;

    static CKD_INLINE float *staging() { return reinterpret_cast<float *>(ring::lds().staging); }
    static CKD_INLINE unsigned thread() { return unsigned(arch::thread_index()) % threads; }
    static CKD_INLINE int lane() { return thread() % arch::wave_size; }
    static CKD_INLINE int run() { return thread() / arch::wave_size / Cfg::waves_across; }

    // The column of d for a row of the wave's atom `i`.
    static CKD_INLINE int column(int i, unsigned row)
    {
        return (thread() / arch::wave_size % Cfg::waves_across * down + i) * atom::m + row;
    }

    CKD_INLINE void stage_scales(corner start, unsigned first_step, unsigned end) const
    {
        const abi_matrix &matrix = args.b_scales.matrix;
        const abi_size col = arch::least(start.col + thread() % Cfg::cols, args.n - 1);
        const unsigned first = first_step * runs * run_groups + thread() / Cfg::cols;
        const unsigned last =
            arch::least<abi_size>(end * runs, args.k / ABI_STREAM_RUN) * run_groups - 1;
        const int shift = scale_shift<Cfg>(args);
        const auto *const scales = arch::at<const typename Cfg::scale>(matrix.address) +
                                   start.layer * matrix.layer_stride + col * matrix.row_stride;
        typename Cfg::scale fetched[held_scales];
        CKD_UNROLL
        for (int i = 0; i < held_scales; ++i)
            fetched[i] = scales[(arch::least(first + i * runs, last) >> shift) * matrix.col_stride];
        ring::everyone().sync();
        CKD_UNROLL
        for (int i = 0; i < held_scales; ++i)
            staging()[i * threads + thread()] = arch::widen(fetched[i]);
        ring::everyone().sync();
    }

    CKD_INLINE void multiply(sums &acc, const float *scales) const
    {
        const unsigned char *const a = ring::lds().stages[at.stage], *const b = a + ring::a_bytes;
        chunk weights[down][atom::a_chunks];
        // A lane takes a word from each of the run's chunks, so that an atom spans 32 neighbours.
        CKD_UNROLL
        for (int n = 0; n < down * atom::a_chunks * 4; ++n) {
            const int i = n / 4 / atom::a_chunks, part = n / 4 % atom::a_chunks, word = n % 4;
            const arch::spot from = atom::a_at(lane(), part);
            weights[i][part].words[word] = *reinterpret_cast<const unsigned *>(
                b + arch::box_place(column(i, from.row),
                                    (run() * 4 + word) * ABI_CHUNK_BYTES + from.col * 4));
        }
        const arch::spot from = atom::b_at(lane(), 0);
        multiply_nibbles<Cfg, across>(
            acc, weights,
            [&](int j, int word) {
                const unsigned char *const box =
                    a + (run() * 2 + word / 2) * ring::a_operand::bytes;
                return arch::in_nibble_order(arch::load_chunk(
                    box + arch::box_place(j * atom::n + from.row,
                                          (word % 2 * 4 + from.col) * ABI_CHUNK_BYTES)));
            },
            [&](int i, int value, int group) {
                return scales[group * Cfg::cols + column(i, atom::c_at(lane(), value).row)];
            });
    }

    // The waves of each run add their sums in turn.
    CKD_INLINE void write(const sums &acc, corner start) const
    {
        CKD_UNROLL
        for (int turn = 0; turn < runs; ++turn) {
            ring::everyone().sync();
            CKD_UNROLL
            for (int n = 0; n < down * across * atom::c_values && turn == run(); ++n) {
                const arch::spot to = atom::c_at(lane(), n % atom::c_values);
                const int i = n / atom::c_values / across, j = n / atom::c_values % across;
                float &staged = staging()[(j * atom::n + to.col) * pitch + column(i, to.row)];
                staged = turn == 0 ? acc[n] : staged + acc[n];
            }
        }
        ring::everyone().sync();
        write_staged<Cfg::rows, Cfg::cols>(args, ring::everyone(), staging(), start);
    }
};
} // namespace tile
#endif
