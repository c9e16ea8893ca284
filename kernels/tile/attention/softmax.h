// A running softmax on scores in the registers of NVIDIA's matrix instructions. Of each 16 rows and
// 8 keys, a lane has two neighbouring keys of one row, then of the row 8 below.
#pragma once
#include "arch/math.h"
#include "arch/ptx_feed.h"
#include "arch/wgmma.h"
#include "tile/attention/task.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
namespace tile::attention
{
// Which of a lane's two rows its score `i` is in, and which key after its first it is for.
CKD_INLINE constexpr int half_of(int i)
{
    return i / 2 % 2;
}
CKD_INLINE constexpr int key_of(int i)
{
    return i / 4 * 8 + i % 2;
}

// Hides the keys that a lane's rows do not see. `key` is the lane's first.
template <int Count> CKD_INLINE void bound(float (&scores)[Count], const span (&seen)[2], int key)
{
    const span own[] = {{seen[0].begin - key, seen[0].end - key},
                        {seen[1].begin - key, seen[1].end - key}};
    CKD_UNROLL
    for (int i = 0; i < Count; ++i)
        scores[i] = own[half_of(i)].holds(key_of(i)) ? scores[i] : hidden;
}

// The weights of 16 keys, as the left operand of the next product.
template <class T> CKD_INLINE void pack_weights(unsigned (&pairs)[4], const float *weights)
{
    CKD_UNROLL
    for (int i = 0; i < 4; ++i)
        pairs[i] = arch::narrow_pair<T>(weights[2 * i], weights[2 * i + 1]);
}

template <int Count> CKD_INLINE void clear(float (&values)[Count])
{
    CKD_UNROLL
    for (int i = 0; i < Count; ++i)
        values[i] = 0;
}

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
template <class T, int Slices>
CKD_INLINE void pack_pinned(unsigned (&pairs)[Slices][4], const float *weights)
{
    CKD_UNROLL
    for (int k = 0; k < Slices; ++k) {
        pack_weights<T>(pairs[k], weights + 8 * k);
        arch::pin(pairs[k]);
    }
}

// Starts a group's product of what it holds with boxes in LDS, each 64 elements of k. Keys, which
// are k-major, give new scores; values are added to the sums.
template <class T, int N, int Layout, int Slices>
CKD_INLINE void start_product(float (&result)[N / 2], const unsigned (&held)[Slices][4],
                              unsigned boxes)
{
    using operand = arch::boxed_operand<T, N, Layout, 1>;
    arch::pin(result);
    ptx::wgmma_fence();
    CKD_UNROLL
    for (int k = 0; k < Slices; ++k)
        ptx::wgmma_held<N, arch::same<T, arch::bf16>, operand::mn_major>(
            result, held[k], operand::descriptor(arch::in_descriptor(boxes), k / 4 * N, k % 4),
            operand::mn_major || k > 0);
    ptx::wgmma_commit();
}
#endif

class running_softmax
{
    // A row's level follows its highest score only when that has risen by this much. Weights stay
    // far below f16's limit, and after the first few steps the sums are rarely rescaled.
    static constexpr float slack = 8;
    // A score is scaled and measured from its level with one rounding, but the level had its own.
    // From here on, that difference could overflow a weight.
    static constexpr float coarse = 0x1p24f;

  public:
    float highest[2] = {hidden, hidden}; // scaled

    // Turns scores into weights. If it gives true, rescale() must come before they are used.
    template <int Count> CKD_INLINE bool weigh(float (&scores)[Count], float scale)
    {
        float tops[2][2];
        CKD_UNROLL
        for (int i = 0; i < Count; ++i)
            tops[half_of(i)][i % 2] =
                i < 4 ? scores[i] : higher(tops[half_of(i)][i % 2], scores[i]);
        const float top[] = {higher(tops[0][0], tops[0][1]) * scale,
                             higher(tops[1][0], tops[1][1]) * scale};
        const bool rises =
            arch::ballot(top[0] - highest[0] > slack || top[1] - highest[1] > slack || is_coarse());
        if (rises) {
            CKD_UNROLL
            for (int half = 0; half < 2; ++half) {
                float next = higher(highest[half], top[half]);
                next = higher(next, arch::from_lane_xor(next, 1));
                next = higher(next, arch::from_lane_xor(next, 2));
                decays[half] = arch::exp2(highest[half] - level_of(next));
                totals[half] *= decays[half];
                highest[half] = next;
            }
            if (arch::ballot(is_coarse())) {
                CKD_UNROLL
                for (int i = 0; i < Count; ++i)
                    scores[i] = arch::rounded_product(scores[i], scale);
                scale = 1;
            }
        }
        const float levels[] = {level_of(highest[0]), level_of(highest[1])};
        CKD_UNROLL
        for (int i = 0; i < Count; ++i)
            totals[half_of(i)] += scores[i] = arch::exp2(scores[i] * scale - levels[half_of(i)]);
        return rises;
    }

    template <int Count> CKD_INLINE void rescale(float (&sums)[Count]) const
    {
        CKD_UNROLL
        for (int i = 0; i < Count; ++i)
            sums[i] *= decays[half_of(i)];
    }

    // False, as only the weights can tell.
    CKD_INLINE bool never() const { return totals[0] + totals[1] < 0; }

    // Of a whole row's weights. Every lane of the wave must call it.
    CKD_INLINE float total(int half) const
    {
        const float pair = totals[half] + arch::from_lane_xor(totals[half], 1);
        return pair + arch::from_lane_xor(pair, 2);
    }

  private:
    float totals[2] = {}, decays[2] = {};

    CKD_INLINE bool is_coarse() const
    {
        return higher(arch::magnitude(highest[0]), arch::magnitude(highest[1])) > coarse;
    }
};
} // namespace tile::attention
#endif
