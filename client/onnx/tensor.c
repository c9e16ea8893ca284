#include "client/onnx/tensor.h"

#include "client/onnx/file.h"
#include "proto/ir/tensor.h"
#include "proto/number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

ck_type onnx_type(onnx_importer *self, int64_t code)
{
    /* By TensorProto.DataType, whose later members an older onnx.proto lacks. */
    static const struct {
        ck_type type;
        const char *refused;
    } types[] = {{0, "undefined"},  {CK_F32},     {CK_U8},     {CK_I8},          {CK_U16},
                 {CK_I16},          {CK_I32},     {CK_I64},    {0, "string"},    {CK_BOOL},
                 {CK_F16},          {CK_F64},     {CK_U32},    {CK_U64},         {0, "complex64"},
                 {0, "complex128"}, {CK_BF16},    {CK_E4M3},   {CK_E4M3_FNUZ},   {CK_E5M2},
                 {CK_E5M2_FNUZ},    {0, "uint4"}, {0, "int4"}, {0, "float4e2m1"}};
    if (code < 0 || code >= (int64_t)CK_COUNTOF(types))
        onnx_unsupported(self, "the type number %" PRId64 " is not supported", code);
    if (!types[code].type)
        onnx_unsupported(self, "the type %s is not supported", types[code].refused);
    return types[code].type;
}

onnx_value *onnx_constant(onnx_importer *self, ck_type type, const onnx_shape *shape,
                          const void *data)
{
    const int64_t count = onnx_few(shape);
    if (count < 0 || number_is_fp8(type)) {
        /* Vectors are small, and every op takes its biases and scales as f32. */
        const bool narrows = self->options.float_type && type == CK_F32 && shape->rank > 1;
        onnx_value *value = onnx_value_of(self, narrows ? self->options.float_type : type, shape);
        value->data = data;
        value->narrows = narrows;
        return value;
    }
    void *aligned = onnx_allocate(self, (size_t)count, ck_type_size(type));
    if (count)
        memcpy(aligned, data, (size_t)count * ck_type_size(type));
    onnx_value *value = onnx_known(self, type, shape);
    for (size_t i = 0; i < (size_t)count; i++) {
        if (number_is_float(type))
            value->items[i].real = number_load(aligned, type, i);
        else
            value->items[i].size.number = number_load_integer(aligned, type, i);
    }
    return value;
}

static const char *external_entry(const Onnx__TensorProto *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(onnx_text(tensor->external_data[i]->key), key) == 0)
            return tensor->external_data[i]->value;
    return NULL;
}

static uint64_t external_number(onnx_importer *self, const Onnx__TensorProto *tensor,
                                const char *key, uint64_t absent)
{
    const char *text = external_entry(tensor, key);
    if (!text)
        return absent;
    char *end;
    errno = 0;
    const long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < 0)
        onnx_invalid(self, "tensor %s has the %s \"%s\"", onnx_text(tensor->name), key, text);
    return (uint64_t)number;
}

static onnx_span read_external(onnx_importer *self, const Onnx__TensorProto *tensor, uint64_t bytes)
{
    const char *location = onnx_text(external_entry(tensor, "location"));
    const uint64_t offset = external_number(self, tensor, "offset", 0);
    const uint64_t length = external_number(self, tensor, "length", bytes);
    const onnx_span file = onnx_read_external(self, location);
    if (offset > file.bytes || length > file.bytes - offset)
        onnx_invalid(self,
                     "%s is truncated: it has %" PRIu64 " bytes, but tensor %s has %" PRIu64
                     " from byte %" PRIu64,
                     location, file.bytes, onnx_text(tensor->name), length, offset);
    return (onnx_span){file.data + offset, length};
}

/* Narrow elements come in wider fields, as their bits. */
static onnx_span pack(onnx_importer *self, const void *wide, size_t wide_size, size_t count,
                      size_t size)
{
    uint8_t *packed = onnx_allocate(self, count, size);
    for (size_t i = 0; i < count; i++)
        memcpy(packed + i * size, (const uint8_t *)wide + i * wide_size, size);
    return (onnx_span){packed, count * size};
}

static onnx_span read_data(onnx_importer *self, const Onnx__TensorProto *tensor, ck_type type,
                           uint64_t bytes)
{
    onnx_span raw;
    const size_t size = ck_type_size(type);
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return read_external(self, tensor, bytes);
    if (tensor->has_raw_data)
        return *(onnx_span *)memcpy(&raw, tensor->raw_data.data, sizeof raw);
    switch (type) {
    case CK_F32:
        return (onnx_span){(const uint8_t *)tensor->float_data, tensor->n_float_data * size};
    case CK_F64:
        return (onnx_span){(const uint8_t *)tensor->double_data, tensor->n_double_data * size};
    case CK_I64:
        return (onnx_span){(const uint8_t *)tensor->int64_data, tensor->n_int64_data * size};
    case CK_U32:
    case CK_U64:
        return pack(self, tensor->uint64_data, sizeof(uint64_t), tensor->n_uint64_data, size);
    default:
        return pack(self, tensor->int32_data, sizeof(int32_t), tensor->n_int32_data, size);
    }
}

onnx_value *onnx_tensor(onnx_importer *self, const Onnx__TensorProto *tensor)
{
    const char *name = onnx_text(tensor->name);
    const ck_type type = onnx_type(self, tensor->data_type);
    onnx_shape shape = {0};
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        onnx_append(self, &shape, onnx_number(tensor->dims[axis]));
    uint64_t bytes;
    onnx_check(self,
               tensor_dense_bytes(type, shape.rank, tensor->dims, name, &bytes, &self->error));
    const onnx_span data = read_data(self, tensor, type, bytes);
    if (data.bytes != bytes)
        onnx_invalid(self, "tensor %s is %s %s, which takes %" PRIu64 " bytes, but it has %" PRIu64,
                     name, ck_type_name(type), tensor_format(shape.rank, tensor->dims).text, bytes,
                     data.bytes);
    return onnx_constant(self, type, &shape, data.data);
}
