#include "daemon/backend/hip/check.h"

#include "daemon/backend/hip/family.h"
#include "daemon/fail.h"

#include <stdlib.h>

typedef struct examination {
    stage stage; /* first, so that its source can find the rest */
    check_room *room;
    const kernel *code;
    trial data;
} examination;

static const kernel *specialised(stage *on, const kernel_spec *spec)
{
    examination *self = (examination *)on;
    if (memcmp(spec, &self->code->spec, sizeof *spec) != 0)
        return NULL;
    self->data.was_asked = true;
    return self->code;
}

static ck_status general(stage *on, const kernel_spec *spec, const kernel **out, ck_error *err)
{
    check_room *room = ((examination *)on)->room;
    *out = specialised(on, spec);
    return *out ? CK_OK : room->lend(room, spec, out, err);
}

/* From the end, since tensors are added from the start. */
static ck_status borrow(stage *on, uint64_t bytes, uint64_t *address, ck_error *err)
{
    trial *data = &((examination *)on)->data;
    if (bytes > TRIAL_BYTES - data->used - data->lent)
        return ck_fail(err, CK_ERR_LIMIT, "its check needs more than %u bytes", TRIAL_BYTES);
    data->lent += bytes;
    *address = data->scratch + TRIAL_BYTES - data->lent;
    return CK_OK;
}

static gemm_choice choose(stage *on, const step *gemm, const gemm_problem *problem)
{
    (void)gemm;
    return choice_best(on->target, on->processors, problem);
}

ck_status check_kernel(check_room *room, const kernel *code, ck_error *err)
{
    static const stage_source source = {general, specialised, borrow, choose, stage_pick_present};
    examination self = {
        {room->queue, room->target, room->queue->gpu->properties.processors, .source = &source},
        room,
        code,
        {&self.stage, calloc(TRIAL_BYTES, 1), room->scratch}};
    if (!self.data.image)
        return fail_no_host_memory(err);
    const int kind = code->spec.kind;
    const kernel_family *family = family_of(kind);
    const kernel_spec copy = spec_copy();
    ck_status status = family || code->spec.splits == ABI_ATOMIC || kind == SPEC_COPY
                           ? general(&self.stage, &copy, &self.stage.copy, err)
                           : CK_OK;
    if (status == CK_OK)
        status = (family                 ? family->check
                  : kind == SPEC_COPY    ? check_copy
                  : kind == SPEC_CONVERT ? check_convert
                                         : check_gemm)(&self.data, code, err);
    queue_drain(room->queue, NULL);
    free(self.data.image);
    return status;
}
