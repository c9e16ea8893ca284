/* The tiles of the attention kernels that take several parts, and the check of all. */
#include "daemon/backend/hip/ops/attention.h"
#include "proto/error.h"

#include <sys/param.h>

_Static_assert(sizeof(abi_attention) <= QUEUE_ARGUMENT_BYTES, "too many parts");

static int share_bytes(const kernel_spec *spec)
{
    return spec->tile.rows * ABI_ATTENTION_PITCH(spec->detail[ATTENTION_WIDTH]) *
           (int)sizeof(float);
}

kernel_spec attention_general(const target *chip, ck_type type)
{
    enum { SIDE = ABI_ATTENTION_SIDE, FLOAT_PITCH = SIDE / 4 + 1 };
    const tile_family *family = target_family(chip, type);
    const tile_shape *gemm = &family->tiles[0];
    const int depth = chip->lds_bytes >= 64 << 10 ? 16 : 8;
    return (kernel_spec){
        SPEC_ATTENTION,
        .threads = gemm->waves_down * gemm->waves_across * chip->wave_size,
        .lds_bytes = SIDE * ((depth + 1 + 2 * FLOAT_PITCH) * ABI_CHUNK_BYTES + (int)sizeof(float)),
        .type = (int)type,
        .atom = (int)family->atom,
        .tile = {SIDE, SIDE, depth, 1, gemm->waves_down, gemm->waves_across},
        .detail[ATTENTION_WIDTH] = 2 * SIDE};
}

static int waves_lds_bytes(const kernel_spec *spec)
{
    const tile_shape *tile = &spec->tile;
    const int line = 2 * spec->detail[ATTENTION_WIDTH];
    return MAX((tile->rows + 2 * tile->stages * tile->cols) * line +
                   ABI_ATTENTION_BIASES * (int)sizeof(float),
               tile->waves_across * share_bytes(spec));
}

static void note_features(kernel_spec *spec, const abi_attention *args, uint32_t count)
{
    const abi_attention_form *form = &args->form;
    spec->detail[ATTENTION_MASK_TYPE] = form->mask_type;
    spec->detail[ATTENTION_PLAIN] =
        form->group == 1 && !form->causal && !form->extent_types[0] && !form->extent_types[1];
    for (const abi_attention_part *part = args->parts; part < args->parts + count; part++)
        spec->detail[ATTENTION_MASKS_EACH_ROW] |=
            part->mask_row_stride || (form->group > 1 && part->tensors[ABI_MASK].head_stride);
}

kernel_spec attention_waves(const target *chip, ck_type type, const abi_attention *args,
                            uint32_t count, attention_tile tile)
{
#define WAVES(rows, keys, resident, down, across, most_stages)                                     \
    {                                                                                              \
        rows, keys, 0, resident, down, across, .stages = (most_stages)                             \
    }
    /* For widths of 32, 64, 128 and 256. */
    static const tile_shape tiles[][ATTENTION_TILES] = {
        {WAVES(16, 128, 2, 1, 4, 3), WAVES(64, 64, 4, 4, 1, 2)},
        {WAVES(16, 128, 2, 1, 4, 2), WAVES(64, 64, 3, 4, 1, 2)},
        {WAVES(16, 64, 2, 1, 4, 3), WAVES(64, 64, 2, 4, 1, 2)},
        {WAVES(16, 32, 2, 1, 2, 3), WAVES(64, 32, 2, 4, 1, 2)},
    };
    static const tile_shape encoders = WAVES(32, 128, 2, 2, 2, 2);
    /* With fewer rows, reading the keys and values would take longer than wgmma does. */
    static const tile_shape two_groups = WAVES(128, 64, 1, 8, 1, 2);
#undef WAVES
    const int dim = MAX(args->form.dim, args->form.value_dim);
    const int size = (dim > 32) + (dim > 64) + (dim > 128);
    kernel_spec spec = {SPEC_ATTENTION, .type = (int)type, .atom = ATOM_MMA,
                        .tile = tiles[size][tile], .detail[ATTENTION_WIDTH] = 32 << size};
    note_features(&spec, args, count);
    if (tile == ATTENTION_THIN && dim <= 64 && spec.detail[ATTENTION_PLAIN])
        spec.tile = encoders;
    spec.detail[ATTENTION_BY_GROUP] = chip->hopper.tiles && dim > 32 && spec.tile.waves_across == 1;
    if (spec.detail[ATTENTION_BY_GROUP] && dim > 128)
        spec.tile = two_groups;
    spec.threads = spec.tile.waves_down * spec.tile.waves_across * chip->wave_size;
    while (spec.tile.stages > 2 && waves_lds_bytes(&spec) > chip->lds_bytes)
        spec.tile.stages--;
    spec.lds_bytes = waves_lds_bytes(&spec);
    spec.tile.resident = MIN(spec.tile.resident, chip->lds_bytes / spec.lds_bytes);
    /* Without wgmma, three blocks leave too few registers for a mask with every row. */
    if (!chip->hopper.tiles && spec.detail[ATTENTION_MASKS_EACH_ROW])
        spec.tile.resident = MIN(spec.tile.resident, 2);
    return spec;
}

static void name(const kernel_spec *spec, FILE *out)
{
    fprintf(out, "attention_%s_%s",
            spec->detail[ATTENTION_BY_GROUP] ? "wgmma" : spec_atom_name((spec_atom)spec->atom),
            ck_type_name((ck_type)spec->type));
    if (!spec->tile.stages)
        return;
    const int *has = spec->detail;
    fprintf(out, "_%dx%dx%d%s", spec->tile.rows, spec->tile.cols, has[ATTENTION_WIDTH],
            has[ATTENTION_PLAIN] ? "_plain" : "");
    if (has[ATTENTION_MASK_TYPE])
        fprintf(out, "_%s_%smask", ck_type_name((ck_type)has[ATTENTION_MASK_TYPE]),
                has[ATTENTION_MASKS_EACH_ROW] ? "" : "key");
}

static void write_assumptions(const kernel_spec *spec, FILE *out)
{
    const int *has = spec->detail;
    fputs("    static CKD_INLINE void assume([[maybe_unused]] abi_attention_form &form)\n    {\n",
          out);
    if (spec->tile.stages)
        fprintf(out, "        form.aligned = %u;\n        form.mask_type = %d;\n",
                ATTENTION_ALL_ALIGNED, has[ATTENTION_MASK_TYPE]);
    if (has[ATTENTION_PLAIN])
        fputs("        form.group = 1;\n"
              "        form.causal = form.packed = form.extent_types[0] = form.extent_types[1] = "
              "0;\n",
              out);
    fputs("    }\n", out);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_type(out, "element", spec->type);
    source_constant(out, "threads", spec->threads);
    source_constant(out, "lds_bytes", spec->lds_bytes);
    source_constant(out, "waves_down", spec->tile.waves_down);
    source_constant(out, "waves_across", spec->tile.waves_across);
    source_constant(out, "merged_at_once", spec->tile.stages ? 16 : 4);
    source_constant(out, "may_split", attention_may_split(spec));
    source_constant(out, "may_slice", !spec->tile.stages);
    write_assumptions(spec, out);
    if (spec->tile.stages) {
        source_constant(out, "rows", spec->tile.rows);
        source_constant(out, "cols", spec->tile.cols);
        source_constant(out, "dim", spec->detail[ATTENTION_WIDTH]);
        source_constant(out, "stages", spec->tile.stages);
        source_constant(out, "by_group", spec->detail[ATTENTION_BY_GROUP]);
        fprintf(out,
                "    template <class T, int Dim, int Keys>\n"
                "    using products = tile::attention::%s_products<T, Dim, Keys>;\n",
                spec->detail[ATTENTION_BY_GROUP] ? "group" : "wave");
        /* A decode step reads each key once. */
        source_constant(out, "passing", spec->tile.rows == 16 && !spec->detail[ATTENTION_PLAIN]);
        source_constant(out, "masks_each_row", spec->detail[ATTENTION_MASKS_EACH_ROW]);
    } else {
        source_constant(out, "depth", spec->tile.depth);
        fprintf(out, "    using atom = arch::%s_atom<element>;\n",
                spec_atom_name((spec_atom)spec->atom));
    }
    fprintf(out, "    template <class Cfg> using pipeline = tile::attention::%s<Cfg>;\n",
            spec->tile.stages ? "waves" : "portable");
}

/* The kernel under check, since a trial's `run` gets no context. */
static _Thread_local const kernel_spec *checked;

static ck_status run_checked(stage *on, const step *work, ck_error *err)
{
    const kernel *code = NULL;
    CK_TRY(stage_general(on, checked, &code, err));
    abi_attention args = {0};
    args.form = attention_describe(work, 0, args.parts);
    return checked->kind == SPEC_ATTENTION
               ? attention_launch(on, code, &args, 1, err)
               : long_attention_launch(on, code, &args.form, args.parts, err);
}

/* It has whichever features the kernel does, and a last step that is short. */
ck_status attention_check(trial *data, const kernel *code, ck_error *err)
{
    const kernel_spec *spec = checked = &code->spec;
    const int *has = spec->detail;
    const ck_type type = (ck_type)spec->type;
    const int64_t dim = has[ATTENTION_WIDTH] - 8, heads = has[ATTENTION_PLAIN] ? 1 : 2;
    const int64_t queries[] = {1, heads, spec->tile.rows / heads + 3, dim};
    const int64_t keys[] = {1, 1, spec->kind == SPEC_ATTENTION ? 530 : 300, dim};
    const int64_t scores[] = {has[ATTENTION_MASKS_EACH_ROW] ? queries[IR_LENGTH] : 1,
                              keys[IR_LENGTH]};
    const ck_type mask_type = (ck_type)has[ATTENTION_MASK_TYPE];
    const view q = trial_tensor(data, type, 4, queries, (uint8_t[]){0, 2, 1, 3}),
               k = trial_tensor(data, type, 4, keys, NULL),
               v = trial_tensor(data, type, 4, keys, NULL),
               mask = trial_tensor(data, mask_type ? mask_type : CK_BOOL, 2, scores, NULL),
               length = trial_tensor(data, CK_I32, 1, keys, NULL),
               result = trial_tensor(data, type, 4, queries, NULL);
    *(int32_t *)trial_values(data, &length) = (int32_t)keys[IR_LENGTH] - 9;
    const ck_causal causal = has[ATTENTION_PLAIN] ? CK_CAUSAL_NONE : CK_CAUSAL_BOTTOM_RIGHT;
    const step work = {&(ir_op){CK_OP_ATTENTION, .with.attention = {0.125, causal}},
                       {{&q, 1},
                        {&k, 1},
                        {&v, 1},
                        {&mask, mask_type != 0},
                        [CK_ATTENTION_KV_LENGTHS] = {&length, !has[ATTENTION_PLAIN]}},
                       .result = {&result, 1}};
    const double tolerance = type == CK_F32 ? 1e-4 : type == CK_F16 ? 3e-3 : 2e-2;
    return trial_compare(data, &work, run_checked, tolerance, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    size_t count = 0;
    out[count++] = attention_general(chip, CK_BF16);
    out[count++] = attention_general(chip, CK_F32);
    /* Plain, and with the features that need the most registers. */
    for (int dim = 64; chip->f16.atom == ATOM_MMA && dim <= CK_ATTENTION_MAX_DIM; dim *= 2) {
        abi_attention args = {.form = {.group = 1, .dim = dim}};
        for (attention_tile tile = 0; dim == 64 && tile < ATTENTION_TILES; tile++)
            out[count++] = attention_waves(chip, CK_F16, &args, 1, tile);
        args.form = (abi_attention_form){
            .extent_types = {CK_I32}, .group = 2, .dim = dim, .causal = 1, .mask_type = CK_F32};
        args.parts->mask_row_stride = 1;
        for (attention_tile tile = 0; tile < ATTENTION_TILES; tile++)
            out[count++] = attention_waves(chip, CK_F16, &args, 1, tile);
    }
    return count;
}

const kernel_family attention_family = {
    "attention", FAMILY_ARGUMENTS(abi_attention), name, configure, attention_check, samples};
