/* The kernels that sort short rows: a network in each wave, or a radix sort in each block. */
#include "daemon/backend/hip/ops/sort.h"
#include "proto/error.h"

#include <sys/param.h>

enum { IN_WAVES = ORDER_OWN_DETAILS };
enum { THREADS = 256, WAVE_ITEMS = 8 };

kernel_spec sort_rows_spec(int key_bytes, bool in_waves, const target *chip)
{
    kernel_spec spec = order_spec(SPEC_SORT_ROWS, key_bytes, THREADS,
                                  in_waves ? WAVE_ITEMS : SORT_ROWS_LONGEST / THREADS, 2);
    spec.detail[IN_WAVES] = in_waves;
    spec.lds_bytes = in_waves ? order_tile(&spec) / 32 * 33 * (int)sizeof(uint32_t)
                              : sort_storage_bytes(&spec, sizeof(uint32_t), chip);
    return spec;
}

ck_status sort_rows_launch(stage *on, const sort_job *job, ck_error *err)
{
    const bool in_waves = job->length <= (int64_t)on->target->wave_size * WAVE_ITEMS;
    const kernel_spec spec = sort_rows_spec(job->pairs.keys.bytes, in_waves, on->target);
    const kernel *code = NULL;
    CK_TRY(stage_general(on, &spec, &code, err));

    abi_sort_rows args = {job->format,           job->pairs,           job->rows,
                          (unsigned)job->length, (unsigned)job->first, (unsigned)job->count};
    while (1u << args.span_bits < args.length)
        args.span_bits++;
    /* Rows that share a block take one more pass. */
    args.rows_per_block = in_waves ? (unsigned)order_tile(&spec) >> args.span_bits
                          : job->rows <= on->processors ? 1
                                                        : SORT_ROWS_LONGEST / args.length;
    return stage_launch(on, code, (uint32_t)howmany(job->rows, args.rows_per_block), &args, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    order_name(spec->detail[IN_WAVES] ? "sort_waves" : "sort_blocks", spec, out);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    order_configure(spec, out);
    source_constant(out, "in_waves", spec->detail[IN_WAVES]);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    return sort_check(data, code->spec.detail[ORDER_WORD_BYTES], 4, 3,
                      code->spec.detail[IN_WAVES] ? 200 : 1500, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    for (int i = 0; i < 4; i++)
        out[i] = sort_rows_spec(i / 2 ? 8 : 4, i % 2, chip);
    return 4;
}

const kernel_family sort_rows_family = {
    .header = "sort_rows",
    FAMILY_ARGUMENTS(abi_sort_rows),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = samples,
};
