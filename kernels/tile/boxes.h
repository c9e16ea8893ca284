// How whole tiles leave the Hopper pipeline: each wave finishes its sums in registers, a slab at a
// time, and lays them out in boxes of 128-byte rows.
#pragma once
#include "tile/columns.h"
#include "tile/ring.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
template <class Cfg> class box_writer
{
    using ring = stage_ring<Cfg>;
    using D = typename Cfg::result;
    using value = arch::either<arch::same<D, int>, int, float>;
    static constexpr int bands = Cfg::rows / (Cfg::groups * arch::group_rows);
    static constexpr int box_bytes = ABI_STORE_ROWS * ABI_BOX_BYTES;
    static constexpr int boxes = Cfg::staging_bytes / (Cfg::groups * 4 * box_bytes); // of a wave
    static constexpr int box_cols = ABI_BOX_BYTES / sizeof(D), across = Cfg::cols / box_cols;
    static constexpr int count = box_cols / 2;            // of a lane's values in a slab
    static constexpr int wave_cols = 2 * arch::wave_size; // of which each lane holds a pair
    static_assert(!Cfg::swapped && Cfg::cols % wave_cols == 0 && boxes > 0,
                  "sums must fill whole boxes");

  public:
    CKD_INLINE box_writer(const abi_gemm &args, int group, corner start)
        : args(args), group(group), start(start), columns(args, start.moved(0, 2 * lane()))
    {
    }

    template <class Sum>
    CKD_INLINE void write(const Sum *sums, ring &at, unsigned char *staging,
                          unsigned &boxes_used) const
    {
        const arch::spot mine = arch::group_result_at(thread(), 0);
        CKD_UNROLL
        for (int slab = 0; slab < bands * across; ++slab) {
            const corner first = start.moved((group * bands + slab / across) * arch::group_rows,
                                             slab % across * box_cols);
            value values[count];
            CKD_UNROLL
            for (int i = 0; i < count; ++i)
                values[i] = sums[slab * count + i];
            begin_epilogue(args, values, first.moved(mine.row, mine.col), [](int i) {
                return arch::group_result_at(0, i);
            }).template finish_as<Cfg>([&](auto term, value *others) {
                return supply<decltype(term)>(slab, at, others);
            });

            unsigned char *const box =
                staging + (wave() * boxes + boxes_used++ % boxes) * box_bytes;
            if (Cfg::exit == ABI_EXIT_ENGINE && lane() == 0)
                ptx::bulk_wait_read<boxes - 1>();
            ptx::warp_barrier();
            arch::box_store<D>(box, lane(), values);
            send(box, first.moved(wave() * ABI_STORE_ROWS, 0));
            if constexpr (ring::carries_term) {
                if ((slab + 1) % ring::stage_rounds == 0 || slab + 1 == ring::rounds) {
                    at.release(at.stage);
                    at.advance();
                }
            }
        }
    }

  private:
    static CKD_INLINE int thread() { return unsigned(arch::thread_index()) % arch::group_threads; }
    static CKD_INLINE int lane() { return thread() % arch::wave_size; }
    static CKD_INLINE int wave() { return thread() / arch::wave_size; }

    template <class Term> CKD_INLINE bool supply(int slab, const ring &at, value *others) const
    {
        if constexpr (Term::by_column) {
            CKD_UNROLL
            for (int i = 0; i < count; i += 4) {
                const int col = slab % across * box_cols + 2 * i;
                columns.template get<Term>(col / wave_cols, others + i, [=](unsigned bits) {
                    return ptx::from_lane(bits, col % wave_cols / 2 + lane() % 4);
                });
                others[i + 2] = others[i];
                others[i + 3] = others[i + 1];
            }
            return true;
        } else if constexpr (ring::carries_term && Term::index == Cfg::lined_term) {
            if (slab % ring::stage_rounds == 0)
                at.await_full();
            const unsigned char *const box =
                ring::lds().stages[at.stage] +
                (slab % ring::stage_rounds * Cfg::groups + group) * ring::slab_bytes;
            CKD_UNROLL
            for (int i = 0; i < count; i += 2) {
                const arch::spot spot = arch::group_result_at(thread(), i);
                const unsigned pair = *reinterpret_cast<const unsigned *>(
                    box + arch::box_place(spot.row, spot.col * sizeof(D)));
                others[i] = arch::decode<value>(Term::type, pair);
                others[i + 1] = arch::decode<value>(Term::type, pair >> 16);
            }
            return true;
        } else {
            return false;
        }
    }

    // The copy engine writes a box while the next tile is multiplied. Where d does not suit it, the
    // lanes do, side by side.
    CKD_INLINE void send(unsigned char *box, corner first) const
    {
        if constexpr (Cfg::exit == ABI_EXIT_ENGINE) {
            ptx::fence_async_proxy();
            ptx::warp_barrier();
            if (lane() == 0) {
                ptx::tma_store(&args.d_map, first.col, first.row, first.layer,
                               ptx::lds_address(box));
                ptx::bulk_commit();
            }
        } else {
            ptx::warp_barrier();
            const int lines = arch::least<abi_size>(ABI_STORE_ROWS, args.m - first.row);
            CKD_UNROLL
            for (int part = 0; part < box_cols; part += arch::wave_size) {
                const abi_size col = first.col + part + lane();
                D *to = arch::at<D>(args.d.address) + first.layer * args.d.layer_stride +
                        first.row * args.d.row_stride + col * args.d.col_stride;
                D column[ABI_STORE_ROWS];
                CKD_UNROLL
                for (int row = 0; row < ABI_STORE_ROWS; ++row)
                    column[row] = *reinterpret_cast<D *>(
                        box + arch::box_place(row, (part + lane()) * sizeof(D)));
                CKD_UNROLL
                for (int row = 0; row < ABI_STORE_ROWS; ++row, to += args.d.row_stride)
                    if (row < lines && col < args.n)
                        *to = column[row];
            }
        }
    }

    const abi_gemm &args;
    const int group;
    const corner start;
    const column_terms<Cfg, Cfg::cols / wave_cols, wave_cols> columns;
};
} // namespace tile
#endif
