/* Copies between a buffer and the user's own memory. */
#include "client/lib/buffer.h"
#include "client/lib/memfd.h"

#include <inttypes.h>
#include <sys/param.h>

#define CHUNK_BYTES (UINT64_C(4) << 20)

typedef struct transfer {
    bool writing; /* to the buffer */
    ck_buffer buffer;
    uint64_t offset, bytes;
    char *data;
} transfer;

static void copy_on_host(const transfer *job, uint64_t at, char *shared, uint64_t bytes)
{
    if (job->writing)
        memcpy(shared, job->data + at, bytes);
    else
        memcpy(job->data + at, shared, bytes);
}

/* A device buffer's bytes pass through the two halves of a shared one, so that the device copies
 * one chunk while this thread copies another. */
static ck_status pass_chunks(ck_client *client, const transfer *job, const ck_tensor *staging,
                             ck_ticket tickets[2], ck_error *err)
{
    char *memory = ck_tensor_data(client, staging);
    const uint64_t count = howmany(job->bytes, CHUNK_BYTES);
    for (uint64_t chunk = 0; chunk < count + 2; chunk++) {
        const uint64_t at = chunk * CHUNK_BYTES, half = chunk % 2 * CHUNK_BYTES;
        if (chunk >= 2) {
            const uint64_t earlier = at - 2 * CHUNK_BYTES;
            CK_TRY(ck_wait(client, tickets[chunk % 2], CK_FOREVER, err));
            if (!job->writing)
                copy_on_host(job, earlier, memory + half, MIN(job->bytes - earlier, CHUNK_BYTES));
        }
        if (chunk >= count)
            continue;
        const int64_t bytes = (int64_t)MIN(job->bytes - at, CHUNK_BYTES);
        const ck_tensor near = ck_tensor_view(staging->buffer, half, CK_U8, 1, &bytes);
        const ck_tensor far = ck_tensor_view(job->buffer, job->offset + at, CK_U8, 1, &bytes);
        if (job->writing)
            copy_on_host(job, at, memory + half, (uint64_t)bytes);
        CK_TRY(ck_copy_submit(client, job->writing ? &near : &far, job->writing ? &far : &near,
                              &tickets[chunk % 2], err));
    }
    return CK_OK;
}

/* Without the lock. */
static ck_status copy_bytes(ck_client *client, const transfer *job, const buffer *target,
                            ck_error *err)
{
    if (job->bytes == 0)
        return CK_OK;
    if (buffer_is_constant(target))
        return memfd_read(target->fd, job->offset, job->data, job->bytes, err);
    if (target->block) {
        copy_on_host(job, 0, buffer_memory(target) + job->offset, job->bytes);
        return CK_OK;
    }
    const int64_t bytes = (int64_t)MIN(job->bytes, 2 * CHUNK_BYTES);
    ck_tensor staging;
    CK_TRY(ck_tensor_create(client, CK_SHARED, CK_U8, 1, &bytes, &staging, err));
    ck_ticket tickets[2] = {0};
    const ck_status status = pass_chunks(client, job, &staging, tickets, err);
    /* A failure left unseen would pass to the next user of the staging memory. */
    for (size_t i = 0; status != CK_OK && i < CK_COUNTOF(tickets); i++)
        ck_wait(client, tickets[i], CK_FOREVER, NULL);
    ck_buffer_free(client, staging.buffer, NULL);
    return status;
}

/* The daemon orders a device buffer's copies; a shared buffer's are made here. */
static ck_status await_turn(ck_client *client, const transfer *job, const buffer *target,
                            ck_error *err)
{
    if (!target->block)
        return CK_OK;
    const ck_ticket writer = target->last_write;
    CK_TRY(ticket_await_all(client, job->writing ? target->object.last_use : writer, err));
    return ticket_report_unseen_failure(client, writer, err);
}

static ck_status transfer_locked(ck_client *client, const transfer *job, ck_error *err)
{
    buffer *target;
    CK_TRY(buffer_find(client, job->buffer, NULL, &target, err));
    if (job->offset > target->bytes || job->bytes > target->bytes - job->offset)
        return ck_fail(err, CK_ERR_RANGE,
                       "%" PRIu64 " bytes at offset %" PRIu64 " reach past the %" PRIu64
                       "-byte buffer",
                       job->bytes, job->offset, target->bytes);
    if (job->writing && buffer_is_constant(target))
        return ck_fail(err, CK_ERR_INVALID, "buffer %" PRIu64 " is a constant, which is read-only",
                       job->buffer);

    object_retain(&target->object);
    ck_status status = await_turn(client, job, target, err);
    if (status == CK_OK) {
        pthread_mutex_unlock(&client->lock);
        status = copy_bytes(client, job, target, err);
        pthread_mutex_lock(&client->lock);
    }
    object_release(client, &target->object);
    return status;
}

static ck_status run_transfer(ck_client *client, const transfer *job, ck_error *err)
{
    if (job->bytes && !job->data)
        return ck_fail(err, CK_ERR_INVALID, "data is NULL");
    CK_TRY(client_lock(client, err));
    return client_unlock(client, transfer_locked(client, job, err));
}

ck_status ck_buffer_write(ck_client *client, ck_buffer id, uint64_t offset, const void *data,
                          uint64_t bytes, ck_error *err)
{
    return run_transfer(client, &(transfer){true, id, offset, bytes, (char *)data}, err);
}

ck_status ck_buffer_read(ck_client *client, ck_buffer id, uint64_t offset, void *data,
                         uint64_t bytes, ck_error *err)
{
    return run_transfer(client, &(transfer){false, id, offset, bytes, data}, err);
}
