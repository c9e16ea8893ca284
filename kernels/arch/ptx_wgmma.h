// The wrappers of sm_90a's wgmma instructions.
#pragma once
#include "abi.h"
#include "arch/ptx.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && !defined(CKD_SIMT)
namespace ptx
{
CKD_PTX void wgmma_fence()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
CKD_PTX void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int Pending> CKD_PTX void wgmma_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
// Stops the compiler from moving accesses to an accumulator across a fence or a wait.
CKD_PTX void pin(float &value)
{
    asm volatile("" : "+f"(value)::"memory");
}
CKD_PTX void pin(int &value)
{
    asm volatile("" : "+r"(value)::"memory");
}
CKD_PTX void pin(unsigned &value)
{
    asm volatile("" : "+r"(value)::"memory");
}

// Inline assembly has to spell out each accumulator, by number and by name.
// clang-format off
#define CKD_NUMBERS_4 "%0,%1,%2,%3"
#define CKD_NUMBERS_8 CKD_NUMBERS_4 ",%4,%5,%6,%7"
#define CKD_NUMBERS_16 CKD_NUMBERS_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define CKD_NUMBERS_32 CKD_NUMBERS_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define CKD_NUMBERS_48 CKD_NUMBERS_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define CKD_NUMBERS_64 CKD_NUMBERS_48 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define CKD_NUMBERS_80 CKD_NUMBERS_64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define CKD_NUMBERS_96 CKD_NUMBERS_80 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define CKD_NUMBERS_112 CKD_NUMBERS_96 \
    ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define CKD_NUMBERS_128 CKD_NUMBERS_112 \
    ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define CKD_NAMES_4(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3])
#define CKD_NAMES_8(c, i) CKD_NAMES_4(c, i), CKD_NAMES_4(c, i + 4)
#define CKD_NAMES_16(c, i) CKD_NAMES_8(c, i), CKD_NAMES_8(c, i + 8)
#define CKD_NAMES_32(c, i) CKD_NAMES_16(c, i), CKD_NAMES_16(c, i + 16)
#define CKD_NAMES_64(c, i) CKD_NAMES_32(c, i), CKD_NAMES_32(c, i + 32)
#define CKD_NAMES_96(c, i) CKD_NAMES_64(c, i), CKD_NAMES_32(c, i + 64)
#define CKD_NAMES_128(c, i) CKD_NAMES_64(c, i), CKD_NAMES_64(c, i + 64)
#define CKD_WGMMA_AS(a_type, b_type, c, form, tail, n, r0, r1, r2)                                 \
    if constexpr (N == n && A == a_type && B == b_type)                                            \
        asm volatile("{.reg .pred keep; setp.ne.b32 keep, %" #r2 ", 0;"                            \
                     "wgmma.mma_async.sync.aligned.m64n" #n form                                   \
                     " {" CKD_NUMBERS_##r0 "}, %" #r0 ", %" #r1 ", keep" tail ";}"                 \
                     : CKD_NAMES_##r0(c, 0)                                                        \
                     : "l"(a), "l"(b), "r"(int(accumulate)), "n"(int(MnMajorA)), "n"(int(MnMajorB)))
#define CKD_WGMMA_WIDE(n, r0, r1, r2, r3, r4)                                                      \
    CKD_WGMMA_AS(ABI_F16, ABI_F16, "+f", "k16.f32.f16.f16", ", 1, 1, %" #r3 ", %" #r4, n, r0, r1, r2);     \
    CKD_WGMMA_AS(ABI_BF16, ABI_BF16, "+f", "k16.f32.bf16.bf16", ", 1, 1, %" #r3 ", %" #r4, n, r0, r1, r2); \
    CKD_WGMMA_AS(ABI_F32, ABI_F32, "+f", "k8.f32.tf32.tf32", ", 1, 1", n, r0, r1, r2);             \
    CKD_WGMMA_AS(ABI_I8, ABI_I8, "+r", "k32.s32.s8.s8", "", n, r0, r1, r2)
#define CKD_WGMMA(n, r0, r1, r2, r3, r4)                                                           \
    CKD_WGMMA_WIDE(n, r0, r1, r2, r3, r4);                                                         \
    CKD_WGMMA_AS(ABI_E4M3, ABI_E4M3, "+f", "k32.f32.e4m3.e4m3", ", 1, 1", n, r0, r1, r2);          \
    CKD_WGMMA_AS(ABI_E4M3, ABI_E5M2, "+f", "k32.f32.e4m3.e5m2", ", 1, 1", n, r0, r1, r2);          \
    CKD_WGMMA_AS(ABI_E5M2, ABI_E4M3, "+f", "k32.f32.e5m2.e4m3", ", 1, 1", n, r0, r1, r2);          \
    CKD_WGMMA_AS(ABI_E5M2, ABI_E5M2, "+f", "k32.f32.e5m2.e5m2", ", 1, 1", n, r0, r1, r2)
// clang-format on

// 64 x N sums, N / 2 to a lane, over 32 bytes of k from two LDS descriptors. A and B are ABI_F16
// and so on, where ABI_F32 is read as TF32. Only the 16-bit types can be MN-major.
template <int N, int A, int B, bool MnMajorA, bool MnMajorB, class Sum>
CKD_PTX void wgmma(Sum *d, unsigned long long a, unsigned long long b, bool accumulate)
{
    static_assert(N == 16 || N == 32 || N == 64 || N == 128 ||
                      ((N == 192 || N == 256) && A != ABI_E4M3 && A != ABI_E5M2),
                  "no such wrapper");
    CKD_WGMMA(16, 8, 9, 10, 11, 12);
    CKD_WGMMA(32, 16, 17, 18, 19, 20);
    CKD_WGMMA(64, 32, 33, 34, 35, 36);
    CKD_WGMMA(128, 64, 65, 66, 67, 68);
    CKD_WGMMA_WIDE(192, 96, 97, 98, 99, 100);
    CKD_WGMMA_WIDE(256, 128, 129, 130, 131, 132);
}

// clang-format off
#define CKD_WGMMA_HELD(n, is_bf16, type, sums, a0, a1, a2, a3, r4, r5, r6)                         \
    if constexpr (N == n && Bf16 == is_bf16)                                                       \
        asm volatile("{.reg .pred keep; setp.ne.b32 keep, %" #r5 ", 0;"                            \
                     "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type               \
                     " {" CKD_NUMBERS_##sums "}, {%" #a0 ",%" #a1 ",%" #a2 ",%" #a3 "}, %" #r4     \
                     ", keep, 1, 1, %" #r6 ";}"                                                    \
                     : CKD_NAMES_##sums("+f", 0)                                                   \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(accumulate)),   \
                       "n"(int(MnMajorB)))
// clang-format on

// As wgmma(), with each wave's 16 by 16 of A held in registers as for mma_m16n8k16(). They must
// not change until the wait.
template <int N, bool Bf16, bool MnMajorB>
CKD_PTX void wgmma_held(float *d, const unsigned (&a)[4], unsigned long long b, bool accumulate)
{
    static_assert(N == 64 || N == 128 || N == 256, "no such wrapper");
    CKD_WGMMA_HELD(64, false, "f16", 32, 32, 33, 34, 35, 36, 37, 38);
    CKD_WGMMA_HELD(64, true, "bf16", 32, 32, 33, 34, 35, 36, 37, 38);
    CKD_WGMMA_HELD(128, false, "f16", 64, 64, 65, 66, 67, 68, 69, 70);
    CKD_WGMMA_HELD(128, true, "bf16", 64, 64, 65, 66, 67, 68, 69, 70);
    CKD_WGMMA_HELD(256, false, "f16", 128, 128, 129, 130, 131, 132, 133, 134);
    CKD_WGMMA_HELD(256, true, "bf16", 128, 128, 129, 130, 131, 132, 133, 134);
}
} // namespace ptx
#endif
