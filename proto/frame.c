#include "proto/frame.h"

#include "proto/error.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define PREFIX_BYTES 4u
#define LINUX_MAX_FDS 253   /* in one message; the kernel closes those that find no room */
#define SKIPPED_BYTES 4096u /* in one read */

/* Room for the largest valid program, and far less than protobuf-c can make of a hostile frame. */
#define ARENA_MAX_BYTES (32u << 20)
#define ARENA_FIRST_BYTES 2048u

typedef union fd_control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(LINUX_MAX_FDS * sizeof(int))];
} fd_control;

/* One chunk of a list, newest first. */
struct frame_arena {
    struct frame_arena *older;
    size_t used, size;
    size_t total; /* this chunk's size and all older ones' */
    alignas(max_align_t) char bytes[];
};

typedef struct unpacking {
    frame_reader *reader;
    ck_status refusal; /* why an allocation failed, if one did */
} unpacking;

static ck_status socket_failure(const char *call, ck_error *err)
{
    if (errno == EPIPE || errno == ECONNRESET)
        return ck_fail(err, CK_ERR_DISCONNECTED, "the peer closed the connection");
    return ck_fail(err, CK_ERR_SYSTEM, "%s: %s", call, strerror(errno));
}

static ssize_t send_some(int socket, const uint8_t *bytes, size_t count, const int *fds,
                         size_t fd_count)
{
    struct iovec data = {(void *)bytes, count};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
    fd_control control;
    if (fd_count) {
        memset(&control, 0, sizeof control);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
        memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof *fds);
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
    }
    return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Without `wait`, a full socket is CK_ERR_TIMEOUT. */
static ck_status send_rest(frame_writer *writer, int socket, const int *fds, size_t fd_count,
                           bool wait, ck_error *err)
{
    while (writer->sent < writer->total) {
        const ssize_t more =
            send_some(socket, writer->bytes + writer->sent, writer->total - writer->sent, fds,
                      writer->sent ? 0 : fd_count);
        if (more >= 0) {
            writer->sent += (size_t)more;
        } else if (errno == EAGAIN && wait) {
            struct pollfd room = {.fd = socket, .events = POLLOUT};
            if (poll(&room, 1, -1) < 0 && errno != EINTR)
                return socket_failure("poll", err);
        } else if (errno == EAGAIN) {
            return ck_fail(err, CK_ERR_TIMEOUT,
                           "the peer is not reading: its socket took %zu of %zu bytes",
                           writer->sent, writer->total);
        } else if (errno != EINTR) {
            return socket_failure("sendmsg", err);
        }
    }
    return CK_OK;
}

/* Into `small` if it fits there. */
static ck_status pack(const ProtobufCMessage *message, size_t fd_count, uint8_t *small,
                      size_t small_bytes, frame_writer *out, ck_error *err)
{
    const size_t length = message ? protobuf_c_message_get_packed_size(message) : 0;
    if (length > FRAME_MAX_BYTES || fd_count > FRAME_MAX_FDS)
        return ck_fail(err, CK_ERR_LIMIT,
                       "a frame of %zu bytes and %zu descriptors is past the limit of %u and %d",
                       length, fd_count, FRAME_MAX_BYTES, FRAME_MAX_FDS);

    const size_t total = PREFIX_BYTES + length;
    uint8_t *bytes = small && total <= small_bytes ? small : malloc(total);
    if (!bytes)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a frame of %zu bytes", length);
    const uint32_t prefix = htole32((uint32_t)length);
    memcpy(bytes, &prefix, sizeof prefix);
    if (message)
        protobuf_c_message_pack(message, bytes + PREFIX_BYTES);
    *out = (frame_writer){bytes, total, 0};
    return CK_OK;
}

ck_status frame_send(int socket, const ProtobufCMessage *message, const int *fds, size_t fd_count,
                     bool wait, ck_error *err)
{
    uint8_t small[512];
    frame_writer writer;
    CK_TRY(pack(message, fd_count, small, sizeof small, &writer, err));
    ck_status status = send_rest(&writer, socket, fds, fd_count, wait, err);
    if (status == CK_ERR_TIMEOUT && writer.sent > 0)
        status = ck_fail(err, CK_ERR_DISCONNECTED, "the peer is not reading, and has half a frame");
    if (writer.bytes != small)
        free(writer.bytes);
    return status;
}

ck_status frame_write(frame_writer *writer, int socket, const ProtobufCMessage *message,
                      const int *fds, size_t fd_count, ck_error *err)
{
    if (!writer->bytes)
        CK_TRY(pack(message, fd_count, NULL, 0, writer, err));
    const ck_status status = send_rest(writer, socket, fds, fd_count, false, err);
    if (status == CK_OK) {
        free(writer->bytes);
        *writer = (frame_writer){0};
    }
    return status;
}

static ck_status keep_descriptors(frame_reader *reader, struct msghdr *header, frame_vet *vet,
                                  void *owner, ck_error *err)
{
    bool dropped = header->msg_flags & MSG_CTRUNC;
    const struct cmsghdr *part = CMSG_FIRSTHDR(header);
    if (part && part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) {
        for (size_t at = CMSG_LEN(0); at + sizeof(int) <= part->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, (const char *)part + at, sizeof fd);
            if (reader->fd_count < FRAME_MAX_FDS) {
                reader->fds[reader->fd_count++] = vet(owner, fd, true);
            } else {
                vet(owner, fd, false);
                dropped = true;
            }
        }
    }
    if (dropped)
        return ck_fail(err, CK_ERR_PROTOCOL,
                       "a frame carries more than %d descriptors, or its reader can open no more",
                       FRAME_MAX_FDS);
    return CK_OK;
}

static ck_status begin_body(frame_reader *reader, ck_error *err)
{
    uint32_t prefix;
    memcpy(&prefix, reader->prefix, sizeof prefix);
    const uint32_t length = le32toh(prefix);
    if (length > FRAME_MAX_BYTES)
        return ck_fail(err, CK_ERR_PROTOCOL, "a frame of %u bytes is past the limit of %u", length,
                       FRAME_MAX_BYTES);
    if (length && !(reader->body = malloc(length)))
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a frame of %u bytes", length);
    reader->length = length;
    return CK_OK;
}

static int keep_any(void *owner, int fd, bool has_room)
{
    (void)owner;
    if (!has_room)
        close(fd);
    return has_room ? fd : -1;
}

ck_status frame_read(frame_reader *reader, int socket, bool *whole, ck_error *err)
{
    return frame_read_vetted(reader, socket, keep_any, NULL, whole, err);
}

static struct iovec next_bytes(frame_reader *reader, uint8_t skipped[SKIPPED_BYTES])
{
    const uint32_t left = PREFIX_BYTES + reader->length - reader->received;
    if (reader->received < PREFIX_BYTES)
        return (struct iovec){reader->prefix + reader->received, left};
    if (!reader->body)
        return (struct iovec){skipped, MIN(left, SKIPPED_BYTES)};
    return (struct iovec){reader->body + (reader->received - PREFIX_BYTES), left};
}

ck_status frame_read_vetted(frame_reader *reader, int socket, frame_vet *vet, void *owner,
                            bool *whole, ck_error *err)
{
    *whole = false;
    while (reader->received < PREFIX_BYTES + reader->length) {
        uint8_t skipped[SKIPPED_BYTES];
        struct iovec data = next_bytes(reader, skipped);
        fd_control control;
        struct msghdr header = {.msg_iov = &data,
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen = sizeof control};
        const ssize_t count = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return errno == EAGAIN ? CK_OK : socket_failure("recvmsg", err);
        CK_TRY(keep_descriptors(reader, &header, vet, owner, err));
        if (count == 0)
            return ck_fail(err, CK_ERR_DISCONNECTED, "the peer closed the connection");
        reader->received += (uint32_t)count;
        if (reader->received == PREFIX_BYTES)
            CK_TRY(begin_body(reader, err));
    }
    *whole = true;
    return CK_OK;
}

static void *arena_allocate(void *data, size_t bytes)
{
    unpacking *job = data;
    struct frame_arena *chunk = job->reader->arena;
    const size_t total = chunk ? chunk->total : 0;
    if (bytes <= ARENA_MAX_BYTES)
        bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);

    if (!chunk || bytes > chunk->size - chunk->used) {
        const size_t usual = ARENA_FIRST_BYTES + total / 4, size = bytes > usual ? bytes : usual;
        if (size > ARENA_MAX_BYTES - total) {
            job->refusal = CK_ERR_PROTOCOL;
            return NULL;
        }
        if (!(chunk = malloc(sizeof *chunk + size))) {
            job->refusal = CK_ERR_NO_MEMORY;
            return NULL;
        }
        *chunk = (struct frame_arena){job->reader->arena, 0, size, total + size};
        job->reader->arena = chunk;
    }
    chunk->used += bytes;
    return chunk->bytes + chunk->used - bytes;
}

static void arena_keep(void *data, void *pointer)
{
    (void)data;
    (void)pointer;
}

ck_status frame_unpack(frame_reader *reader, const ProtobufCMessageDescriptor *type,
                       ProtobufCMessage **out, ck_error *err)
{
    unpacking job = {reader, CK_OK};
    ProtobufCAllocator allocator = {arena_allocate, arena_keep, &job};
    *out = protobuf_c_message_unpack(type, &allocator, reader->length, reader->body);
    if (*out)
        return CK_OK;
    if (job.refusal == CK_ERR_NO_MEMORY)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to unpack %u bytes", reader->length);
    if (job.refusal != CK_OK)
        return ck_fail(err, CK_ERR_PROTOCOL, "a frame of %u bytes unpacks past the limit of %u",
                       reader->length, ARENA_MAX_BYTES);
    return ck_fail(err, CK_ERR_PROTOCOL, "a malformed frame: its %u bytes are not a %s",
                   reader->length, type->short_name);
}

size_t frame_footprint(const frame_reader *reader)
{
    return reader->length + (reader->arena ? reader->arena->total : 0);
}

void frame_skip(frame_reader *reader)
{
    for (struct frame_arena *chunk = reader->arena, *older; chunk; chunk = older) {
        older = chunk->older;
        free(chunk);
    }
    free(reader->body);
    reader->arena = NULL;
    reader->body = NULL;
}

void frame_reset(frame_reader *reader)
{
    for (size_t i = 0; i < reader->fd_count; i++)
        if (reader->fds[i] >= 0)
            close(reader->fds[i]);
    frame_skip(reader);
    *reader = (frame_reader){0};
}
