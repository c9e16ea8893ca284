#include "daemon/backend/hip/spec.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    HOPPER_LDS_BYTES = 227 * 1024,
    HOPPER_BARRIER_BYTES = 512,
    HOPPER_MAX_STAGES = 16,
    GROUP_THREADS = 128,
    GROUP_ROWS = 64,
};

kernel_spec spec_copy(void)
{
    return (kernel_spec){.kind = SPEC_COPY, .threads = 256, .lds_bytes = ABI_CHUNK_BYTES};
}

kernel_spec spec_portable(ck_type type, spec_atom atom, const tile_shape *tile, int wave_size,
                          int a_layout, int b_layout)
{
    return (kernel_spec){
        .kind = SPEC_PORTABLE,
        .threads = tile->waves_down * tile->waves_across * wave_size,
        .lds_bytes = 2 * (tile->rows + tile->cols) * tile->depth * ABI_CHUNK_BYTES,
        .type = (int)type,
        .atom = (int)atom,
        .a_layout = a_layout,
        .b_layout = b_layout,
        .tile = *tile,
    };
}

static int hopper_staging_bytes(const tile_shape *tile, bool boxed)
{
    if (boxed) /* two boxes for each wave, so that it fills one while the other leaves */
        return tile->groups * 4 * 2 * ABI_STORE_ROWS * ABI_BOX_BYTES;
    const int rows = MIN(tile->rows, GROUP_ROWS), cols = MIN(tile->cols, GROUP_ROWS);
    return tile->groups * rows * (cols + ABI_STAGING_PAD) * (int)sizeof(float);
}

kernel_spec spec_hopper(ck_type type, const tile_shape *tile, int a_layout, int b_layout,
                        const abi_fusion *fusion, bool splits)
{
    const int staging = hopper_staging_bytes(tile, fusion != NULL);
    const int stage = (tile->rows + tile->cols) * ABI_BOX_BYTES;
    const int stages =
        MIN((HOPPER_LDS_BYTES - HOPPER_BARRIER_BYTES - staging) / stage, HOPPER_MAX_STAGES);
    return (kernel_spec){
        .kind = SPEC_HOPPER,
        /* Registers move between whole groups, which matters only when two multiply. */
        .threads = tile->groups * GROUP_THREADS + (tile->groups > 1 ? GROUP_THREADS : 32),
        .lds_bytes = stages * stage + staging + HOPPER_BARRIER_BYTES,
        .type = (int)type,
        .a_layout = a_layout,
        .b_layout = b_layout,
        .tile = *tile,
        .stages = stages,
        .staging_bytes = staging,
        .splits = splits,
        .boxed_result = fusion != NULL,
        .fusion = fusion ? *fusion : (abi_fusion){0},
    };
}

static bool fills_boxes(int rows, int layout)
{
    return layout == ABI_K_MAJOR || (layout == ABI_MN_MAJOR && rows % GROUP_ROWS == 0);
}

bool spec_hopper_accepts(const tile_shape *tile, int a_layout, int b_layout)
{
    return fills_boxes(tile->rows, a_layout) && fills_boxes(tile->cols, b_layout);
}

const char *spec_atom_name(spec_atom atom)
{
    static const char *const names[] = {"fma", "mma", "mfma", "wmma", "dot"};
    return names[atom];
}

static void describe_hopper(const kernel_spec *spec, FILE *name)
{
    static const char *const activations[] = {"",      "_relu",    "_gelu", "_gelutanh",
                                              "_silu", "_sigmoid", "_tanh"};
    static const char *const cs[] = {"", "_c", "_c32"}, *const biases[] = {"", "_bias", "_bias32"};
    if (tile_cluster(&spec->tile) > 1)
        fprintf(name, "_cluster%dx%d", spec->tile.cluster_down, spec->tile.cluster_across);
    fprintf(name, "%s%s%s", spec->tile.swapped ? "_swapped" : "", spec->splits ? "_split" : "",
            spec->boxed_result ? "_boxed" : "");
    fprintf(name, "%s%s%s%s", cs[spec->fusion.c], biases[spec->fusion.bias],
            spec->fusion.bias_by_row ? "_byrow" : "", activations[spec->fusion.activation]);
}

void spec_name(const kernel_spec *spec, char name[SPEC_NAME_SIZE])
{
    snprintf(name, SPEC_NAME_SIZE, "copy");
    FILE *text = spec->kind == SPEC_COPY ? NULL : fmemopen(name, SPEC_NAME_SIZE, "w");
    if (!text)
        return;
    fprintf(text, "gemm_%s_%s_%dx%dx%d_",
            spec->kind == SPEC_HOPPER ? "hopper" : spec_atom_name((spec_atom)spec->atom),
            ck_type_name((ck_type)spec->type), spec->tile.rows, spec->tile.cols,
            tile_span(&spec->tile, (ck_type)spec->type));
    if (spec->a_layout == ABI_STRIDED)
        fputs("general", text);
    else /* whether a and b are transposed, in row-major terms */
        fprintf(text, "%c%c", spec->a_layout == ABI_K_MAJOR ? 'n' : 't',
                spec->b_layout == ABI_K_MAJOR ? 't' : 'n');
    if (spec->kind == SPEC_HOPPER)
        describe_hopper(spec, text);
    fclose(text);
}
