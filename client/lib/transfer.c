/* Copies between a buffer and the user's own memory. */
#include "client/lib/buffer.h"
#include "proto/ir/tensor.h"
#include "proto/memfd.h"
#include "proto/strided.h"

#include <inttypes.h>
#include <sys/param.h>

#define CHUNK_BYTES (INT64_C(4) << 20)

typedef struct transfer {
    bool writing; /* to the buffer */
    ck_tensor tensor;
    strided_array array;
} transfer;

/* `memory` holds the first element of `shared`, which has the job's shape. */
static void copy_on_host(const transfer *job, const ck_tensor *shared, char *memory)
{
    const size_t element = ck_type_size(shared->type);
    strided_array near = {memory};
    for (uint32_t axis = 0; axis < shared->rank; axis++)
        if (shared->shape[axis] > 1)
            near.strides[axis] = shared->strides[axis] * (int64_t)element;
    strided_copy(job->writing ? &near : &job->array, job->writing ? &job->array : &near,
                 shared->rank, shared->shape, element);
}

/* A chunk has all of the axes after `axis`, up to `length` along it, and one along the others. */
typedef struct chunking {
    uint32_t axis;
    int64_t length, bytes, count;
} chunking;

static chunking cut_up(const ck_tensor *tensor)
{
    chunking out = {tensor->rank, 1, (int64_t)ck_type_size(tensor->type), 1};
    for (bool whole = true; whole && out.axis > 0;) {
        const int64_t size = tensor->shape[--out.axis];
        out.length = MIN(size, CHUNK_BYTES / out.bytes);
        out.bytes *= out.length;
        out.count = howmany(size, out.length) * (int64_t)tensor_elements(out.axis, tensor->shape);
        whole = out.length == size;
    }
    return out;
}

static transfer chunk_of(const transfer *job, const chunking *cuts, int64_t index)
{
    transfer chunk = *job;
    for (uint32_t axis = MIN(cuts->axis + 1, job->tensor.rank); axis-- > 0;) {
        const int64_t size = job->tensor.shape[axis],
                      length = axis == cuts->axis ? cuts->length : 1;
        const int64_t count = howmany(size, length), start = index % count * length;
        index /= count;
        chunk.tensor.shape[axis] = MIN(length, size - start);
        chunk.tensor.offset +=
            (uint64_t)(start * job->tensor.strides[axis]) * ck_type_size(job->tensor.type);
        chunk.array.data += start * job->array.strides[axis];
    }
    return chunk;
}

/* Chunks pass through the two halves of a shared buffer, so that the device copies one while this
 * thread copies another. */
static ck_status pass_chunks(ck_client *client, const transfer *job, const chunking *cuts,
                             const ck_tensor *staging, ck_error *err)
{
    char *memory = ck_tensor_data(client, staging);
    struct half {
        transfer chunk;
        ck_tensor near;
        ck_ticket ticket;
    } halves[2];
    for (int64_t index = 0; index < cuts->count + 2; index++) {
        struct half *half = &halves[index % 2];
        const uint64_t offset = (uint64_t)(index % 2 * cuts->bytes);
        if (index >= 2) {
            CK_TRY(ck_wait(client, half->ticket, CK_FOREVER, err));
            if (!job->writing)
                copy_on_host(&half->chunk, &half->near, memory + offset);
        }
        if (index >= cuts->count)
            continue;
        half->chunk = chunk_of(job, cuts, index);
        const ck_tensor *far = &half->chunk.tensor, *near = &half->near;
        half->near = ck_tensor_view(staging->buffer, offset, far->type, far->rank, far->shape);
        if (job->writing)
            copy_on_host(&half->chunk, near, memory + offset);
        CK_TRY(ck_copy_submit(client, job->writing ? near : far, job->writing ? far : near,
                              &half->ticket, err));
    }
    return CK_OK;
}

/* Whether both sides are one dense run of bytes. */
static bool is_dense(const transfer *job)
{
    const ck_tensor *tensor = &job->tensor;
    int64_t stride = 1;
    for (uint32_t axis = tensor->rank; axis-- > 0; stride *= tensor->shape[axis])
        if (tensor->shape[axis] > 1 &&
            (tensor->strides[axis] != stride ||
             job->array.strides[axis] != stride * (int64_t)ck_type_size(tensor->type)))
            return false;
    return true;
}

/* Without the lock. */
static ck_status copy_elements(ck_client *client, const transfer *job, const buffer *target,
                               uint64_t bytes, ck_error *err)
{
    if (bytes == 0)
        return CK_OK;
    if (buffer_is_constant(target) && is_dense(job))
        return memfd_read(target->fd, job->tensor.offset, job->array.data, bytes, err);
    if (target->block) {
        copy_on_host(job, &job->tensor, buffer_memory(target) + job->tensor.offset);
        return CK_OK;
    }
    const chunking cuts = cut_up(&job->tensor);
    const int64_t room = MIN(cuts.count, 2) * cuts.bytes;
    ck_tensor staging;
    CK_TRY(ck_tensor_create(client, CK_SHARED, CK_U8, 1, &room, &staging, err));
    const ck_status status = pass_chunks(client, job, &cuts, &staging, err);
    ck_buffer_free(client, staging.buffer, NULL);
    return status;
}

/* The daemon orders a device buffer's copies; a shared buffer's are made here. */
static ck_status await_turn(ck_client *client, const transfer *job, buffer *target, ck_error *err)
{
    if (!target->block)
        return CK_OK;
    const ck_ticket writer = target->last_write;
    CK_TRY(ticket_await_all(client, job->writing ? target->object.last_use : writer, err));
    CK_TRY(ticket_report_unseen_failure(client, writer, err));
    if (!spoil_is_present(&target->spoil))
        return CK_OK;
    ck_tensor in_arena = job->tensor;
    in_arena.offset += target->block->offset;
    return spoil_check(client, target, spoil_range_of(&in_arena), false, err);
}

/* The job's tensor lies in `target`, and has this many bytes of elements. */
static ck_status perform(ck_client *client, const transfer *job, buffer *target, uint64_t bytes,
                         ck_error *err)
{
    if (bytes && !job->array.data)
        return ck_fail(err, CK_ERR_INVALID, "data is NULL");
    if (job->writing && buffer_is_constant(target))
        return ck_fail(err, CK_ERR_INVALID, "buffer %" PRIu64 " is a constant, which is read-only",
                       job->tensor.buffer);

    object_retain(&target->object);
    ck_status status = await_turn(client, job, target, err);
    if (status == CK_OK) {
        pthread_mutex_unlock(&client->lock);
        status = copy_elements(client, job, target, bytes, err);
        pthread_mutex_lock(&client->lock);
    }
    object_release(client, &target->object);
    return status;
}

static ck_status move_bytes(ck_client *client, bool writing, ck_buffer id, uint64_t offset,
                            char *data, uint64_t bytes, ck_error *err)
{
    buffer *target;
    CK_TRY(buffer_find(client, id, NULL, &target, err));
    if (offset > target->bytes || bytes > target->bytes - offset)
        return ck_fail(err, CK_ERR_RANGE,
                       "%" PRIu64 " bytes at offset %" PRIu64 " reach past the %" PRIu64
                       "-byte buffer",
                       bytes, offset, target->bytes);
    const transfer job = {writing, {id, offset, CK_U8, 1, {(int64_t)bytes}, {1}}, {data, {1}}};
    return perform(client, &job, target, bytes, err);
}

static ck_status move_tensor(ck_client *client, bool writing, const ck_tensor *tensor, char *data,
                             const int64_t *byte_strides, ck_error *err)
{
    CLIENT_REQUIRE(tensor, err);
    buffer *target;
    uint64_t bytes;
    CK_TRY(buffer_find_view(client, tensor, "tensor", &target, err));
    if (tensor->type == CK_I4)
        return ck_fail(err, CK_ERR_INVALID, "tensor is i4: move its bytes as u8");
    CK_TRY(tensor_dense_bytes(tensor->type, tensor->rank, tensor->shape, "tensor", &bytes, err));
    if (writing)
        CK_TRY(tensor_check_writable(tensor, "tensor", err));

    transfer job = {writing, *tensor, {data}};
    int64_t dense = (int64_t)ck_type_size(tensor->type);
    for (uint32_t axis = tensor->rank; bytes && axis-- > 0; dense *= tensor->shape[axis])
        job.array.strides[axis] = byte_strides ? byte_strides[axis] : dense;
    return perform(client, &job, target, bytes, err);
}

ck_status ck_buffer_write(ck_client *client, ck_buffer id, uint64_t offset, const void *data,
                          uint64_t bytes, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    return client_unlock(client, move_bytes(client, true, id, offset, (char *)data, bytes, err));
}

ck_status ck_buffer_read(ck_client *client, ck_buffer id, uint64_t offset, void *data,
                         uint64_t bytes, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    return client_unlock(client, move_bytes(client, false, id, offset, data, bytes, err));
}

ck_status ck_tensor_write(ck_client *client, const ck_tensor *tensor, const void *data,
                          const int64_t *byte_strides, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    return client_unlock(client,
                         move_tensor(client, true, tensor, (char *)data, byte_strides, err));
}

ck_status ck_tensor_read(ck_client *client, const ck_tensor *tensor, void *data,
                         const int64_t *byte_strides, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    return client_unlock(client, move_tensor(client, false, tensor, data, byte_strides, err));
}
