// A tile's sums, shared among waves that multiply with a matrix atom.
#pragma once
#include "tile/staged.h"

namespace tile
{
template <class Cfg> class atom_product
{
    using sum = arch::sum_of<typename Cfg::element>;
    using atom = typename Cfg::atom;

    // Waves take turns down and across the tile, an atom each.
    static constexpr int stripe_rows = Cfg::waves_down * atom::m;
    static constexpr int stripe_cols = Cfg::waves_across * atom::n;
    static constexpr int down = Cfg::rows / stripe_rows, across = Cfg::cols / stripe_cols;
    static_assert(down * stripe_rows == Cfg::rows && across * stripe_cols == Cfg::cols &&
                      Cfg::depth % atom::depth == 0,
                  "atoms must tile the block");
    static_assert(stripe_rows % 8 == 0 && stripe_cols % 8 == 0, "stripes must share a swizzle");

  public:
    sum sums[down * across * atom::c_values] = {};

    // Adds one step, from rows of Cfg::depth chunks in LDS. `place(row, k, index)` finds the chunk
    // `index` of the atom that starts at chunk k.
    template <class Place>
    CKD_INLINE void multiply(const arch::chunk *a, const arch::chunk *b, Place place)
    {
        // Unrolled, the many loads of a scalar atom would all move up, and run out of registers.
        if constexpr (atom::c_values == 1) {
            CKD_NO_UNROLL
            for (int k = 0; k < Cfg::depth; k += atom::depth)
                multiply_at(a, b, k, place);
        } else {
            CKD_UNROLL
            for (int k = 0; k < Cfg::depth; k += atom::depth)
                multiply_at(a, b, k, place);
        }
    }

    // Stages as many stripes at a time as fit in `Bytes` of LDS.
    template <int Bytes, class Team>
    CKD_INLINE void write(const abi_gemm &args, Team team, void *lds, corner start) const
    {
        constexpr int pitch = Cfg::cols + ABI_STAGING_PAD;
        constexpr int room = Bytes / (stripe_rows * pitch * sizeof(sum));
        constexpr int stripes = room >= down ? down : room >= 2 && down % 2 == 0 ? 2 : 1;
        static_assert(room >= 1, "a stripe of sums must fit in LDS");
        sum *const staged = static_cast<sum *>(lds);
        const arch::spot wave = wave_origin();
        // Rolled, so that the epilogue's code appears once; the test keeps the sums in registers.
        CKD_NO_UNROLL
        for (int pass = 0; pass < down / stripes; ++pass) {
            team.sync();
            CKD_UNROLL
            for (int i = 0; i < down; ++i) {
                if (i / stripes != pass)
                    continue;
                CKD_UNROLL
                for (int n = 0; n < across * atom::c_values; ++n) {
                    const arch::spot at = atom::c_at(lane(), n % atom::c_values);
                    staged[(i % stripes * stripe_rows + wave.row + at.row) * pitch +
                           n / atom::c_values * stripe_cols + wave.col + at.col] =
                        sums[i * across * atom::c_values + n];
                }
            }
            team.sync();
            constexpr int rows = stripes * stripe_rows;
            write_staged<rows, Cfg::cols>(args, team, staged, start.moved(pass * rows, 0));
        }
    }

  private:
    static CKD_INLINE int lane() { return unsigned(arch::thread_index()) % arch::wave_size; }

    static CKD_INLINE arch::spot wave_origin()
    {
        const unsigned wave = unsigned(arch::thread_index()) / arch::wave_size;
        return {int(wave / Cfg::waves_across) * atom::m, int(wave % Cfg::waves_across) * atom::n};
    }

    template <class Place>
    CKD_INLINE void multiply_at(const arch::chunk *a_rows, const arch::chunk *b_rows, int k,
                                Place place)
    {
        const arch::spot wave = wave_origin();
        arch::chunk b[across][atom::b_chunks];
        CKD_UNROLL
        for (int j = 0; j < across; ++j) {
            CKD_UNROLL
            for (int part = 0; part < atom::b_chunks; ++part) {
                const arch::spot at = atom::b_at(lane(), part);
                b[j][part] = arch::load_chunk(b_rows + place(wave.col + at.row, k, at.col) +
                                              j * stripe_cols * Cfg::depth);
            }
        }
        CKD_UNROLL
        for (int i = 0; i < down; ++i) {
            arch::chunk a[atom::a_chunks];
            CKD_UNROLL
            for (int part = 0; part < atom::a_chunks; ++part) {
                const arch::spot at = atom::a_at(lane(), part);
                a[part] = arch::load_chunk(a_rows + place(wave.row + at.row, k, at.col) +
                                           i * stripe_rows * Cfg::depth);
            }
            CKD_UNROLL
            for (int j = 0; j < across; ++j)
                atom::multiply(reinterpret_cast<sum(&)[atom::c_values]>(
                                   sums[(i * across + j) * atom::c_values]),
                               a, b[j]);
        }
    }
};
} // namespace tile
