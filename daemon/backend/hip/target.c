#include "daemon/backend/hip/target.h"

#include "proto/error.h"

/* clang-format off */
#define PORTABLE(rows, cols, depth, resident, waves_down, waves_across) \
    {rows, cols, depth, resident, waves_down, waves_across}
#define STREAMING(rows, cols) {rows, cols, 2 * ABI_STREAM_RUN / 8, 2, 1, (cols) / 16}
#define HOPPER(rows, cols, groups, cluster_down, cluster_across, stages) \
    {rows, cols, 8, 1, 0, 0, groups, cluster_down, cluster_across, 0, stages}
/* Two blocks share a processor, so that one multiplies while the other writes. */
#define HOPPER_TWO(rows, cols) {rows, cols, 8, 2, 0, 0, 1, 1, 1, 0, 8}
#define HOPPER_PARTS(cols, resident, parts) {64, cols, 8, resident, 0, 0, 1, 1, 1, 0, 16, parts}
#define HOPPER_ATOMS(rows, cols, waves_down) {rows, cols, 8, 1, waves_down, 8 / (waves_down), 2, 1, 1, 0, 6}
#define HOPPER_NIBBLES(rows) {rows, 128, 2 * ABI_STREAM_RUN / 8, 1, 2, 4, 2, 1, 1, 0, 10}
#define HOPPER_SWAPPED(rows, cols, stages) {rows, cols, 8, 1, 0, 0, 1, 1, 1, 1, stages}

static const tile_shape plain_32[] = {PORTABLE(64, 64, 4, 2, 4, 2), {0}};
static const tile_shape plain_64[] = {PORTABLE(64, 64, 4, 2, 2, 2), {0}};

static const tile_shape nvidia_mma[] = {
    PORTABLE(64, 64, 8, 2, 2, 4), PORTABLE(128, 128, 4, 1, 2, 4), PORTABLE(16, 64, 8, 2, 1, 4), {0}};
static const tile_shape nvidia_fma[] = {
    PORTABLE(64, 64, 4, 2, 4, 2), PORTABLE(128, 128, 8, 1, 4, 2), PORTABLE(16, 64, 8, 2, 2, 2), {0}};
static const tile_shape nvidia_f64[] = {PORTABLE(64, 64, 8, 2, 2, 4), PORTABLE(16, 64, 8, 2, 1, 4), {0}};
static const tile_shape nvidia_streaming[] = {STREAMING(16, 128), {0}};
static const tile_shape hopper[] = {
    HOPPER(128, 256, 2, 2, 1, 4), HOPPER(128, 320, 2, 2, 1, 3), HOPPER(256, 128, 2, 1, 2, 4),
    HOPPER(128, 192, 2, 2, 1, 4), HOPPER(128, 192, 2, 1, 1, 4), HOPPER(192, 128, 3, 1, 2, 4),
    HOPPER(128, 128, 2, 2, 1, 6), HOPPER(128, 128, 2, 1, 2, 6), HOPPER(128, 128, 2, 1, 1, 6),
    HOPPER(192, 64, 1, 1, 2, 6), HOPPER(64, 192, 1, 2, 1, 6), HOPPER(128, 64, 2, 1, 2, 8),
    HOPPER(64, 128, 1, 2, 1, 8), HOPPER(64, 64, 1, 1, 2, 12), HOPPER(64, 64, 1, 1, 1, 12),
    HOPPER_SWAPPED(32, 64, 16), HOPPER_SWAPPED(16, 64, 16),
    HOPPER(192, 128, 3, 1, 1, 4), HOPPER(192, 64, 1, 1, 1, 6), HOPPER(128, 64, 2, 1, 1, 8),
    HOPPER_TWO(64, 128), HOPPER_TWO(64, 64),
    HOPPER_PARTS(32, 2, 2), HOPPER_PARTS(32, 2, 4), HOPPER_PARTS(32, 1, 4), HOPPER_PARTS(32, 1, 8),
    HOPPER_PARTS(64, 1, 4), HOPPER_PARTS(64, 1, 8), {0}};
static const tile_shape hopper_promoting[] = {
    HOPPER(256, 128, 2, 1, 2, 4), HOPPER(128, 128, 2, 2, 1, 6), HOPPER(64, 64, 1, 1, 1, 12),
    HOPPER_SWAPPED(16, 64, 16), {0}};
static const tile_shape hopper_f32[] = {HOPPER_ATOMS(256, 128, 4),  HOPPER_ATOMS(128, 128, 4), HOPPER_ATOMS(64, 64, 4), HOPPER_ATOMS(16, 128, 2), {0}};
static const tile_shape hopper_i4[] = {HOPPER_NIBBLES(16), HOPPER_NIBBLES(8), HOPPER_NIBBLES(32), {0}};
static const tile_shape hopper_f64[] = {HOPPER_ATOMS(128, 128, 4), HOPPER_ATOMS(64, 64, 2), {0}};

static const tile_shape ampere_fma[] = {
    PORTABLE(64, 64, 4, 2, 4, 2), PORTABLE(128, 128, 4, 1, 4, 2), PORTABLE(16, 64, 8, 2, 2, 2), {0}};
static const tile_shape ampere_f64[] = {PORTABLE(64, 64, 8, 2, 2, 2), PORTABLE(16, 64, 8, 2, 1, 4), {0}};
static const tile_shape ampere_streaming[] = {STREAMING(16, 64), {0}};

/* A CDNA compute unit has 64 KiB of LDS in all. The large tiles leave each SIMD two waves, which
 * its registers allow only if the tile is shared among eight. */
static const tile_shape cdna[] = {
    PORTABLE(64, 64, 8, 2, 2, 2), PORTABLE(128, 128, 8, 1, 2, 4), PORTABLE(16, 64, 8, 2, 1, 4), {0}};
static const tile_shape cdna_f64[] = {PORTABLE(64, 64, 8, 2, 2, 2), PORTABLE(16, 64, 8, 2, 1, 4), {0}};
static const tile_shape cdna_streaming[] = {STREAMING(16, 64), {0}};
static const tile_shape rdna_wmma[] = {
    PORTABLE(64, 64, 8, 2, 2, 4), PORTABLE(128, 128, 4, 2, 2, 4), PORTABLE(16, 64, 8, 2, 1, 4), {0}};
static const tile_shape rdna[] = {
    PORTABLE(64, 64, 4, 2, 4, 2), PORTABLE(128, 128, 4, 2, 4, 2), PORTABLE(16, 64, 8, 2, 2, 2), {0}};

static const target targets[] = {
    {"sm_90a", 32, 227 << 10,
     .f16 = {ATOM_MMA, nvidia_mma, 1500}, .bf16 = {ATOM_MMA, nvidia_mma, 1500},
     .f32 = {ATOM_FMA, nvidia_fma, 150}, .f64 = {ATOM_MMA, nvidia_f64, 170},
     .i8 = {ATOM_MMA, nvidia_mma, 3000}, .streaming = {ATOM_MMA, nvidia_streaming, 2000},
     .hopper = {.tiles = hopper, .rate = 3700}, .promoting = {.tiles = hopper_promoting, .rate = 3300},
     .hopper_f32 = {ATOM_FMA, hopper_f32, 220}, .hopper_f64 = {ATOM_MMA, hopper_f64, 255},
     .hopper_i4 = {ATOM_MMA, hopper_i4, 2000}},
    {"sm_80", 32, 163 << 10,
     .f16 = {ATOM_MMA, nvidia_mma, 800}, .bf16 = {ATOM_MMA, nvidia_mma, 800},
     .f32 = {ATOM_FMA, ampere_fma, 60}, .f64 = {ATOM_MMA, ampere_f64, 80},
     .i8 = {ATOM_MMA, nvidia_mma, 1600}, .streaming = {ATOM_MMA, ampere_streaming, 1000}},
    {"sm_86 sm_87 sm_89", 32, 99 << 10,
     .f16 = {ATOM_MMA, nvidia_mma, 500}, .bf16 = {ATOM_MMA, nvidia_mma, 500},
     .f32 = {ATOM_FMA, ampere_fma, 130}, .f64 = {ATOM_FMA, plain_32, 4},
     .i8 = {ATOM_MMA, nvidia_mma, 1600}, .streaming = {ATOM_MMA, ampere_streaming, 700}},
    {"gfx908", 64, 64 << 10,
     .f16 = {ATOM_MFMA, cdna, 400}, .bf16 = {ATOM_MFMA, cdna, 250},
     .f32 = {ATOM_MFMA, cdna, 120}, .f64 = {ATOM_FMA, plain_64, 30},
     .i8 = {ATOM_MFMA, cdna, 400}, .streaming = {ATOM_MFMA, cdna_streaming, 300}},
    {"gfx90a", 64, 64 << 10,
     .f16 = {ATOM_MFMA, cdna, 450}, .bf16 = {ATOM_MFMA, cdna, 450},
     .f32 = {ATOM_MFMA, cdna, 130}, .f64 = {ATOM_MFMA, cdna_f64, 110},
     .i8 = {ATOM_MFMA, cdna, 450}, .streaming = {ATOM_MFMA, cdna_streaming, 300}},
    {"gfx942", 64, 64 << 10,
     .f16 = {ATOM_MFMA, cdna, 1000}, .bf16 = {ATOM_MFMA, cdna, 1000},
     .f32 = {ATOM_MFMA, cdna, 170}, .f64 = {ATOM_MFMA, cdna_f64, 130},
     .i8 = {ATOM_MFMA, cdna, 2000}, .streaming = {ATOM_MFMA, cdna_streaming, 400}},
    /* On RDNA, HIP counts pairs of compute units as processors. */
    {"gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151", 32, 64 << 10,
     .f16 = {ATOM_WMMA, rdna_wmma, 700}, .bf16 = {ATOM_WMMA, rdna_wmma, 700},
     .f32 = {ATOM_FMA, rdna, 200}, .f64 = {ATOM_FMA, plain_32, 8}, .i8 = {ATOM_WMMA, rdna_wmma, 700}},
    {"gfx1030 gfx1031 gfx1032", 32, 64 << 10,
     .f16 = {ATOM_DOT, rdna, 350}, .bf16 = {ATOM_FMA, rdna, 130},
     .f32 = {ATOM_FMA, rdna, 170}, .f64 = {ATOM_FMA, plain_32, 16}, .i8 = {ATOM_DOT, rdna, 700}},
};

#define PLAIN(wave_size, tiles) {"", wave_size, 48 << 10, {ATOM_FMA, tiles, 50}, {ATOM_FMA, tiles, 50}, \
    {ATOM_FMA, tiles, 50}, {ATOM_FMA, tiles, 10}, {ATOM_FMA, tiles, 50}}
static const target portable_32 = PLAIN(32, plain_32), portable_64 = PLAIN(64, plain_64);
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
    return type == CK_F16    ? &gpu->f16
           : type == CK_BF16 ? &gpu->bf16
           : type == CK_F32  ? &gpu->f32
           : type == CK_F64  ? &gpu->f64
                             : &gpu->i8;
}

kernel_spec target_general_gemm(const target *gpu, ck_type type)
{
    const tile_family *family = target_family(gpu, type);
    kernel_spec spec = {.type = (int)type,
                        .b_type = (int)type,
                        .atom = (int)family->atom,
                        .tile = family->tiles[0]};
    if (type == CK_I8) /* each element is loaded into a register of its own */
        spec.tile.depth = 4;
    spec_make_portable(&spec, gpu->wave_size);
    return spec;
}

kernel_spec target_general_conv(const target *gpu, ck_type type)
{
    kernel_spec spec = target_general_gemm(gpu, type);
    spec.a_layout = ABI_WINDOWS;
    spec.b_layout = ABI_K_MAJOR;
    return spec;
}
