// Appended to a portable GEMM kernel: it then compiles only if its atom's reads of LDS are free of
// bank conflicts.
//
// LDS has 32 banks of 4 bytes, so it serves a wave's 16-byte reads eight lanes at a time. Those
// conflict if two of them want different chunks that are a multiple of 128 bytes apart.
namespace banks
{
constexpr int phase_lanes = 8, chunks_across = 8;

// NVIDIA's phases are neighbouring lanes.
CKD_INLINE constexpr int neighbours(int phase, int i)
{
    return phase * phase_lanes + i;
}

// CDNA pairs lanes 0-3 with 20-23, 4-7 with 16-19, 8-11 with 28-31, and 12-15 with 24-27.
CKD_INLINE constexpr int crossed(int phase, int i)
{
    const int lane = phase / 4 * 32 + phase % 4 * 4 + i % 4;
    return i < 4 ? lane : lane ^ 20;
}

// `place(lane)` is the chunk that a lane reads.
template <class Place> CKD_INLINE constexpr bool conflict_free(Place place, bool cross)
{
    for (int phase = 0; phase < arch::wave_size / phase_lanes; ++phase) {
        int wanted[chunks_across] = {}; // 1 + the chunk, if any
        for (int i = 0; i < phase_lanes; ++i) {
            const int chunk = place(cross ? crossed(phase, i) : neighbours(phase, i));
            int &owner = wanted[chunk % chunks_across];
            if (owner != 0 && owner != chunk + 1)
                return false;
            owner = chunk + 1;
        }
    }
    return true;
}

template <class Atom, bool Left, int Depth> struct read {
    int row, k, part;
    CKD_INLINE constexpr int operator()(int lane) const
    {
        const arch::spot at = Left ? Atom::a_at(lane, part) : Atom::b_at(lane, part);
        return tile::panel<1, Depth>::place(row + at.row, k + at.col);
    }
};

// The swizzle repeats well within 32 rows.
template <class Atom, bool Left, int Depth> CKD_INLINE constexpr bool operand_is_free(bool cross)
{
    for (int row = 0; row < 32; row += Left ? Atom::m : Atom::n)
        for (int k = 0; k < Depth; k += Atom::depth)
            for (int part = 0; part < (Left ? Atom::a_chunks : Atom::b_chunks); ++part)
                if (!conflict_free(read<Atom, Left, Depth>{row, k, part}, cross))
                    return false;
    return true;
}

template <class Cfg> CKD_INLINE constexpr bool is_free(bool cross)
{
    return operand_is_free<typename Cfg::atom, true, Cfg::depth>(cross) &&
           operand_is_free<typename Cfg::atom, false, Cfg::depth>(cross);
}

struct unswizzled {
    CKD_INLINE constexpr int operator()(int lane) const { return lane % 16 * 4; }
};
static_assert(!conflict_free(unswizzled{}, false) && !conflict_free(unswizzled{}, true),
              "the check must see the conflicts of a plain layout");

// RDNA is held to both groupings.
#if !defined(__GFX9__)
static_assert(is_free<config>(false), "bank conflicts among neighbouring lanes");
#endif
#if !defined(__CUDA_ARCH__)
static_assert(is_free<config>(true), "bank conflicts among crossed lanes");
#endif
} // namespace banks
