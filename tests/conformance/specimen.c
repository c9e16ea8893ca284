#include "tests/conformance/specimen.h"

#include "proto/number.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { GUARD_BYTES = 256, POISON = 0xff, ORACLE_MULTIPLY_ADDS = 30000000, MIN_SAMPLES = 2000 };

static unsigned char *poisoned(size_t bytes)
{
    unsigned char *memory = malloc(bytes + 1);
    if (!memory)
        errx(1, "%s: no memory for %zu bytes", suite.case_name, bytes);
    return memset(memory, POISON, bytes);
}

float formula_nan(int64_t row, int64_t column)
{
    (void)row, (void)column;
    return NAN;
}

static size_t element_count(const ck_tensor *tensor)
{
    size_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        count *= (size_t)tensor->shape[axis];
    return count;
}

void specimen_copy(unsigned char *to_buffer, const ck_tensor *to, const unsigned char *from_buffer,
                   const ck_tensor *from)
{
    const size_t size = ck_type_size(to->type);
    int64_t index[CK_MAX_RANK] = {0}, to_at = 0, from_at = 0;
    for (size_t left = element_count(to); left > 0; left--) {
        for (size_t byte = 0; byte < size; byte++)
            to_buffer[to->offset + (size_t)to_at * size + byte] =
                from_buffer[from->offset + (size_t)from_at * size + byte];
        for (uint32_t axis = to->rank; axis-- > 0;) {
            const int64_t move = index[axis] + 1 < to->shape[axis] ? 1 : -index[axis];
            index[axis] += move;
            to_at += move * to->strides[axis];
            from_at += move * from->strides[axis];
            if (move == 1)
                break;
        }
    }
}

static void fill_elements(specimen *self, const form *how)
{
    static uint64_t unused_seed = 1000;
    const ck_tensor *tensor = &self->tensor;
    const size_t count = element_count(tensor), size = ck_type_size(tensor->type);
    unsigned char *values = poisoned(count * size);
    if (!how->values)
        check_fill(values, tensor->type, count, how->seed ? how->seed : unused_seed++);
    for (size_t i = 0; how->values && i < count; i++) {
        const int64_t columns = tensor->shape[tensor->rank - 1];
        const float value = how->values((int64_t)i / columns, (int64_t)i % columns);
        suite_must(ck_convert(values + i * size, tensor->type, &value, CK_F32, 1, &suite.err));
    }
    const ck_tensor dense = ck_tensor_view(0, 0, tensor->type, tensor->rank, tensor->shape);
    specimen_copy(self->before, tensor, values, &dense);
    free(values);
}

specimen specimen_create(ck_client *client, ck_tensor tensor, form how)
{
    const size_t size = ck_type_size(tensor.type);
    size_t span = element_count(&tensor) > 0;
    for (uint32_t axis = 0; span && axis < tensor.rank; axis++)
        span += (size_t)((tensor.shape[axis] - 1) * tensor.strides[axis]);
    tensor.offset = GUARD_BYTES + (size_t)how.shift * size;

    specimen self = {client, tensor, .bytes = tensor.offset + span * size + GUARD_BYTES};
    self.before = poisoned(self.bytes);
    self.after = poisoned(self.bytes);
    fill_elements(&self, &how);
    if (how.place == IN_CONSTANT) {
        suite_must(ck_buffer_create_constant(client, self.before, self.bytes, &self.tensor.buffer,
                                             &suite.err));
    } else {
        suite_must(ck_buffer_create(client, how.place == IN_SHARED ? CK_SHARED : CK_DEVICE,
                                    self.bytes, &self.tensor.buffer, &suite.err));
        specimen_restore(&self);
    }
    return self;
}

static ck_tensor laid_out(ck_type type, int64_t rows, int64_t columns, form how)
{
    const int64_t strides[][2] = {
        [ROWS] = {columns, 1},
        [COLUMNS] = {1, rows},
        [PADDED_ROWS] = {columns / 8 * 8 + 16, 1},
        [PADDED_COLUMNS] = {1, rows / 8 * 8 + 16},
        [ODD_ROWS] = {(columns + 1) | 1, 1},
        [ODD_COLUMNS] = {1, (rows + 1) | 1},
        [SPREAD] = {3 * columns + 2, 3},
        [ONE_ROW] = {0, 1},
        [ONE_COLUMN] = {1, 0},
    };
    return (ck_tensor){.type = how.type ? how.type : type,
                       .rank = 2,
                       .shape = {rows, columns},
                       .strides = {strides[how.layout][0], strides[how.layout][1]}};
}

specimen specimen_matrix(ck_client *client, ck_type type, int64_t rows, int64_t columns, form how)
{
    return specimen_create(client, laid_out(type, rows, columns, how), how);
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

void specimen_fetch(specimen *self, const ck_tensor *written)
{
    suite_must(
        ck_buffer_read(self->client, self->tensor.buffer, 0, self->after, self->bytes, &suite.err));
    unsigned char *allowed = memcpy(poisoned(self->bytes), self->before, self->bytes);
    specimen_copy(allowed, written, self->after, written);
    size_t at = 0;
    while (at < self->bytes && allowed[at] == self->after[at])
        at++;
    free(allowed);
    if (at < self->bytes)
        suite_wrong("wrote outside the output, %" PRId64 " bytes from its start",
                    (int64_t)at - (int64_t)written->offset);
}

check_matrix specimen_view(const ck_tensor *tensor, const unsigned char *copy)
{
    return check_matrix_of(tensor, copy + tensor->offset);
}

static void search_for_nan(const check_gemm *gemm)
{
    const check_matrix *d = &gemm->d;
    for (int64_t row = 0; row < gemm->m; row++) {
        for (int64_t column = 0; column < gemm->n; column++) {
            if (isnan(number_load(d->data, d->type,
                                  row * d->row_stride + column * d->column_stride))) {
                suite_wrong("d[%" PRId64 ", %" PRId64 "] is NaN or unwritten", row, column);
                return;
            }
        }
    }
}

void specimen_judge(check_gemm gemm)
{
    if (gemm.m * gemm.n * gemm.k > ORACLE_MULTIPLY_ADDS && gemm.m * gemm.n > MIN_SAMPLES) {
        gemm.samples = MIN_SAMPLES + (uint64_t)(ORACLE_MULTIPLY_ADDS / 4 / gemm.k);
        gemm.seed = suite.cases;
    }
    if (!check_gemm_result(&gemm, NULL, &suite.err))
        suite_wrong("%s", suite.err.message);
    else if (gemm.samples)
        search_for_nan(&gemm);
}
