/* Binary search. */
#include "daemon/backend/hip/ops/sort.h"
#include "proto/error.h"
#include "proto/ir/order.h"

#include <sys/param.h>

enum { THREADS = 256 };

kernel_spec search_spec(int key_bytes)
{
    kernel_spec spec = order_spec(SPEC_SEARCH, key_bytes, THREADS, 1, 4);
    spec.lds_bytes = ABI_CHUNK_BYTES;
    return spec;
}

ck_status search_launch(stage *on, abi_search *args, ck_error *err)
{
    const kernel_spec spec = search_spec(args->x.bytes);
    const kernel *code = NULL;
    CK_TRY(stage_general(on, &spec, &code, err));
    args->blocks = (unsigned)MIN(howmany(args->rows * args->length, THREADS), ORDER_MOST_BLOCKS);
    return stage_launch(on, code, args->blocks, args, err);
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const ck_search_attributes *with = &work->op->with.search;
    const view *sorted = work->operands[IR_SEARCH_SORTED].parts,
               *x = work->operands[IR_SEARCH_X].parts;
    const int64_t axis = (int64_t)x->rank - 1;
    abi_search args = {order_format(x->type, with->order), .rows = order_row_count(x, axis),
                       .length = order_length(x, axis),
                       .sorted_length = sorted->shape[sorted->rank - 1], .right = (int)with->right};
    CK_TRY(order_input(on, sorted, sorted->rank - 1, &args.sorted, err));
    if (sorted->rank == 1)
        args.sorted.stride = 0;
    CK_TRY(order_input(on, x, axis, &args.x, err));
    CK_TRY(order_output(on, work->result.parts, axis, &args.places, err));
    CK_TRY(search_launch(on, &args, err));
    return order_deliver(on, args.places, work->result.parts, axis, err);
}

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)chip, (void)op;
    out[0] = search_spec((int)ck_type_size(types[IR_SEARCH_X]));
    return 1;
}

const op_runner search_runner = {
    .general = general, .run = run, .revisited = 1u << IR_SEARCH_SORTED};

static void name(const kernel_spec *spec, FILE *out)
{
    order_name("search", spec, out);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const int bytes = code->spec.detail[ORDER_WORD_BYTES];
    const view sorted = order_trial_sorted(data, bytes, 2, 100),
               x = trial_tensor(data, sorted.type, 2, (int64_t[]){2, 300}, NULL),
               places = order_trial_rows(data, 8, 2, 300);
    const step work = {&(ir_op){CK_OP_SEARCH}, {{&sorted, 1}, {&x, 1}}, .result = {&places, 1}};
    return trial_compare(data, &work, run, 0, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    out[0] = search_spec(4);
    out[1] = search_spec(8);
    return 2;
}

const kernel_family search_family = {
    .header = "search",
    FAMILY_ARGUMENTS(abi_search),
    .name = name,
    .configure = order_configure,
    .check = check,
    .samples = samples,
};
