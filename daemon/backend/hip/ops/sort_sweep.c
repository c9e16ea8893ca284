/* The passes of a radix sort over long rows. The general kernel takes any length.
 * Specialised ones have larger tiles, and count in 32 bits. */
#include "daemon/backend/hip/ops/sort.h"
#include "proto/error.h"

#include <sys/param.h>

enum { VALUE_BYTES = ORDER_OWN_DETAILS, INDEX_BYTES };
enum { LONGEST_NARROW_ROW = 1 << 30, SHAPES = 3 };

typedef struct sweep_shape {
    int threads, items, resident;
} sweep_shape;

static kernel_spec spec_of(const target *chip, sweep_shape shape, int key_bytes, int value_bytes,
                           int index_bytes)
{
    kernel_spec spec =
        order_spec(SPEC_SORT_SWEEP, key_bytes, shape.threads, shape.items, shape.resident);
    spec.detail[VALUE_BYTES] = value_bytes;
    spec.detail[INDEX_BYTES] = index_bytes;
    spec.lds_bytes = sort_storage_bytes(&spec, value_bytes, chip) +
                     (ABI_DIGITS + shape.threads / chip->wave_size + 1) * index_bytes;
    return spec;
}

kernel_spec sort_sweep_spec(int key_bytes, int value_bytes, const target *chip)
{
    return spec_of(chip, (sweep_shape){256, 8, 2}, key_bytes, roundup(value_bytes, 4), 8);
}

/* The general kernel, and then those that the LDS has room for, from the longest tile down. A
 * longer one has longer runs of one digit, which are cheaper to store. */
static size_t list_candidates(const target *chip, int key_bytes, int value_bytes,
                              kernel_spec out[1 + SHAPES])
{
    /* For keys of 32 and 64 bits, with values of 0, 32 and 64. */
    static const sweep_shape shapes[2][3][SHAPES] = {
        {{{256, 48, 3}, {256, 32, 3}, {256, 20, 2}},
         {{256, 48, 2}, {256, 28, 2}, {256, 12, 2}},
         {{256, 32, 2}, {256, 20, 2}, {256, 12, 1}}},
        {{{256, 40, 2}, {256, 24, 2}, {256, 12, 2}},
         {{256, 32, 2}, {256, 20, 2}, {256, 12, 1}},
         {{256, 24, 2}, {256, 16, 2}, {256, 10, 1}}},
    };
    size_t count = 0;
    out[count++] = sort_sweep_spec(key_bytes, value_bytes, chip);
    for (int i = 0; i < SHAPES; i++) {
        const sweep_shape shape = shapes[key_bytes == 8][value_bytes / 4][i];
        out[count] = spec_of(chip, shape, key_bytes, value_bytes, 4);
        count += out[count].lds_bytes * (i + 1 < SHAPES ? shape.resident : 1) <= chip->lds_bytes;
    }
    return count;
}

/* The size of a value between two passes. */
static int carried_bytes(const sort_job *job)
{
    const abi_pairs *pairs = &job->pairs;
    return !pairs->sorted_values.address ? 0
           : pairs->values.address       ? pairs->values.bytes
           : job->length <= UINT32_MAX   ? SORT_INDEX_BYTES
                                         : 8;
}

static ck_status choose(stage *on, const sort_job *job, const kernel **out, ck_error *err)
{
    kernel_spec specs[1 + SHAPES];
    const size_t count =
        list_candidates(on->target, job->pairs.keys.bytes, roundup(carried_bytes(job), 4), specs);
    if (job->length > LONGEST_NARROW_ROW)
        return stage_general(on, specs, out, err);
    CK_TRY(job->work ? stage_tuned(on, job->work, specs, count, out, err)
                     : stage_general(on, specs, out, err));
    if ((*out)->spec.detail[INDEX_BYTES] == 4)
        return CK_OK;

    /* Until the tuner knows better: the longest tile of which every processor gets one. */
    size_t best = 1;
    while (best < count && job->length / order_tile(&specs[best]) * job->rows < on->processors)
        best++;
    const kernel *large = best < count ? stage_specialised(on, &specs[best]) : NULL;
    *out = large ? large : *out;
    return CK_OK;
}

/* Passes write to two places by turns, and the last to the result, which can be one of the two. */
static ck_status find_homes(stage *on, const sort_job *job, abi_lists result, int bytes,
                            abi_lists homes[2], ck_error *err)
{
    homes[0] = homes[1] = (abi_lists){0};
    if (bytes == 0)
        return CK_OK;
    if (sort_passes(job) > 1)
        CK_TRY(order_scratch(on, job->rows, job->length, bytes, &homes[1], err));
    if (result.address)
        homes[0] = (abi_lists){result.address, result.stride * (result.bytes / bytes), bytes};
    else if (sort_passes(job) > 2)
        CK_TRY(order_scratch(on, job->rows, job->length, bytes, &homes[0], err));
    return CK_OK;
}

/* One stretch of zeros holds the tickets, the counts and the tiles' progress. */
static ck_status clear_books(stage *on, const sort_job *job, const kernel_spec *spec,
                             abi_sort_sweep *args, ck_error *err)
{
    const uint64_t rows = (uint64_t)job->rows, ticket_bytes = 256,
                   count_bytes = rows * args->passes * ABI_DIGITS * sizeof(uint64_t),
                   tile_bytes = ABI_DIGITS * (uint64_t)spec->detail[INDEX_BYTES],
                   bytes = ticket_bytes + count_bytes +
                           (ABI_LOOK_BACK + rows * args->tiles_per_row) * tile_bytes;
    uint64_t address = 0;
    CK_TRY(stage_scratch(on, bytes, &address, err));
    args->ticket = address;
    args->counts = address + ticket_bytes;
    args->progress = args->counts + count_bytes + ABI_LOOK_BACK * tile_bytes;
    return stage_zero(on, address, bytes, err);
}

ck_status sort_sweep_launch(stage *on, const sort_job *job, ck_error *err)
{
    const kernel *code = NULL;
    CK_TRY(choose(on, job, &code, err));
    const abi_pairs *asked = &job->pairs;
    abi_lists keys[2], values[2];
    CK_TRY(find_homes(on, job, asked->sorted_keys, asked->keys.bytes, keys, err));
    CK_TRY(find_homes(on, job, asked->sorted_values, carried_bytes(job), values, err));

    abi_sort_sweep args = {job->format, *asked, .length = job->length, .passes = sort_passes(job),
                           .tiles_per_row =
                               (unsigned)howmany(job->length, order_tile(&code->spec))};
    CK_TRY(clear_books(on, job, &code->spec, &args, err));
    CK_TRY(sort_count_launch(on, job, args.counts, err));
    for (; args.pass < args.passes; args.pass++, args.ticket += sizeof(uint32_t)) {
        const unsigned left = args.passes - 1 - args.pass;
        args.pairs.sorted_keys = left ? keys[left % 2] : asked->sorted_keys;
        args.pairs.sorted_values = left ? values[left % 2] : asked->sorted_values;
        CK_TRY(stage_launch(on, code, (uint32_t)job->rows * args.tiles_per_row, &args, err));
        args.pairs.keys = args.pairs.sorted_keys;
        args.pairs.values = args.pairs.sorted_values;
    }
    return CK_OK;
}

static void name(const kernel_spec *spec, FILE *out)
{
    order_name(spec->detail[INDEX_BYTES] == 8 ? "sort_sweep_general" : "sort_sweep", spec, out);
    if (spec->detail[VALUE_BYTES])
        fprintf(out, "_v%d", spec->detail[VALUE_BYTES] * 8);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    order_configure(spec, out);
    if (spec->detail[VALUE_BYTES])
        fprintf(out, "    using value = arch::u%d;\n", spec->detail[VALUE_BYTES] * 8);
    else
        fputs("    using value = prim::no_value;\n", out);
    fprintf(out, "    using index = arch::u%d;\n", spec->detail[INDEX_BYTES] * 8);
    /* Small tiles start close together, so they have far to look. For large ones, reading ahead
     * costs more than it saves. */
    source_constant(out, "window",
                    order_tile(spec) <= 4096    ? ABI_LOOK_BACK
                    : spec->detail[VALUE_BYTES] ? 1
                                                : 2);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    return sort_check(data, code->spec.detail[ORDER_WORD_BYTES], code->spec.detail[VALUE_BYTES], 1,
                      2 * order_tile(&code->spec) + 77, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    size_t count = 0;
    for (int key_bytes = 4; key_bytes <= 8; key_bytes += 4) {
        for (int value_bytes = 0; value_bytes <= 8; value_bytes += 4) {
            kernel_spec specs[1 + SHAPES];
            const size_t listed = list_candidates(chip, key_bytes, value_bytes, specs);
            out[count++] = specs[0];
            if (listed > 1) /* the one with the fewest registers to spare */
                out[count++] = specs[1];
        }
    }
    return count;
}

const kernel_family sort_sweep_family = {
    .header = "sort_sweep",
    FAMILY_ARGUMENTS(abi_sort_sweep),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = samples,
};
