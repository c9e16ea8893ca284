#include "daemon/memory/buffer.h"

#include "daemon/fail.h"
#include "proto/ir/tensor.h"
#include "proto/memfd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void buffer_init(buffer *self, memory *home, residence where, uint64_t bytes,
                 void (*destroy)(void *self))
{
    static _Atomic uint64_t last_id;
    *self = (buffer){.id = ++last_id,
                     .bytes = bytes,
                     .residence = where,
                     .references = 1,
                     .home = home,
                     .destroy = {.work = destroy, .object = self}};
}

void buffer_release(buffer *self)
{
    if (self && atomic_fetch_sub(&self->references, 1) == 1)
        reaper_post(&self->home->reaper, &self->destroy);
}

static void destroy_device(void *object)
{
    buffer *self = object;
    if (self->block)
        pool_free(&self->home->pool, self->block);
    quota_release(self->charge);
    free(self);
}

ck_status buffer_create_device(memory *home, uint64_t bytes, buffer **out, ck_error *err)
{
    buffer *self = malloc(sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    buffer_init(self, home, RESIDES_DEVICE, bytes, destroy_device);
    ck_status status = memory_allocate(home, bytes, &self->block, err);
    if (status == CK_OK) {
        self->address = self->block->address;
        status = home->dev->ops->zero(home->dev, self->address, self->block->bytes, err);
    }
    if (status == CK_OK)
        *out = self;
    else
        destroy_device(self);
    return status;
}

static uint64_t whole_pages(uint64_t bytes)
{
    const uint64_t page = (uint64_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

static void destroy_shared(void *object)
{
    buffer *self = object;
    device *dev = self->home->dev;
    if (self->address)
        dev->ops->unmap(dev, self->host);
    if (self->host)
        munmap(self->host, self->bytes);
    self->home->shared_bytes -= self->charged;
    quota_release(self->charge);
    free(self);
}

/* Takes the mapping, even if it fails. */
static ck_status pin(memory *home, void *host, uint64_t bytes, buffer **out, ck_error *err)
{
    buffer *self = malloc(sizeof *self);
    if (!self) {
        munmap(host, bytes);
        return fail_no_host_memory(err);
    }
    buffer_init(self, home, RESIDES_HOST, bytes, destroy_shared);
    self->host = host;
    uint64_t address = 0;
    const ck_status status =
        home->dev->ops->map(home->dev, host, whole_pages(bytes), &address, err);
    if (status != CK_OK) {
        destroy_shared(self);
        return status;
    }
    self->address = address;
    *out = self;
    return CK_OK;
}

ck_status buffer_map_spare(memory *home, int fd, uint64_t bytes, buffer **out, ck_error *err)
{
    void *host = NULL;
    CK_TRY(memfd_map(fd, bytes, &host, err));
    return pin(home, host, bytes, out, err);
}

void buffer_charge_spare(buffer *self)
{
    self->charged = self->bytes;
    self->home->shared_bytes += self->charged;
}

ck_status buffer_create_shared(memory *home, int fd, uint64_t bytes, buffer **out, ck_error *err)
{
    if (bytes == 0)
        return ck_fail(err, CK_ERR_INVALID, "a shared buffer cannot have 0 bytes");
    CK_TRY(memfd_check(fd, F_SEAL_SHRINK, bytes, err));
    CK_TRY(buffer_map_spare(home, fd, bytes, out, err));
    buffer_charge_spare(*out);
    return CK_OK;
}

ck_status buffer_share_again(const buffer *source, memory *home, buffer **out, ck_error *err)
{
    void *host = NULL;
    CK_TRY(memfd_map_again(source->host, source->bytes, &host, err));
    CK_TRY(pin(home, host, source->bytes, out, err));
    buffer_charge_spare(*out);
    (*out)->id = source->id;
    (*out)->charge = quota_retain(source->charge);
    return CK_OK;
}

ck_status buffer_view(const buffer *self, const ck_tensor *tensor, const char *name, view *out,
                      uint64_t *extent, ck_error *err)
{
    CK_TRY(tensor_check(tensor, name, self->bytes, extent, err));
    *out = (view){.address = self->address + tensor->offset,
                  .residence = self->residence,
                  .type = tensor->type,
                  .rank = tensor->rank};
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        out->shape[axis] = tensor->shape[axis];
        out->strides[axis] = tensor->strides[axis];
    }
    return CK_OK;
}
