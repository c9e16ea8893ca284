/* A two-layer network as one program, for any batch up to 64 rows:  cc program.c -lckclient
 *
 * Its weights compute exclusive or: relu(x + y) - 2 relu(x + y - 1). */
#include <ckclient.h>
#include <err.h>
#include <stdio.h>

static ck_client *ck;
static ck_error error;

static void must(ck_status status)
{
    if (status != CK_OK)
        errx(1, "%s", error.message);
}

static ck_value weight(ck_builder *builder, const void *data, uint32_t rank, const int64_t *shape)
{
    ck_tensor tensor;
    must(ck_tensor_create_constant(ck, data, CK_F32, rank, shape, &tensor, &error));
    return ck_builder_constant(builder, &tensor);
}

static ck_program build_network(void)
{
    static const float w1[2][2] = {{1, 1}, {1, 1}}, b1[2] = {0, -1}, w2[2][1] = {{1}, {-2}};
    ck_builder *builder = ck_builder_create();
    const int64_t batch = ck_builder_size(builder, "batch", 64);
    const ck_value x = ck_builder_input(builder, "x", CK_F32, 2, (int64_t[]){batch, 2});

    ck_gemm_op first = ck_gemm_op_of(x, weight(builder, w1, 2, (int64_t[]){2, 2}));
    first.bias = weight(builder, b1, 1, (int64_t[]){2});
    first.activation = CK_RELU;
    const ck_value hidden = ck_builder_gemm(builder, &first);

    const ck_gemm_op second = ck_gemm_op_of(hidden, weight(builder, w2, 2, (int64_t[]){2, 1}));
    ck_builder_output(builder, "y", ck_builder_gemm(builder, &second));

    ck_program network;
    must(ck_program_create(ck, builder, &network, &error));
    ck_builder_free(builder);
    return network;
}

int main(void)
{
    static const float inputs[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    must(ck_connect(NULL, &ck, &error));
    const ck_program network = build_network();

    ck_tensor tensors[2]; /* the inputs, then the outputs */
    must(ck_tensor_create(ck, CK_SHARED, CK_F32, 2, (int64_t[]){4, 2}, &tensors[0], &error));
    must(ck_tensor_create(ck, CK_SHARED, CK_F32, 2, (int64_t[]){4, 1}, &tensors[1], &error));
    memcpy(ck_tensor_data(ck, &tensors[0]), inputs, sizeof inputs);
    must(ck_run(ck, network, tensors, 2, &error));

    const float *y = ck_tensor_data(ck, &tensors[1]);
    for (int i = 0; i < 4; i++)
        printf("%g xor %g = %g\n", inputs[i][0], inputs[i][1], y[i]);
    ck_disconnect(ck);
    return 0;
}
