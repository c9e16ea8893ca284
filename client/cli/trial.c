#include "client/cli/trial.h"

#include "client/cli/verify.h"
#include "proto/clock.h"
#include "proto/ir/tensor.h"
#include "proto/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define MOST_COPIES 4096
#define MOST_CONSTANT_COPIES 256 /* each is a program of its own */
#define MOST_REPEATS 20000
#define COMPILE_PATIENCE_NS UINT64_C(120000000000)

typedef struct operand {
    ck_tensor tensor; /* the first copy; of rank 0 if absent */
    trial_memory memory;
    uint64_t bytes, pitch, copies;
    char *host; /* what the buffer holds */
} operand;

struct trial {
    ck_client *client;
    trial_spec spec;
    operand operands[FORM_OPERANDS];
    uint64_t copies;
};

static void fill(void *data, ck_type type, uint64_t bytes, trial_data kind, uint64_t seed)
{
    const size_t count = type == CK_I4 ? 2 * bytes : bytes / ck_type_size(type);
    if (kind == TRIAL_RANDOM)
        check_fill(data, type, count, seed);
    unsigned state = (unsigned)seed;
    for (size_t i = 0; i < count && (kind == TRIAL_INTEGERS || kind == TRIAL_ONES); i++)
        number_store(data, type, i, kind == TRIAL_ONES ? 1 : rand_r(&state) % 5 - 2);
}

static uint64_t count_copies(const trial *self)
{
    uint64_t resident = 0, most = MOST_COPIES;
    for (const operand *each = self->operands; each < self->operands + FORM_OPERANDS; each++) {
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
    if (each == &self->operands[FORM_D])
        return CK_OK;

    fill(each->host, each->tensor.type, each->bytes, self->spec.data, seed);
    for (uint64_t copy = 1; copy < each->copies; copy++)
        memcpy(each->host + copy * each->pitch, each->host, each->bytes);
    if (each->memory == TRIAL_CONSTANT)
        return ck_buffer_create_constant(self->client, each->host, total, buffer, err);
    return ck_buffer_write(self->client, *buffer, 0, each->host, total, err);
}

static ck_status lay_out_op(const trial_op *op, form_tensors *out, ck_error *err)
{
    for (int which = 0; which < FORM_OPERANDS; which++) {
        out->items[which] = op->tensors[which];
        if (op->tensors[which].rank)
            CK_TRY(tensor_check(&op->tensors[which], "an operand", UINT64_MAX, &out->bytes[which],
                                err));
    }
    return CK_OK;
}

ck_status trial_create(ck_client *client, const trial_spec *spec, trial **out, ck_error *err)
{
    trial *self = *out = calloc(1, sizeof *self);
    if (!self)
        return ck_fail(err, CK_ERR_NO_MEMORY, "out of memory");
    self->client = client;
    self->spec = *spec;
    form_tensors laid;
    CK_TRY(spec->op ? lay_out_op(spec->op, &laid, err) : form_lay_out(&spec->form, &laid, err));
    const unsigned weights =
        spec->op ? spec->op->weights : 1u << FORM_B | 1u << FORM_BIAS | 1u << FORM_B_SCALE;
    for (int which = 0; which < FORM_OPERANDS; which++) {
        const bool weight = weights >> which & 1u;
        if (laid.items[which].rank && !(spec->copy && weight))
            self->operands[which] = (operand){.tensor = laid.items[which],
                                              .memory = weight ? spec->b_memory : spec->memory,
                                              .bytes = laid.bytes[which],
                                              .pitch = roundup(MAX(laid.bytes[which], 1), 256)};
    }

    self->copies = count_copies(self);
    for (int which = FORM_OPERANDS; which-- > 0;)
        if (self->operands[which].tensor.rank)
            CK_TRY(upload(self, &self->operands[which], (uint64_t)which, err));
    return CK_OK;
}

void trial_free(trial *self)
{
    for (int which = 0; self && which < FORM_OPERANDS; which++) {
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
    ck_tensor views[FORM_OPERANDS];
    const ck_tensor *given[FORM_OPERANDS];
    for (int which = 0; which < FORM_OPERANDS; which++) {
        views[which] = view_for_run(self, which, run);
        given[which] = views[which].rank ? &views[which] : NULL;
    }
    if (self->spec.op)
        return ck_apply_submit(self->client, &self->spec.op->op, given, TRIAL_OP_OPERANDS,
                               &views[TRIAL_OP_RESULT], 1, ticket, err);
    if (self->spec.copy)
        return ck_copy_submit(self->client, &views[FORM_A], &views[FORM_D], ticket, err);
    const ck_gemm_desc gemm = form_describe(&self->spec.form, views);
    return ck_gemm_submit(self->client, &gemm, ticket, err);
}

ck_status trial_run(trial *self, int64_t count, double *seconds_each, ck_error *err)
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
        CK_TRY(trial_run(self, (int64_t)MAX(self->copies, 2), &each, err));
        CK_TRY(ask_daemon(self, &state, err));
        for (quiet++; state.compiling && clock_ns() < give_up; quiet = 0) {
            usleep(10000);
            CK_TRY(ask_daemon(self, &state, err));
        }
    }
    *repeats = (int64_t)fmax(3, fmin(seconds / each, MOST_REPEATS));
    return CK_OK;
}

static ck_status verify(const trial *self, trial_result *out, ck_error *err)
{
    verify_input run = {.form = &self->spec.form};
    trial_op_run op_run = {self->spec.op};
    for (int which = 0; which < FORM_OPERANDS; which++) {
        run.tensors[which] = self->operands[which].tensor;
        run.data[which] = op_run.data[which] = self->operands[which].host;
    }
    if (self->spec.op)
        trial_op_verify(&op_run, &out->report, &out->fault);
    else if (self->spec.copy)
        verify_copy(&run, &out->report, &out->fault);
    else if (self->spec.verify == TRIAL_ON_CPU)
        verify_on_cpu(&run, &out->report, &out->fault);
    else
        return verify_on_device(self->client, &run, &out->report, &out->fault, err);
    return CK_OK;
}

ck_status trial_measure(trial *self, int64_t repeats, trial_result *out, ck_error *err)
{
    const trial_spec *spec = &self->spec;
    const operand *d = &self->operands[FORM_D];
    const ck_tensor last = view_for_run(self, FORM_D, repeats - 1);
    *out = (trial_result){.repeats = repeats};
    if (spec->verify) {
        memset(d->host, 0xff, d->bytes); /* NaN in most types */
        CK_TRY(ck_buffer_write(self->client, last.buffer, last.offset, d->host, d->bytes, err));
    }

    double seconds;
    CK_TRY(trial_run(self, repeats, &seconds, err));
    CK_TRY(ask_daemon(self, out, err));
    out->ms = seconds * 1e3;
    if (spec->op)
        out->tflops = spec->op->flops(spec->op) / seconds * 1e-12;
    else if (!spec->copy)
        out->tflops = 2 * (double)MAX(spec->form.batch, 1) * (double)spec->form.m *
                      (double)spec->form.n * (double)spec->form.k / seconds * 1e-12;
    for (int which = 0; which < FORM_OPERANDS; which++)
        out->gbps += (double)self->operands[which].bytes / seconds * 1e-9;

    if (spec->verify) {
        CK_TRY(ck_buffer_read(self->client, last.buffer, last.offset, d->host, d->bytes, err));
        CK_TRY(verify(self, out, err));
    }
    return CK_OK;
}

json_t *trial_figures(const trial_spec *spec, const trial_result *result)
{
    json_t *out =
        json_pack("{s:o, s:o, s:I, s:f, s:f, s:f}", "device", cli_string(result->device), "kernel",
                  cli_string(result->kernel), "repeats", (json_int_t)result->repeats, "ms",
                  result->ms, "tflops", result->tflops, "gbps", result->gbps);
    if (spec->verify)
        json_object_set_new(out, "verify",
                            json_pack("{s:b, s:I, s:I, s:s}", "passed", !result->report.wrong,
                                      "checked", (json_int_t)result->report.checked, "wrong",
                                      (json_int_t)result->report.wrong, "message",
                                      result->fault.message));
    return out;
}

json_t *trial_json(const trial_spec *spec, const trial_result *result)
{
    json_t *out = form_json(&spec->form);
    json_object_set_new(out, "op", json_string(spec->copy ? "copy" : "gemm"));
    json_object_update_new(out, trial_figures(spec, result));
    return out;
}
