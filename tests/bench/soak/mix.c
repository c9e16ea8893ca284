#include "tests/bench/soak/mix.h"

#include "proto/error.h"
#include "tests/bench/soak/kinds.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define IN_FLIGHT 8
#define CLAIM 64                  /* requests, so that clients seldom touch the score */
#define CLAIMS_PER_CONNECTION 256 /* at most; then it reconnects */
#define MODELS 2
#define PATIENCE_MS 300000
#define PRINTED 20

typedef struct slot {
    kinds_request request;
    const kind *kind; /* NULL while it is free */
} slot;

typedef struct mixer {
    kinds_kit kit;
    slot slots[IN_FLIGHT];
    unsigned short random[3];
    mix_score *score;
} mixer;

static ck_status start(mixer *self, slot *next, ck_error *err)
{
    kinds_request *request = &next->request;
    request->rows = 1 + nrand48(self->random) % KINDS_MAX_ROWS;
    for (int64_t row = 0; row < request->rows; row++) {
        kinds_fill(request->data->x[row], KINDS_WIDTH, self->random);
        request->data->indices[row] = (int32_t)(nrand48(self->random) % KINDS_WIDTH);
    }
    memset(request->data->y, 0xff, sizeof request->data->y);
    next->kind = kinds_choose((uint64_t)nrand48(self->random));
    return next->kind->submit(&self->kit, request, err);
}

static bool is_right(const mixer *self, const slot *done, ck_status status, ck_error *why)
{
    if (status != (done->kind->expect ? CK_OK : CK_ERR_RANGE)) {
        if (status == CK_OK)
            error_set(why, status, "it did not fail");
        return false;
    }
    for (int64_t row = 0; done->kind->expect && row < done->request.rows; row++) {
        kinds_row want;
        const float *got = done->request.data->y[row];
        done->kind->expect(&self->kit, &done->request, row, want);
        for (int n = 0; n < KINDS_WIDTH; n++) {
            if (!(fabsf(got[n] - want[n]) <= done->kind->tolerance)) {
                error_set(why, status, "[%d, %d] is %g, not %g", (int)row, n, got[n], want[n]);
                return false;
            }
        }
    }
    return true;
}

static ck_status finish(mixer *self, slot *done, ck_error *err)
{
    if (!done->kind)
        return CK_OK;
    const ck_status status = ck_wait(self->kit.client, done->request.ticket, PATIENCE_MS, err);
    if (status == CK_ERR_TIMEOUT || status == CK_ERR_DISCONNECTED)
        return status;
    if (!is_right(self, done, status, err) && self->score->wrong++ < PRINTED)
        fprintf(stderr, "wrong %s: %s\n", done->kind->name, err->message);
    done->kind = NULL;
    return CK_OK;
}

static ck_status make_requests(mixer *self, int64_t count, ck_error *err)
{
    for (int64_t i = 0; i < count + IN_FLIGHT; i++) {
        slot *next = &self->slots[i % IN_FLIGHT];
        CK_TRY(finish(self, next, err));
        if (i < count)
            CK_TRY(start(self, next, err));
    }
    self->score->checked += (uint64_t)count;
    return CK_OK;
}

static ck_status use_connection(mixer *self, const char *socket, ck_error *err)
{
    CK_TRY(kinds_open(&self->kit, socket, (uint64_t)nrand48(self->random) % MODELS, err));
    for (slot *each = self->slots; each < self->slots + IN_FLIGHT; each++) {
        ck_tensor bytes;
        CK_TRY(ck_tensor_create(self->kit.client, CK_SHARED, CK_U8, 1,
                                (int64_t[]){sizeof(kinds_data)}, &bytes, err));
        *each = (slot){{bytes.buffer, ck_tensor_data(self->kit.client, &bytes)}};
    }
    for (long claims = 1 + nrand48(self->random) % CLAIMS_PER_CONNECTION; claims > 0; claims--) {
        const int64_t left = atomic_fetch_sub(&self->score->unclaimed, CLAIM);
        if (left <= 0)
            break;
        CK_TRY(make_requests(self, MIN(left, CLAIM), err));
    }
    return CK_OK;
}

ck_status mix_run(const char *socket, uint64_t seed, mix_score *score, ck_error *err)
{
    mixer self = {.random = {0, (unsigned short)seed, (unsigned short)seed}, .score = score};
    ck_status status = CK_OK;
    while (status == CK_OK && score->unclaimed > 0) {
        status = use_connection(&self, socket, err);
        ck_disconnect(self.kit.client);
    }
    return status;
}
