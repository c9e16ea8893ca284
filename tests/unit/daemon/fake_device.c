#include "tests/unit/daemon/fake_device.h"

#include "proto/error.h"

#include <stdlib.h>

static ck_status allocate(device *dev, uint64_t bytes, uint64_t *address, ck_error *err)
{
    fake_device *self = (fake_device *)dev;
    if (self->allocated + bytes > self->capacity)
        return ck_fail(err, CK_ERR_NO_MEMORY, "the fake device is full");
    self->allocated += bytes;
    self->allocations++;
    *address = atomic_fetch_add(&self->next_address, bytes);
    return CK_OK;
}

static void release(device *dev, uint64_t address, uint64_t bytes)
{
    (void)address;
    ((fake_device *)dev)->allocated -= bytes;
}

static ck_status zero(device *dev, uint64_t address, uint64_t bytes, ck_error *err)
{
    (void)dev, (void)address, (void)bytes, (void)err;
    return CK_OK;
}

static ck_status upload(device *dev, uint64_t address, const void *from, uint64_t bytes,
                        ck_error *err)
{
    (void)address, (void)from, (void)err;
    ((fake_device *)dev)->uploaded += bytes;
    return CK_OK;
}

static ck_status map(device *dev, void *host, uint64_t bytes, uint64_t *address, ck_error *err)
{
    (void)dev, (void)bytes, (void)err;
    *address = (uintptr_t)host;
    return CK_OK;
}

static void unmap(device *dev, void *host)
{
    (void)dev, (void)host;
}

static ck_status launch(device *dev, batch *work, ck_error *err)
{
    fake_device *self = (fake_device *)dev;
    const operand *result = &work->steps[0].result;
    work->has_written = self->fails_late;
    for (uint32_t i = 0; i < result->count; i++)
        if (result->parts[i].address == self->cursed_address)
            return ck_fail(err, CK_ERR_DEVICE, "the fake device refuses that result");
    struct fake_batch *record = &self->batches[self->launched++ % FAKE_MAX_BATCHES];
    record->ns = self->duration ? self->duration(work) : 0;
    record->runs = work->completion_count;
    memcpy(record->completions, work->completions, record->runs * sizeof(completion));
    return CK_OK;
}

static ck_status count_finished(device *dev, uint64_t *finished, ck_error *err)
{
    if (((fake_device *)dev)->lost)
        return ck_fail(err, CK_ERR_DEVICE, "the fake device has faulted");
    *finished = ((fake_device *)dev)->finished;
    return CK_OK;
}

fake_device *fake_device_create(uint64_t capacity)
{
    static const backend_ops ops = {.allocate = allocate,
                                    .release = release,
                                    .zero = zero,
                                    .upload = upload,
                                    .map = map,
                                    .unmap = unmap,
                                    .launch = launch,
                                    .poll = count_finished};
    fake_device *self = calloc(1, sizeof *self);
    if (!self)
        abort();
    self->base = (device){.ops = &ops, .backend = "fake", .memory_total = capacity};
    self->capacity = capacity;
    self->next_address = 4096;
    return self;
}

void fake_device_finish(fake_device *self)
{
    const struct fake_batch *oldest = &self->batches[self->finished++ % FAKE_MAX_BATCHES];
    for (uint32_t i = 0; i < oldest->runs; i++)
        *(_Atomic uint64_t *)(uintptr_t)oldest->completions[i].address =
            oldest->completions[i].value;
}
