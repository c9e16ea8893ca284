/* Attention: which kernel takes which parts of a step. */
#include "daemon/backend/hip/ops/attention.h"

#include "proto/error.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { LEAST_SHARE = 256 }; /* keys, which take about as long as it does for blocks to meet */

abi_attention_form attention_describe(const step *work, uint32_t index, abi_attention_part *part)
{
    const ck_attention_attributes *with = &work->op->with.attention;
    const view *q = heads_operand(work, CK_ATTENTION_Q, index),
               *k = heads_operand(work, CK_ATTENTION_K, index),
               *v = heads_operand(work, CK_ATTENTION_V, index),
               *mask = heads_operand(work, CK_ATTENTION_MASK, index);
    const view *tensors[ABI_HEADED] = {q, k, v, operand_part(&work->result, index), mask};
    const double dim = (double)MAX(q->shape[IR_DIM], 1);
    abi_attention_form form = {
        .packed = work->operands[CK_ATTENTION_Q_OFFSETS].count > 0,
        .kv_heads = (int)k->shape[IR_HEADS],
        .group = (int)(q->shape[IR_HEADS] / k->shape[IR_HEADS]),
        .dim = (int)q->shape[IR_DIM],
        .value_dim = (int)v->shape[IR_DIM],
        .causal = (int)with->causal,
        .window = (int)with->window,
        .mask_type = mask ? (int)mask->type : 0,
        .scale = (float)((isnan(with->scale) ? 1 / sqrt(dim) : with->scale) * M_LOG2E)};
    memset(part, 0, sizeof *part);
    part->sequences = (int)q->shape[IR_BATCH];
    part->queries = (int)q->shape[IR_LENGTH];
    part->keys = (int)k->shape[IR_LENGTH];
    for (unsigned i = 0; i < ABI_HEADED && tensors[i]; i++) {
        part->tensors[i] = (abi_heads){tensors[i]->address, heads_stride(tensors[i], IR_BATCH),
                                       heads_stride(tensors[i], IR_HEADS)};
        form.element_strides[i] = heads_stride(tensors[i], IR_DIM);
        if (i == ABI_MASK) {
            part->mask_row_stride = heads_stride(mask, IR_LENGTH);
        } else {
            form.row_strides[i] = heads_stride(tensors[i], IR_LENGTH);
            form.aligned |= (unsigned)heads_are_aligned(tensors[i]) << i;
        }
    }
    for (unsigned side = 0; side < 2; side++) {
        const view *extents = heads_operand(
            work, (form.packed ? CK_ATTENTION_Q_OFFSETS : CK_ATTENTION_Q_LENGTHS) + side, index);
        if (!extents)
            continue;
        form.extent_types[side] = (int)extents->type;
        form.extent_strides[side] = heads_stride(extents, IR_DIM);
        part->extents[side] = extents->address;
        part->sequences = (int)extents->shape[0] - form.packed;
    }
    return form;
}

static int64_t rows_of(const abi_attention_form *form, const abi_attention_part *part)
{
    return (int64_t)part->queries * form->group;
}

static int64_t tiles_of(const abi_attention_form *form, const abi_attention_part *part, int rows)
{
    return form->packed ? rows_of(form, part) / rows + part->sequences
                        : howmany(rows_of(form, part), rows);
}

/* Before any are split. */
static int64_t blocks_of(const kernel_spec *spec, const abi_attention_form *form,
                         const abi_attention_part *part)
{
    return tiles_of(form, part, spec->tile.rows) * form->kv_heads *
           (form->packed ? 1 : part->sequences) *
           howmany(form->value_dim, spec->detail[ATTENTION_WIDTH]);
}

static int64_t blocks_of_all(const kernel_spec *spec, const abi_attention *args, uint32_t count)
{
    int64_t blocks = 0;
    for (uint32_t i = 0; i < count; i++)
        blocks += blocks_of(spec, &args->form, &args->parts[i]);
    return blocks;
}

/* About the most that a tile takes. */
static int64_t steps_of(const kernel_spec *spec, const abi_attention_form *form,
                        const abi_attention_part *part)
{
    const int64_t keys =
        form->window ? MIN(part->keys, form->window + spec->tile.rows) : part->keys;
    return howmany(keys, spec->tile.cols);
}

/* The steps that are worth a block of their own: those that fill the GPU once or, failing that, so
 * often that the last round matters little. */
static int64_t share_of(const stage *on, const kernel_spec *spec, const abi_attention *args,
                        uint32_t count)
{
    const int64_t blocks = blocks_of_all(spec, args, count);
    const int64_t round = on->processors;
    const int64_t wanted = blocks <= round ? round : 4 * round;
    if (!attention_may_split(spec) || on->reproducible || blocks > wanted ||
        2 * wanted > STAGE_COUNTERS)
        return INT64_MAX;
    int64_t steps = 0;
    for (uint32_t i = 0; i < count; i++)
        steps += blocks_of(spec, &args->form, &args->parts[i]) *
                 steps_of(spec, &args->form, &args->parts[i]);
    return MAX(howmany(steps, wanted), LEAST_SHARE / spec->tile.cols);
}

ck_status attention_launch(stage *on, const kernel *code, abi_attention *args, uint32_t count,
                           ck_error *err)
{
    const kernel_spec *spec = &code->spec;
    const int64_t share = share_of(on, spec, args, count);
    int64_t blocks = 0;
    bool splits = false;
    memset(args->ends, 0xff, sizeof args->ends);
    for (uint32_t i = 0; i < count; i++) {
        abi_attention_part *part = &args->parts[i];
        part->tiles = (unsigned)tiles_of(&args->form, part, spec->tile.rows);
        part->splits = (unsigned)MAX(steps_of(spec, &args->form, part) / share, 1);
        splits |= part->splits > 1;
        blocks += blocks_of(spec, &args->form, part) * part->splits;
        args->ends[i] = (unsigned)blocks;
    }
    if (blocks >= INT32_MAX)
        return ck_fail(err, CK_ERR_LIMIT,
                       "an attention needs %" PRId64 " blocks, and the most is %d", blocks,
                       INT32_MAX - 1);
    uint64_t partials = 0;
    if (splits)
        CK_TRY(stage_scratch(on,
                             (uint64_t)(blocks * spec->tile.rows) * sizeof(float) *
                                 (uint64_t)ABI_ATTENTION_PITCH(spec->detail[ATTENTION_WIDTH]),
                             &partials, err));
    args->partials = partials;
    args->arrivals = stage_counters(on);
    return stage_launch(on, code, (uint32_t)blocks, args, err);
}

static bool suits_waves(const stage *on, ck_type type, const abi_attention_form *form)
{
    return type != CK_F32 && on->target->f16.atom == ATOM_MMA &&
           form->aligned == ATTENTION_ALL_ALIGNED && form->scale > 0;
}

/* Its tiles must be mostly full, and keep most processors busy. */
static bool suits_long(const stage *on, const abi_attention_form *form,
                       const abi_attention_part *part)
{
    const int64_t tiles = howmany(part->queries, ABI_LONG_SIDE) * (int64_t)part->sequences *
                          form->kv_heads * form->group;
    return on->target->hopper.tiles && long_attention_accepts(form, part) &&
           part->queries > ABI_LONG_SIDE * 3 / 4 && part->keys > ABI_LONG_SIDE &&
           2 * tiles >= on->processors;
}

static attention_tile tile_for(const stage *on, ck_type type, const abi_attention *args,
                               uint32_t count)
{
    const kernel_spec thin = attention_waves(on->target, type, args, count, ATTENTION_THIN),
                      broad = attention_waves(on->target, type, args, count, ATTENTION_BROAD);
    const int64_t blocks = blocks_of_all(&thin, args, count);
    return blocks <= 2 * (int64_t)on->processors || blocks < 2 * blocks_of_all(&broad, args, count)
               ? ATTENTION_THIN
               : ATTENTION_BROAD;
}

/* `on_device` says that the results are, as the copy engine needs. */
static ck_status launch_alike(stage *on, ck_type type, abi_attention *args, uint32_t count,
                              bool on_device, ck_error *err)
{
    const kernel *code = NULL;
    if (suits_waves(on, type, &args->form)) {
        const int dim = MAX(args->form.dim, args->form.value_dim);
        bool is_long = on_device;
        for (uint32_t i = 0; i < count; i++)
            is_long = is_long && suits_long(on, &args->form, &args->parts[i]);
        const kernel_spec long_spec = long_attention_spec(type, dim);
        if (is_long && (code = stage_specialised(on, &long_spec))) {
            for (uint32_t i = 0; i < count; i++)
                CK_TRY(long_attention_launch(on, code, &args->form, &args->parts[i], err));
            return CK_OK;
        }
        const attention_tile tile = tile_for(on, type, args, count);
        const kernel_spec best = attention_waves(on->target, type, args, count, tile),
                          other = attention_waves(on->target, type, args, count,
                                                  ATTENTION_TILES - 1 - tile);
        /* Asking for the other as well means that no later size finds its kernel missing. */
        if (!(code = stage_specialised(on, &best)))
            code = stage_specialised(on, &other);
    }
    const kernel_spec portable = attention_general(on->target, type);
    if (!code)
        CK_TRY(stage_general(on, &portable, &code, err));
    return attention_launch(on, code, args, count, err);
}

/* Rows that are in no packed sequence belong to no block. */
static ck_status clear(stage *on, const view *result, ck_error *err)
{
    view zeros = *result;
    zeros.address = queue_zeros(on->queue);
    zeros.residence = RESIDES_DEVICE;
    memset(zeros.strides, 0, sizeof zeros.strides);
    return stage_copy(on, &zeros, result, err);
}

/* Neighbouring parts of one form share a launch. */
static ck_status run(stage *on, const step *work, ck_error *err)
{
    const ck_type type = work->result.parts->type;
    abi_attention args = {0};
    uint32_t count = 0;
    bool on_device = true;
    for (uint32_t i = 0; i < work->result.count; i++) {
        const view *result = &work->result.parts[i];
        if (view_is_empty(result))
            continue;
        if (result->shape[IR_HEADS] * result->shape[IR_LENGTH] * result->shape[IR_BATCH] >
            IR_ATTENTION_MAX_ROWS)
            return ck_fail(err, CK_ERR_LIMIT, "stacked attentions have over %" PRId64 " rows",
                           IR_ATTENTION_MAX_ROWS);
        abi_attention_part part;
        const abi_attention_form form = attention_describe(work, i, &part);
        if (form.packed)
            CK_TRY(clear(on, result, err));
        if (part.sequences == 0)
            continue;
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
        if (count && memcmp(&form, &args.form, sizeof form) != 0) {
            CK_TRY(launch_alike(on, type, &args, count, on_device, err));
            count = 0;
        }
        on_device = (on_device || count == 0) && result->residence != RESIDES_HOST;
        args.form = form;
        memcpy(&args.parts[count++], &part, sizeof part);
    }
    return count ? launch_alike(on, type, &args, count, on_device, err) : CK_OK;
}

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)op;
    out[0] = attention_general(chip, types[CK_ATTENTION_Q]);
    return 1;
}

const op_runner attention_runner = {
    .general = general,
    .run = run,
    .most_parts = ABI_ATTENTION_PARTS,
    /* Each block reads its lengths once, which is quicker than a launch that copies them. */
    .revisited = ~(1u << CK_ATTENTION_Q_LENGTHS | 1u << CK_ATTENTION_KV_LENGTHS),
};
