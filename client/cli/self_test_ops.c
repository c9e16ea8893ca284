/* The self-test of every op but GEMM and copy: each runs on the device and on a private daemon's
 * cpu backend, with the same operands. */
#include "client/check/random.h"
#include "client/cli/doctor.h"
#include "client/cli/own_daemon.h"
#include "proto/clock.h"
#include "proto/ir/rules.h"

#include <math.h>
#include <stdlib.h>

#define OPERANDS 3
#define MOST_ELEMENTS 65536 /* of any tensor below */
#define TOLERANCE 0.01      /* for floats, of 1 plus the value; they are f16 at least */
#define TIMED_RUNS 3

/* Whole numbers from 0 up to `limit`, at random or rising; with no limit, from -2 to 2. */
typedef struct test_operand {
    ck_type type;
    int64_t shape[4]; /* up to the first 0 */
    int64_t limit;
    bool rises;
} test_operand;

typedef struct test_op {
    ir_kind kind;
    test_operand operands[OPERANDS];
    void (*adjust)(ck_attributes *with);
} test_op;

static void to_two_rows(ck_attributes *with)
{
    with->reshape = (ck_reshape_attributes){2, {2, 2010}};
}

static void transpose(ck_attributes *with)
{
    with->permute = (ck_permute_attributes){{1, 0}};
}

static void every_third(ck_attributes *with)
{
    with->slice = (ck_slice_attributes){.axis = 1, .start = 2, .length = 20, .step = 3};
}

static void gelu_of_sum(ck_attributes *with)
{
    ck_map_attributes *map = &with->map;
    const int a = ck_map_operand(map, 0), b = ck_map_operand(map, 1);
    ck_map_append(map, CK_FN_GELU, ck_map_append(map, CK_FN_ADD, a, b, 0), 0, 0);
}

static void reflect(ck_attributes *with)
{
    with->pad = (ck_pad_attributes){{1, 2}, {3, 4}, CK_PAD_REFLECT};
}

static void three_by_three(ck_attributes *with)
{
    with->pool.window[0] = with->pool.window[1] = 3;
}

static void stretch(ck_attributes *with)
{
    with->resize = (ck_resize_attributes){{20, 31}, CK_RESIZE_LINEAR};
}

static void ten_bins(ck_attributes *with)
{
    with->histogram = (ck_histogram_attributes){10, 0, 100};
}

static void top_ten(ck_attributes *with)
{
    with->top_k.k = 10;
}

static void median(ck_attributes *with)
{
    with->nth.n = 10000;
}

#define MATRIX                                                                                     \
    {                                                                                              \
        CK_F16,                                                                                    \
        {                                                                                          \
            60, 67                                                                                 \
        }                                                                                          \
    }
#define IMAGES                                                                                     \
    {                                                                                              \
        CK_F16,                                                                                    \
        {                                                                                          \
            2, 16, 14, 14                                                                          \
        }                                                                                          \
    }
#define HEADS                                                                                      \
    {                                                                                              \
        CK_F16,                                                                                    \
        {                                                                                          \
            2, 2, 70, 64                                                                           \
        }                                                                                          \
    }
#define KEYS(...)                                                                                  \
    {                                                                                              \
        CK_I32, {20001}, __VA_ARGS__                                                               \
    }

static const test_op tests[] = {
    {IR_EINSUM, {MATRIX, MATRIX}},
    {CK_OP_RESHAPE, {MATRIX}, to_two_rows},
    {CK_OP_PERMUTE, {MATRIX}, transpose},
    {CK_OP_SLICE, {MATRIX}, every_third},
    {CK_OP_EXPAND, {{CK_F16, {2010}}}, to_two_rows},
    {CK_OP_CONCAT, {MATRIX, MATRIX}},
    {CK_OP_MAP, {MATRIX, {CK_F32, {67}}}, gelu_of_sum},
    {CK_OP_SOFTMAX, {{CK_F16, {600, 7}}}},
    {CK_OP_NORM, {MATRIX, {CK_F16, {67}}, {CK_F16, {67}}}},
    {CK_OP_GATHER, {MATRIX, {CK_I64, {100}, 60}}},
    {CK_OP_PAD, {MATRIX}, reflect},
    {CK_OP_CONV, {IMAGES, {CK_F16, {32, 16, 3, 3}}, {CK_F16, {32}}}},
    {CK_OP_POOL, {IMAGES}, three_by_three},
    {CK_OP_RESIZE, {IMAGES}, stretch},
    {CK_OP_ATTENTION, {HEADS, HEADS, HEADS}},
    {CK_OP_ROPE, {HEADS, {CK_F32, {70, 32}}, {CK_F32, {70, 32}}}},
    {CK_OP_APPEND, {HEADS, {CK_F16, {2, 2, 5, 64}}, {CK_I32, {2}, 65}}},
    {CK_OP_REDUCE, {KEYS(100)}},
    {CK_OP_SEGMENTED_REDUCE, {KEYS(100), {CK_I32, {50}, 20001, true}}},
    {CK_OP_REDUCE_BY_KEY, {KEYS(100), KEYS(2)}},
    {CK_OP_SCAN, {KEYS(100)}},
    {CK_OP_SELECT, {KEYS(100), {CK_BOOL, {20001}, 2}}},
    {CK_OP_UNIQUE, {KEYS(3)}},
    {CK_OP_HISTOGRAM, {KEYS(100)}, ten_bins},
    {CK_OP_DIFFERENCE, {KEYS(100)}},
    {CK_OP_SORT, {KEYS(1 << 30), KEYS(100)}},
    {CK_OP_MERGE, {KEYS(5000, true), KEYS(7000, true)}},
    {CK_OP_TOP_K, {KEYS(1 << 30)}, top_ten},
    {CK_OP_NTH, {KEYS(1 << 30)}, median},
    {CK_OP_SEARCH, {KEYS(5000, true), KEYS(6000)}},
};

_Static_assert(CK_COUNTOF(tests) == IR_KINDS - IR_EINSUM, "every kind of op needs a row");

/* One daemon's side of a test. */
typedef struct side {
    ck_client *client;
    ck_tensor operands[OPERANDS], results[CK_MAX_RESULTS];
    size_t operand_count, result_count;
    char raw[MOST_ELEMENTS * sizeof(double)];
    double values[MOST_ELEMENTS];
} side;

static size_t elements_of(const ck_tensor *tensor)
{
    return tensor_elements(tensor->rank, tensor->shape);
}

static ck_status add_operand(side *self, const test_operand *wanted, ck_error *err)
{
    uint32_t rank = 0;
    while (rank < CK_COUNTOF(wanted->shape) && wanted->shape[rank])
        rank++;
    const uint64_t seed = self->operand_count;
    ck_tensor *made = &self->operands[self->operand_count++];
    CK_TRY(ck_tensor_create(self->client, CK_DEVICE, wanted->type, rank, wanted->shape, made, err));
    const size_t count = elements_of(made);
    const uint64_t limit = (uint64_t)wanted->limit;
    for (size_t i = 0; i < count; i++) {
        const uint64_t whole =
            wanted->rises ? i * limit / count : random_at(seed, i) % (limit ? limit : 5);
        self->values[i] = (double)whole - (limit ? 0 : 2);
    }
    CK_TRY(ck_convert(self->raw, wanted->type, self->values, CK_F64, count, err));
    return ck_tensor_write(self->client, made, self->raw, NULL, err);
}

static ck_status apply(side *self, const test_op *test, ck_error *err)
{
    const ck_tensor *operands[] = {self->operands, self->operands + 1, self->operands + 2};
    ck_op op = ck_op_of((ck_op_kind)test->kind);
    if (test->adjust)
        test->adjust(&op.with);
    if (!self->results->buffer) {
        ck_tensor wanted[CK_MAX_RESULTS];
        if (test->kind == IR_EINSUM) {
            wanted[0] = ck_tensor_view(0, 0, CK_F16, 2, (int64_t[]){67, 67});
            self->result_count = 1;
        } else {
            CK_TRY(ck_op_results(&op, operands, self->operand_count, wanted, &self->result_count,
                                 err));
        }
        for (size_t i = 0; i < self->result_count; i++)
            CK_TRY(ck_tensor_create(self->client, CK_DEVICE, wanted[i].type, wanted[i].rank,
                                    wanted[i].shape, &self->results[i], err));
    }
    if (test->kind != IR_EINSUM)
        return ck_apply(self->client, &op, operands, self->operand_count, self->results,
                        self->result_count, err);
    const ck_einsum_desc product =
        ck_einsum_of("ki,kj->ij", operands[0], operands[1], self->results);
    return ck_einsum(self->client, &product, err);
}

static ck_status start(side *self, const test_op *test, ck_error *err)
{
    for (size_t i = 0; i < OPERANDS && test->operands[i].type; i++)
        CK_TRY(add_operand(self, &test->operands[i], err));
    return apply(self, test, err);
}

static void clear(side *self)
{
    for (size_t i = 0; i < OPERANDS + CK_MAX_RESULTS; i++) {
        ck_tensor *each = i < OPERANDS ? &self->operands[i] : &self->results[i - OPERANDS];
        if (each->buffer)
            (void)ck_buffer_free(self->client, each->buffer, NULL);
        each->buffer = 0;
    }
    self->operand_count = self->result_count = 0;
}

/* An append's result is its first operand. */
static const ck_tensor *result_of(const side *self, size_t index)
{
    return self->result_count ? &self->results[index] : self->operands;
}

static ck_status fetch(side *self, size_t index, ck_error *err)
{
    const ck_tensor *result = result_of(self, index);
    CK_TRY(ck_tensor_read(self->client, result, self->raw, NULL, err));
    return ck_convert(self->values, CK_F64, self->raw, result->type, elements_of(result), err);
}

static ck_status compare(side *ours, side *oracle, size_t *checked, ck_error *err)
{
    for (size_t index = 0; index == 0 || index < ours->result_count; index++) {
        CK_TRY(fetch(ours, index, err));
        CK_TRY(fetch(oracle, index, err));
        const ck_tensor *result = result_of(ours, index);
        const double tolerance = result->type == CK_F16 || result->type == CK_F32 ? TOLERANCE : 0;
        for (size_t i = 0; i < elements_of(result); i++, ++*checked) {
            const double got = ours->values[i], due = oracle->values[i];
            if (!(fabs(got - due) <= tolerance * (1 + fabs(due))))
                return ck_fail(err, CK_ERR_DEVICE, "element %zu of result %zu is %g, not %g", i,
                               index, got, due);
        }
    }
    return CK_OK;
}

static ck_status examine(side *ours, side *oracle, const test_op *test, size_t *checked, double *ms,
                         ck_error *err)
{
    CK_TRY(start(oracle, test, err));
    CK_TRY(start(ours, test, err));
    CK_TRY(compare(ours, oracle, checked, err));
    const uint64_t start_ns = clock_ns();
    for (int run = 0; run < TIMED_RUNS; run++)
        CK_TRY(apply(ours, test, err));
    *ms = (double)(clock_ns() - start_ns) / TIMED_RUNS / 1e6;
    return compare(ours, oracle, checked, err);
}

static ck_status test_one(doctor_report *report, side *ours, side *oracle, const test_op *test)
{
    const char *name = ir_rules_of(test->kind)->name;
    size_t checked = 0;
    double ms = 0;
    ck_error err;
    const ck_status status = examine(ours, oracle, test, &checked, &ms, &err);
    json_array_append_new(report->tests,
                          json_pack("{s:s, s:f, s:{s:b, s:I}}", "op", name, "ms", ms, "verify",
                                    "passed", status == CK_OK, "checked", (json_int_t)checked));
    if (status == CK_OK)
        doctor_note(report, DOCTOR_OK, "self-test", NULL, "%-44s %9.4f ms", name, ms);
    else
        doctor_note(report, DOCTOR_ERROR, "self-test",
                    status == CK_ERR_DEVICE ? DOCTOR_DISTRUST : NULL, "%s: %s", name, err.message);
    clear(ours);
    clear(oracle);
    return status;
}

void doctor_self_test_ops(doctor_report *report, ck_client *client)
{
    static side ours, oracle;
    own_daemon reference = {0};
    ck_error err;
    ours.client = client;
    oracle.client = NULL;
    if (own_daemon_start(&reference, &oracle.client, &err) != CK_OK)
        doctor_note(report, DOCTOR_ERROR, "self-test", NULL, "the other ops have no reference: %s",
                    err.message);
    for (size_t i = 0; oracle.client && i < CK_COUNTOF(tests); i++)
        if (test_one(report, &ours, &oracle, &tests[i]) == CK_ERR_DISCONNECTED)
            break;
    ck_disconnect(oracle.client);
    own_daemon_stop(&reference);
}
