/* Both sides get the same data in device memory, and are timed by the host's clock over a queue of
 * runs and one wait. Runs take turns over operands that outgrow L2, and all write one result, so
 * that ckd cannot batch them. */
#include "tests/bench/primitives/race.h"

#include "client/check/random.h"
#include "proto/clock.h"
#include "proto/ir/tensor.h"
#include "proto/spread.h"
#include "tests/bench/samples.h"

#include <err.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define ROTATED_ELEMENTS (INT64_C(1) << 27)
#define MOST_RUNS 200
#define TRIAL_US 3000
#define PIECE_BYTES (16u << 20) /* of a transfer */

/* The same bytes on each side. */
typedef struct twin {
    ck_buffer ckd;
    char *cub;
    size_t bytes;
    ck_type type; /* of the operands that it holds */
} twin;

static struct {
    ck_client *client;
    bool has_cub;
    twin operands[2], results[2];
    int64_t elements, turn;
    uint64_t piece[2][PIECE_BYTES / 8];
    ck_error err;
} race;

static void must(ck_status status)
{
    if (status != CK_OK)
        errx(EXIT_FAILURE, "ckd: %s", race.err.message);
}

static void cuda_must(cudaError_t status)
{
    if (status != cudaSuccess)
        errx(EXIT_FAILURE, "CUDA: %s", cudaGetErrorString(status));
}

bool race_open(ck_client *client)
{
    race.client = client;
    return race.has_cub = cudaSetDevice(0) == cudaSuccess;
}

static void reserve(twin *both, size_t bytes)
{
    if (bytes <= both->bytes)
        return;
    if (both->bytes)
        must(ck_buffer_free(race.client, both->ckd, &race.err));
    must(ck_buffer_create(race.client, CK_DEVICE, bytes, &both->ckd, &race.err));
    if (race.has_cub) {
        cuda_must(cudaFree(both->cub));
        cuda_must(cudaMalloc((void **)&both->cub, bytes));
    }
    both->bytes = bytes;
    both->type = 0;
}

typedef struct drawing {
    ck_type type;
    uint64_t seed, first;
} drawing;

static void draw(void *context, share part)
{
    const drawing *how = context;
    for (uint64_t i = part.first; i < part.end; i++) {
        const uint64_t bits = random_at(how->seed, how->first + i);
        const float pair[] = {(float)(bits >> 40) * 0x1p-24F, (float)(bits & 0xffffff) * 0x1p-24F};
        race.piece[0][i] = how->type == CK_BOOL ? bits & 0x0101010101010101U : bits;
        if (how->type == CK_F32)
            memcpy(&race.piece[0][i], pair, sizeof pair);
    }
}

void race_prepare(const algorithm *entry, int64_t longest)
{
    race.elements = race.has_cub ? MAX(longest, ROTATED_ELEMENTS) : longest;
    for (unsigned i = 0; i < 2 && entry->operands[i]; i++) {
        twin *both = &race.operands[i];
        reserve(both, roundup((size_t)race.elements * ck_type_size(entry->operands[i]), 8));
        for (size_t at = 0; both->type != entry->operands[i] && at < both->bytes;
             at += PIECE_BYTES) {
            const size_t bytes = MIN(both->bytes - at, PIECE_BYTES);
            spread_loop(draw, &(drawing){entry->operands[i], i + 1, at / 8}, bytes / 8, 20);
            must(ck_buffer_write(race.client, both->ckd, at, race.piece[0], bytes, &race.err));
            if (race.has_cub)
                cuda_must(cudaMemcpy(both->cub + at, race.piece[0], bytes, cudaMemcpyHostToDevice));
        }
        both->type = entry->operands[i];
    }
}

typedef struct heat {
    const algorithm *entry;
    ck_tensor operands[2], results[CK_MAX_RESULTS];
    const ck_tensor *given[2];
    size_t result_count;
    cub_call call;
} heat;

static void take_operands(heat *self, int64_t turn)
{
    const int64_t pitch = roundup((int64_t)self->call.count, 256);
    const uint64_t first = (uint64_t)(turn % MAX(race.elements / pitch, 1) * pitch);
    for (unsigned i = 0; i < 2 && self->given[i]; i++) {
        self->operands[i].offset = first * ck_type_size(self->operands[i].type);
        self->call.operands[i] =
            race.has_cub ? race.operands[i].cub + self->operands[i].offset : NULL;
    }
}

/* These two give the mean time of a run. */
static float time_ckd(heat *self, int64_t turn, int runs)
{
    ck_ticket tickets[MOST_RUNS];
    const uint64_t began = clock_ns();
    for (int i = 0; i < runs; i++) {
        take_operands(self, turn + i);
        must(ck_apply_submit(race.client, &self->entry->op, self->given, 2, self->results,
                             self->result_count, &tickets[i], &race.err));
    }
    for (int i = runs; i-- > 0;)
        must(ck_wait(race.client, tickets[i], CK_FOREVER, &race.err));
    return (float)(clock_ns() - began) / 1e3F / (float)runs;
}

static float time_cub(heat *self, int64_t turn, int runs)
{
    if (!race.has_cub)
        return 0;
    const uint64_t began = clock_ns();
    for (int i = 0; i < runs; i++) {
        take_operands(self, turn + i);
        cuda_must(self->entry->peer(&self->call));
    }
    cuda_must(cudaDeviceSynchronize());
    return (float)(clock_ns() - began) / 1e3F / (float)runs;
}

static size_t bytes_of(const ck_tensor *result)
{
    return tensor_elements(result->rank, result->shape) * ck_type_size(result->type);
}

static bool agree(const void *one, const void *other, size_t bytes, double tolerance)
{
    const float *a = one, *b = other;
    bool close = tolerance > 0;
    for (size_t i = 0; tolerance > 0 && i < bytes / sizeof *a; i++)
        close &= fabsf(a[i] - b[i]) <= (float)tolerance * fabsf(b[i]);
    return close || memcmp(one, other, bytes) == 0;
}

/* CUB leaves the end of a selection alone, so its results start as the zeros that ckd writes. */
static void compare(heat *self)
{
    for (size_t i = 0; i < self->result_count; i++)
        cuda_must(cudaMemset(race.results[i].cub, 0, bytes_of(&self->results[i])));
    time_ckd(self, 0, 1);
    time_cub(self, 0, 1);
    for (size_t i = 0; i < self->result_count; i++) {
        for (size_t at = 0, all = bytes_of(&self->results[i]); at < all; at += PIECE_BYTES) {
            const size_t bytes = MIN(all - at, PIECE_BYTES);
            must(ck_buffer_read(race.client, race.results[i].ckd, at, race.piece[0], bytes,
                                &race.err));
            cuda_must(
                cudaMemcpy(race.piece[1], race.results[i].cub + at, bytes, cudaMemcpyDeviceToHost));
            if (!agree(race.piece[0], race.piece[1], bytes, self->entry->tolerance))
                errx(EXIT_FAILURE, "%s of %d: result %zu differs from CUB's, past byte %zu",
                     self->entry->name, self->call.count, i, at);
        }
    }
}

static void open_heat(heat *self, const algorithm *entry, int64_t length)
{
    *self = (heat){entry, .call.count = (int)length};
    for (unsigned i = 0; i < 2 && entry->operands[i]; i++) {
        self->operands[i] = ck_tensor_view(race.operands[i].ckd, 0, entry->operands[i], 1, &length);
        self->given[i] = &self->operands[i];
    }
    must(ck_op_results(&entry->op, self->given, 2, self->results, &self->result_count, &race.err));
    for (size_t i = 0; i < self->result_count; i++) {
        reserve(&race.results[i], bytes_of(&self->results[i]));
        self->results[i].buffer = race.results[i].ckd;
        self->call.results[i] = race.results[i].cub;
    }
    if (race.has_cub) {
        cuda_must(entry->peer(&self->call));
        cuda_must(cudaMalloc(&self->call.scratch, self->call.scratch_bytes + 1));
    }
}

/* Runs until no faster kernel is on its way, and names the last. */
static void warm_up(heat *self, race_times *out)
{
    for (int quiet = 0; quiet < 2;) {
        ck_info *info = NULL;
        time_ckd(self, 0, 2);
        must(ck_info_get(race.client, &info, &race.err));
        quiet = info->devices[info->device]->compiling ? poll(NULL, 0, 10) : quiet + 1;
        snprintf(out->kernel, sizeof out->kernel, "%s", info->last_kernel);
        ck_info_free(info);
    }
    time_cub(self, 0, 2);
}

race_times race_run(const algorithm *entry, int64_t length, int trials)
{
    heat self;
    race_times times = {0};
    open_heat(&self, entry, length);
    warm_up(&self, &times);
    const float run_us = time_ckd(&self, 0, 16);
    const int runs = (int)MAX(MIN(TRIAL_US / run_us, MOST_RUNS), 10);
    samples ours = {0}, theirs = {0};
    for (int trial = 0; trial < trials; trial++, race.turn += runs + 1) {
        /* A side's first run pays for the GPU's switch from the other's context. */
        time_ckd(&self, race.turn + runs, 1);
        *samples_extend(&ours, 1) = time_ckd(&self, race.turn, runs);
        time_cub(&self, race.turn + runs, 1);
        *samples_extend(&theirs, 1) = time_cub(&self, race.turn, runs);
    }
    times.ckd_us = samples_percentile(&ours, 50);
    times.cub_us = samples_percentile(&theirs, 50);
    samples_clear(&ours);
    samples_clear(&theirs);
    if (race.has_cub) {
        compare(&self);
        cuda_must(cudaFree(self.call.scratch));
    }
    return times;
}
