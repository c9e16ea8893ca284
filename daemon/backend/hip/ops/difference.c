/* Adjacent differences. */
#include "daemon/backend/hip/ops/lines.h"
#include "proto/error.h"

#include <sys/param.h>

static kernel_spec spec_for(ck_type x)
{
    const kernel_spec spec = {SPEC_DIFFERENCE, .lds_bytes = ABI_CHUNK_BYTES, .type = x,
                              .detail[LINES_RUN] = ck_type_size(x) <= 2 ? 8 : 4};
    return lines_with_block(spec, (lines_block){256, 1});
}

static size_t general(const target *path, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)path, (void)op;
    *out = spec_for(types[0]);
    return 1;
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const kernel_spec spec = spec_for(work->operands->parts->type);
    const kernel *code = NULL;
    lines_pair pair;
    CK_TRY(stage_general(on, &spec, &code, err));
    CK_TRY(lines_prepare(on, work->operands->parts, work->result.parts,
                         (lines_request){1u << work->op->with.difference.axis}, &pair, err));
    const int64_t runs = pair.extent.lines * howmany(pair.extent.length, spec.detail[LINES_RUN]);
    const abi_difference args = {pair.x, pair.result, pair.extent,
                                 (unsigned)MIN(howmany(runs, spec.threads), LINES_MOST_BLOCKS),
                                 pair.by_columns};
    CK_TRY(stage_launch(on, code, args.blocks, &args, err));
    return lines_finish(on, &pair, err);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const int64_t shape[] = {11, 203};
    const view x = trial_tensor(data, (ck_type)code->spec.type, 2, shape, NULL),
               result = trial_tensor(data, x.type, 2, shape, NULL);
    const ir_op op = {CK_OP_DIFFERENCE, .type = x.type, .with.difference.axis = 1};
    return trial_compare(data, &(step){&op, {{&x, 1}}, .result = {&result, 1}}, run, 0, err);
}

static size_t samples(const target *path, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)path;
    *out = spec_for(CK_BF16);
    return 1;
}

const kernel_family difference_family = {
    "difference", FAMILY_ARGUMENTS(abi_difference), lines_name, lines_configure, check, samples};

const op_runner difference_runner = {general, run};
