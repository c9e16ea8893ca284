/* Length-prefixed protobuf-c messages, with descriptors, on a Unix stream socket. */
#pragma once

#include <ckclient.h>
#include <protobuf-c/protobuf-c.h>

#define WIRE_VERSION 3
#define FRAME_MAX_BYTES (4u << 20)
#define FRAME_MAX_FDS 2

/* Sends a whole frame, or an empty one if `message` is NULL, without raising SIGPIPE. With `wait`
 * false it never blocks, and a full socket is CK_ERR_TIMEOUT if nothing was sent. Any other failure
 * leaves the stream beyond use; a closed peer is CK_ERR_DISCONNECTED. */
ck_status frame_send(int socket, const ProtobufCMessage *message, const int *fds, size_t fd_count,
                     bool wait, ck_error *err);

/* A frame on its way out. It starts as all zeros; to abandon it, free `bytes`. */
typedef struct frame_writer {
    uint8_t *bytes;
    size_t total, sent;
} frame_writer;

/* As frame_send() without waiting, for a frame that may be larger than the socket's buffer. After
 * CK_ERR_TIMEOUT, call it again with the same arguments when the socket has room. */
ck_status frame_write(frame_writer *writer, int socket, const ProtobufCMessage *message,
                      const int *fds, size_t fd_count, ck_error *err);

/* Collects one frame at a time. It starts as all zeros. */
typedef struct frame_reader {
    uint8_t prefix[4];
    uint8_t *body;
    uint32_t length;        /* of the body, once the prefix is whole */
    uint32_t received;      /* prefix included */
    int fds[FRAME_MAX_FDS]; /* close-on-exec; put -1 in place of one that you keep */
    size_t fd_count;
    struct frame_arena *arena; /* holds the unpacked message */
} frame_reader;

/* Reads what is there of the current frame, and nothing of the next, without blocking. *whole says
 * whether all of it has arrived. Too long a frame or too many descriptors is CK_ERR_PROTOCOL; the
 * end of the stream is CK_ERR_DISCONNECTED. */
ck_status frame_read(frame_reader *reader, int socket, bool *whole, ck_error *err);

/* The same for a reader that must not close what it is sent. `vet` is given each descriptor, and
 * returns it to be kept, or else takes it and returns -1, as it must if there is no room. */
typedef int frame_vet(void *owner, int fd, bool has_room);
ck_status frame_read_vetted(frame_reader *reader, int socket, frame_vet *vet, void *owner,
                            bool *whole, ck_error *err);

/* The memory that the frame and its message take. */
size_t frame_footprint(const frame_reader *reader);

/* Frees that memory. The rest of the frame is read and dropped, and it cannot be unpacked. */
void frame_skip(frame_reader *reader);

/* Unpacks the whole frame into capped memory. *out lives until frame_reset(). */
ck_status frame_unpack(frame_reader *reader, const ProtobufCMessageDescriptor *type,
                       ProtobufCMessage **out, ck_error *err);

/* Frees the frame and its message, closes its descriptors, and gets ready for the next. */
void frame_reset(frame_reader *reader);
