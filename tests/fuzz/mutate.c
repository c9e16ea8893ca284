#include "tests/fuzz/mutate.h"

#include "client/check/random.h"
#include "proto/error.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>

#define MOST_SLOTS 16384
#define MOST_DEPTH 24
#define GROWTH 32 /* bytes that a text may gain at once */

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* One field of one message. */
typedef struct slot {
    char *message;
    const ProtobufCFieldDescriptor *field;
} slot;

typedef struct slots {
    slot all[MOST_SLOTS];
    size_t count;
} slots;

static struct {
    uint64_t seed, draws;
    slots own, donated;
    size_t used;
    alignas(16) char memory[64 << 20]; /* all that one mutation allocates */
} the;

static uint64_t below(uint64_t bound)
{
    return random_at(the.seed, the.draws++) % bound;
}

static void *allocate(void *unused, size_t bytes)
{
    (void)unused;
    void *start = the.memory + the.used;
    the.used += roundup(bytes, 16);
    if (the.used > sizeof the.memory)
        abort();
    return memset(start, 0, bytes);
}

static void keep(void *unused, void *memory)
{
    (void)unused, (void)memory;
}

static size_t size_of(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(uint32_t);
    }
}

static bool is_list(slot at)
{
    return at.field->label == PROTOBUF_C_LABEL_REPEATED;
}

/* A list's length, a oneof's case, or whether an optional number is there. */
static void *quantifier(slot at)
{
    return at.message + at.field->quantifier_offset;
}

static char *element(slot at, size_t index)
{
    char *member = at.message + at.field->offset;
    return is_list(at) ? *(char **)member + index * size_of(at.field->type) : member;
}

static size_t count_of(slot at)
{
    if (is_list(at))
        return *(size_t *)quantifier(at);
    if (at.field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(uint32_t *)quantifier(at) == at.field->id;
    if (at.field->quantifier_offset)
        return *(protobuf_c_boolean *)quantifier(at) != 0;
    const ProtobufCType type = at.field->type;
    return (type != PROTOBUF_C_TYPE_MESSAGE && type != PROTOBUF_C_TYPE_STRING) ||
           *(void **)element(at, 0);
}

/* A field is listed more often the more it holds, and seldom if it is absent. */
// NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it.
static void collect(slots *to, ProtobufCMessage *message, unsigned depth)
{
    for (unsigned i = 0; depth < MOST_DEPTH && i < message->descriptor->n_fields; i++) {
        const slot at = {(char *)message, &message->descriptor->fields[i]};
        const size_t count = count_of(at), times = count ? MIN(1 + count / 2, 16) : !below(4);
        for (size_t time = 0; time < times && to->count < MOST_SLOTS; time++)
            to->all[to->count++] = at;
        for (size_t index = 0; at.field->type == PROTOBUF_C_TYPE_MESSAGE && index < count; index++)
            collect(to, *(ProtobufCMessage **)element(at, index), depth + 1);
    }
}

/* Takes a value that the donor has in the same field, or failing that in one of the same type. */
static bool borrow(slot at, void *value)
{
    const bool is_strict = below(2);
    for (size_t i = 0, first = below(MOST_SLOTS); i < the.donated.count; i++) {
        const slot from = the.donated.all[(first + i) % the.donated.count];
        if (count_of(from) && (is_strict ? from.field == at.field
                                         : from.field->type == at.field->type &&
                                               from.field->descriptor == at.field->descriptor)) {
            memcpy(value, element(from, below(count_of(from))), size_of(at.field->type));
            return true;
        }
    }
    return false;
}

static void change_integer(void *value, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, value, size);
    const uint64_t power = UINT64_C(1) << below(8 * size), top = UINT64_C(1) << (8 * size - 1);
    const uint64_t choices[] = {
        number + 1,           number - 1,         below(5),       below(36),  below(36), -below(5),
        power - 1 + below(3), top - 2 + below(4), number ^ power, number * 2, -number,   0};
    memcpy(value, &choices[below(CK_COUNTOF(choices))], size);
    if (!below(8)) /* libFuzzer knows what the target has compared it with */
        LLVMFuzzerMutate(value, size, size);
}

static double any_real(void)
{
    static const double all[] = {0, 1, -1, 0.5, 2, 3, 1e-30, 1e9, 1e19, -1e30, INFINITY, NAN};
    return all[below(CK_COUNTOF(all))];
}

static ProtobufCBinaryData changed_bytes(const void *data, size_t size)
{
    uint8_t *copy = allocate(NULL, size + GROWTH + 1);
    if (size)
        memcpy(copy, data, size);
    if (size >= sizeof(uint64_t) && below(2)) /* it may be an array */
        change_integer(copy + below(size / sizeof(uint64_t)) * sizeof(uint64_t), sizeof(uint64_t));
    else
        size = LLVMFuzzerMutate(copy, size, size + GROWTH);
    copy[size] = '\0';
    return (ProtobufCBinaryData){size, copy};
}

static void change_value(slot at, void *value)
{
    const ProtobufCType type = at.field->type;
    const bool is_named = type == PROTOBUF_C_TYPE_STRING || type == PROTOBUF_C_TYPE_MESSAGE;
    if ((below(4) == 0) != is_named && borrow(at, value))
        return;
    if (type == PROTOBUF_C_TYPE_MESSAGE) {
        const ProtobufCMessageDescriptor *inner = at.field->descriptor;
        protobuf_c_message_init(inner, *(void **)value = allocate(NULL, inner->sizeof_message));
    } else if (type == PROTOBUF_C_TYPE_STRING) {
        char **text = value;
        *text = (char *)changed_bytes(*text, *text ? strlen(*text) : 0).data;
    } else if (type == PROTOBUF_C_TYPE_BYTES) {
        ProtobufCBinaryData *bytes = value;
        *bytes = changed_bytes(bytes->data, bytes->len);
    } else if (type == PROTOBUF_C_TYPE_DOUBLE) {
        *(double *)value = any_real();
    } else if (type == PROTOBUF_C_TYPE_FLOAT) {
        *(float *)value = (float)any_real();
    } else {
        change_integer(value, size_of(type));
    }
}

static void change_list(slot at)
{
    size_t *count = quantifier(at);
    const size_t size = size_of(at.field->type), index = below(*count + 1);
    if (index < *count && !below(6)) {
        memmove(element(at, index), element(at, index + 1), (--*count - index) * size);
        return;
    }
    if (index == *count || !below(6)) {
        char *longer = allocate(NULL, (*count + 1) * size);
        for (size_t i = 0; i < *count; i++)
            memcpy(longer + (i + (i >= index)) * size, element(at, i), size);
        *(char **)(at.message + at.field->offset) = longer;
        ++*count;
    }
    change_value(at, element(at, index));
}

static void change(slot at)
{
    if (is_list(at)) {
        change_list(at);
        return;
    }
    const bool is_absent = !count_of(at), goes = !is_absent && !below(12);
    const bool is_choice = at.field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
    if (is_absent || goes)
        memset(element(at, 0), 0, size_of(at.field->type));
    if (!goes)
        change_value(at, element(at, 0));
    if (at.field->quantifier_offset)
        *(uint32_t *)quantifier(at) = goes ? 0 : is_choice ? at.field->id : 1;
}

static ProtobufCMessage *unpack(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData from,
                                slots *fields)
{
    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, keep}, from.len, from.data);
    fields->count = 0;
    if (message)
        collect(fields, message, 0);
    return message;
}

size_t mutate(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData input,
              ProtobufCBinaryData donor, ProtobufCBinaryData out, unsigned seed)
{
    the.seed = seed;
    the.draws = the.used = 0;
    ProtobufCMessage *message = unpack(type, input, &the.own);
    unpack(type, donor, &the.donated); /* apart, so that no message comes to hold itself */
    if (the.own.count && below(32)) {
        change(the.own.all[below(the.own.count)]);
        if (protobuf_c_message_get_packed_size(message) <= out.len)
            return protobuf_c_message_pack(message, out.data);
    }
    memmove(out.data, input.data, MIN(input.len, out.len));
    return LLVMFuzzerMutate(out.data, MIN(input.len, out.len), out.len);
}
