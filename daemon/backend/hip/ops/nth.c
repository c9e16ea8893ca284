/* The kernel that finds one place of a long row's order, with a read for each byte of a key. */
#include "daemon/backend/hip/ops/sort.h"
#include "proto/error.h"

#include <sys/param.h>

enum { THREADS = ABI_DIGITS, RESIDENT = 3 };

kernel_spec nth_spec(int key_bytes)
{
    kernel_spec spec = order_spec(SPEC_NTH, key_bytes, THREADS, key_bytes == 8 ? 8 : 16, RESIDENT);
    spec.lds_bytes = 2 * ABI_DIGITS * (int)sizeof(uint32_t);
    return spec;
}

ck_status nth_launch(stage *on, const sort_job *job, ck_error *err)
{
    const kernel_spec spec = nth_spec(job->pairs.keys.bytes);
    const kernel *code = NULL;
    CK_TRY(stage_general(on, &spec, &code, err));

    const int64_t shares = MAX((int64_t)on->processors * RESIDENT / job->rows, 1);
    abi_nth args = {job->format,
                    job->pairs,
                    job->length,
                    job->first,
                    .span = roundup(howmany(job->length, shares), order_tile(&spec)),
                    .arrivals = stage_counters(on),
                    .shift = job->format.bits};
    args.blocks_per_row = (unsigned)howmany(args.length, args.span);
    const uint64_t rows = (uint64_t)job->rows, blocks = rows * args.blocks_per_row;
    uint64_t address = 0;
    CK_TRY(stage_scratch(on, rows * sizeof(abi_nth_sought) + blocks * ABI_DIGITS * sizeof(uint32_t),
                         &address, err));
    args.sought = address;
    args.counts = address + rows * sizeof(abi_nth_sought);
    while (args.shift) {
        args.shift -= ABI_DIGIT_BITS;
        CK_TRY(stage_launch(on, code, (uint32_t)blocks, &args, err));
    }
    return CK_OK;
}

static void name(const kernel_spec *spec, FILE *out)
{
    order_name("nth", spec, out);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const ir_op op = {CK_OP_NTH, .with.nth = {.axis = 1, .n = 5000}};
    return top_k_check(data, &op, code->spec.detail[ORDER_WORD_BYTES], 9000, 1, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    out[0] = nth_spec(4);
    out[1] = nth_spec(8);
    return 2;
}

const kernel_family nth_family = {
    .header = "nth",
    FAMILY_ARGUMENTS(abi_nth),
    .name = name,
    .configure = order_configure,
    .check = check,
    .samples = samples,
};
