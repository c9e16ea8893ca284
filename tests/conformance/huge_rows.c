/* Maps, gather, pad and a norm on tensors that never leave the device. At the large scale they have
 * more than 2^31 elements. */
#include "tests/conformance/suite.h"

#include <inttypes.h>

enum { LENGTH = 4096, PADDING = 8, SAMPLES = 5, PERIOD = 251 };
#define ROWS (suite.scale == SCALE_LARGE ? (INT64_C(1) << 31) / LENGTH + 3 : 3)

static ck_tensor create(ck_memory memory, ck_type type, int64_t rows, int64_t length)
{
    ck_tensor made;
    suite_must(ck_tensor_create(suite.client, memory, type, length ? 2 : 1,
                                (int64_t[]){rows, length}, &made, &suite.err));
    return made;
}

static void apply(const ck_op *op, const ck_tensor *x, const ck_tensor *other,
                  const ck_tensor *result)
{
    ck_ticket ticket = 0;
    const ck_tensor *operands[] = {x, other};
    suite_ran(suite.client,
              ck_apply_submit(suite.client, op, operands, other ? 2 : x != NULL, result, 1, &ticket,
                              &suite.err),
              &ticket);
}

/* Row r of `from` must be 0 but for `peak`, at column r mod PERIOD past `offset`. */
static void inspect(const ck_tensor *from, int64_t offset, float peak)
{
    static uint16_t halves[SAMPLES * (LENGTH + PADDING)];
    static float found[CK_COUNTOF(halves)];
    const int64_t sampled[SAMPLES] = {0, ROWS / 4, ROWS / 2, ROWS - 2, ROWS - 1};
    const int64_t length = from->shape[1];
    const ck_tensor indices = create(CK_SHARED, CK_I64, SAMPLES, 0),
                    rows = create(CK_SHARED, CK_F16, SAMPLES, length);
    const ck_op gather = ck_op_of(CK_OP_GATHER);
    suite_must(ck_tensor_write(suite.client, &indices, sampled, NULL, &suite.err));
    suite_must(ck_apply(suite.client, &gather, (const ck_tensor *[]){from, &indices}, 2, &rows, 1,
                        &suite.err));
    suite_must(ck_tensor_read(suite.client, &rows, halves, NULL, &suite.err));
    suite_must(ck_convert(found, CK_F32, halves, CK_F16, CK_COUNTOF(halves), &suite.err));
    for (int64_t i = 0; i < SAMPLES * length; i++) {
        if (found[i] != (i % length == offset + sampled[i / length] % PERIOD ? peak : 0)) {
            suite_wrong("row %" PRId64 " has %g at %" PRId64, sampled[i / length], found[i],
                        i % length);
            break;
        }
    }
    suite_must(ck_buffer_free(suite.client, indices.buffer, &suite.err));
    suite_must(ck_buffer_free(suite.client, rows.buffer, &suite.err));
}

static void attempt(void *context)
{
    const ck_tensor *x = context, *padded = x + 1;
    ck_op peaks = {CK_OP_MAP, CK_F16, .with.map = {2, {ROWS, LENGTH}}};
    ck_map_attributes *map = &peaks.with.map;
    const int row = ck_map_append(map, CK_FN_INDEX, 1, 0, 0);
    const int peak = ck_map_append(map, CK_FN_MODULO, row, ck_map_integer(map, PERIOD), 0);
    ck_map_append(map, CK_FN_EQUAL, peak, ck_map_append(map, CK_FN_INDEX, 0, 0, 0), 0);
    apply(&peaks, NULL, NULL, x);
    inspect(x, 0, 1);

    apply(&(ck_op){CK_OP_PAD, .with.pad.before = {0, PADDING}}, x, NULL, padded);
    inspect(padded, PADDING, 1);

    apply(&(ck_op){CK_OP_NORM, .with.norm = {CK_NORM_RMS, 1}}, x, NULL, x);
    inspect(x, 0, 64);
}

void test_rows_huge(void)
{
    suite_begin("%" PRId64 " rows of %d", ROWS, LENGTH);
    ck_tensor tensors[] = {create(CK_DEVICE, CK_F16, ROWS, LENGTH),
                           create(CK_DEVICE, CK_F16, ROWS, LENGTH + PADDING)};
    suite_on_each_kernel(attempt, tensors);
    for (size_t i = 0; i < CK_COUNTOF(tensors); i++)
        suite_must(ck_buffer_free(suite.client, tensors[i].buffer, &suite.err));
}
