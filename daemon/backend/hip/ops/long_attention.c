/* Attention over long sequences on sm_90a. */
#include "daemon/backend/hip/ops/attention.h"
#include "proto/error.h"

#include <sys/param.h>

enum { ELEMENT_BYTES = 2, BOX_COLS = ABI_BOX_BYTES / ELEMENT_BYTES };
#define BAND_BYTES (INT64_C(16) << 20) /* of keys and values, which stay in L2 */

kernel_spec long_attention_spec(ck_type type, int dim)
{
    enum { STAGES = 5, THREADS = 384, BARRIER_BYTES = 256 };
    const int width = dim > BOX_COLS ? 2 * BOX_COLS : BOX_COLS;
    return (kernel_spec){SPEC_LONG_ATTENTION,
                         THREADS,
                         .lds_bytes =
                             (STAGES + 2) * ABI_LONG_SIDE * width * ELEMENT_BYTES + BARRIER_BYTES,
                         .type = (int)type,
                         .tile = {ABI_LONG_SIDE, ABI_LONG_SIDE, .resident = 1, .stages = STAGES},
                         .has_spare_wave = true,
                         .detail[ATTENTION_WIDTH] = width};
}

/* A map has one axis for both batch and heads, whose stride divides each of theirs. */
static int64_t layer_stride(const abi_heads *tensor)
{
    int64_t a = tensor->batch_stride, b = tensor->head_stride;
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a ? a : BOX_COLS;
}

static int64_t layers_of(const abi_attention_form *form, const abi_attention_part *part, int tensor)
{
    const abi_heads *heads = &part->tensors[tensor];
    const int group = tensor == ABI_KEYS || tensor == ABI_VALUES ? 1 : form->group;
    return ((part->sequences - 1) * heads->batch_stride +
            (form->kv_heads * group - 1) * heads->head_stride) /
               layer_stride(heads) +
           1;
}

bool long_attention_accepts(const abi_attention_form *form, const abi_attention_part *part)
{
    bool accepts = !form->mask_type && !form->packed && part->keys > 0 &&
                   MAX(form->dim, form->value_dim) <= 2 * BOX_COLS;
    for (int tensor = 0; tensor < ABI_MASK; tensor++)
        accepts =
            accepts && form->row_strides[tensor] > 0 && layers_of(form, part, tensor) <= INT32_MAX;
    return accepts;
}

ck_status long_attention_launch(stage *on, const kernel *code, const abi_attention_form *form,
                                const abi_attention_part *part, ck_error *err)
{
    static const uint32_t box_rows[] = {ABI_LONG_SIDE, ABI_LONG_SIDE, BOX_COLS, ABI_STORE_ROWS};
    abi_long_attention args = {.form = *form, .part = *part, .tickets = stage_counters(on)};
    for (int tensor = 0; tensor < ABI_MASK; tensor++) {
        abi_heads *heads = &args.part.tensors[tensor];
        const int64_t stride = layer_stride(heads);
        const driver_tensor_map map = {
            heads->address,
            ELEMENT_BYTES,
            {(uint64_t)(tensor <= ABI_KEYS ? form->dim : form->value_dim),
             (uint64_t)(tensor == ABI_KEYS || tensor == ABI_VALUES ? part->keys : part->queries),
             (uint64_t)layers_of(form, part, tensor)},
            {(uint64_t)form->row_strides[tensor] * ELEMENT_BYTES, (uint64_t)stride * ELEMENT_BYTES},
            {BOX_COLS, box_rows[tensor], 1}};
        CK_TRY(stage_tensor_map(on, &map, &args.maps[tensor], err));
        heads->batch_stride /= stride;
        heads->head_stride /= stride;
    }
    const int64_t heads = (int64_t)part->sequences * form->kv_heads * form->group;
    const int64_t head_bytes = (int64_t)part->keys * (form->dim + form->value_dim) * ELEMENT_BYTES;
    args.part.tiles = (unsigned)howmany(part->queries, ABI_LONG_SIDE);
    args.band = (unsigned)MIN(MAX(BAND_BYTES / head_bytes, 1) * form->group, heads);
    return stage_launch(on, code, (uint32_t)MIN(heads * args.part.tiles, on->processors), &args,
                        err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    fprintf(out, "attention_long_%s_%dx%dx%d", ck_type_name((ck_type)spec->type), spec->tile.rows,
            spec->tile.cols, spec->detail[ATTENTION_WIDTH]);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_type(out, "element", spec->type);
    source_constant(out, "dim", spec->detail[ATTENTION_WIDTH]);
    source_constant(out, "stages", spec->tile.stages);
    source_constant(out, "lds_bytes", spec->lds_bytes);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    out[0] = long_attention_spec(CK_F16, 128);
    out[1] = long_attention_spec(CK_BF16, 64);
    return chip->hopper.tiles ? 2 : 0;
}

const kernel_family long_attention_family = {
    "long_attention", FAMILY_ARGUMENTS(abi_long_attention), name, configure, attention_check,
    samples};
