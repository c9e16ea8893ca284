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
    const int line = 2 * spec->detail[ATTENTION_WIDTH] + ABI_CHUNK_BYTES;
    return MAX((tile->rows + 2 * tile->stages * tile->cols) * line +
                   2 * tile->cols * (int)sizeof(float),
               tile->waves_across * share_bytes(spec));
}

kernel_spec attention_waves(const target *chip, ck_type type, int dim, attention_tile tile)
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
#undef WAVES
    const int size = (dim > 32) + (dim > 64) + (dim > 128);
    kernel_spec spec = {SPEC_ATTENTION, .type = (int)type, .atom = ATOM_MMA,
                        .tile = tiles[size][tile], .detail[ATTENTION_WIDTH] = 32 << size};
    spec.threads = spec.tile.waves_down * spec.tile.waves_across * chip->wave_size;
    while (spec.tile.stages > 2 && waves_lds_bytes(&spec) > chip->lds_bytes)
        spec.tile.stages--;
    if (waves_lds_bytes(&spec) > chip->lds_bytes)
        spec.tile.cols /= 2;
    spec.lds_bytes = waves_lds_bytes(&spec);
    spec.tile.resident = MIN(spec.tile.resident, chip->lds_bytes / spec.lds_bytes);
    return spec;
}

static void name(const kernel_spec *spec, FILE *out)
{
    fprintf(out, "attention_%s_%s", spec_atom_name((spec_atom)spec->atom),
            ck_type_name((ck_type)spec->type));
    if (spec->tile.stages)
        fprintf(out, "_%dx%dx%d", spec->tile.rows, spec->tile.cols, spec->detail[ATTENTION_WIDTH]);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_type(out, "element", spec->type);
    source_constant(out, "threads", spec->threads);
    source_constant(out, "lds_bytes", spec->lds_bytes);
    source_constant(out, "waves_down", spec->tile.waves_down);
    source_constant(out, "waves_across", spec->tile.waves_across);
    source_constant(out, "merged_at_once", spec->tile.rows == 16 ? 16 : 4);
    if (spec->tile.stages) {
        source_constant(out, "rows", spec->tile.rows);
        source_constant(out, "cols", spec->tile.cols);
        source_constant(out, "dim", spec->detail[ATTENTION_WIDTH]);
        source_constant(out, "stages", spec->tile.stages);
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

/* Causal, with two heads in a group and a length that ends within a step. Most GPUs split it. */
ck_status attention_check(trial *data, const kernel *code, ck_error *err)
{
    const ck_type type = (ck_type)code->spec.type;
    const int64_t dim = code->spec.detail[ATTENTION_WIDTH] - 8;
    const int64_t queries[] = {1, 2, code->spec.tile.rows / 2 + 3, dim};
    const int64_t keys[] = {1, 1, code->spec.kind == SPEC_ATTENTION ? 520 : 300, dim};
    const view q = trial_tensor(data, type, 4, queries, (uint8_t[]){0, 2, 1, 3}),
               k = trial_tensor(data, type, 4, keys, NULL),
               v = trial_tensor(data, type, 4, keys, NULL),
               length = trial_tensor(data, CK_I32, 1, keys, NULL),
               result = trial_tensor(data, type, 4, queries, NULL);
    *(int32_t *)trial_values(data, &length) = (int32_t)keys[IR_LENGTH] - 9;
    const ir_op op = {CK_OP_ATTENTION, .with.attention = {0.125, CK_CAUSAL_BOTTOM_RIGHT}};
    const step work = {&op,
                       {{&q, 1}, {&k, 1}, {&v, 1}, [CK_ATTENTION_KV_LENGTHS] = {&length, 1}},
                       .result = {&result, 1}};
    checked = &code->spec;
    return trial_compare(data, &work, run_checked,
                         type == CK_F32   ? 1e-4
                         : type == CK_F16 ? 3e-3
                                          : 2e-2,
                         err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    size_t count = 0;
    out[count++] = attention_general(chip, CK_BF16);
    out[count++] = attention_general(chip, CK_F32);
    for (int dim = 64; chip->f16.atom == ATOM_MMA && dim <= CK_ATTENTION_MAX_DIM; dim *= 2)
        for (attention_tile tile = 0; tile < ATTENTION_TILES; tile++)
            out[count++] = attention_waves(chip, CK_F16, dim, tile);
    return count;
}

const kernel_family attention_family = {
    "attention", FAMILY_ARGUMENTS(abi_attention), name, configure, attention_check, samples};
