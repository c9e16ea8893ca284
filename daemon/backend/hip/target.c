#include "daemon/backend/hip/target.h"

#include "proto/error.h"

/* clang-format off */
#define PORTABLE(rows, cols, depth, waves_down, waves_across) \
    {rows, cols, depth, waves_down, waves_across, 0, 0, 0, 0}
#define HOPPER(rows, cols, groups, cluster_down, cluster_across) \
    {rows, cols, 8, 0, 0, groups, cluster_down, cluster_across, 0}
#define HOPPER_SWAPPED(rows, cols) {rows, cols, 8, 0, 0, 1, 1, 1, 1}

static const tile_shape plain_32[] = {PORTABLE(64, 64, 4, 4, 2), {0}};
static const tile_shape plain_64[] = {PORTABLE(64, 64, 4, 2, 2), {0}};
static const tile_shape nvidia_16[] = {
    PORTABLE(64, 64, 8, 2, 4), PORTABLE(128, 128, 4, 2, 4), PORTABLE(16, 64, 8, 1, 4), {0}};
static const tile_shape nvidia_32[] = {
    PORTABLE(64, 64, 4, 4, 2), PORTABLE(128, 128, 4, 4, 2), PORTABLE(16, 64, 8, 2, 2), {0}};
static const tile_shape hopper_16[] = {
    HOPPER(128, 256, 2, 2, 1), HOPPER(128, 320, 2, 2, 1), HOPPER(128, 192, 2, 2, 1),
    HOPPER(128, 128, 2, 1, 1), HOPPER(64, 128, 1, 1, 1), HOPPER(64, 64, 1, 1, 1),
    HOPPER_SWAPPED(32, 64), HOPPER_SWAPPED(16, 64), {0}};
/* A CDNA compute unit has 64 KiB of LDS in all. The large tiles leave each SIMD two waves, which
 * gfx908's 256 registers do only if the tile is shared among eight. */
static const tile_shape cdna1[] = {
    PORTABLE(64, 64, 8, 2, 2), PORTABLE(128, 128, 8, 2, 4), PORTABLE(16, 64, 8, 1, 4), {0}};
static const tile_shape cdna[] = {
    PORTABLE(64, 64, 8, 2, 2), PORTABLE(128, 128, 4, 2, 2), PORTABLE(16, 64, 8, 1, 4), {0}};
static const tile_shape rdna_wmma[] = {
    PORTABLE(64, 64, 8, 2, 4), PORTABLE(128, 128, 4, 2, 4), PORTABLE(16, 64, 8, 1, 4), {0}};
static const tile_shape rdna[] = {
    PORTABLE(64, 64, 4, 4, 2), PORTABLE(128, 128, 4, 4, 2), PORTABLE(16, 64, 8, 2, 2), {0}};
/* Widened operands take twice the registers. */
static const tile_shape rdna_widening[] = {
    PORTABLE(64, 64, 4, 4, 2), PORTABLE(128, 64, 4, 4, 2), PORTABLE(16, 64, 8, 2, 2), {0}};

static const target targets[] = {
    {"sm_90a", 32, 227 << 10, {ATOM_MMA, nvidia_16, 1500}, {ATOM_MMA, nvidia_16, 1500},
     {ATOM_FMA, nvidia_32, 170}, {.tiles = hopper_16, .rate = 3200}},
    {"sm_80 sm_87", 32, 163 << 10, {ATOM_MMA, nvidia_16, 800}, {ATOM_MMA, nvidia_16, 800},
     {ATOM_FMA, nvidia_32, 60}, {0}},
    {"sm_86 sm_89", 32, 99 << 10, {ATOM_MMA, nvidia_16, 500}, {ATOM_MMA, nvidia_16, 500},
     {ATOM_FMA, nvidia_32, 130}, {0}},
    {"gfx908", 64, 64 << 10, {ATOM_MFMA, cdna1, 400}, {ATOM_MFMA, cdna1, 250},
     {ATOM_MFMA, cdna1, 120}, {0}},
    {"gfx90a", 64, 64 << 10, {ATOM_MFMA, cdna, 450}, {ATOM_MFMA, cdna, 450},
     {ATOM_MFMA, cdna, 130}, {0}},
    {"gfx942", 64, 64 << 10, {ATOM_MFMA, cdna, 1000}, {ATOM_MFMA, cdna, 1000},
     {ATOM_MFMA, cdna, 170}, {0}},
    /* On RDNA, HIP counts pairs of compute units as processors. */
    {"gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151", 32, 64 << 10, {ATOM_WMMA, rdna_wmma, 700},
     {ATOM_WMMA, rdna_wmma, 700}, {ATOM_FMA, rdna, 200}, {0}},
    {"gfx1030 gfx1031 gfx1032", 32, 64 << 10, {ATOM_DOT, rdna, 350},
     {ATOM_FMA, rdna_widening, 130}, {ATOM_FMA, rdna, 170}, {0}},
};

static const target portable_32 = {"", 32, 48 << 10, {ATOM_FMA, plain_32, 50},
    {ATOM_FMA, plain_32, 50}, {ATOM_FMA, plain_32, 50}, {0}};
static const target portable_64 = {"", 64, 48 << 10, {ATOM_FMA, plain_64, 50},
    {ATOM_FMA, plain_64, 50}, {ATOM_FMA, plain_64, 50}, {0}};
/* clang-format on */

static bool is_listed(const char *name, const char *names)
{
    while (*names) {
        const size_t length = strcspn(names, " ");
        if (length == strlen(name) && strncmp(names, name, length) == 0)
            return true;
        names += length + (names[length] == ' ');
    }
    return false;
}

const target *target_find(const char *name)
{
    for (size_t i = 0; i < CK_COUNTOF(targets); i++)
        if (is_listed(name, targets[i].names))
            return &targets[i];
    return NULL;
}

const target *target_portable(const char *name)
{
    const bool wave_64 = strncmp(name, "gfx8", 4) == 0 || strncmp(name, "gfx9", 4) == 0;
    return wave_64 ? &portable_64 : &portable_32;
}

const tile_family *target_family(const target *gpu, ck_type type)
{
    return type == CK_F16 ? &gpu->f16 : type == CK_BF16 ? &gpu->bf16 : &gpu->f32;
}

kernel_spec target_general_gemm(const target *gpu, ck_type type)
{
    const tile_family *family = target_family(gpu, type);
    return spec_portable(type, family->atom, family->tiles, gpu->wave_size, ABI_STRIDED,
                         ABI_STRIDED);
}

static size_t list_specialised(const target *gpu, ck_type type, int a, int b, kernel_spec *out)
{
    size_t count = 0;
    const tile_family *family = target_family(gpu, type);
    for (const tile_shape *tile = family->tiles; tile->rows; tile++)
        out[count++] = spec_portable(type, family->atom, tile, gpu->wave_size, a, b);

    const abi_fusion plain = {.d = ABI_NARROW};
    for (const tile_shape *tile = gpu->hopper.tiles; tile && tile->rows; tile++)
        if (type != CK_F32 && spec_hopper_accepts(tile, a, b))
            out[count++] = spec_hopper(type, tile, a, b, tile->swapped ? NULL : &plain, false);
    return count;
}

size_t target_default_kernels(const target *gpu, kernel_spec out[TARGET_MAX_DEFAULTS])
{
    static const ck_type types[] = {CK_F16, CK_BF16, CK_F32};
    size_t count = 0;
    out[count++] = spec_copy();
    for (size_t i = 0; i < CK_COUNTOF(types); i++)
        out[count++] = target_general_gemm(gpu, types[i]);
    for (size_t i = 0; i < CK_COUNTOF(types); i++)
        for (int a = ABI_K_MAJOR; a <= ABI_MN_MAJOR; a++)
            for (int b = ABI_K_MAJOR; b <= ABI_MN_MAJOR; b++)
                count += list_specialised(gpu, types[i], a, b, out + count);
    return count;
}
