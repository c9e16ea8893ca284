#include "client/onnx/weights.h"

#include "client/lib/buffer.h"
#include "client/onnx/file.h"
#include "proto/ir/tensor.h"
#include "proto/memfd.h"
#include "proto/number.h"

#include <sys/param.h>

#define LARGE_ALIGNMENT 256
#define SMALL_ALIGNMENT 16
#define PIECE 8192           /* elements that are converted at a time */
#define RELEASED (16u << 20) /* bytes that are copied at a time */

static void write_at(onnx_importer *self, const void *data, uint64_t offset, uint64_t bytes)
{
    onnx_check(self, memfd_write(self->weights, offset, data, bytes, &self->error));
}

static void copy(onnx_importer *self, const uint8_t *data, uint64_t offset, uint64_t bytes)
{
    for (uint64_t done = 0; done < bytes; done += RELEASED) {
        const onnx_span piece = {data + done, MIN(RELEASED, bytes - done)};
        write_at(self, piece.data, offset + done, piece.bytes);
        onnx_release_pages(self, piece);
    }
}

static void narrow(onnx_importer *self, ck_type type, const uint8_t *data, uint64_t offset,
                   uint64_t count)
{
    const bool is_f16 = type == CK_F16;
    const float limit = is_f16 ? number_from_f16(0x7bff) : number_from_bf16(0x7f7f);
    float largest = 0, worst = 0;
    for (uint64_t done = 0; done < count; done += PIECE) {
        uint16_t piece[PIECE];
        const uint64_t length = MIN(PIECE, count - done);
        for (uint64_t i = 0; i < length; i++) {
            float weight;
            memcpy(&weight, data + (done + i) * sizeof weight, sizeof weight);
            const bool clips = fabsf(weight) > limit && isfinite(weight);
            const float kept = clips ? copysignf(limit, weight) : weight;
            piece[i] = is_f16 ? number_to_f16(kept) : number_to_bf16(kept);
            self->report.clipped += clips;
            if (fabsf(weight) <= limit) {
                const float now = is_f16 ? number_from_f16(piece[i]) : number_from_bf16(piece[i]);
                largest = MAX(largest, fabsf(weight));
                worst = MAX(worst, fabsf(now - weight));
            }
        }
        write_at(self, piece, offset + done * sizeof *piece, length * sizeof *piece);
    }
    onnx_release_pages(self, (onnx_span){data, count * sizeof(float)});
    if (largest > 0)
        self->report.weight_error = MAX(self->report.weight_error, worst / largest);
}

ck_value onnx_store_weight(onnx_importer *self, const onnx_value *value, const uint8_t *data)
{
    int64_t shape[CK_MAX_RANK];
    for (uint32_t axis = 0; axis < value->shape.rank; axis++)
        shape[axis] = value->shape.dims[axis].number;
    const uint64_t count = tensor_elements(value->shape.rank, shape);
    const uint64_t bytes = count * ck_type_size(value->type);
    const uint64_t alignment = bytes >= LARGE_ALIGNMENT ? LARGE_ALIGNMENT : SMALL_ALIGNMENT;
    const uint64_t offset = bytes ? roundup(self->weight_bytes, alignment) : 0;
    if (self->weights < 0)
        onnx_check(self, memfd_start_constant(&self->weights, &self->error));
    if (value->narrows)
        narrow(self, value->type, data, offset, count);
    else
        copy(self, data, offset, bytes);
    self->weight_bytes = MAX(self->weight_bytes, offset + bytes);
    const ck_tensor view = ck_tensor_view(0, offset, value->type, value->shape.rank, shape);
    return ck_builder_constant(self->builder, &view);
}

ck_status onnx_upload_weights(onnx_importer *self, ck_client *client, ck_buffer *out)
{
    *out = 0;
    if (self->weights < 0)
        return CK_OK;
    const int fd = self->weights;
    self->weights = -1;
    CK_TRY(buffer_adopt_constant(client, fd, self->weight_bytes, out, &self->error));
    ck_builder_place_constants(self->builder, *out);
    return CK_OK;
}
