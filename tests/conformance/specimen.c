#include "tests/conformance/specimen.h"

#include "client/check/random.h"
#include "proto/ir/tensor.h"
#include "proto/number.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { GUARD_BYTES = 256, POISON = 0xff, ORACLE_MULTIPLY_ADDS = 30000000, MIN_SAMPLES = 2000 };

static unsigned char *poisoned(size_t bytes)
{
    return memset(suite_allocate(bytes), POISON, bytes);
}

double formula_nan(int64_t row, int64_t column)
{
    (void)row, (void)column;
    return NAN;
}

double formula_noise(int64_t row, int64_t column)
{
    return (double)(random_at(random_at(0, (uint64_t)row), (uint64_t)column) >> 40) * 0x1p-23 - 1;
}

static size_t element_count(const ck_tensor *tensor)
{
    return tensor_elements(tensor->rank, tensor->shape);
}

static size_t element_span(const ck_tensor *tensor)
{
    size_t span = element_count(tensor) > 0;
    for (uint32_t axis = 0; span && axis < tensor->rank; axis++)
        span += (size_t)((tensor->shape[axis] - 1) * tensor->strides[axis]);
    return span;
}

/* Where element `index`, in row-major order, lies. */
static size_t element_offset(const ck_tensor *tensor, size_t index)
{
    size_t offset = 0;
    for (uint32_t axis = tensor->rank; axis-- > 0; index /= (size_t)tensor->shape[axis])
        offset += index % (size_t)tensor->shape[axis] * (size_t)tensor->strides[axis];
    return offset;
}

void specimen_copy(unsigned char *to_buffer, const ck_tensor *to, const unsigned char *from_buffer,
                   const ck_tensor *from)
{
    ck_tensor to_lines = *to, from_lines = *from;
    const size_t size = ck_type_size(to->type);
    size_t line_bytes = size;
    for (uint32_t axis = 0; axis < to->rank && line_bytes == size; axis++) {
        if (to->strides[axis] == 1 && from->strides[axis] == 1 && to->shape[axis] > 0) {
            line_bytes *= (size_t)to->shape[axis];
            to_lines.shape[axis] = from_lines.shape[axis] = 1;
        }
    }
    for (size_t i = 0, lines = element_count(&to_lines); i < lines; i++)
        memcpy(to_buffer + to->offset + element_offset(&to_lines, i) * size,
               from_buffer + from->offset + element_offset(&from_lines, i) * size, line_bytes);
}

/* The bytes that hold an i4 weight, whose columns are contiguous. Any other tensor is as it was. */
static ck_tensor in_whole_bytes(ck_tensor tensor)
{
    if (tensor.type != CK_I4)
        return tensor;
    tensor.type = CK_U8;
    for (uint32_t axis = 0; axis < tensor.rank; axis++) {
        if (axis == tensor.rank - 2)
            tensor.shape[axis] = howmany(tensor.shape[axis], 2);
        else
            tensor.strides[axis] /= 2;
    }
    return tensor;
}

static void fill_elements(specimen *self, const form *how)
{
    static uint64_t unused_seed = 1000;
    const ck_tensor *tensor = &self->tensor;
    if (!how->values) { /* `after` is free as yet */
        const ck_tensor stored = in_whole_bytes(*tensor);
        check_fill(self->after + stored.offset, stored.type, element_span(&stored),
                   how->seed ? how->seed : unused_seed++);
        specimen_copy(self->before, &stored, self->after, &stored);
        return;
    }
    for (size_t i = 0, count = element_count(tensor); i < count; i++) {
        const int64_t columns = tensor->shape[tensor->rank - 1];
        number_store(self->before + tensor->offset, tensor->type, element_offset(tensor, i),
                     how->values((int64_t)i / columns, (int64_t)i % columns));
    }
}

static specimen on_host(ck_client *client, ck_tensor tensor, int shift)
{
    const ck_tensor stored = in_whole_bytes(tensor);
    const size_t size = ck_type_size(stored.type);
    tensor.offset = GUARD_BYTES + (size_t)shift * size;

    specimen self = {client, tensor,
                     .bytes = tensor.offset + element_span(&stored) * size + GUARD_BYTES};
    self.before = poisoned(self.bytes);
    self.after = suite_allocate(self.bytes);
    return self;
}

static specimen in_daemon(specimen self, place where)
{
    if (where == IN_CONSTANT) {
        suite_must(ck_buffer_create_constant(self.client, self.before, self.bytes,
                                             &self.tensor.buffer, &suite.err));
    } else {
        suite_must(ck_buffer_create(self.client, where == IN_SHARED ? CK_SHARED : CK_DEVICE,
                                    self.bytes, &self.tensor.buffer, &suite.err));
        specimen_restore(&self);
    }
    return self;
}

specimen specimen_create(ck_client *client, ck_tensor tensor, form how)
{
    specimen self = on_host(client, tensor, how.shift);
    fill_elements(&self, &how);
    return in_daemon(self, how.place);
}

specimen specimen_holding(ck_client *client, ck_tensor tensor, form how, const void *dense)
{
    const specimen self = on_host(client, tensor, how.shift);
    const ck_tensor packed = ck_tensor_view(0, 0, tensor.type, tensor.rank, tensor.shape);
    if (dense)
        specimen_copy(self.before, &self.tensor, dense, &packed);
    return in_daemon(self, how.place);
}

static ck_tensor laid_out(ck_type usual, int64_t rows, int64_t columns, form how)
{
    const ck_type type = how.type ? how.type : usual;
    const int64_t unit = MAX(8, 128 / (int64_t)ck_type_bits(type));
    const int64_t strides[][2] = {
        [ROWS] = {columns, 1},
        [COLUMNS] = {1, rows},
        [PADDED_ROWS] = {(columns / unit + 2) * unit, 1},
        [PADDED_COLUMNS] = {1, (rows / unit + 2) * unit},
        [ODD_ROWS] = {(columns + 1) | 1, 1},
        [ODD_COLUMNS] = {1, (rows + 1) | 1},
        [SPREAD] = {3 * columns + 2, 3},
        [ONE_ROW] = {0, 1},
        [ONE_COLUMN] = {1, 0},
    };
    return (ck_tensor){.type = type,
                       .rank = 2,
                       .shape = {rows, columns},
                       .strides = {strides[how.layout][0], strides[how.layout][1]}};
}

specimen specimen_batch(ck_client *client, ck_type type, const int64_t batch[MAX_BATCH_RANK],
                        int64_t rows, int64_t columns, form how)
{
    uint32_t axes = 0;
    int64_t shape[CK_MAX_RANK], matrices = 1;
    for (; axes < MAX_BATCH_RANK && batch[axes] && how.stacking != UNBATCHED; axes++)
        matrices *= shape[axes] = how.ones >> axes & 1 ? 1 : batch[axes];
    shape[axes] = how.ones >> axes & 1 ? 1 : rows;
    shape[axes + 1] = how.ones >> (axes + 1) & 1 ? 1 : columns;

    const ck_tensor matrix = laid_out(type, shape[axes], shape[axes + 1], how);
    ck_tensor tensor = ck_tensor_view(0, 0, matrix.type, axes + 2, shape);
    memcpy(&tensor.strides[axes], matrix.strides, 2 * sizeof *matrix.strides);
    const uint32_t outer = matrix.strides[0] < matrix.strides[1];
    int64_t stride =
        MAX(matrix.strides[outer] * matrix.shape[outer], (int64_t)element_span(&matrix));
    if (how.stacking == INTERLEAVED) {
        stride = matrix.strides[outer];
        tensor.strides[axes + outer] *= matrices;
    }
    for (uint32_t i = 0; i < axes; i++) {
        const uint32_t axis = how.stacking == SCATTERED ? i : axes - 1 - i;
        tensor.strides[axis] = stride + (how.stacking == SCATTERED ? 32 : 0);
        stride = tensor.strides[axis] * shape[axis];
    }
    return specimen_create(client, tensor, how);
}

specimen specimen_matrix(ck_client *client, ck_type type, int64_t rows, int64_t columns, form how)
{
    return specimen_batch(client, type, (int64_t[MAX_BATCH_RANK]){0}, rows, columns, how);
}

specimen specimen_vector(ck_client *client, ck_type type, int64_t length, form how)
{
    const ck_tensor row = laid_out(type, 1, length, how);
    const ck_tensor vector = {
        .type = row.type, .rank = 1, .shape = {length}, .strides = {row.strides[1]}};
    return specimen_create(client, vector, how);
}

void specimen_free(specimen *self)
{
    free(self->before);
    free(self->after);
    if (self->client)
        suite_must(ck_buffer_free(self->client, self->tensor.buffer, &suite.err));
}

void specimen_poison(specimen *self)
{
    memset(self->before, POISON, self->bytes);
}

void specimen_restore(specimen *self)
{
    suite_must(ck_buffer_write(self->client, self->tensor.buffer, 0, self->before, self->bytes,
                               &suite.err));
}

bool specimen_fetch(specimen *self, const ck_tensor *written)
{
    suite_must(
        ck_buffer_read(self->client, self->tensor.buffer, 0, self->after, self->bytes, &suite.err));
    return specimen_inspect(self, written);
}

bool specimen_inspect(specimen *self, const ck_tensor *written)
{
    const uint64_t previous = self->inspected;
    self->inspected = XXH3_64bits(self->after, self->bytes);
    if (self->inspected == previous)
        return false;

    unsigned char *allowed = memcpy(suite_allocate(self->bytes), self->before, self->bytes);
    specimen_copy(allowed, written, self->after, written);
    if (memcmp(allowed, self->after, self->bytes) != 0) {
        size_t at = 0;
        while (allowed[at] == self->after[at])
            at++;
        suite_wrong("wrote outside the output, %" PRId64 " bytes from its start",
                    (int64_t)at - (int64_t)written->offset);
    }
    free(allowed);
    return true;
}

check_matrix specimen_view(const ck_tensor *tensor, const unsigned char *copy)
{
    return check_matrix_of(tensor, copy + tensor->offset);
}

/* In the order of memory. */
static bool holds_nan(const check_gemm *gemm)
{
    const check_matrix d = gemm->d;
    const bool by_rows = d.row_stride > d.column_stride;
    const int64_t lines = by_rows ? gemm->m : gemm->n, length = by_rows ? gemm->n : gemm->m;
    const int64_t across = by_rows ? d.row_stride : d.column_stride;
    const int64_t along = by_rows ? d.column_stride : d.row_stride;
    bool found = false;
    for (int64_t batch = 0; batch < gemm->batches; batch++)
        for (int64_t line = 0; line < lines; line++)
            for (int64_t i = 0; i < length; i++)
                found |= isnan(number_load(d.data, d.type,
                                           batch * d.batch_stride + line * across + i * along));
    return found;
}

void specimen_judge(check_gemm gemm, int64_t pieces)
{
    gemm.batches = MAX(gemm.batches, 1);
    const int64_t elements = pieces * gemm.batches * gemm.m * gemm.n, cost = gemm.k + 16;
    if (elements * cost > ORACLE_MULTIPLY_ADDS && elements > MIN_SAMPLES) {
        gemm.samples = (uint64_t)howmany(MIN_SAMPLES + ORACLE_MULTIPLY_ADDS / 4 / cost, pieces);
        gemm.seed = suite.cases;
    }
    if (!check_gemm_result(&gemm, NULL, &suite.err))
        suite_wrong("%s", suite.err.message);
    else if (gemm.samples && !gemm.expects_nan && holds_nan(&gemm))
        suite_wrong("an element of d is NaN or unwritten");
}
