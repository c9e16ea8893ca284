#include "daemon/backend/hip/tuner/understudy.h"

#include "proto/error.h"

#include <inttypes.h>

static ck_status general(stage *on, const kernel_spec *spec, const kernel **out, ck_error *err)
{
    return library_require(((understudy *)on)->hip->library, spec, 1, out, err);
}

static const kernel *specialised(stage *on, const kernel_spec *spec)
{
    const kernel *code = ((understudy *)on)->code;
    return code && memcmp(&code->spec, spec, sizeof *spec) == 0 ? code : NULL;
}

static void give_back(understudy *self, struct understudy_loan *each)
{
    if (each->bytes)
        self->loans->take_back(self->loans->owner, each->lent);
    self->spare_bytes += each->bytes;
    each->bytes = 0;
}

/* Each run asks for much the same blocks in the same order, so they are kept. */
static ck_status borrow(stage *on, uint64_t bytes, uint64_t *address, ck_error *err)
{
    understudy *self = (understudy *)on;
    struct understudy_loan *next = &self->scratch[self->used];
    if (self->used == UNDERSTUDY_LOANS || bytes > next->bytes + self->spare_bytes)
        return ck_fail(err, CK_ERR_NO_MEMORY, "tuning may not take another %" PRIu64 " bytes",
                       bytes);
    if (bytes > next->bytes) {
        CK_TRY(queue_flush(self->queue, err));
        CK_TRY(queue_drain(self->queue, err));
        give_back(self, next);
        CK_TRY(self->loans->lend(self->loans->owner, bytes, &next->lent, err));
        next->bytes = bytes;
        self->spare_bytes -= bytes;
    }
    self->used++;
    *address = next->lent.address;
    return CK_OK;
}

ck_status understudy_run(understudy *self, const step *work, const kernel *code, ck_error *err)
{
    static const stage_source source = {general, specialised, borrow, .pick = stage_pick_present};
    const hip_device *hip = self->hip;
    self->stage = (stage){self->queue, hip->target, hip->gpu.properties.processors,
                          .copy = hip->copy, .source = &source};
    self->code = code;
    self->used = 0;
    return stage_steps(&self->stage, work, 1, err);
}

void understudy_close(understudy *self)
{
    for (unsigned i = 0; i < UNDERSTUDY_LOANS; i++)
        give_back(self, &self->scratch[i]);
}
