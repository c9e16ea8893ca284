/* Merge. */
#include "daemon/backend/hip/ops/order.h"
#include "proto/error.h"
#include "proto/ir/order.h"

#include <sys/param.h>

/* An odd number of items keeps neighbouring threads in different banks. */
enum { THREADS = 256, ITEMS = 11 };

static kernel_spec merge_spec(int key_bytes)
{
    kernel_spec spec = order_spec(SPEC_MERGE, key_bytes, THREADS, ITEMS, 3);
    spec.lds_bytes = order_tile(&spec) * (spec.detail[ORDER_WORD_BYTES] + (int)sizeof(uint16_t)) +
                     2 * (int)sizeof(abi_size);
    return spec;
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const int64_t axis = work->op->with.merge.axis;
    const view *keys = work->result.parts, *values = operand_view(&work->results[1]);
    const kernel_spec spec = merge_spec((int)ck_type_size(keys->type));
    const kernel *code = NULL;
    CK_TRY(stage_general(on, &spec, &code, err));

    abi_merge args = {order_format(keys->type, work->op->with.merge.order),
                      .tiles_per_row = (unsigned)howmany(keys->shape[axis], order_tile(&spec))};
    for (int side = 0; side < 2; side++) {
        const view *own = work->operands[IR_MERGE_A + side].parts;
        args.lengths[side] = own->shape[axis];
        CK_TRY(order_input(on, own, axis, &args.keys[side], err));
        CK_TRY(order_input(on, operand_view(&work->operands[IR_MERGE_A_VALUES + side]), axis,
                           &args.values[side], err));
    }
    CK_TRY(order_output(on, keys, axis, &args.merged_keys, err));
    CK_TRY(order_output(on, values, axis, &args.merged_values, err));
    args.tiles = order_row_count(keys, axis) * args.tiles_per_row;
    args.blocks = (unsigned)MIN(args.tiles, ORDER_MOST_BLOCKS);
    CK_TRY(stage_launch(on, code, args.blocks, &args, err));
    CK_TRY(order_deliver(on, args.merged_keys, keys, axis, err));
    return order_deliver(on, args.merged_values, values, axis, err);
}

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)chip, (void)op;
    out[0] = merge_spec((int)ck_type_size(types[IR_MERGE_A]));
    return 1;
}

const op_runner merge_runner = {.general = general, .run = run, .revisited = ~0u};

static void name(const kernel_spec *spec, FILE *out)
{
    order_name("merge", spec, out);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    enum { A = 2500, B = 1701 };
    const int bytes = code->spec.detail[ORDER_WORD_BYTES];
    const view a = order_trial_sorted(data, bytes, 2, A), b = order_trial_sorted(data, bytes, 2, B),
               a_values = order_trial_rows(data, 4, 2, A),
               b_values = order_trial_rows(data, 4, 2, B),
               keys = order_trial_rows(data, bytes, 2, A + B),
               values = order_trial_rows(data, 4, 2, A + B);
    const step work = {&(ir_op){CK_OP_MERGE, .with.merge.axis = 1},
                       {{&a, 1}, {&b, 1}, {&a_values, 1}, {&b_values, 1}},
                       .results = {{&keys, 1}, {&values, 1}}};
    return trial_compare(data, &work, run, 0, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    out[0] = merge_spec(4);
    out[1] = merge_spec(8);
    return 2;
}

const kernel_family merge_family = {
    .header = "merge",
    FAMILY_ARGUMENTS(abi_merge),
    .name = name,
    .configure = order_configure,
    .check = check,
    .samples = samples,
};
