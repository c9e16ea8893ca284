#include "client/cli/trial.h"

#include "proto/clock.h"
#include "proto/ir/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define MOST_COPIES 4096
#define MOST_CONSTANT_COPIES 256 /* each is a program of its own */
#define MOST_REPEATS 20000
#define VERIFIED_PRODUCTS (INT64_C(1) << 26) /* a larger GEMM is sampled */
#define LEAST_SAMPLES 1024
#define COMPILE_PATIENCE_NS UINT64_C(120000000000)

enum { A, B, BIAS, D, OPERANDS };

typedef struct operand {
    ck_tensor tensor; /* the first copy; of rank 0 if absent */
    trial_memory memory;
    uint64_t bytes, pitch, copies;
    char *host; /* what the buffer holds */
} operand;

struct trial {
    ck_client *client;
    trial_spec spec;
    operand operands[OPERANDS];
    uint64_t copies;
};

static ck_status lay_out(trial *self, int which, uint32_t rank, int64_t rows, int64_t columns,
                         bool by_columns, ck_error *err)
{
    static const char *const names[] = {"a", "b", "bias", "d"};
    operand *each = &self->operands[which];
    const int64_t shape[] = {by_columns ? columns : rows, by_columns ? rows : columns};
    CK_TRY(tensor_dense_bytes(self->spec.type, rank, shape, names[which], &each->bytes, err));
    each->tensor = ck_tensor_view(0, 0, self->spec.type, rank, shape);
    if (by_columns)
        each->tensor = ck_tensor_transposed(&each->tensor);
    each->pitch = roundup(MAX(each->bytes, 1), 256);
    each->memory = which == B || which == BIAS ? self->spec.b_memory : self->spec.memory;
    return CK_OK;
}

static uint64_t count_copies(const trial *self)
{
    uint64_t resident = 0, most = MOST_COPIES;
    for (const operand *each = self->operands; each < self->operands + OPERANDS; each++) {
        if (each->memory != TRIAL_SHARED)
            resident += each->pitch;
        if (each->memory == TRIAL_CONSTANT)
            most = MOST_CONSTANT_COPIES;
    }
    return resident ? MAX(MIN(howmany(self->spec.rotate_bytes, resident), most), 1) : 1;
}

static ck_status upload(trial *self, operand *each, uint64_t seed, ck_error *err)
{
    each->copies = each->memory == TRIAL_SHARED ? 1 : self->copies;
    const uint64_t total = each->copies * each->pitch;
    ck_buffer *buffer = &each->tensor.buffer;
    /* First, so that the daemon refuses an absurd size before this process fills it. */
    if (each->memory != TRIAL_CONSTANT)
        CK_TRY(ck_buffer_create(self->client, each->memory == TRIAL_SHARED ? CK_SHARED : CK_DEVICE,
                                total, buffer, err));
    if (!(each->host = calloc(1, total)))
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %" PRIu64 " bytes of data", total);
    if (each == &self->operands[D])
        return CK_OK;

    check_fill(each->host, self->spec.type, each->bytes / ck_type_size(self->spec.type), seed);
    for (uint64_t copy = 1; copy < each->copies; copy++)
        memcpy(each->host + copy * each->pitch, each->host, each->bytes);
    if (each->memory == TRIAL_CONSTANT)
        return ck_buffer_create_constant(self->client, each->host, total, buffer, err);
    return ck_buffer_write(self->client, *buffer, 0, each->host, total, err);
}

ck_status trial_create(ck_client *client, const trial_spec *spec, trial **out, ck_error *err)
{
    trial *self = *out = calloc(1, sizeof *self);
    if (!self)
        return ck_fail(err, CK_ERR_NO_MEMORY, "out of memory");
    self->client = client;
    self->spec = *spec;
    CK_TRY(lay_out(self, A, 2, spec->m, spec->k, spec->a_by_columns, err));
    CK_TRY(lay_out(self, D, 2, spec->m, spec->copy ? spec->k : spec->n, false, err));
    if (!spec->copy)
        CK_TRY(lay_out(self, B, 2, spec->k, spec->n, spec->b_by_columns, err));
    if (spec->bias)
        CK_TRY(lay_out(self, BIAS, 1, spec->n, 1, false, err));

    self->copies = count_copies(self);
    for (int which = OPERANDS; which-- > 0;)
        if (self->operands[which].tensor.rank)
            CK_TRY(upload(self, &self->operands[which], (uint64_t)which, err));
    return CK_OK;
}

void trial_free(trial *self)
{
    for (int which = 0; self && which < OPERANDS; which++) {
        if (self->operands[which].tensor.buffer)
            ck_buffer_free(self->client, self->operands[which].tensor.buffer, NULL);
        free(self->operands[which].host);
    }
    free(self);
}

static ck_tensor view_for_run(const trial *self, int which, int64_t run)
{
    const operand *each = &self->operands[which];
    ck_tensor view = each->tensor;
    if (each->copies)
        view.offset = (uint64_t)run % each->copies * each->pitch;
    return view;
}

static ck_status submit(trial *self, int64_t run, ck_ticket *ticket, ck_error *err)
{
    const ck_tensor a = view_for_run(self, A, run), b = view_for_run(self, B, run);
    const ck_tensor bias = view_for_run(self, BIAS, run), d = view_for_run(self, D, run);
    if (self->spec.copy)
        return ck_copy_submit(self->client, &a, &d, ticket, err);
    ck_gemm_desc gemm = ck_gemm_of(&a, &b, &d);
    gemm.bias = self->spec.bias ? &bias : NULL;
    gemm.activation = self->spec.activation;
    return ck_gemm_submit(self->client, &gemm, ticket, err);
}

static ck_status time_runs(trial *self, int64_t count, double *seconds_each, ck_error *err)
{
    enum { AHEAD = 200 };
    ck_ticket tickets[AHEAD] = {0};
    const uint64_t start = clock_ns();
    for (int64_t run = 0; run < count + AHEAD; run++) {
        if (run >= AHEAD)
            CK_TRY(ck_wait(self->client, tickets[run % AHEAD], CK_FOREVER, err));
        if (run < count)
            CK_TRY(submit(self, run, &tickets[run % AHEAD], err));
    }
    *seconds_each = (double)(clock_ns() - start) * 1e-9 / (double)count;
    return CK_OK;
}

static ck_status ask_daemon(const trial *self, trial_result *out, ck_error *err)
{
    ck_info *info;
    CK_TRY(ck_info_get(self->client, &info, err));
    snprintf(out->device, sizeof out->device, "%s", info->devices[info->device]->name);
    snprintf(out->kernel, sizeof out->kernel, "%s", info->last_kernel);
    out->compiling = info->devices[info->device]->compiling > 0;
    ck_info_free(info);
    return CK_OK;
}

ck_status trial_warm_up(trial *self, double seconds, int64_t *repeats, ck_error *err)
{
    const uint64_t give_up = clock_ns() + COMPILE_PATIENCE_NS;
    double each = 0;
    /* A kernel's arrival can start another's compilation, so it takes two quiet rounds. */
    for (int quiet = 0; quiet < 2 && clock_ns() < give_up;) {
        trial_result state;
        CK_TRY(time_runs(self, (int64_t)MAX(self->copies, 2), &each, err));
        CK_TRY(ask_daemon(self, &state, err));
        for (quiet++; state.compiling && clock_ns() < give_up; quiet = 0) {
            usleep(10000);
            CK_TRY(ask_daemon(self, &state, err));
        }
    }
    *repeats = (int64_t)fmax(3, fmin(seconds / each, MOST_REPEATS));
    return CK_OK;
}

static void verify_copy(const trial *self, trial_result *out)
{
    const operand *a = &self->operands[A], *d = &self->operands[D];
    const int64_t size = (int64_t)ck_type_size(self->spec.type), *strides = a->tensor.strides;
    for (int64_t row = 0; row < self->spec.m; row++)
        for (int64_t column = 0; column < self->spec.k; column++, out->report.checked++)
            out->report.wrong +=
                memcmp(a->host + (row * strides[0] + column * strides[1]) * size,
                       d->host + (row * self->spec.k + column) * size, (size_t)size) != 0;
    if (out->report.wrong)
        error_set(&out->fault, CK_ERR_DEVICE,
                  "%" PRIu64 " of %" PRIu64 " copied elements are wrong", out->report.wrong,
                  out->report.checked);
}

static check_matrix matrix_of(const trial *self, int which)
{
    const operand *each = &self->operands[which];
    return check_matrix_of(each->tensor.rank ? &each->tensor : NULL, each->host);
}

static void verify_gemm(const trial *self, trial_result *out)
{
    const trial_spec *spec = &self->spec;
    const check_gemm gemm = {
        .m = spec->m,
        .n = spec->n,
        .k = spec->k,
        .a = matrix_of(self, A),
        .b = matrix_of(self, B),
        .bias = matrix_of(self, BIAS),
        .d = matrix_of(self, D),
        .alpha = 1,
        .activation = spec->activation,
        .samples = (uint64_t)MAX(VERIFIED_PRODUCTS / MAX(spec->k, 1), LEAST_SAMPLES),
    };
    check_gemm_result(&gemm, &out->report, &out->fault);
}

ck_status trial_measure(trial *self, int64_t repeats, trial_result *out, ck_error *err)
{
    const trial_spec *spec = &self->spec;
    const operand *d = &self->operands[D];
    const ck_tensor last = view_for_run(self, D, repeats - 1);
    *out = (trial_result){.repeats = repeats};
    if (spec->verify) {
        memset(d->host, 0xff, d->bytes); /* NaN in every floating-point type */
        CK_TRY(ck_buffer_write(self->client, last.buffer, last.offset, d->host, d->bytes, err));
    }

    double seconds;
    CK_TRY(time_runs(self, repeats, &seconds, err));
    CK_TRY(ask_daemon(self, out, err));
    out->ms = seconds * 1e3;
    if (!spec->copy)
        out->tflops = 2 * (double)spec->m * (double)spec->n * (double)spec->k / seconds * 1e-12;
    for (int which = 0; which < OPERANDS; which++)
        out->gbps += (double)self->operands[which].bytes / seconds * 1e-9;

    if (spec->verify) {
        CK_TRY(ck_buffer_read(self->client, last.buffer, last.offset, d->host, d->bytes, err));
        (spec->copy ? verify_copy : verify_gemm)(self, out);
    }
    return CK_OK;
}

json_t *trial_json(const trial_spec *spec, const trial_result *result)
{
    json_t *out = json_pack(
        "{s:s, s:I, s:I, s:I, s:s, s:o, s:o, s:I, s:f, s:f, s:f}", "op",
        spec->copy ? "copy" : "gemm", "m", (json_int_t)spec->m, "n", (json_int_t)spec->n, "k",
        (json_int_t)spec->k, "type", ck_type_name(spec->type), "device", cli_string(result->device),
        "kernel", cli_string(result->kernel), "repeats", (json_int_t)result->repeats, "ms",
        result->ms, "tflops", result->tflops, "gbps", result->gbps);
    if (spec->verify)
        json_object_set_new(out, "verify",
                            json_pack("{s:b, s:I, s:I, s:s}", "passed", !result->report.wrong,
                                      "checked", (json_int_t)result->report.checked, "wrong",
                                      (json_int_t)result->report.wrong, "message",
                                      result->fault.message));
    return out;
}
