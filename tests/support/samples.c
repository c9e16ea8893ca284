#include "tests/support/samples.h"

#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define ANY_ROWS (-1)
#define COPY(from)                                                                                 \
    {                                                                                              \
        .kind = IR_COPY, .operands = { from }                                                      \
    }
#define GEMM(a, b, c)                                                                              \
    {                                                                                              \
        .kind = IR_GEMM, .operands = {a, b, c}, .gemm = {.alpha = 1, .beta = (c) != 0 }            \
    }

static ir_size sizes[] = {{"rows", INT64_MAX}};
static ir_input inputs[] = {{"a", {CK_F32, 2, {ANY_ROWS, SAMPLE_WIDTH}}},
                            {"c", {CK_F32, 2, {ANY_ROWS, SAMPLE_WIDTH}}}};
static ck_tensor weights[] = {{1, 0, CK_F32, 2, {SAMPLE_WIDTH, SAMPLE_WIDTH}, {SAMPLE_WIDTH, 1}}};

static struct {
    uint32_t first_input, input_count, constant_count, op_count, output_count;
    ir_op ops[5];
    ir_output outputs[2];
} samples[] = {
    [SAMPLE_COPY] = {0, 1, 0, 1, 1, {COPY(1)}, {{"d", 2}}},
    [SAMPLE_GEMM] = {0, 1, 1, 1, 1, {GEMM(1, 2, 0)}, {{"d", 3}}},
    [SAMPLE_GEMM_ADD] = {0, 2, 1, 1, 1, {GEMM(1, 3, 2)}, {{"d", 4}}},
    [SAMPLE_SQUARE_ADD] = {1, 1, 1, 1, 1, {GEMM(2, 2, 1)}, {{"d", 3}}},
    [SAMPLE_CHAIN] = {0,
                      1,
                      1,
                      5,
                      1,
                      {GEMM(1, 2, 0), GEMM(3, 2, 0), GEMM(4, 2, 0), GEMM(5, 2, 0), GEMM(6, 2, 0)},
                      {{"d", 7}}},
    [SAMPLE_TWO_OUTPUTS] = {0, 1, 1, 2, 2, {GEMM(1, 2, 0), COPY(1)}, {{"d", 3}, {"e", 4}}},
};

Wire__CreateProgram *sample_program(sample which, uint64_t handle, ck_buffer weight)
{
    const ir_program program = {.size_count = 1,
                                .input_count = samples[which].input_count,
                                .constant_count = samples[which].constant_count,
                                .op_count = samples[which].op_count,
                                .output_count = samples[which].output_count,
                                .sizes = sizes,
                                .inputs = inputs + samples[which].first_input,
                                .constants = weights,
                                .ops = samples[which].ops,
                                .outputs = samples[which].outputs};
    Wire__CreateProgram *message = NULL;
    ck_error error;
    if (ir_program_encode(&program, &message, &error) != CK_OK)
        errx(1, "%s", error.message);
    message->handle = handle;
    if (message->n_constants > 0)
        message->constants[0]->buffer = weight;
    return message;
}

ck_tensor sample_rows(ck_buffer buffer, uint64_t first_row, int64_t rows)
{
    return ck_tensor_view(buffer, first_row * SAMPLE_ROW_BYTES, CK_F32, 2,
                          (const int64_t[]){rows, SAMPLE_WIDTH});
}

int sample_memfd(uint64_t bytes, int seals)
{
    const int fd = memfd_create("sample", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)bytes) != 0 || fcntl(fd, F_ADD_SEALS, seals) != 0)
        err(1, "memfd");
    return fd;
}

int sample_weight(float scale)
{
    float matrix[SAMPLE_WIDTH][SAMPLE_WIDTH] = {{0}};
    for (int i = 0; i < SAMPLE_WIDTH; i++)
        matrix[i][i] = scale;
    const int fd = sample_memfd(sizeof matrix, F_SEAL_SHRINK | F_SEAL_GROW);
    if (write(fd, matrix, sizeof matrix) != sizeof matrix ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE) != 0)
        err(1, "memfd");
    return fd;
}
