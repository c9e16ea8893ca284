#include "daemon/backend/hip/ferry.h"

#include "daemon/backend/hip/copy.h"
#include "daemon/backend/hip/stage.h"
#include "proto/error.h"

#include <sys/param.h>

/* Each part is a call of its own to the copy engine, which takes as long as moving about this. */
#define SMALLEST_PART (64u << 10)
#define SMALLEST_COPY (512u << 10)

ck_status ferry_open(ferry *self, const gpu *on, ck_error *err)
{
    CK_TRY(queue_open(&self->outward, on, err));
    CK_TRY(on->vendor.driver->stream_create(&self->inward, err));
    return on->vendor.driver->event_create(&self->event, err);
}

void ferry_close(ferry *self)
{
    if (self->event)
        self->outward.gpu->vendor.driver->event_destroy(self->event);
    if (self->inward)
        self->outward.gpu->vendor.driver->stream_destroy(self->inward);
    queue_close(&self->outward);
}

static bool is_dense(const view *part)
{
    int64_t elements = 1;
    for (uint32_t axis = part->rank; axis-- > 0; elements *= part->shape[axis])
        if (part->shape[axis] > 1 && part->strides[axis] != elements)
            return false;
    return true;
}

bool ferry_carries(const step *work, bool inward)
{
    if (work->routine || work->op->kind != IR_COPY)
        return false;
    const operand *from = &work->operands[IR_COPY_FROM], *to = &work->result;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < to->count; i++) {
        const view *far = operand_part(inward ? from : to, i),
                   *near = operand_part(inward ? to : from, i);
        if (far->residence != RESIDES_HOST || near->residence == RESIDES_HOST || !is_dense(far))
            return false;
        bytes += view_bytes(far);
    }
    return bytes >= MAX(SMALLEST_COPY, to->count * SMALLEST_PART);
}

static ck_status follow(ferry *self, driver_stream *later, driver_stream *earlier, ck_error *err)
{
    return self->outward.gpu->vendor.driver->stream_follow(later, earlier, self->event, err);
}

ck_status ferry_copy(ferry *self, stage *on, batch *work, const step *copy, bool inward,
                     ck_error *err)
{
    const operand *far = inward ? &copy->operands[IR_COPY_FROM] : &copy->result;
    const uint32_t count = copy->result.count;
    view docked[BATCH_MAX_RUNS];
    uint64_t bytes = 0, dock = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += roundup(view_bytes(operand_part(far, i)), ABI_BOX_BYTES);
    /* Not the stage's scratch memory, which other steps use meanwhile. */
    if (work->borrow(work, bytes, &dock, NULL) != CK_OK)
        return stage_steps(on, copy, 1, err);
    for (uint32_t i = 0; i < count; dock += roundup(view_bytes(&docked[i++]), ABI_BOX_BYTES)) {
        docked[i] = *operand_part(far, i);
        docked[i].address = dock;
        docked[i].residence = RESIDES_DEVICE;
    }
    step near = *copy;
    *(inward ? &near.operands[IR_COPY_FROM] : &near.result) = (operand){docked, count};

    driver_stream *stream = inward ? self->inward : self->outward.stream;
    if (!inward) {
        CK_TRY(stage_steps(on, &near, 1, err));
        CK_TRY(queue_flush(on->queue, err));
        CK_TRY(follow(self, stream, on->queue->stream, err));
    }
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t host = operand_part(far, i)->address, here = docked[i].address;
        CK_TRY(self->outward.gpu->vendor.driver->move(
            stream, inward ? here : host, inward ? host : here, view_bytes(&docked[i]), err));
    }
    if (!inward)
        return CK_OK;
    CK_TRY(follow(self, on->queue->stream, stream, err));
    return stage_steps(on, &near, 1, err);
}

ck_status ferry_await(ferry *self, queue *main_queue, ck_error *err)
{
    if (self->is_outbound)
        CK_TRY(follow(self, main_queue->stream, self->outward.stream, err));
    self->is_outbound = false;
    return CK_OK;
}

ck_status ferry_signal(ferry *self, queue *main_queue, const kernel *copy, const batch *work,
                       completion last, ck_error *err)
{
    CK_TRY(queue_flush(main_queue, err));
    CK_TRY(follow(self, self->outward.stream, main_queue->stream, err));
    self->is_outbound = true;
    copy_nothing(&self->outward, copy);
    queue_signal(&self->outward, work->completions, work->completion_count, last);
    return queue_flush(&self->outward, err);
}

void ferry_drain(ferry *self)
{
    self->outward.gpu->vendor.driver->stream_wait(self->inward, NULL);
    queue_drain(&self->outward, NULL);
}
