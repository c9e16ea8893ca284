#include "daemon/backend/hip/spec.h"

#include "daemon/backend/hip/family.h"
#include <sys/param.h>

enum {
    HOPPER_LDS_BYTES = 228 * 1024, /* of a processor */
    HOPPER_RESERVED_BYTES = 1024,  /* by the system, for each block */
    HOPPER_BARRIER_BYTES = 512,

    GROUP_THREADS = 128,
    GROUP_ROWS = 64,
    ATOM_STAGED_ROWS = 32,
};

kernel_spec spec_copy(void)
{
    return (kernel_spec){
        .kind = SPEC_COPY, .threads = 256, .lds_bytes = ABI_CHUNK_BYTES, .tile.resident = 4};
}

kernel_spec spec_convert(void)
{
    return (kernel_spec){.kind = SPEC_CONVERT,
                         .threads = ABI_CONVERT_ROWS * ABI_CONVERT_SPAN / 8,
                         .lds_bytes = ABI_CHUNK_BYTES,
                         .tile.resident = 4};
}

void spec_make_portable(kernel_spec *spec, int wave_size)
{
    const tile_shape *tile = &spec->tile;
    spec->kind = SPEC_PORTABLE;
    spec->splits = ABI_ORDERED;
    spec->threads = tile->waves_down * tile->waves_across * wave_size;
    spec->lds_bytes = 2 * (tile->rows + tile->cols) * tile->depth * ABI_CHUNK_BYTES;
}

void spec_make_streaming(kernel_spec *spec, int wave_size)
{
    spec_make_portable(spec, wave_size);
    spec->kind = SPEC_STREAMING;
    spec->lds_bytes = 2 * spec->tile.rows * (spec->tile.depth + ABI_STREAM_PAD) * ABI_CHUNK_BYTES;
}

static int hopper_staging_bytes(const kernel_spec *spec)
{
    const tile_shape *tile = &spec->tile;
    if (tile->waves_down) /* for i4, that is room for the scales of 16 steps too */
        return MAX(ATOM_STAGED_ROWS, tile->waves_down * 16 * (spec->type == CK_F64)) *
               (tile->cols + ABI_STAGING_PAD) * spec_sum_bytes(spec);
    if (spec->exit == ABI_EXIT_PAIRS)
        return tile->rows * tile->cols * spec_sum_bytes(spec);
    if (spec->exit !=
        ABI_EXIT_STAGED) /* two boxes for each wave: it fills one while the other leaves */
        return tile->groups * 4 * 2 * ABI_STORE_ROWS * ABI_BOX_BYTES;
    const int rows = MIN(tile->rows, GROUP_ROWS), cols = MIN(tile->cols, GROUP_ROWS);
    return tile->groups * rows * (cols + ABI_STAGING_PAD) * spec_sum_bytes(spec);
}

void spec_make_hopper(kernel_spec *spec)
{
    tile_shape *tile = &spec->tile;
    spec->kind = SPEC_HOPPER;
    spec->staging_bytes = hopper_staging_bytes(spec);
    const int stage_bytes = tile->rows * tile->depth * ABI_CHUNK_BYTES + tile->cols * ABI_BOX_BYTES;
    const int fixed = spec->staging_bytes + HOPPER_BARRIER_BYTES;
    const int room = HOPPER_LDS_BYTES / tile->resident - HOPPER_RESERVED_BYTES;
    tile->stages = MIN((room - fixed) / stage_bytes, tile->stages);
    spec->lds_bytes = tile->stages * stage_bytes + fixed;
    /* Two more waves load, and another signals. Registers move between whole groups, which matters
     * only when several multiply. */
    spec->threads = tile->groups * GROUP_THREADS + (tile->groups > 1 ? GROUP_THREADS : 96);
}

static bool fills_boxes(const kernel_spec *spec, int rows, int layout)
{
    return layout != ABI_MN_MAJOR ||
           (rows % GROUP_ROWS == 0 && ck_type_size((ck_type)spec->type) == 2);
}

bool spec_hopper_accepts(const kernel_spec *spec)
{
    return fills_boxes(spec, spec->tile.rows, spec->a_layout) &&
           fills_boxes(spec, spec->tile.cols, spec->b_layout);
}

const char *spec_atom_name(spec_atom atom)
{
    static const char *const names[] = {"fma", "mma", "mfma", "wmma", "dot"};
    return names[atom];
}

/* A term is "add", "mul" or "beta", the axes along which it varies, and its type. */
void spec_describe_fusion(const abi_fusion *fusion, FILE *name)
{
    static const char *const activations[] = {"",      "_relu",    "_gelu", "_gelutanh",
                                              "_silu", "_sigmoid", "_tanh"};
    static const char *const combines[] = {"add", "mul", "beta"}, *const axes[] = {"", "m", "n",
                                                                                   "mn"};
    for (int i = 0; i <= fusion->count; i++) {
        if (i == fusion->early)
            fputs(activations[fusion->activation], name);
        if (i < fusion->count)
            fprintf(name, "_%s%s%s", combines[fusion->terms[i].combine],
                    axes[fusion->terms[i].varies], ck_type_name(fusion->terms[i].type));
    }
    fprintf(name, "_to%s", ck_type_name(fusion->d));
}

static void describe_hopper(const kernel_spec *spec, FILE *name)
{
    fprintf(name, "_stages%d", spec->tile.stages);
    if (spec->tile.resident > 1)
        fprintf(name, "_resident%d", spec->tile.resident);
    if (spec->tile.cluster_deep)
        fprintf(name, "_parts%d", spec->tile.cluster_deep);
    else if (tile_cluster(&spec->tile) > 1)
        fprintf(name, "_cluster%dx%d", spec->tile.cluster_down, spec->tile.cluster_across);
    fprintf(name, "%s%s%s", spec->tile.swapped ? "_swapped" : "",
            spec->promotes ? "_promoting" : "", spec->splits == ABI_ORDERED ? "_split" : "");
    if (spec->exit != ABI_EXIT_STAGED)
        spec_describe_fusion(&spec->fusion, name);
    if (spec->lined_term)
        fprintf(name, "_lined%d", spec->lined_term);
    if (spec->exit == ABI_EXIT_LANES)
        fputs("_unaligned", name);
}

static void name_gemm(const kernel_spec *spec, FILE *text)
{
    const bool hopper = spec->kind == SPEC_HOPPER;
    fprintf(text, "%s_%s_%s", spec->a_layout == ABI_WINDOWS ? "conv" : "gemm",
            hopper ? "hopper" : spec_atom_name((spec_atom)spec->atom),
            !spec->tile.waves_down && spec->type == CK_F32 ? "tf32"
                                                           : ck_type_name((ck_type)spec->type));
    if (spec->b_type != spec->type)
        fprintf(text, "_%s", ck_type_name((ck_type)spec->b_type));
    fprintf(text, "_%dx%dx%d_", spec->tile.rows, spec->tile.cols,
            tile_span(&spec->tile, (ck_type)spec->type));
    if (spec->scale_type)
        fprintf(text, "scaled%sby%d", ck_type_name((ck_type)spec->scale_type), spec->scale_group);
    else if (spec->a_layout == ABI_STRIDED)
        fputs("general", text);
    else /* whether a and b are transposed, in row-major terms */
        fprintf(text, "%c%c", spec->a_layout == ABI_MN_MAJOR ? 't' : 'n',
                spec->b_layout == ABI_K_MAJOR ? 't' : 'n');
    if (hopper)
        describe_hopper(spec, text);
    if (spec->splits == ABI_ATOMIC)
        fputs("_atomic", text);
}

void spec_name(const kernel_spec *spec, char name[SPEC_NAME_SIZE])
{
    snprintf(name, SPEC_NAME_SIZE, spec->kind == SPEC_CONVERT ? "convert" : "copy");
    const kernel_family *family = family_of(spec->kind);
    FILE *text = family || spec_is_gemm(spec) ? fmemopen(name, SPEC_NAME_SIZE, "w") : NULL;
    if (!text)
        return;
    (family ? family->name : name_gemm)(spec, text);
    fclose(text);
}
