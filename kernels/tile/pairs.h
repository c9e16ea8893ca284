// How a small problem's one tile leaves the Hopper pipeline. The blocks of the cluster have each
// summed a part of k. They send the sums straight into the LDS of the block that owns them, which
// adds them in the order of k and writes them. That takes a fraction of a meeting through memory.
#pragma once
#include "tile/columns.h"
#include "tile/ring.h"
#include "tile/run.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
// A unit is 16 rows by 8 columns, of which each lane of a wave has one chunk: a pair of neighbours
// in each of two rows. A block owns a run of each group's units.
template <class Cfg> class pair_writer
{
    using ring = stage_ring<Cfg>;
    using chunk = arch::chunk;
    using D = typename Cfg::result;
    using value = arch::either<arch::same<D, int>, int, float>;
    static constexpr int parts = Cfg::cluster_deep, across = Cfg::cols / 8;
    static constexpr int owned = 4 * across / parts, abreast = arch::least(owned, across);
    static constexpr int chunks = owned * arch::wave_size;
    static constexpr int count = (chunks + arch::group_threads - 1) / arch::group_threads;
    static_assert(Cfg::rows == Cfg::groups * arch::group_rows && owned * parts == 4 * across &&
                      arch::group_threads % (4 * abreast) == 0 && !Cfg::splits,
                  "a thread's chunks must share their columns");

  public:
    CKD_INLINE pair_writer(const abi_gemm &args, int group, corner tile)
        : args(args),
          start(tile.moved(group * arch::group_rows + first_unit() / across * 16 + row(0),
                           first_unit() % across * 8 + pair() * 2)),
          columns(args, start)
    {
        if constexpr (Cfg::lined_term >= 0) {
            CKD_UNROLL
            for (int i = 0; i < 2 * count; ++i)
                lined[i] = is_inside(i) ? run<D, 2>::load(place(args.terms[Cfg::lined_term], i))
                                        : run<D, 2>{};
        }
    }

    template <class Sum> CKD_INLINE void write(const Sum *sums, unsigned char *staging) const
    {
        chunk *const inbox = reinterpret_cast<chunk *>(staging);
        exchange(sums, inbox);
        if (thread() >= chunks)
            return;
        value values[4 * count];
        CKD_UNROLL
        for (int i = 0; i < count; ++i)
            add_parts<Sum>(inbox + (row(i) / 16 * abreast + pair() / 4) * arch::wave_size +
                               row(i) % 8 * 4 + pair() % 4,
                           values + 4 * i);
        begin_epilogue(args, values, start, [](int i) {
            return arch::spot{below(i / 2), i % 2};
        }).template finish_as<Cfg>([&](auto term, value *others) {
            return supply<decltype(term)>(others);
        });
        CKD_UNROLL
        for (int i = 0; i < 2 * count; ++i)
            if (is_inside(i))
                run<D, 2>::of(values + 2 * i).store(place(args.d, i));
    }

  private:
    static CKD_INLINE int thread() { return unsigned(arch::thread_index()) % arch::group_threads; }
    static CKD_INLINE int first_unit() { return ring::rank() * owned; }

    // Of the thread's chunks, among the owned units. Neighbouring threads lie along a row.
    static CKD_INLINE int pair() { return thread() % (4 * abreast); }
    static CKD_INLINE int row(int i)
    {
        const unsigned line = unsigned(thread() + i * arch::group_threads) / (4 * abreast);
        return line / 8 * 16 + line % 8;
    }

    // How far the thread's pair `i` lies below its first.
    static CKD_INLINE int below(int i) { return row(i / 2) - row(0) + i % 2 * 8; }

    CKD_INLINE bool is_inside(int i) const
    {
        return start.row + below(i) < args.m && start.col < args.n;
    }

    CKD_INLINE D *place(const abi_matrix &matrix, int i) const
    {
        return arch::at<D>(matrix.address) + start.layer * matrix.layer_stride +
               (start.row + below(i)) * matrix.row_stride + start.col;
    }

    template <class Sum> static CKD_INLINE void exchange(const Sum *sums, chunk *inbox)
    {
        const unsigned barrier = ptx::lds_address(&ring::lds().parts);
        CKD_UNROLL
        for (int i = 0; i < across; ++i) {
            const unsigned unit = thread() / arch::wave_size * across + i;
            chunk *const to = inbox + (first_unit() + unit % owned) * arch::wave_size +
                              thread() % arch::wave_size;
            ptx::send_chunk(ptx::lds_address(to), arch::narrow_chunk<Sum>(sums + 4 * i).words,
                            barrier, unit / owned);
        }
        ptx::mbarrier_wait(barrier, 0);
    }

    template <class Sum> static CKD_INLINE void add_parts(const chunk *first, value *values)
    {
        Sum totals[4];
        CKD_UNROLL
        for (int part = 0; part < parts; ++part) {
            const chunk sums = arch::load_chunk(first + part * chunks);
            CKD_UNROLL
            for (int i = 0; i < 4; ++i)
                totals[i] = part ? arch::plus(totals[i], sums.get<Sum>(i)) : sums.get<Sum>(i);
        }
        CKD_UNROLL
        for (int i = 0; i < 4; ++i)
            values[i] = totals[i];
    }

    template <class Term> CKD_INLINE bool supply(value *others) const
    {
        CKD_UNROLL
        for (int i = 0; i < 2 * count; ++i) {
            if constexpr (Term::by_column) {
                columns.template get<Term>(0, others + 2 * i, [](unsigned bits) { return bits; });
            } else if constexpr (Term::index == Cfg::lined_term) {
                others[2 * i] = lined[i][0];
                others[2 * i + 1] = lined[i][1];
            }
        }
        return Term::by_column || Term::index == Cfg::lined_term;
    }

    const abi_gemm &args;
    const corner start; // of the thread's first pair
    const column_terms<Cfg, 1> columns;
    run<D, 2> lined[2 * count];
};
} // namespace tile
#endif
