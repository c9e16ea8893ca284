/* Top-k and nth element. A kernel of their own finds the first few keys of long rows, for several
 * parts at once. The rest is left to nth.c and the sorts. */
#include "daemon/backend/hip/ops/sort.h"
#include "proto/error.h"
#include "proto/ir/order.h"

#include <sys/param.h>

enum {
    THREADS = 512, /* and so the most places that the kernel can fill */
    RESIDENT_THREADS = 1024,
    SPARE_ROOM = 16,
    SHORT_ROW = 1024 /* many rows up to this length are sorted faster */
};

static kernel_spec top_k_spec(int key_bytes, int threads)
{
    kernel_spec spec = order_spec(SPEC_TOP_K, key_bytes, threads, key_bytes == 8 ? 6 : 16,
                                  RESIDENT_THREADS / threads);
    spec.lds_bytes = threads * 2 * spec.detail[ORDER_WORD_BYTES] +
                     3 * ABI_DIGITS * (int)sizeof(uint32_t) + 2 * ABI_CHUNK_BYTES;
    return spec;
}

/* Smaller blocks are a little faster, where they have room for the candidates. */
static ck_status choose(stage *on, int key_bytes, unsigned room, const kernel **out, ck_error *err)
{
    const kernel_spec small = top_k_spec(key_bytes, THREADS / 2),
                      general = top_k_spec(key_bytes, THREADS);
    *out = room <= THREADS / 2 ? stage_specialised(on, &small) : NULL;
    return *out ? CK_OK : stage_general(on, &general, out, err);
}

static ck_status copy_stretch(stage *on, const sort_job *job, abi_lists from, abi_lists to,
                              ck_error *err)
{
    static const ck_type types[] = {[1] = CK_U8, [2] = CK_U16, [4] = CK_U32, [8] = CK_U64};
    view stretch = {from.address + (uint64_t)(job->first * from.bytes),
                    RESIDES_DEVICE,
                    types[from.bytes],
                    2,
                    {job->rows, job->count},
                    {from.stride, 1}};
    view result = stretch;
    result.address = to.address;
    result.strides[0] = to.stride;
    return stage_copy(on, &stretch, &result, err);
}

static ck_status launch_otherwise(stage *on, const sort_job *job, ck_error *err)
{
    if (job->length <= SORT_ROWS_LONGEST)
        return sort_rows_launch(on, job, err);
    if (job->count == 1)
        return nth_launch(on, job, err);
    sort_job whole = *job;
    abi_pairs *all = &whole.pairs;
    CK_TRY(order_scratch(on, job->rows, job->length, all->keys.bytes, &all->sorted_keys, err));
    CK_TRY(order_scratch(on, job->rows, job->length, all->sorted_values.bytes, &all->sorted_values,
                         err));
    CK_TRY(sort_sweep_launch(on, &whole, err));
    CK_TRY(copy_stretch(on, job, all->sorted_keys, job->pairs.sorted_keys, err));
    return copy_stretch(on, job, all->sorted_values, job->pairs.sorted_values, err);
}

static ck_status describe(stage *on, const step *part, sort_job *job, ck_error *err)
{
    const view *x = part->operands[0].parts;
    const ir_stretch stretch = ir_stretch_of(part->op, x->shape);
    const int64_t axis = stretch.axis;
    *job = (sort_job){order_format(x->type, stretch.order), .rows = order_row_count(x, axis),
                      .length = x->shape[axis], .first = stretch.first,
                      .count = part->result.parts->shape[axis]};
    CK_TRY(order_input(on, x, axis, &job->pairs.keys, err));
    CK_TRY(order_output(on, part->results[0].parts, axis, &job->pairs.sorted_keys, err));
    return order_output(on, part->results[1].parts, axis, &job->pairs.sorted_values, err);
}

static bool suits_kernel(const stage *on, const sort_job *job, uint32_t parts)
{
    return job->first + job->count <= THREADS && job->length < UINT32_MAX &&
           job->rows <= ORDER_MOST_BLOCKS / parts &&
           (job->length > SHORT_ROW || job->rows * parts <= on->processors);
}

/* Rows share the GPU in proportion to their lengths. */
static ck_status launch(stage *on, const sort_job *const *jobs, uint32_t count, ck_error *err)
{
    abi_top_k args = {jobs[0]->format, jobs[0]->pairs.keys.bytes,
                      jobs[0]->pairs.sorted_values.bytes, .arrivals = stage_counters(on)};
    for (uint32_t i = 0; i < count; i++)
        args.room = MAX(args.room, 2 * (unsigned)(jobs[i]->first + jobs[i]->count) + SPARE_ROOM);
    args.room = MIN(args.room, THREADS);
    const kernel *code = NULL;
    CK_TRY(choose(on, args.key_bytes, args.room, &code, err));
    const kernel_spec spec = code->spec;

    int64_t rows = 0, tiles = 0;
    for (uint32_t i = 0; i < count; i++) {
        rows += jobs[i]->rows;
        tiles += jobs[i]->rows * howmany(jobs[i]->length, order_tile(&spec));
    }
    const int64_t slots = (int64_t)on->processors * spec.tile.resident;
    const int64_t share = rows < slots ? howmany(tiles, slots) : tiles;
    uint32_t blocks = 0;
    for (uint32_t i = 0; i < count; i++) {
        const sort_job *job = jobs[i];
        const abi_pairs *pairs = &job->pairs;
        const int64_t blocks_per_row = howmany(job->length, share * order_tile(&spec));
        args.parts[i] =
            (abi_top_k_part){pairs->keys.address,          pairs->sorted_keys.address,
                             pairs->sorted_values.address, pairs->keys.stride,
                             pairs->sorted_keys.stride,    pairs->sorted_values.stride,
                             (unsigned)job->length,        (unsigned)job->first,
                             (unsigned)job->count,         (unsigned)(job->rows * blocks_per_row),
                             (unsigned)blocks_per_row};
        blocks += args.parts[i].blocks;
    }
    if (blocks > rows) {
        uint64_t candidates = 0;
        CK_TRY(stage_scratch(
            on, (uint64_t)blocks * args.room * 2 * (uint64_t)spec.detail[ORDER_WORD_BYTES],
            &candidates, err));
        args.candidates = candidates;
    }
    return stage_launch(on, code, blocks, &args, err);
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    sort_job jobs[ABI_TOP_K_PARTS] = {0};
    const sort_job *together[ABI_TOP_K_PARTS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < work->result.count; i++) {
        const step part = step_parts(work, i, 1);
        if (view_is_empty(part.result.parts))
            continue;
        CK_TRY(describe(on, &part, &jobs[i], err));
        if (suits_kernel(on, &jobs[i], work->result.count))
            together[count++] = &jobs[i];
        else
            CK_TRY(launch_otherwise(on, &jobs[i], err));
    }
    if (count)
        CK_TRY(launch(on, together, count, err));
    for (uint32_t i = 0; i < work->result.count; i++) {
        if (view_is_empty(&work->result.parts[i]))
            continue;
        const int64_t axis =
            ir_stretch_of(work->op, operand_part(&work->operands[0], i)->shape).axis;
        const abi_pairs *pairs = &jobs[i].pairs;
        CK_TRY(order_deliver(on, pairs->sorted_keys, &work->results[0].parts[i], axis, err));
        CK_TRY(order_deliver(on, pairs->sorted_values, &work->results[1].parts[i], axis, err));
    }
    return CK_OK;
}

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    const int key_bytes = (int)ck_type_size(types[0]);
    out[0] = top_k_spec(key_bytes, THREADS);
    out[1] = nth_spec(key_bytes);
    sort_list_kernels(chip, key_bytes, SORT_INDEX_BYTES, out + 2);
    return 2 + (op->kind == CK_OP_NTH ? SORT_ROWS_KERNELS : SORT_KERNELS);
}

const op_runner top_k_runner = {
    .general = general, .run = run, .most_parts = ABI_TOP_K_PARTS, .revisited = 1};

static void name(const kernel_spec *spec, FILE *out)
{
    order_name("top_k", spec, out);
}

ck_status top_k_check(trial *data, const ir_op *op, int key_bytes, int64_t length, int64_t count,
                      ck_error *err)
{
    const view x = order_trial_rows(data, key_bytes, 1, length),
               keys = order_trial_rows(data, key_bytes, 1, count),
               indices = order_trial_rows(data, 8, 1, count);
    const step work = {op, {{&x, 1}}, .results = {{&keys, 1}, {&indices, 1}}};
    return trial_compare(data, &work, run, 0, err);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const ir_op op = {CK_OP_TOP_K, .with.top_k = {.axis = 1, .order.descending = 1}};
    return top_k_check(data, &op, code->spec.detail[ORDER_WORD_BYTES],
                       2 * order_tile(&code->spec) + 9, 50, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    for (int i = 0; i < 4; i++)
        out[i] = top_k_spec(i / 2 ? 8 : 4, THREADS >> i % 2);
    return 4;
}

const kernel_family top_k_family = {
    .header = "top_k",
    FAMILY_ARGUMENTS(abi_top_k),
    .name = name,
    .configure = order_configure,
    .check = check,
    .samples = samples,
};
