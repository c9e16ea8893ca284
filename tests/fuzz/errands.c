#include "tests/fuzz/errands.h"

#include "tests/fuzz/require.h"

#include <math.h>

#define ROWS 3
#define WIDTH 4

static const int64_t shape[] = {ROWS, WIDTH}, square[] = {WIDTH, WIDTH};
static const float given[ROWS * WIDTH] = {4, 3, 2, 1, -1, 0, 5, 2, 7, -7, 1, 6};
static const float doubling[WIDTH][WIDTH] = {{2}, {0, 2}, {0, 0, 2}, {0, 0, 0, 2}};

/* An input that holds `given`, and an output. */
static ck_status make_tensors(ck_client *client, ck_tensor *pair, ck_error *err)
{
    CK_TRY(ck_tensor_create(client, CK_SHARED, CK_F32, 2, shape, &pair[0], err));
    CK_TRY(ck_tensor_create(client, CK_DEVICE, CK_F32, 2, shape, &pair[1], err));
    return ck_tensor_write(client, &pair[0], given, NULL, err);
}

static ck_status expect(ck_client *client, const ck_tensor *result, float (*function)(float),
                        ck_error *err)
{
    float got[ROWS * WIDTH];
    CK_TRY(ck_tensor_read(client, result, got, NULL, err));
    for (size_t i = 0; i < CK_COUNTOF(got); i++)
        REQUIRE(got[i] == function(given[i]));
    return CK_OK;
}

static float doubled(float x)
{
    return 2 * x;
}

/* What the network and network.onnx compute: relu(x w) w + x. */
static float network_of(float x)
{
    return 4 * fmaxf(x, 0) + x;
}

ck_status errand_single_ops(ck_client *client, ck_error *err)
{
    ck_tensor pair[2], w, large;
    CK_TRY(make_tensors(client, pair, err));
    CK_TRY(ck_tensor_create(client, CK_SHARED, CK_U8, 1, (int64_t[]){2 << 20}, &large, err));
    CK_TRY(ck_tensor_create_constant(client, doubling, CK_F32, 2, square, &w, err));
    const ck_gemm_desc gemm = ck_gemm_of(&pair[0], &w, &pair[1]);
    CK_TRY(ck_gemm(client, &gemm, err));
    CK_TRY(expect(client, &pair[1], doubled, err));
    const ck_op absolute = ck_op_map(CK_FN_ABS);
    CK_TRY(ck_apply(client, &absolute, (const ck_tensor *[]){&pair[0]}, 1, &pair[1], 1, err));
    CK_TRY(expect(client, &pair[1], fabsf, err));
    CK_TRY(ck_gemm_grouped(client, (ck_gemm_desc[]){gemm, gemm}, 2, err));
    const ck_einsum_desc einsum = ck_einsum_of("ik,kj->ij", &pair[0], &w, &pair[1]);
    CK_TRY(ck_einsum(client, &einsum, err));
    CK_TRY(expect(client, &pair[1], doubled, err));

    float product[ROWS * WIDTH];
    CK_TRY(ck_sgemm(client, CK_ROW_MAJOR, CK_NO_TRANSPOSE, CK_NO_TRANSPOSE, ROWS, WIDTH, WIDTH, 1,
                    given, WIDTH, *doubling, WIDTH, 0, product, WIDTH, err));
    REQUIRE(product[0] == doubled(given[0]));
    return ck_buffer_free(client, large.buffer, err);
}

static ck_value apply(ck_builder *builder, ck_function function, ck_value a, ck_value b)
{
    const ck_op op = ck_op_map(function);
    return ck_builder_op(builder, &op, (ck_value[]){a, b}, b ? 2 : 1);
}

static ck_value multiply(ck_builder *builder, ck_value a, ck_value b)
{
    const ck_gemm_op op = ck_gemm_op_of(a, b);
    return ck_builder_gemm(builder, &op);
}

/* With something to fold, and something to fuse. */
static ck_status build_network(ck_client *client, ck_program *out, ck_error *err)
{
    ck_tensor weight;
    CK_TRY(ck_tensor_create_constant(client, doubling, CK_F32, 2, square, &weight, err));
    ck_builder *builder = ck_builder_create();
    const int64_t rows[] = {ck_builder_size(builder, "rows", 8), WIDTH};
    const ck_value x = ck_builder_input(builder, "x", CK_F32, 2, rows);
    const ck_value w = ck_builder_constant(builder, &weight);
    const ck_value hidden = apply(builder, CK_FN_RELU, multiply(builder, x, w), 0);
    const ck_value last =
        multiply(builder, apply(builder, CK_FN_MAX, hidden, x), apply(builder, CK_FN_ABS, w, 0));
    ck_builder_output(builder, "y", apply(builder, CK_FN_ADD, last, x));
    const ck_status status = ck_program_create(client, builder, out, err);
    ck_builder_free(builder);
    return status;
}

static ck_status run_network(ck_client *client, ck_program network, ck_error *err)
{
    ck_tensor pair[2];
    CK_TRY(make_tensors(client, pair, err));
    for (int times = 0; times < 3; times++) /* a plan that recurs is kept */
        CK_TRY(ck_run(client, network, pair, 2, err));
    CK_TRY(expect(client, &pair[1], network_of, err));
    return ck_program_free(client, network, err);
}

ck_status errand_network(ck_client *client, ck_error *err)
{
    ck_program network;
    CK_TRY(build_network(client, &network, err));
    return run_network(client, network, err);
}

ck_status errand_publishing(ck_client *client, ck_error *err)
{
    ck_program built, opened;
    ck_version_list *list;
    ck_signature *signature;
    CK_TRY(build_network(client, &built, err));
    CK_TRY(ck_program_publish(client, built, "network", NULL, NULL, err));
    CK_TRY(ck_published_list(client, &list, err));
    REQUIRE(list->count == 1 && !*list->items[0]->damage);
    ck_version_list_free(list);
    CK_TRY(ck_published_signature(client, "network", &signature, err));
    REQUIRE(signature->input_count == 1);
    ck_signature_free(signature);
    CK_TRY(ck_program_open(client, "network", &opened, err));
    CK_TRY(run_network(client, opened, err));
    return ck_unpublish(client, "network", err);
}

ck_status errand_onnx(ck_client *client, ck_error *err)
{
    ck_program network;
    CK_TRY(ck_program_load_onnx(client, NETWORK_ONNX, NULL, &network, NULL, err));
    return run_network(client, network, err);
}

static ck_status ask_about(ck_client *client, const ck_problem *problem, ck_error *err)
{
    ck_source *source;
    ck_tuning *tuning;
    CK_TRY(ck_source_get(client, problem, "gfx942", 0, &source, err));
    ck_source_free(source);
    CK_TRY(ck_tune(client, problem, NULL, &tuning, err));
    ck_tuning_free(tuning);
    return CK_OK;
}

ck_status errand_questions(ck_client *client, ck_error *err)
{
    ck_info *info;
    CK_TRY(ck_info_get(client, &info, err));
    REQUIRE(strcmp(info->devices[0]->backend, "cpu") == 0);
    ck_info_free(info);

    const ck_tensor matrix = ck_tensor_view(0, 0, CK_F16, 2, square);
    const ck_gemm_desc gemm = ck_gemm_of(&matrix, &matrix, &matrix);
    ck_problem *problem;
    CK_TRY(ck_problem_create_gemm(&gemm, &problem, err));
    const ck_status status = ask_about(client, problem, err);
    ck_problem_free(problem);
    return status;
}

ck_status errand_explaining(ck_client *client, ck_error *err)
{
    ck_tensor pair[2];
    ck_program network;
    ck_plan *plan;
    CK_TRY(make_tensors(client, pair, err));
    CK_TRY(build_network(client, &network, err));
    CK_TRY(ck_program_explain(client, network, pair, 2, &plan, err));
    REQUIRE(plan->step_count >= 2);
    ck_plan_free(plan);
    return CK_OK;
}
