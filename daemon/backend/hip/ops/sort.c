/* Sort: chooses between the kernels for short rows and for long ones, and sorts segments. */
#include "daemon/backend/hip/ops/sort.h"

#include "proto/error.h"
#include "proto/ir/order.h"

void sort_list_kernels(const target *chip, int key_bytes, int value_bytes,
                       kernel_spec out[SORT_KERNELS])
{
    out[0] = sort_rows_spec(key_bytes, true, chip);
    out[1] = sort_rows_spec(key_bytes, false, chip);
    out[2] = sort_count_spec(key_bytes, chip);
    out[3] = sort_sweep_spec(key_bytes, value_bytes, chip);
}

/* For results that hold whole rows. All of the job lies in device memory: were a client to change
 * keys between two passes, places would be left as the last user of that memory had them. */
static ck_status sort_launch(stage *on, const sort_job *job, ck_error *err)
{
    return job->length <= SORT_ROWS_LONGEST ? sort_rows_launch(on, job, err)
                                            : sort_sweep_launch(on, job, err);
}

static ck_status scratch_for(stage *on, const sort_job *job, int bytes, abi_lists *out,
                             ck_error *err)
{
    return order_scratch(on, job->rows, job->length, bytes, out, err);
}

/* Sorts whole rows, finds each key's segment from its index, and then sorts by that, stably. So the
 * segments' lengths do not matter, and any offsets give a permutation. */
static ck_status sort_segments(stage *on, const sort_job *job, const view *offsets, ck_error *err)
{
    const abi_pairs *asked = &job->pairs;
    abi_search lookup = {order_format(offsets->type, (ck_key_order){0}), .rows = job->rows,
                         .length = job->length, .sorted_length = offsets->shape[0], .right = 1};
    CK_TRY(order_input(on, offsets, 0, &lookup.sorted, err));
    lookup.sorted.stride = 0;
    CK_TRY(scratch_for(on, job, lookup.sorted.bytes, &lookup.x, err));
    /* As wide as the keys' words, so that the same kernels serve. */
    CK_TRY(scratch_for(on, job, asked->keys.bytes == 8 ? 8 : 4, &lookup.places, err));

    sort_job by_key = *job;
    by_key.pairs = (abi_pairs){asked->keys, .sorted_values = lookup.x};
    if (asked->sorted_keys.address)
        CK_TRY(scratch_for(on, job, asked->keys.bytes, &by_key.pairs.sorted_keys, err));
    CK_TRY(sort_launch(on, &by_key, err));
    CK_TRY(search_launch(on, &lookup, err));

    sort_job by_segment = *job;
    by_segment.format =
        (abi_key_format){.bits = 32 - (unsigned)__builtin_clz((unsigned)offsets->shape[0])};
    if (asked->sorted_keys.address) {
        by_segment.pairs = (abi_pairs){lookup.places, by_key.pairs.sorted_keys,
                                       .sorted_values = asked->sorted_keys};
        CK_TRY(sort_launch(on, &by_segment, err));
    }
    if (!asked->sorted_values.address)
        return CK_OK;
    if (asked->values.address || asked->sorted_values.bytes != lookup.x.bytes) {
        by_key.pairs = (abi_pairs){asked->keys, asked->values};
        CK_TRY(scratch_for(on, job, asked->sorted_values.bytes, &by_key.pairs.sorted_values, err));
        CK_TRY(sort_launch(on, &by_key, err));
    }
    by_segment.pairs = (abi_pairs){lookup.places, by_key.pairs.sorted_values,
                                   .sorted_values = asked->sorted_values};
    return sort_launch(on, &by_segment, err);
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const ck_sort_attributes *with = &work->op->with.sort;
    const view *keys = operand_view(&work->operands[IR_SORT_KEYS]),
               *offsets = operand_view(&work->operands[IR_SORT_OFFSETS]);
    const bool gives_keys = with->results != CK_SORT_INDICES;
    const view *sorted_keys = gives_keys ? operand_view(&work->result) : NULL,
               *sorted_values = operand_view(&work->results[gives_keys]);

    sort_job job = {order_format(keys->type, with->order),
                    .rows = order_row_count(keys, with->axis), .length = keys->shape[with->axis],
                    .count = keys->shape[with->axis]};
    job.format.begin_bit = (unsigned)with->begin_bit;
    job.format.bits = (unsigned)(with->end_bit - with->begin_bit);
    CK_TRY(order_input(on, keys, with->axis, &job.pairs.keys, err));
    CK_TRY(order_input(on, operand_view(&work->operands[IR_SORT_VALUES]), with->axis,
                       &job.pairs.values, err));
    CK_TRY(order_output(on, sorted_keys, with->axis, &job.pairs.sorted_keys, err));
    CK_TRY(order_output(on, sorted_values, with->axis, &job.pairs.sorted_values, err));
    job.work = offsets ? NULL : work;
    CK_TRY(offsets && offsets->shape[0] ? sort_segments(on, &job, offsets, err)
                                        : sort_launch(on, &job, err));
    CK_TRY(order_deliver(on, job.pairs.sorted_keys, sorted_keys, with->axis, err));
    return order_deliver(on, job.pairs.sorted_values, sorted_values, with->axis, err);
}

ck_status sort_check(trial *data, int key_bytes, int value_bytes, int64_t rows, int64_t length,
                     ck_error *err)
{
    const ir_op op = {CK_OP_SORT, .with.sort = {.axis = 1, .end_bit = 8 * (int64_t)key_bytes}};
    view tensors[4];
    for (int i = 0; i < (value_bytes ? 4 : 2); i++)
        tensors[i] = order_trial_rows(data, i < 2 ? key_bytes : value_bytes, rows, length);
    const step work = {&op,
                       {{&tensors[0], 1}, {&tensors[2], value_bytes != 0}},
                       .results = {{&tensors[1], 1}, {&tensors[3], value_bytes != 0}}};
    return trial_compare(data, &work, run, 0, err);
}

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    const int key_bytes = (int)ck_type_size(types[IR_SORT_KEYS]),
              offset_bytes = (int)ck_type_size(types[IR_SORT_OFFSETS]);
    const int value_bytes = offset_bytes || op->with.sort.results != CK_SORT_KEYS
                                ? SORT_INDEX_BYTES
                                : (int)ck_type_size(types[IR_SORT_VALUES]);
    sort_list_kernels(chip, key_bytes, value_bytes, out);
    if (!offset_bytes)
        return SORT_KERNELS;
    out[SORT_KERNELS] = sort_sweep_spec(key_bytes, 8, chip);
    out[SORT_KERNELS + 1] = search_spec(offset_bytes);
    return SORT_KERNELS + 2;
}

const op_runner sort_runner = {
    .general = general,
    .run = run,
    .revisited = 1u << IR_SORT_KEYS | 1u << IR_SORT_VALUES | 1u << IR_SORT_OFFSETS,
    .scatters = true,
};
