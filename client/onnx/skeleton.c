#include "client/onnx/skeleton.h"

#include <inttypes.h>

#define MAX_NESTING 48 /* a graph inside a node takes three levels */
#define LENGTH_BYTES                                                                               \
    5 /* every length is padded to this, so that it can be filled in afterwards                    \
       */

typedef struct walk {
    onnx_importer *importer;
    onnx_span file;
    const uint8_t *at;
    uint8_t *out; /* NULL while it only measures */
    uint64_t written, room;
} walk;

static _Noreturn void refuse_damage(const walk *self)
{
    onnx_invalid(self->importer, "it is damaged at byte %td, or not an ONNX model",
                 self->at - self->file.data);
}

static void require(const walk *self, uint64_t bytes, const uint8_t *end, unsigned depth)
{
    if (bytes <= (uint64_t)(end - self->at))
        return;
    if (depth > 0)
        refuse_damage(self);
    onnx_invalid(self->importer,
                 "it is truncated, or not an ONNX model: it has %" PRIu64 " bytes, but %" PRIu64
                 " should follow byte %td",
                 self->file.bytes, bytes, self->at - self->file.data);
}

static uint64_t read_varint(walk *self, const uint8_t *end, unsigned depth)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        require(self, 1, end, depth);
        value |= (uint64_t)(*self->at & 0x7f) << shift;
        if (*self->at++ < 0x80)
            return value;
    }
    refuse_damage(self);
}

/* Reads up to a field's contents, and gives their length. */
static uint64_t read_length(walk *self, uint64_t tag, const uint8_t *end, unsigned depth)
{
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        read_varint(self, end, depth);
        return 0;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return read_varint(self, end, depth);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return 4;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return 8;
    default:
        refuse_damage(self);
    }
}

static void put(walk *self, const void *data, uint64_t bytes)
{
    if (self->out && self->written + bytes > self->room)
        onnx_invalid(self->importer, "it changed while it was being read");
    if (self->out)
        memcpy(self->out + self->written, data, bytes);
    self->written += bytes;
}

static void fill_in_length(const walk *self, uint64_t contents)
{
    const uint64_t length = self->written - contents;
    for (unsigned i = 0; self->out && i < LENGTH_BYTES; i++)
        self->out[contents - LENGTH_BYTES + i] =
            (uint8_t)((length >> 7 * i & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
}

static bool is_raw_data(const ProtobufCMessageDescriptor *message,
                        const ProtobufCFieldDescriptor *field)
{
    return message == &onnx__tensor_proto__descriptor &&
           field->offset == offsetof(Onnx__TensorProto, raw_data);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it.
static void copy_message(walk *self, const ProtobufCMessageDescriptor *message, const uint8_t *end,
                         unsigned depth)
{
    if (depth > MAX_NESTING)
        onnx_refuse(self->importer, CK_ERR_LIMIT, "it is nested more than %d deep", MAX_NESTING);
    while (self->at < end) {
        const uint8_t *start = self->at;
        const uint64_t tag = read_varint(self, end, depth);
        const uint64_t tag_bytes = (uint64_t)(self->at - start);
        if (tag >> 3 == 0 || tag > UINT32_MAX)
            refuse_damage(self);
        const uint64_t length = read_length(self, tag, end, depth);
        require(self, length, end, depth);
        const onnx_span contents = {self->at, length};
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(message, (unsigned)(tag >> 3));
        if (field && (field->type == PROTOBUF_C_TYPE_MESSAGE || is_raw_data(message, field))) {
            if ((tag & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
                refuse_damage(self);
            put(self, start, tag_bytes);
            put(self, (uint8_t[LENGTH_BYTES]){0}, LENGTH_BYTES);
            const uint64_t first = self->written;
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                copy_message(self, field->descriptor, contents.data + length, depth + 1);
            else
                put(self, &contents, sizeof contents);
            fill_in_length(self, first);
        } else if (field) {
            put(self, start, (uint64_t)(contents.data - start) + length);
        }
        self->at = contents.data + length;
    }
}

onnx_span onnx_skeleton(onnx_importer *self, onnx_span file)
{
    walk measuring = {self, file, file.data};
    copy_message(&measuring, &onnx__model_proto__descriptor, file.data + file.bytes, 0);
    if (measuring.written > INT32_MAX)
        onnx_refuse(self, CK_ERR_LIMIT, "its graph takes more than 2 GiB");
    walk writing = {self, file, file.data, onnx_allocate(self, measuring.written, 1),
                    .room = measuring.written};
    copy_message(&writing, &onnx__model_proto__descriptor, file.data + file.bytes, 0);
    return (onnx_span){writing.out, writing.written};
}
