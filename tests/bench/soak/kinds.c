#include "tests/bench/soak/kinds.h"

#include "proto/error.h"

#include <math.h>
#include <stdlib.h>

#define WIDTH KINDS_WIDTH

void kinds_fill(float *values, size_t count, unsigned short random[3])
{
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(nrand48(random) % 5 - 2);
}

static ck_tensor rows_at(const kinds_request *self, size_t offset, uint32_t rank)
{
    /* Rows are images for a convolution, and tokens for attention. */
    const int64_t shapes[][4] = {
        [2] = {self->rows, WIDTH}, [3] = {self->rows, 1, WIDTH}, [4] = {1, 1, self->rows, WIDTH}};
    return ck_tensor_view(self->buffer, offset, CK_F32, rank, shapes[rank]);
}

static ck_tensor x_of(const kinds_request *self, uint32_t rank)
{
    return rows_at(self, offsetof(kinds_data, x), rank);
}

static ck_tensor y_of(const kinds_request *self, uint32_t rank)
{
    return rows_at(self, offsetof(kinds_data, y), rank);
}

static ck_status submit_gemm(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    const ck_tensor x = x_of(self, 2), y = y_of(self, 2);
    const ck_gemm_desc desc = ck_gemm_of(&x, &kit->constant, &y);
    return ck_gemm_submit(kit->client, &desc, &self->ticket, err);
}

static void multiply(const kinds_kit *kit, const float *in, float *restrict out)
{
    memset(out, 0, sizeof(kinds_row));
    for (int k = 0; k < WIDTH; k++)
        for (int n = 0; n < WIDTH; n++)
            out[n] += in[k] * kit->weights[k][n];
}

static void expect_gemm(const kinds_kit *kit, const kinds_request *self, int64_t row, float *out)
{
    multiply(kit, self->data->x[row], out);
}

static ck_value apply(ck_builder *builder, ck_op op, ck_value a, ck_value b)
{
    return ck_builder_op(builder, &op, (ck_value[]){a, b}, b ? 2 : 1);
}

/* x + relu(x w) w in f16, which holds every operand exactly. */
static ck_status build_network(kinds_kit *self, ck_error *err)
{
    ck_builder *builder = ck_builder_create();
    const int64_t shape[] = {ck_builder_size(builder, "rows", KINDS_MAX_ROWS), WIDTH};
    const ck_value x = ck_builder_input(builder, "x", CK_F32, 2, shape);
    const ck_value w =
        apply(builder, ck_op_cast(CK_F16), ck_builder_constant(builder, &self->constant), 0);
    ck_gemm_op first = ck_gemm_op_of(apply(builder, ck_op_cast(CK_F16), x, 0), w);
    first.activation = CK_RELU;
    ck_gemm_op second = ck_gemm_op_of(ck_builder_gemm(builder, &first), w);
    second.type = CK_F32;
    ck_builder_output(builder, "y",
                      apply(builder, ck_op_map(CK_FN_ADD), x, ck_builder_gemm(builder, &second)));
    const ck_status status = ck_program_create(self->client, builder, &self->network, err);
    ck_builder_free(builder);
    return status;
}

static ck_status submit_network(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    const ck_tensor tensors[] = {x_of(self, 2), y_of(self, 2)};
    return ck_submit(kit->client, kit->network, tensors, 2, &self->ticket, err);
}

static void expect_network(const kinds_kit *kit, const kinds_request *self, int64_t row, float *out)
{
    kinds_row hidden;
    multiply(kit, self->data->x[row], hidden);
    for (int n = 0; n < WIDTH; n++)
        hidden[n] = fmaxf(hidden[n], 0);
    multiply(kit, hidden, out);
    for (int n = 0; n < WIDTH; n++)
        out[n] += self->data->x[row][n];
}

static ck_status submit_on_rows(const kinds_kit *kit, kinds_request *self, ck_op_kind which,
                                ck_error *err)
{
    const ck_op op = ck_op_of(which);
    const ck_tensor x = x_of(self, 2), y = y_of(self, 2);
    return ck_apply_submit(kit->client, &op, (const ck_tensor *[]){&x}, 1, &y, 1, &self->ticket,
                           err);
}

static ck_status submit_softmax(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    return submit_on_rows(kit, self, CK_OP_SOFTMAX, err);
}

static void softmax(const float *in, int64_t count, float *out)
{
    float sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += out[i] = expf(in[i]);
    for (int64_t i = 0; i < count; i++)
        out[i] /= sum;
}

static void expect_softmax(const kinds_kit *kit, const kinds_request *self, int64_t row, float *out)
{
    (void)kit;
    softmax(self->data->x[row], WIDTH, out);
}

static ck_status submit_scan(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    return submit_on_rows(kit, self, CK_OP_SCAN, err);
}

static void expect_scan(const kinds_kit *kit, const kinds_request *self, int64_t row, float *out)
{
    (void)kit;
    float sum = 0;
    for (int n = 0; n < WIDTH; n++)
        out[n] = sum += self->data->x[row][n];
}

static ck_status submit_sort(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    return submit_on_rows(kit, self, CK_OP_SORT, err);
}

static void expect_sort(const kinds_kit *kit, const kinds_request *self, int64_t row, float *out)
{
    (void)kit;
    for (int value = -2; value <= 2; value++)
        for (int n = 0; n < WIDTH; n++)
            if (self->data->x[row][n] == (float)value)
                *out++ = (float)value;
}

static ck_status submit_gather(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    const ck_op op = ck_op_of(CK_OP_GATHER);
    const ck_tensor indices = ck_tensor_view(self->buffer, offsetof(kinds_data, indices), CK_I32, 1,
                                             &self->rows),
                    y = y_of(self, 2);
    return ck_apply_submit(kit->client, &op, (const ck_tensor *[]){&kit->constant, &indices}, 2, &y,
                           1, &self->ticket, err);
}

static void expect_gather(const kinds_kit *kit, const kinds_request *self, int64_t row, float *out)
{
    memcpy(out, kit->weights[self->data->indices[row]], sizeof(kinds_row));
}

static ck_status submit_bad_gather(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    self->data->indices[self->rows - 1] = INT32_MAX;
    return submit_gather(kit, self, err);
}

static ck_status submit_conv(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    ck_op op = ck_op_of(CK_OP_CONV);
    op.with.conv.pad_before[0] = 2;
    const ck_tensor x = x_of(self, 3), y = y_of(self, 3);
    const ck_tensor w = ck_tensor_view(kit->constant.buffer, 0, CK_F32, 3, (int64_t[]){1, 1, 3});
    return ck_apply_submit(kit->client, &op, (const ck_tensor *[]){&x, &w}, 2, &y, 1, &self->ticket,
                           err);
}

static void expect_conv(const kinds_kit *kit, const kinds_request *self, int64_t row, float *out)
{
    memset(out, 0, sizeof(kinds_row));
    for (int tap = 0; tap < 3; tap++)
        for (int n = 2 - tap; n < WIDTH; n++)
            out[n] += kit->weights[0][tap] * self->data->x[row][n + tap - 2];
}

static ck_status submit_attention(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    ck_op op = ck_op_of(CK_OP_ATTENTION);
    op.with.attention.scale = 1.0 / WIDTH;
    const ck_tensor x = x_of(self, 4), y = y_of(self, 4);
    return ck_apply_submit(kit->client, &op, (const ck_tensor *[]){&x, &x, &x}, 3, &y, 1,
                           &self->ticket, err);
}

static void expect_attention(const kinds_kit *kit, const kinds_request *self, int64_t row,
                             float *out)
{
    (void)kit;
    kinds_row *x = self->data->x;
    float scores[KINDS_MAX_ROWS] = {0};
    for (int64_t key = 0; key < self->rows; key++)
        for (int n = 0; n < WIDTH; n++)
            scores[key] += x[row][n] * x[key][n] / WIDTH;
    softmax(scores, self->rows, scores);
    memset(out, 0, sizeof(kinds_row));
    for (int64_t key = 0; key < self->rows; key++)
        for (int n = 0; n < WIDTH; n++)
            out[n] += scores[key] * x[key][n];
}

/* Through a device buffer that is freed while its runs are still queued. */
static ck_status submit_detour(const kinds_kit *kit, kinds_request *self, ck_error *err)
{
    const ck_tensor x = x_of(self, 2), y = y_of(self, 2);
    ck_tensor there;
    CK_TRY(ck_tensor_create(kit->client, CK_DEVICE, CK_F32, 2, x.shape, &there, err));
    CK_TRY(ck_copy_submit(kit->client, &x, &there, &self->ticket, err));
    const ck_gemm_desc desc = ck_gemm_of(&there, &kit->constant, &y);
    CK_TRY(ck_gemm_submit(kit->client, &desc, &self->ticket, err));
    return ck_buffer_free(kit->client, there.buffer, err);
}

#define SHARES 256

const kind *kinds_choose(uint64_t random)
{
    static const kind kinds[] = {
        {"gemm", 64, submit_gemm, expect_gemm},
        {"network", 64, submit_network, expect_network},
        {"softmax", 24, submit_softmax, expect_softmax, 1e-5f},
        {"scan", 20, submit_scan, expect_scan},
        {"sort", 20, submit_sort, expect_sort},
        {"gather", 20, submit_gather, expect_gather},
        {"conv", 20, submit_conv, expect_conv},
        {"attention", 20, submit_attention, expect_attention, 1e-4f},
        {"bad index", 3, submit_bad_gather},
        {"device buffer", 1, submit_detour, expect_gemm},
    };
    const kind *chosen = kinds;
    for (random %= SHARES; random >= chosen->share; chosen++)
        random -= chosen->share;
    return chosen;
}

ck_status kinds_open(kinds_kit *self, const char *socket, uint64_t model, ck_error *err)
{
    ck_connect_options options = ck_connect_defaults();
    options.socket = socket;
    options.reconnect_ms = 0;
    self->client = NULL;
    CK_TRY(ck_connect(&options, &self->client, err));
    unsigned short random[3] = {(unsigned short)model};
    for (int k = 0; k < WIDTH; k++)
        kinds_fill(self->weights[k], WIDTH, random);
    CK_TRY(ck_tensor_create_constant(self->client, self->weights, CK_F32, 2,
                                     (int64_t[]){WIDTH, WIDTH}, &self->constant, err));
    return build_network(self, err);
}
