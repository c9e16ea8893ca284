#include "daemon/server/request.h"

#include "daemon/fault/blame.h"
#include "daemon/memory/constant.h"
#include "daemon/server/activity.h"
#include "daemon/server/explain.h"
#include "daemon/server/kernels.h"
#include "daemon/server/publishing.h"
#include "proto/error.h"

#include <unistd.h>

#define QUICK_PROGRAM_BYTES 4096 /* checking one takes less time than a trip to a worker */

static size_t descriptors_wanted(const Wire__Request *message)
{
    return message->kind_case == WIRE__REQUEST__KIND_CREATE_BUFFER &&
           (message->create_buffer->kind == WIRE__CREATE_BUFFER__KIND__SHARED ||
            message->create_buffer->kind == WIRE__CREATE_BUFFER__KIND__CONSTANT);
}

ck_status request_check(const caller *from, const Wire__Request *message, size_t fd_count,
                        ck_error *err)
{
    if (message->kind_case == WIRE__REQUEST__KIND__NOT_SET)
        return ck_fail(err, CK_ERR_PROTOCOL, "the request is empty, or of an unknown kind");
    if ((message->kind_case == WIRE__REQUEST__KIND_HELLO) != !from->service)
        return ck_fail(err, CK_ERR_PROTOCOL, "Hello must be the first request, and come only once");
    if (fd_count != descriptors_wanted(message))
        return ck_fail(err, CK_ERR_PROTOCOL, "the request carries %zu descriptors, and needs %zu",
                       fd_count, descriptors_wanted(message));
    return CK_OK;
}

ck_status request_admit(request *self, caller *from, ck_error *err)
{
    /* Jobs belong to a device. */
    from->standing.is_pinned |= self->message->kind_case == WIRE__REQUEST__KIND_TUNE;
    if (self->message->kind_case != WIRE__REQUEST__KIND_HELLO)
        return CK_OK;
    const Wire__Hello *hello = self->message->hello;
    if (hello->version != WIRE_VERSION)
        return ck_fail(err, CK_ERR_PROTOCOL,
                       "the client speaks protocol version %u, but ckd " CKD_VERSION
                       " speaks version %d",
                       hello->version, WIRE_VERSION);
    from->standing.is_pinned = hello->device != CK_ANY_DEVICE;
    CK_TRY(services_choose(from->services, hello->device, &from->service, err));
    from->service->clients++;
    roster_join(&from->services->roster, from->peer, hello->label);
    self->spare = spares_take(&from->service->spares);
    return CK_OK;
}

/* Constants take packing and loading, several ops take rewriting, and all but the first kinds of
 * op may wait for kernels. */
static bool is_quick_program(const Wire__CreateProgram *message, size_t bytes)
{
    return bytes <= QUICK_PROGRAM_BYTES && message->n_constants == 0 && message->n_ops == 1 &&
           message->ops[0]->kind <= IR_EINSUM;
}

bool request_is_slow(const request *self)
{
    switch (self->message->kind_case) {
    case WIRE__REQUEST__KIND_HELLO:
        return !self->spare;
    case WIRE__REQUEST__KIND_CREATE_PROGRAM:
        return !is_quick_program(self->message->create_program, self->frame.length);
    default:
        return true;
    }
}

static quota_claim shared_claim(uint64_t bytes)
{
    return (quota_claim){{[QUOTA_PINNED] = bytes, [QUOTA_MAPPINGS] = 1}};
}

static ck_status welcome(request *self, caller *from, ck_error *err)
{
    session *start = self->spare;
    if (!start)
        CK_TRY(session_create(&from->service->memory, &start, err));
    CK_TRY(client_create(from->peer, start, &from->client, err));

    wire__welcome__init(&self->welcome);
    self->welcome.version = WIRE_VERSION;
    self->welcome.instance = from->services->started_ns;
    self->welcome.device = from->service->index;
    self->reply_fds[0] = start->ring_fd;
    self->reply_fds[1] = start->arena_fd;

    const uint64_t handle = self->message->hello->first_buffer;
    buffer *arena = start->arena;
    start->arena = NULL;
    const quota_claim claim = shared_claim(arena->bytes);
    const bool gives =
        handle != 0 && quota_take(from->peer->account, &claim, &arena->charge, NULL) == CK_OK;
    if (!gives) {
        buffer_release(arena);
    } else {
        buffer_charge_spare(arena);
        self->welcome.first_buffer_bytes = arena->bytes;
        CK_TRY(handles_add(&from->client->handles, handle, arena, NULL, err));
    }
    self->reply.welcome = &self->welcome;
    self->reply_fd_count = gives ? 2 : 1;
    return CK_OK;
}

/* Charges for a buffer, and then makes it. */
static ck_status make_buffer(const caller *from, const Wire__CreateBuffer *wanted, int *fd,
                             holding *out, ck_error *err)
{
    memory *home = &from->service->memory;
    quota_account *account = from->peer->account;
    const uint64_t bytes = wanted->bytes;
    quota_claim claim;
    switch (wanted->kind) {
    case WIRE__CREATE_BUFFER__KIND__SHARED:
        claim = shared_claim(bytes);
        CK_TRY(memory_charge(home, account, &claim, &out->charge, err));
        CK_TRY(buffer_create_shared(home, *fd, bytes, &out->buffer, err));
        break;
    case WIRE__CREATE_BUFFER__KIND__DEVICE:
        CK_TRY(pool_check_size(&home->pool, bytes, err));
        claim = (quota_claim){{[QUOTA_DEVICE] = pool_rounded(bytes)}, &home->pool};
        CK_TRY(memory_charge(home, account, &claim, &out->charge, err));
        CK_TRY(buffer_create_device(home, bytes, &out->buffer, err));
        break;
    case WIRE__CREATE_BUFFER__KIND__CONSTANT:
        claim = (quota_claim){{[QUOTA_CONSTANT] = bytes}, .payers = QUOTA_CLIENT_PAYS};
        CK_TRY(memory_charge(home, account, &claim, &out->charge, err));
        return constant_create_for(home, from->peer->user, account, fd, bytes, &out->buffer, err);
    default:
        return ck_fail(err, CK_ERR_INVALID, "unknown buffer kind %d", (int)wanted->kind);
    }
    /* Runs can keep it after its handle has gone. */
    out->buffer->charge = out->charge;
    out->charge = NULL;
    return CK_OK;
}

static ck_status keep(const caller *from, holding *made, ck_status status, ck_error *err)
{
    if (status == CK_OK)
        return handles_hold(&from->client->handles, made, err);
    holding_release(made);
    return status;
}

static ck_status create_buffer(request *self, caller *from, ck_error *err)
{
    const Wire__CreateBuffer *wanted = self->message->create_buffer;
    holding made = {.id = wanted->handle};
    CK_TRY(handles_check_new(&from->client->handles, made.id, err));
    return keep(from, &made, make_buffer(from, wanted, &self->frame.fds[0], &made, err), err);
}

static ck_status create_program(request *self, caller *from, ck_error *err)
{
    Wire__CreateProgram *wanted = self->message->create_program;
    handle_table *handles = &from->client->handles;
    holding made = {.id = wanted->handle};
    CK_TRY(handles_check_new(handles, made.id, err));
    const ck_status status =
        service_make_program(from->service, from->peer, handles, wanted, &made, err);
    if (status == CK_OK)
        residency_prefetch(placement_constants(&made.program->placement));
    return keep(from, &made, status, err);
}

static ck_status describe(request *self, const caller *from)
{
    Wire__Info *info = &self->info;
    wire__info__init(info);
    info->version = (char *)CKD_VERSION;
    info->pid = (uint64_t)getpid();
    info->device = from->service->index;
    info->last_kernel = (char *)client_last_kernel(from->client);
    info->n_devices = from->services->count;
    info->devices = self->device_pointers;
    for (size_t i = 0; i < info->n_devices; i++) {
        info->devices[i] = &self->devices[i];
        service_describe(from->services->items[i], info->devices[i]);
    }
    self->reply.info = info;
    return CK_OK;
}

static ck_status perform(request *self, caller *from, ck_error *err)
{
    switch (self->message->kind_case) {
    case WIRE__REQUEST__KIND_HELLO:
        return welcome(self, from, err);
    case WIRE__REQUEST__KIND_CREATE_BUFFER:
        return create_buffer(self, from, err);
    case WIRE__REQUEST__KIND_CREATE_PROGRAM:
        return create_program(self, from, err);
    case WIRE__REQUEST__KIND_INFO:
        return describe(self, from);
    case WIRE__REQUEST__KIND_ACTIVITY:
        return activity_report(self, from, err);
    case WIRE__REQUEST__KIND_TUNE:
        return kernels_tune(self, from, err);
    case WIRE__REQUEST__KIND_TUNING:
        return kernels_report(self, from, err);
    case WIRE__REQUEST__KIND_EXPORT_CHOICES:
        return kernels_export(self, from, err);
    case WIRE__REQUEST__KIND_IMPORT_CHOICES:
        return kernels_import(self, from, err);
    case WIRE__REQUEST__KIND_GENERATE:
        return kernels_generate(self, from, err);
    case WIRE__REQUEST__KIND_EXPLAIN:
        return explain_run(self, from, err);
    case WIRE__REQUEST__KIND_PUBLISH:
        return publishing_publish(self, from, err);
    case WIRE__REQUEST__KIND_OPEN:
        return publishing_open(self, from, err);
    case WIRE__REQUEST__KIND_UNPUBLISH:
        return publishing_unpublish(self, from, err);
    case WIRE__REQUEST__KIND_LIST_PUBLISHED:
        return publishing_list(self, from, err);
    default:
        return ck_fail(err, CK_ERR_PROTOCOL, "request %d has no reply", self->message->kind_case);
    }
}

static void start_reply(request *self)
{
    blame_spare_this_thread();
    wire__reply__init(&self->reply);
    self->reply_fd_count = 0;
}

void request_refuse(request *self, const ck_error *cause)
{
    start_reply(self);
    self->err = *cause;
    self->reply.status = cause->status;
    self->reply.message = self->err.message;
}

void request_serve(request *self, caller *from)
{
    start_reply(self);
    self->reply.status = perform(self, from, &self->err);
    /* A reply of nothing but defaults would pack to an empty frame, which means a wake-up. */
    self->reply.message = self->reply.status == CK_OK ? (char *)"ok" : self->err.message;
    /* Here, because closing the last descriptor of a large memfd is slow too. */
    frame_reset(&self->frame);
    quota_release(self->charge);
    self->message = NULL;
}
