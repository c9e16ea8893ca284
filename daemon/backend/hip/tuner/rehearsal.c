#include "daemon/backend/hip/tuner/rehearsal.h"

#include "daemon/fail.h"
#include "proto/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#define ALIGNMENT 256
#define ROTATED_BYTES (128u << 20) /* more than an L2 cache holds */
#define MOST_COPIES 4096
/* Data repeat with this period, a prime number of words so that no two rows are alike. */
#define BUFFER_BYTES (UINT64_C(131071) * 8)

/* Smaller results are compared whole. In larger ones even the smallest tile has a few samples. */
#define LEAST_SAMPLES (1u << 18)
#define MOST_SAMPLES (1u << 21)
#define USUAL_SPACING 256

/* Kernels round differently, by less than this fraction of a typical value. Leaving out one step
 * of ten thousand already moves many values by more. */
#define TOLERANCE 0x1p-6

/* All copies of one view. */
typedef struct region {
    uint64_t start, pitch;
    uint64_t skew; /* keeps the view's alignment */
} region;

static const driver *calls_of(const rehearsal *self)
{
    return self->hip->gpu.vendor.driver;
}

static uint64_t scramble(uint64_t index, uint64_t seed)
{
    return XXH3_64bits_withSeed(&index, sizeof index, seed);
}

static double amplitude(ck_type type)
{
    return type == CK_I4 ? 7 : number_is_float(type) ? 1 : 127;
}

/* `unit` is from 0 up to 1. */
static double drawn_value(const sketch *work, unsigned index, ck_type type, double unit)
{
    const ck_histogram_attributes *bins = &work->op.with.histogram;
    if (sketch_is_gemm(work) && (index == IR_GEMM_A_SCALE || index == IR_GEMM_B_SCALE))
        return (1 + unit) / 2;
    if (work->op.kind == CK_OP_HISTOGRAM && bins->bins)
        return bins->lower + unit * (bins->upper - bins->lower);
    if (type == CK_BOOL)
        return unit < 0.5;
    if (sketch_is_gemm(work) || number_is_float(type))
        return (2 * unit - 1) * amplitude(type);
    return ldexp(number_is_unsigned(type) ? unit : unit - 0.5, (int)ck_type_bits(type));
}

static ck_status fill_operand(rehearsal *self, unsigned index, ck_error *err)
{
    uint32_t count;
    const view *parts = sketch_parts(self->sketch, index, &count);
    if (count == 0)
        return CK_OK;
    const region *first = &self->regions[parts - self->sketch->views], *last = first + count - 1;
    const uint64_t end = last->start + last->pitch * self->copies;
    const uint64_t values = MIN(end - first->start, BUFFER_BYTES) * 8 / ck_type_bits(parts->type);
    for (uint64_t i = 0; i < values; i++) {
        const double unit = (double)(scramble(i, index) >> 11) * 0x1p-53;
        number_store(self->buffer, parts->type, i,
                     drawn_value(self->sketch, index, parts->type, unit));
    }
    for (uint64_t at = first->start; at < end; at += BUFFER_BYTES) {
        const uint64_t began = clock_ns();
        CK_TRY(calls_of(self)->upload(self->queue->stream, self->memory.address + at, self->buffer,
                                      MIN(end - at, BUFFER_BYTES), err));
        CK_TRY(queue_drain(self->queue, err));
        CK_TRY(pace_after(self->pace, began, err));
    }
    return CK_OK;
}

/* Factors that keep results near 1, where neither a narrow type nor an activation hides errors. */
static void choose_factors(sketch *gemm)
{
    const view *a = gemm->step.operands[IR_GEMM_A].parts, *b = gemm->step.operands[IR_GEMM_B].parts;
    const ck_type result = gemm->step.result.parts->type;
    const double sum =
        sqrt((double)MAX(b->shape[0], 1)) * amplitude(a->type) * amplitude(b->type) / 3;
    gemm->op.gemm.alpha = result == CK_I32 ? 1 : (result == CK_I8 ? 32 : 1) / sum;
    gemm->op.gemm.beta = gemm->step.operands[IR_GEMM_C].count > 0;
}

static void take_copy(rehearsal *self, uint64_t copy)
{
    for (uint32_t i = 0; i < self->sketch->view_count; i++) {
        const region *home = &self->regions[i];
        self->sketch->views[i].address =
            self->memory.address + home->start + copy * home->pitch + home->skew;
    }
}

static ck_status launch(rehearsal *self, gemm_effort effort, const kernel *code,
                        const abi_schedule *schedule, ck_error *err)
{
    if (!sketch_is_gemm(self->sketch)) {
        CK_TRY(understudy_run(&self->other, &self->sketch->step, code, err));
        return queue_flush(self->queue, err);
    }
    const gemm_tools tools = {self->queue, self->hip->copy, self->hip->convert};
    gemm_plan plan;
    CK_TRY(gemm_plan_make(self->hip->target, &self->sketch->step, effort, &plan, err));
    CK_TRY(gemm_run(&tools, &plan, self->scratch, code, schedule, err));
    return queue_flush(self->queue, err);
}

/* The parts of all the results, which are the sketch's last views. */
static operand all_results(const rehearsal *self)
{
    const view *first = self->sketch->step.result.parts;
    return (operand){first, (uint32_t)(self->sketch->views + self->sketch->view_count - first)};
}

/* Runs once, into results of zeros. */
static ck_status compute(rehearsal *self, gemm_effort effort, const kernel *code,
                         const abi_schedule *schedule, ck_error *fault, ck_error *err)
{
    const uint64_t began = clock_ns();
    take_copy(self, 0);
    const operand result = all_results(self);
    for (const view *part = result.parts; part < result.parts + result.count; part++)
        if (sketch_extent(self->sketch, part))
            CK_TRY(calls_of(self)->zero(self->queue->stream, part->address,
                                        sketch_extent(self->sketch, part), err));
    (void)launch(self, effort, code, schedule, fault);
    CK_TRY(queue_drain(self->queue, err));
    return pace_after(self->pace, began, err);
}

static uint64_t elements_in(const rehearsal *self, const view *part)
{
    return sketch_extent(self->sketch, part) / ck_type_size(part->type);
}

static bool agrees(const rehearsal *self, double got, double want)
{
    const ck_type type = self->sketch->step.result.parts->type;
    if (type == CK_I32 || !sketch_is_gemm(self->sketch))
        return got == want || (isnan(got) && isnan(want));
    /* A rounding may also tip the other way. */
    const double unit = type == CK_I8 ? 1 : number_is_fp8(type) ? fabs(want) / 4 : 0;
    return fabs(got - want) <=
           unit + (type == CK_F64 ? 0x1p-30 : TOLERANCE) * (self->typical + fabs(want));
}

typedef struct tally {
    bool learning; /* the values are the expected ones */
    uint64_t seen, wrong;
} tally;

/* Takes one element from each run of `spacing`, the padding between rows included. */
static ck_status sample_part(rehearsal *self, const view *part, tally *so_far, ck_error *err)
{
    const uint64_t size = ck_type_size(part->type), count = elements_in(self, part);
    uint64_t first = 0, end = 0; /* the elements that are in the buffer */
    for (uint64_t run = 0; run < count; run += self->spacing, so_far->seen++) {
        const uint64_t index = run + scramble(run, 0) % MIN(self->spacing, count - run);
        if (index >= end) {
            const uint64_t began = clock_ns();
            first = index;
            end = MIN(count, first + BUFFER_BYTES / size);
            CK_TRY(calls_of(self)->download(self->queue->stream, self->buffer,
                                            part->address + first * size, (end - first) * size,
                                            err));
            CK_TRY(queue_drain(self->queue, err));
            CK_TRY(pace_after(self->pace, began, err));
        }
        const double value = number_load(self->buffer, part->type, index - first);
        if (so_far->learning)
            self->expected[so_far->seen] = value;
        else
            so_far->wrong += !agrees(self, value, self->expected[so_far->seen]);
    }
    return CK_OK;
}

static ck_status sample(rehearsal *self, tally *out, ck_error *err)
{
    const operand result = all_results(self);
    for (uint32_t i = 0; i < result.count; i++)
        CK_TRY(sample_part(self, &result.parts[i], out, err));
    return CK_OK;
}

static ck_status learn_result(rehearsal *self, const kernel *general, const abi_schedule *schedule,
                              ck_error *err)
{
    const operand result = all_results(self);
    uint64_t elements = 0;
    for (uint32_t i = 0; i < result.count; i++)
        elements += elements_in(self, &result.parts[i]);
    self->spacing =
        MAX(MIN(elements / LEAST_SAMPLES, USUAL_SPACING), howmany(elements + 1, MOST_SAMPLES));
    self->expected = calloc(elements / self->spacing + result.count + 1, sizeof(double));
    if (!self->expected)
        return fail_no_host_memory(err);

    ck_error fault = {0};
    CK_TRY(compute(self, GEMM_GENERAL, general, schedule, &fault, err));
    if (fault.status != CK_OK)
        return ck_fail(err, fault.status, "%s", fault.message);
    tally all = {.learning = true};
    CK_TRY(sample(self, &all, err));
    double squares = 0, nonzero = 0;
    for (uint64_t i = 0; i < all.seen; i++) {
        squares += self->expected[i] * self->expected[i];
        nonzero += self->expected[i] != 0;
    }
    self->typical = fmax(sqrt(squares / fmax(nonzero, 1)), 0.25);
    return CK_OK;
}

static ck_status borrow(rehearsal *self, uint64_t scratch_bytes, uint64_t most_bytes, ck_error *err)
{
    const sketch *gemm = self->sketch;
    uint64_t one_copy = 0;
    for (uint32_t i = 0; i < gemm->view_count; i++) {
        region *home = &self->regions[i];
        home->skew = gemm->views[i].address % ALIGNMENT;
        home->pitch = roundup(home->skew + sketch_extent(gemm, &gemm->views[i]), ALIGNMENT);
        one_copy += home->pitch;
    }
    if (one_copy == 0 || one_copy + scratch_bytes > most_bytes)
        return ck_fail(err, CK_ERR_NO_MEMORY,
                       "tuning needs %" PRIu64 " bytes on the device, and may take %" PRIu64,
                       one_copy + scratch_bytes, most_bytes);
    self->copies = MIN(MIN(howmany(ROTATED_BYTES, one_copy), MOST_COPIES),
                       (most_bytes - scratch_bytes) / one_copy);
    uint64_t used = 0;
    for (uint32_t i = 0; i < gemm->view_count; i++) {
        self->regions[i].start = used;
        used += self->regions[i].pitch * self->copies;
    }
    CK_TRY(self->loans->lend(self->loans->owner, used + scratch_bytes, &self->memory, err));
    self->scratch = self->memory.address + used;
    self->other =
        (understudy){.hip = self->hip, self->queue, self->loans, most_bytes - used - scratch_bytes};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        CK_TRY(fill_operand(self, i, err));
    return CK_OK;
}

ck_status rehearsal_open(rehearsal *self, uint64_t scratch_bytes, uint64_t most_bytes,
                         ck_error *err)
{
    self->regions = calloc(self->sketch->view_count, sizeof *self->regions);
    self->buffer = calloc(1, BUFFER_BYTES);
    if (!self->regions || !self->buffer)
        return fail_no_host_memory(err);
    if (!sketch_is_gemm(self->sketch)) {
        for (uint32_t i = 0; i < self->sketch->view_count; i++)
            self->sketch->views[i].residence = RESIDES_DEVICE;
        CK_TRY(borrow(self, 0, most_bytes, err));
        return learn_result(self, NULL, NULL, err);
    }
    choose_factors(self->sketch);
    gemm_plan general;
    CK_TRY(gemm_plan_make(self->hip->target, &self->sketch->step, GEMM_GENERAL, &general, err));
    general.problem.schedule = CK_SCHEDULE_DATA_PARALLEL;
    CK_TRY(borrow(self, MAX(scratch_bytes, general.scratch_bytes), most_bytes, err));
    const hip_device *hip = self->hip;
    const gemm_choice plain =
        choice_general(hip->target, hip->gpu.properties.processors, &general.problem);
    const kernel *code = NULL;
    CK_TRY(library_require(hip->library, &plain.spec, 1, &code, err));
    return learn_result(self, code, &plain.schedule, err);
}

void rehearsal_close(rehearsal *self)
{
    queue_drain(self->queue, NULL);
    understudy_close(&self->other);
    if (self->memory.receipt)
        self->loans->take_back(self->loans->owner, self->memory);
    free(self->regions);
    free(self->buffer);
    free(self->expected);
}

ck_status rehearsal_verify(rehearsal *self, const kernel *code, const abi_schedule *schedule,
                           ck_error *fault, ck_error *err)
{
    CK_TRY(compute(self, GEMM_FASTEST, code, schedule, fault, err));
    if (fault->status != CK_OK)
        return CK_OK;
    tally all = {0};
    CK_TRY(sample(self, &all, err));
    if (all.wrong)
        error_set(fault, CK_ERR_DEVICE,
                  "%" PRIu64 " of %" PRIu64 " values differ from the general kernel's", all.wrong,
                  all.seen);
    return CK_OK;
}

ck_status rehearsal_time(rehearsal *self, const kernel *code, const abi_schedule *schedule,
                         uint32_t runs, double *nanoseconds, ck_error *err)
{
    const uint64_t began = clock_ns();
    for (uint32_t run = 0; run < runs; run++) {
        take_copy(self, ++self->turn % self->copies);
        CK_TRY(launch(self, GEMM_FASTEST, code, schedule, err));
    }
    CK_TRY(queue_drain(self->queue, err));
    *nanoseconds = (double)(clock_ns() - began) / runs;
    return pace_after(self->pace, began, err);
}
