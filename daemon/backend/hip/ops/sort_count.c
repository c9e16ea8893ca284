/* The kernel that counts the digits of long rows. */
#include "daemon/backend/hip/ops/sort.h"
#include "proto/error.h"

#include <sys/param.h>

enum { THREADS = 1024, MOST_COPY_BITS = 5, MOST_LDS_BYTES = 128 << 10 };

kernel_spec sort_count_spec(int key_bytes, const target *chip)
{
    kernel_spec spec = order_spec(SPEC_SORT_COUNT, key_bytes, THREADS, key_bytes == 8 ? 8 : 16, 1);
    spec.lds_bytes = MOST_LDS_BYTES;
    while (spec.lds_bytes > chip->lds_bytes)
        spec.lds_bytes /= 2;
    return spec;
}

ck_status sort_count_launch(stage *on, const sort_job *job, uint64_t counts, ck_error *err)
{
    const kernel_spec spec = sort_count_spec(job->pairs.keys.bytes, on->target);
    const kernel *code = NULL;
    CK_TRY(stage_general(on, &spec, &code, err));

    abi_sort_count args = {job->format, job->pairs.keys, counts, job->length, sort_passes(job)};
    args.blocks_per_row =
        (unsigned)MIN(MAX(on->processors / job->rows, 1), howmany(job->length, order_tile(&spec)));
    /* Each copy has to be cleared and added up, so a block with few keys keeps few. */
    const int64_t words = MIN(spec.lds_bytes / 4, job->length / args.blocks_per_row / 2);
    while (args.copy_bits < MOST_COPY_BITS &&
           args.passes * ABI_DIGITS * 2 << args.copy_bits <= words)
        args.copy_bits++;
    return stage_launch(on, code, (uint32_t)job->rows * args.blocks_per_row, &args, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    order_name("sort_count", spec, out);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    return sort_check(data, code->spec.detail[ORDER_WORD_BYTES], 4, 1, SORT_ROWS_LONGEST + 9, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    out[0] = sort_count_spec(4, chip);
    out[1] = sort_count_spec(8, chip);
    return 2;
}

const kernel_family sort_count_family = {
    .header = "sort_count",
    FAMILY_ARGUMENTS(abi_sort_count),
    .name = name,
    .configure = order_configure,
    .check = check,
    .samples = samples,
};
