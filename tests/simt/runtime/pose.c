#include "tests/simt/runtime/pose.h"

#include <string.h>

#define KIB 1024

static const pose poses[] = {
    {"sm_90a",
     32,
     227 * KIB,
     48 * KIB,
     true,
     {"-D__CUDA_ARCH__=900", "-D__CUDA_ARCH_FEAT_SM90_ALL"}},
    {"sm_80", 32, 163 * KIB, 48 * KIB, false, {"-D__CUDA_ARCH__=800"}},
    {"sm_86", 32, 99 * KIB, 48 * KIB, false, {"-D__CUDA_ARCH__=860"}},
    {"sm_89", 32, 99 * KIB, 48 * KIB, false, {"-D__CUDA_ARCH__=890"}},
    {"sm_75", 32, 64 * KIB, 48 * KIB, false, {"-D__CUDA_ARCH__=750"}},
    {"gfx906", 64, 64 * KIB, 64 * KIB, false, {"-D__AMDGCN__", "-D__GFX9__", "-D__gfx906__"}},
    {"gfx908", 64, 64 * KIB, 64 * KIB, false, {"-D__AMDGCN__", "-D__GFX9__", "-D__gfx908__"}},
    {"gfx90a", 64, 64 * KIB, 64 * KIB, false, {"-D__AMDGCN__", "-D__GFX9__", "-D__gfx90a__"}},
    {"gfx942", 64, 64 * KIB, 64 * KIB, false, {"-D__AMDGCN__", "-D__GFX9__", "-D__gfx942__"}},
    {"gfx1030", 32, 64 * KIB, 64 * KIB, false, {"-D__AMDGCN__", "-D__GFX10__", "-D__gfx1030__"}},
    {"gfx1100", 32, 64 * KIB, 64 * KIB, false, {"-D__AMDGCN__", "-D__GFX11__", "-D__gfx1100__"}},
    {"gfx1201", 32, 64 * KIB, 64 * KIB, false, {"-D__AMDGCN__", "-D__GFX12__", "-D__gfx1201__"}},
};

const pose *pose_find(const char *target)
{
    for (size_t i = 0; i < sizeof poses / sizeof *poses; i++)
        if (strcmp(poses[i].target, target) == 0)
            return &poses[i];
    return NULL;
}
