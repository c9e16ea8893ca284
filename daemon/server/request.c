#include "daemon/server/request.h"

#include "daemon/memory/constant.h"
#include "daemon/server/kernels.h"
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
    if (self->message->kind_case != WIRE__REQUEST__KIND_HELLO)
        return CK_OK;
    const Wire__Hello *hello = self->message->hello;
    if (hello->version != WIRE_VERSION)
        return ck_fail(err, CK_ERR_PROTOCOL,
                       "the client speaks protocol version %u, but ckd " CKD_VERSION
                       " speaks version %d",
                       hello->version, WIRE_VERSION);
    CK_TRY(services_choose(from->services, hello->device, &from->service, err));
    from->service->clients++;
    self->spare = spares_take(&from->service->spares);
    return CK_OK;
}

bool request_is_slow(const request *self)
{
    switch (self->message->kind_case) {
    case WIRE__REQUEST__KIND_HELLO:
        return !self->spare;
    case WIRE__REQUEST__KIND_CREATE_PROGRAM:
        return self->frame.length > QUICK_PROGRAM_BYTES;
    default:
        return true;
    }
}

static ck_status welcome(request *self, caller *from, ck_error *err)
{
    session *start = self->spare;
    if (!start)
        CK_TRY(session_create(&from->service->memory, &start, err));
    CK_TRY(client_create(from->peer, start, &from->client, err));

    wire__welcome__init(&self->welcome);
    self->welcome.version = WIRE_VERSION;
    self->welcome.device = from->service->index;
    self->reply_fds[0] = start->ring_fd;
    self->reply_fds[1] = start->arena_fd;

    const uint64_t handle = self->message->hello->first_buffer;
    buffer *arena = start->arena;
    start->arena = NULL;
    if (handle == 0) {
        buffer_release(arena);
    } else {
        buffer_charge_spare(arena);
        self->welcome.first_buffer_bytes = arena->bytes;
        CK_TRY(handles_add(&from->client->handles, handle, arena, NULL, err));
    }
    self->reply.welcome = &self->welcome;
    self->reply_fd_count = handle == 0 ? 1 : 2;
    return CK_OK;
}

static ck_status create_buffer(request *self, caller *from, ck_error *err)
{
    const Wire__CreateBuffer *wanted = self->message->create_buffer;
    memory *home = &from->service->memory;
    int *fd = &self->frame.fds[0];
    buffer *made = NULL;
    CK_TRY(handles_check_new(&from->client->handles, wanted->handle, err));
    switch (wanted->kind) {
    case WIRE__CREATE_BUFFER__KIND__SHARED:
        CK_TRY(buffer_create_shared(home, *fd, wanted->bytes, &made, err));
        break;
    case WIRE__CREATE_BUFFER__KIND__DEVICE:
        CK_TRY(buffer_create_device(home, wanted->bytes, &made, err));
        break;
    case WIRE__CREATE_BUFFER__KIND__CONSTANT:
        CK_TRY(constant_create(home, from->peer->user, fd, wanted->bytes, &made, err));
        break;
    default:
        return ck_fail(err, CK_ERR_INVALID, "unknown buffer kind %d", (int)wanted->kind);
    }
    return handles_add(&from->client->handles, wanted->handle, made, NULL, err);
}

static ck_status create_program(request *self, caller *from, ck_error *err)
{
    Wire__CreateProgram *wanted = self->message->create_program;
    handle_table *handles = &from->client->handles;
    const uint64_t handle = wanted->handle;
    program *made = NULL;
    CK_TRY(handles_check_new(handles, handle, err));
    CK_TRY(program_create(&from->service->programs, from->peer->user, handles, wanted, &made, err));
    return handles_add(handles, handle, NULL, made, err);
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
    default:
        return ck_fail(err, CK_ERR_PROTOCOL, "request %d has no reply", self->message->kind_case);
    }
}

void request_serve(request *self, caller *from)
{
    wire__reply__init(&self->reply);
    self->reply_fd_count = 0;
    self->reply.status = perform(self, from, &self->err);
    /* A reply of nothing but defaults would pack to an empty frame, which means a wake-up. */
    self->reply.message = self->reply.status == CK_OK ? (char *)"ok" : self->err.message;
    /* Here, because closing the last descriptor of a large memfd is slow too. */
    frame_reset(&self->frame);
    self->message = NULL;
}
