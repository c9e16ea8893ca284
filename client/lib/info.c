/* The daemon's state, as the user's structs. */
#include "client/lib/client.h"

#include <stdlib.h>

typedef struct owned_info {
    ck_info info;
    frame_reader frame; /* holds the strings */
    address address;
    ck_device_info devices[]; /* followed by a pointer to each */
} owned_info;

static ck_device_info describe_device(const Wire__DeviceInfo *from)
{
    return (ck_device_info){
        .name = from->name,
        .backend = from->backend,
        .target = from->target,
        .driver = from->driver,
        .compiler = from->compiler,
        .warning = from->warning,
        .clients = from->clients,
        .memory_total = from->memory_total,
        .memory_free = from->memory_free,
        .pool_cap = from->pool_cap,
        .pool_reserved = from->pool_reserved,
        .pool_used = from->pool_used,
        .shared_bytes = from->shared_bytes,
        .constant_bytes = from->constant_bytes,
        .constant_saved = from->constant_saved,
        .programs = from->programs,
        .runs = from->runs,
        .batches = from->batches,
        .compiling = from->compiling,
    };
}

/* After success, *out owns the reply's frame. */
static ck_status describe(const ck_client *client, const channel_reply *reply, ck_info **out,
                          ck_error *err)
{
    const Wire__Info *from = reply->message->info;
    if (!from || from->device >= from->n_devices)
        return ck_fail(err, CK_ERR_PROTOCOL, "the daemon's reply lacks this client's device");
    owned_info *owned =
        malloc(sizeof *owned + from->n_devices * (sizeof(ck_device_info) + sizeof(void *)));
    if (!owned)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for the daemon's state");

    const ck_device_info **pointers = (const ck_device_info **)(owned->devices + from->n_devices);
    for (size_t i = 0; i < from->n_devices; i++) {
        owned->devices[i] = describe_device(from->devices[i]);
        pointers[i] = &owned->devices[i];
    }
    owned->frame = reply->frame;
    owned->address = client->settings.address;
    owned->info = (ck_info){.version = from->version,
                            .socket = owned->address.socket.sun_path,
                            .pid = from->pid,
                            .device_count = (uint32_t)from->n_devices,
                            .devices = pointers,
                            .device = from->device,
                            .last_kernel = from->last_kernel};
    *out = &owned->info;
    return CK_OK;
}

static ck_status get_locked(ck_client *client, ck_info **out, ck_error *err)
{
    Wire__Empty empty = WIRE__EMPTY__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_INFO;
    request.info = &empty;
    channel_reply reply;
    CK_TRY(channel_ask(client, &(channel_question){&request}, &reply, err));
    const ck_status status = describe(client, &reply, out, err);
    if (status != CK_OK)
        frame_reset(&reply.frame);
    return status;
}

ck_status ck_info_get(ck_client *client, ck_info **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    CK_TRY(client_lock(client, err));
    return client_unlock(client, get_locked(client, out, err));
}

void ck_info_free(ck_info *info)
{
    owned_info *owned = (owned_info *)info;
    if (owned)
        frame_reset(&owned->frame);
    free(owned);
}
