/* Rope and append. */
#include "daemon/backend/hip/ops/heads.h"
#include "proto/error.h"

#include <sys/param.h>

enum { THREADS = 256, MOST_BLOCKS = 1 << 16 };
_Static_assert(sizeof(abi_tokens) <= QUEUE_ARGUMENT_BYTES, "too many parts");

static kernel_spec spec_of(ir_kind kind, ck_type type)
{
    const bool appends = kind == CK_OP_APPEND;
    return (kernel_spec){appends ? SPEC_APPEND : SPEC_ROPE, THREADS, ABI_CHUNK_BYTES,
                         .type = appends && type == CK_BF16 ? CK_F16 : (int)type,
                         .tile.resident = 4};
}

static abi_tokens_tensor tensor_of(const view *tensor)
{
    abi_tokens_tensor made = {tensor->address};
    for (int axis = 0; axis < IR_HEADED_RANK; axis++)
        made.strides[axis] = heads_stride(tensor, axis);
    return made;
}

static void add_tables(const step *work, uint32_t index, abi_tokens_form *form,
                       abi_tokens_part *part)
{
    for (unsigned i = 0; i < 2; i++) {
        const view *table = heads_operand(work, CK_ROPE_COS + i, index);
        for (int axis = IR_HEADS; axis < IR_HEADED_RANK; axis++)
            form->table_strides[i][axis - IR_HEADS] = heads_stride(table, axis);
        form->table_type = (int)table->type;
        form->pairs = table->shape[table->rank - 1];
        form->aligned &= heads_are_aligned(table);
        part->tables[i] = table->address;
        part->last_start = table->shape[table->rank - 2] - part->rows;
    }
    form->interleaved = (int)work->op->with.rope.interleaved;
}

static abi_tokens_form describe(const step *work, uint32_t index, abi_tokens_part *part)
{
    const bool appends = work->op->kind == CK_OP_APPEND;
    const view *from = heads_operand(work, appends ? CK_APPEND_NEW : CK_ROPE_X, index),
               *starts = heads_operand(work, appends ? CK_APPEND_STARTS : CK_ROPE_STARTS, index),
               *to = operand_part(&work->result, index);
    abi_tokens_form form = {.aligned = heads_are_aligned(from) && heads_are_aligned(to)};
    *part = (abi_tokens_part){tensor_of(from), tensor_of(to), .heads = from->shape[IR_HEADS],
                              .rows = from->shape[IR_LENGTH],
                              .last_start = to->shape[IR_LENGTH] - from->shape[IR_LENGTH]};
    if (starts) {
        form.start_type = (int)starts->type;
        part->starts = starts->address;
        part->start_stride = heads_stride(starts, IR_DIM);
        part->fault = (abi_word){work->faults[index].address, work->faults[index].value};
    }
    if (!appends)
        add_tables(work, index, &form, part);
    const int64_t holds = ABI_CHUNK_BYTES / (int64_t)ck_type_size(from->type);
    form.aligned &= form.pairs % holds == 0;
    form.row_items = (from->shape[IR_DIM] - form.pairs) / (form.aligned ? holds : 1);
    part->items = from->shape[IR_BATCH] * part->heads * part->rows * form.row_items;
    part->blocks = (unsigned)MIN(howmany(part->items, THREADS), MOST_BLOCKS);
    return form;
}

/* Neighbouring parts of one form share a launch. */
static ck_status run(stage *on, const step *work, ck_error *err)
{
    const kernel_spec spec = spec_of(work->op->kind, work->result.parts->type);
    const kernel *code = NULL;
    CK_TRY(stage_general(on, &spec, &code, err));
    abi_tokens args = {0};
    uint32_t count = 0, blocks = 0;
    for (uint32_t i = 0; i < work->result.count; i++) {
        abi_tokens_part part;
        const abi_tokens_form form = describe(work, i, &part);
        if (part.items == 0)
            continue;
        if (count && memcmp(&form, &args.form, sizeof form) != 0) {
            CK_TRY(stage_launch(on, code, blocks, &args, err));
            count = blocks = 0;
        }
        args.form = form;
        args.parts[count++] = part;
        blocks += part.blocks;
    }
    return count ? stage_launch(on, code, blocks, &args, err) : CK_OK;
}

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)chip;
    out[0] = spec_of(op->kind, types[0]);
    return 1;
}

const op_runner tokens_runner = {.general = general, .run = run, .most_parts = ABI_TOKEN_PARTS};

static void name(const kernel_spec *spec, FILE *out)
{
    if (spec->kind == SPEC_ROPE)
        fprintf(out, "rope_%s", ck_type_name((ck_type)spec->type));
    else
        fprintf(out, "append_b%zu", 8 * ck_type_size((ck_type)spec->type));
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_type(out, "element", spec->type);
    source_constant(out, "threads", spec->threads);
}

static ck_status check_dim(trial *data, const kernel_spec *spec, int64_t dim, ck_error *err)
{
    const ck_type type = (ck_type)spec->type;
    const int64_t shape[] = {2, 3, 5, dim}, tables[] = {9, dim / 3};
    const view x = trial_tensor(data, type, 4, shape, NULL),
               starts = trial_tensor(data, CK_I32, 1, shape, NULL);
    memcpy(trial_values(data, &starts), (int32_t[]){4, 1}, 2 * sizeof(int32_t));
    if (spec->kind == SPEC_APPEND) {
        const view cache = trial_tensor(data, type, 4, (int64_t[]){2, 3, 9, dim}, NULL);
        const step work = {
            &(ir_op){CK_OP_APPEND}, {{&cache, 1}, {&x, 1}, {&starts, 1}}, .result = {&cache, 1}};
        return trial_compare(data, &work, run, 0, err);
    }
    const view cosines = trial_tensor(data, CK_F32, 2, tables, NULL),
               sines = trial_tensor(data, CK_F32, 2, tables, NULL),
               turned = trial_tensor(data, type, 4, shape, NULL);
    const step work = {&(ir_op){CK_OP_ROPE},
                       {{&x, 1}, {&cosines, 1}, {&sines, 1}, {&starts, 1}},
                       .result = {&turned, 1}};
    return trial_compare(data, &work, run, 0, err);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    CK_TRY(check_dim(data, &code->spec, 48, err));
    return check_dim(data, &code->spec, 7, err);
}

static size_t rope_samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    out[0] = spec_of(CK_OP_ROPE, CK_BF16);
    out[1] = spec_of(CK_OP_ROPE, CK_F32);
    return 2;
}

static size_t append_samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    out[0] = spec_of(CK_OP_APPEND, CK_F16);
    return 1;
}

const kernel_family rope_family = {
    "rope", FAMILY_ARGUMENTS(abi_tokens), name, configure, check, rope_samples};
const kernel_family append_family = {
    "append", FAMILY_ARGUMENTS(abi_tokens), name, configure, check, append_samples};
