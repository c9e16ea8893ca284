#include "client/lib/buffer.h"

#include "client/lib/single.h"
#include "proto/ir/tensor.h"
#include "proto/memfd.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

/* Past any real limit, and low enough that rounding up cannot overflow. */
#define BUFFER_MAX_BYTES (UINT64_C(1) << 62)

static void destroy(ck_client *client, object *base)
{
    buffer *self = (buffer *)base;
    if (self->block)
        arena_free(client, self->block);
    if (self->fd >= 0)
        close(self->fd);
    spoil_destroy(&self->spoil);
    free(self);
}

static const object_class buffer_class = {"buffer", destroy};

ck_status buffer_refuse_lost(const buffer *self, const char *name, ck_error *err)
{
    return ck_fail(err, CK_ERR_LOST,
                   "%s%sdevice buffer %" PRIu64 " was lost when the daemon exited: free it, and "
                   "make it again",
                   name ? name : "", name ? ": " : "", self->object.id);
}

ck_status buffer_find(ck_client *client, ck_buffer id, const char *name, buffer **out,
                      ck_error *err)
{
    object *found;
    CK_TRY(object_find(client, &buffer_class, id, name, &found, err));
    const buffer *self = *out = (buffer *)found;
    if (buffer_is_constant(self) ||
        (self->block ? self->block->arena->fd >= 0 : channel_knows(client, found->handle)))
        return CK_OK;
    if (!self->block && found->handle > client->channel.last_forked_handle)
        return buffer_refuse_lost(self, name, err);
    return ck_fail(err, CK_ERR_LOST,
                   "%s%sbuffer %" PRIu64 " belongs to the process that forked this one: a child "
                   "keeps only constants and programs",
                   name ? name : "", name ? ": " : "", id);
}

ck_status buffer_find_view(ck_client *client, const ck_tensor *tensor, const char *name,
                           buffer **out, ck_error *err)
{
    uint64_t extent;
    CK_TRY(buffer_find(client, tensor->buffer, name, out, err));
    return tensor_check(tensor, name, (*out)->bytes, &extent, err);
}

ck_status buffer_find_output(ck_client *client, const ck_tensor *tensor, const char *name,
                             buffer **out, ck_error *err)
{
    CK_TRY(buffer_find_view(client, tensor, name, out, err));
    if (buffer_is_constant(*out))
        return ck_fail(err, CK_ERR_INVALID, "output %s is in a constant, which is read-only", name);
    return CK_OK;
}

static ck_status provide_memory(ck_client *client, buffer *self, ck_error *err)
{
    object_collect(client);
    if (self->kind != WIRE__CREATE_BUFFER__KIND__SHARED)
        return channel_create_buffer(client, self->kind, MAX(self->bytes, 1), self->fd,
                                     &self->object.handle, err);
    if (!client->channel.ring) /* a fork child's first arena comes with its ring */
        CK_TRY(recovery_reach_daemon(client, err));
    CK_TRY(arena_allocate(client, self->bytes, &self->block, err));
    self->block->owner = self;
    self->created_after = client->tickets.submitted;
    return CK_OK;
}

/* Takes over `fd`, which is a constant's memfd or else -1. */
static ck_status adopt(ck_client *client, Wire__CreateBuffer__Kind kind, int fd, uint64_t bytes,
                       ck_buffer *out, ck_error *err)
{
    buffer *self = malloc(sizeof *self);
    if (!self) {
        if (fd >= 0)
            close(fd);
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to keep track of a buffer");
    }
    *self = (buffer){{.class = &buffer_class, .references = 1}, kind, bytes, .fd = fd};

    pthread_mutex_lock(&client->lock);
    ck_status status = provide_memory(client, self, err);
    if (status == CK_OK)
        status = object_offer(client, &self->object, out, err);
    else
        destroy(client, &self->object);
    return client_unlock(client, status);
}

/* `data` is a constant's. */
static ck_status create(ck_client *client, Wire__CreateBuffer__Kind kind, const void *data,
                        uint64_t bytes, ck_buffer *out, ck_error *err)
{
    CLIENT_REQUIRE(client, err);
    CLIENT_REQUIRE(out, err);
    *out = 0;
    if (bytes > BUFFER_MAX_BYTES)
        return ck_fail(err, CK_ERR_LIMIT,
                       "a buffer of %" PRIu64 " bytes is past the limit of %" PRIu64, bytes,
                       BUFFER_MAX_BYTES);
    /* The copy may be long, so it comes before the lock. The daemon has no empty buffers. */
    int fd = -1;
    if (kind == WIRE__CREATE_BUFFER__KIND__CONSTANT)
        CK_TRY(memfd_make_constant(bytes ? data : "", MAX(bytes, 1), &fd, err));
    return adopt(client, kind, fd, bytes, out, err);
}

ck_status buffer_adopt_constant(ck_client *client, int fd, uint64_t bytes, ck_buffer *out,
                                ck_error *err)
{
    const ck_status status = memfd_seal_constant(fd, MAX(bytes, 1), err);
    if (status == CK_OK)
        return adopt(client, WIRE__CREATE_BUFFER__KIND__CONSTANT, fd, bytes, out, err);
    close(fd);
    return status;
}

ck_status ck_buffer_create(ck_client *client, ck_memory memory, uint64_t bytes, ck_buffer *out,
                           ck_error *err)
{
    if (memory == CK_SHARED)
        return create(client, WIRE__CREATE_BUFFER__KIND__SHARED, NULL, bytes, out, err);
    if (memory == CK_DEVICE)
        return create(client, WIRE__CREATE_BUFFER__KIND__DEVICE, NULL, bytes, out, err);
    return ck_fail(err, CK_ERR_INVALID, "memory is %u, which is neither CK_SHARED nor CK_DEVICE",
                   (unsigned)memory);
}

ck_status ck_buffer_create_constant(ck_client *client, const void *data, uint64_t bytes,
                                    ck_buffer *out, ck_error *err)
{
    if (bytes)
        CLIENT_REQUIRE(data, err);
    return create(client, WIRE__CREATE_BUFFER__KIND__CONSTANT, data, bytes, out, err);
}

ck_status ck_buffer_free(ck_client *client, ck_buffer id, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    object *found;
    const ck_status status = object_find(client, &buffer_class, id, NULL, &found, err);
    if (status == CK_OK) {
        if (found->references > 1)
            single_forget(client, (buffer *)found);
        object_withdraw(client, found);
        object_collect(client);
    }
    return client_unlock(client, status);
}

/* A dense view of no buffer yet. */
static ck_status lay_out(ck_type type, uint32_t rank, const int64_t *shape, ck_tensor *out,
                         uint64_t *bytes, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    CK_TRY(tensor_dense_bytes(type, rank, shape, "the tensor", bytes, err));
    *out = ck_tensor_view(0, 0, type, rank, shape);
    return CK_OK;
}

ck_status ck_tensor_create(ck_client *client, ck_memory memory, ck_type type, uint32_t rank,
                           const int64_t *shape, ck_tensor *out, ck_error *err)
{
    uint64_t bytes;
    CK_TRY(lay_out(type, rank, shape, out, &bytes, err));
    return ck_buffer_create(client, memory, bytes, &out->buffer, err);
}

ck_status ck_tensor_create_constant(ck_client *client, const void *data, ck_type type,
                                    uint32_t rank, const int64_t *shape, ck_tensor *out,
                                    ck_error *err)
{
    uint64_t bytes;
    CK_TRY(lay_out(type, rank, shape, out, &bytes, err));
    return ck_buffer_create_constant(client, data, bytes, &out->buffer, err);
}

void *ck_tensor_data(ck_client *client, const ck_tensor *tensor)
{
    if (!tensor || client_lock(client, NULL) != CK_OK)
        return NULL;
    buffer *found;
    const bool shared = buffer_find_view(client, tensor, "", &found, NULL) == CK_OK && found->block;
    void *data = shared ? buffer_memory(found) + tensor->offset : NULL;
    client_unlock(client, CK_OK);
    return data;
}

ck_buffer ck_buffer_at(ck_client *client, const void *pointer, uint64_t *offset)
{
    if (!offset || client_lock(client, NULL) != CK_OK)
        return 0;
    const arena_block *block = arena_block_at(client, pointer);
    buffer *found;
    ck_buffer id = 0;
    /* A freed buffer keeps its block until its runs have finished. */
    if (block && buffer_find(client, block->owner->object.id, NULL, &found, NULL) == CK_OK) {
        const uint64_t inside = (uint64_t)((const char *)pointer - buffer_memory(found));
        if (inside < found->bytes) {
            *offset = inside;
            id = found->object.id;
        }
    }
    client_unlock(client, CK_OK);
    return id;
}
