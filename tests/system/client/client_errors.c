/* Bad input gets a message that names the cause, and the client works on. */
#include "tests/system/client/fixture.h"

#include <sys/stat.h>
#include <unistd.h>

static void expect_still_working(void)
{
    weight w;
    EXPECT_OK(weight_create(&w, 1, &last_error));
    EXPECT_OK(multiply(&w, 2, &last_error));
}

#define GEMM_REFUSED(change, want, says)                                                           \
    do {                                                                                           \
        ck_tensor a = good[0], b = good[1], d = good[2];                                           \
        ck_gemm_desc desc = ck_gemm_of(&a, &b, &d);                                                \
        (change);                                                                                  \
        expect_status(#change, ck_gemm(client, &desc, &last_error), (want), (says));               \
    } while (0)

static void bad_gemm_names_its_operand(void **state)
{
    (void)state;
    weight w;
    EXPECT_OK(weight_create(&w, 1, &last_error));
    const ck_tensor good[] = {matrix_in(CK_SHARED, CK_F32, 2, K), w.tensor,
                              matrix_in(CK_DEVICE, CK_F32, 2, N)};
    const ck_tensor freed = matrix_in(CK_SHARED, CK_F32, 2, K);
    const ck_tensor short_bias = ck_tensor_view(good[0].buffer, 0, CK_F32, 1, &(int64_t){3});
    EXPECT_OK(ck_buffer_free(client, freed.buffer, &last_error));

    GEMM_REFUSED(a.shape[1] = 5, CK_ERR_INVALID, "a is [2, 5] and b is [24, 40]");
    GEMM_REFUSED(d.shape[0] = 1, CK_ERR_INVALID, "d is f32 [1, 40], but the result is f32 [2, 40]");
    GEMM_REFUSED(a.offset = 4, CK_ERR_RANGE, "a reaches past its 192-byte buffer, to byte 196");
    GEMM_REFUSED(b.strides[0]++, CK_ERR_RANGE, "b reaches past its 3840-byte buffer");
    GEMM_REFUSED(a.strides[0] = INT64_MAX, CK_ERR_RANGE, "a overflows");
    GEMM_REFUSED(a.offset = 1, CK_ERR_INVALID, "a has offset 1");
    GEMM_REFUSED(a.type = CK_F16, CK_ERR_INVALID, "a is f16 and b is f32");
    GEMM_REFUSED(d.type = 0, CK_ERR_INVALID, "d has the unknown type 0");
    GEMM_REFUSED(b.rank = 200, CK_ERR_INVALID, "b has rank 200");
    GEMM_REFUSED(d.strides[0] = 0, CK_ERR_INVALID, "d is written, but its elements may overlap");
    GEMM_REFUSED(d.buffer = b.buffer, CK_ERR_INVALID, "d is in a constant");
    GEMM_REFUSED(a = freed, CK_ERR_HANDLE, "a: buffer");
    GEMM_REFUSED(d.buffer = 0, CK_ERR_HANDLE, "d: buffer 0 is unknown");
    GEMM_REFUSED(desc.b = NULL, CK_ERR_INVALID, "b is NULL");
    GEMM_REFUSED(desc.size = 0, CK_ERR_INVALID, "ck_gemm_of()");
    GEMM_REFUSED(desc.beta = 1, CK_ERR_INVALID, "beta is 1, but c is absent");
    GEMM_REFUSED(desc.bias = &short_bias, CK_ERR_INVALID,
                 "bias is [3], but the product is [2, 40]");
    GEMM_REFUSED(desc.activation = 99, CK_ERR_INVALID, "unknown activation 99");
    EXPECT(ck_copy(client, &good[0], &good[2], &last_error), CK_ERR_INVALID, "to is f32 [2, 40]");
    expect_still_working();
}

static void bad_buffer_calls_are_refused(void **state)
{
    (void)state;
    ck_error *err = &last_error;
    ck_buffer shared, constant, none;
    char data[16] = {0};
    EXPECT_OK(ck_buffer_create(client, CK_SHARED, 8, &shared, err));
    EXPECT_OK(ck_buffer_create_constant(client, data, 8, &constant, err));

    EXPECT(ck_buffer_create(NULL, CK_SHARED, 8, &none, err), CK_ERR_INVALID, "client is NULL");
    EXPECT(ck_buffer_create(client, 7, 8, &none, err), CK_ERR_INVALID, "memory is 7");
    EXPECT(ck_buffer_create(client, CK_SHARED, UINT64_MAX, &none, err), CK_ERR_LIMIT, "limit");
    EXPECT(ck_buffer_create_constant(client, NULL, 8, &none, err), CK_ERR_INVALID, "data is NULL");
    EXPECT(ck_buffer_write(client, shared, 1, data, 8, err), CK_ERR_RANGE, "8-byte buffer");
    EXPECT(ck_buffer_read(client, shared, UINT64_MAX, data, 2, err), CK_ERR_RANGE, "8-byte buffer");
    EXPECT(ck_buffer_write(client, constant, 0, data, 8, err), CK_ERR_INVALID, "read-only");
    EXPECT(ck_program_free(client, shared, err), CK_ERR_HANDLE, "program");
    for (ck_memory memory = CK_SHARED; memory <= CK_DEVICE; memory++) {
        const ck_status status = ck_buffer_create(client, memory, UINT64_C(1) << 50, &none, err);
        assert_true(status == CK_ERR_LIMIT || status == CK_ERR_NO_MEMORY);
    }

    ck_client *other;
    EXPECT_OK(connect_client(&other, err));
    EXPECT_OK(ck_buffer_create(other, CK_SHARED, 8, &none, err));
    EXPECT(ck_buffer_free(other, shared, err), CK_ERR_HANDLE, "never made it");
    ck_disconnect(other);
    EXPECT_OK(ck_buffer_free(client, shared, err));
    EXPECT(ck_buffer_free(client, shared, err), CK_ERR_HANDLE, "freed");
    expect_still_working();
}

static void expect_bad_builder(ck_builder *builder, ck_status want, const char *says)
{
    ck_program program;
    EXPECT(ck_program_create(client, builder, &program, &last_error), want, says);
    ck_builder_free(builder);
}

static void builder_reports_its_first_mistake(void **state)
{
    (void)state;
    ck_builder *builder = ck_builder_create();
    ck_builder_output(builder, NULL, ck_builder_input(builder, "x", 42, 0, NULL));
    expect_bad_builder(builder, CK_ERR_INVALID, "x has the unknown type 42");

    builder = ck_builder_create();
    ck_builder_copy(builder, 1234);
    expect_bad_builder(builder, CK_ERR_INVALID, "value 1234, which this builder has not made");

    const ck_tensor shared = matrix_in(CK_SHARED, CK_F32, 9, K);
    builder = ck_builder_create();
    ck_builder_output(builder, "y",
                      ck_builder_copy(builder, ck_builder_constant(builder, &shared)));
    expect_bad_builder(builder, CK_ERR_INVALID, "constant 0 is not in a constant buffer");

    ck_builder_output(NULL, "y", ck_builder_copy(NULL, 1));
    expect_bad_builder(NULL, CK_ERR_NO_MEMORY, "builder is NULL");

    weight w;
    EXPECT_OK(weight_create(&w, 1, &last_error));
    weight_make_program(&w);
    const ck_tensor run[] = {shared, matrix_in(CK_SHARED, CK_F32, 9, N)};
    EXPECT(ck_run(client, w.program, run, 2, &last_error), CK_ERR_LIMIT,
           "rows 9; its maximum is 8");
    EXPECT(ck_run(client, w.program, run, 1000, &last_error), CK_ERR_INVALID, "1000 tensors");
    EXPECT_OK(multiply(&w, 2, &last_error));
    EXPECT_OK(ck_program_free(client, w.program, &last_error));
    EXPECT(ck_run(client, w.program, run, 2, &last_error), CK_ERR_HANDLE, "freed");
}

static void daemon_refusal_fails_dependants_until_reported(void **state)
{
    (void)state;
    const ck_tensor one = matrix_in(CK_SHARED, CK_F32, 1, 1),
                    d = matrix_in(CK_SHARED, CK_F32, 1, 1);
    ck_tensor row = one;
    row.shape[1] = INT64_C(1) << 60;
    row.strides[0] = row.strides[1] = 0;
    const ck_tensor column = ck_tensor_transposed(&row);
    const ck_gemm_desc endless = ck_gemm_of(&row, &column, &d);
    ck_ticket ticket;
    EXPECT_OK(ck_gemm_submit(client, &endless, &ticket, &last_error));
    EXPECT(ck_copy(client, &d, &one, &last_error), CK_ERR_DEPENDENCY, "");
    EXPECT(ck_wait(client, ticket, CK_FOREVER, &last_error), CK_ERR_LIMIT, "limit");
    EXPECT_OK(ck_copy(client, &d, &one, &last_error));
}

static void refused_connection_leaves_the_daemon_serving(void **state)
{
    (void)state;
    ck_client *other;
    ck_connect_options options = ck_connect_defaults();
    options.socket = server.socket;
    options.device = 99;
    EXPECT(ck_connect(&options, &other, &last_error), CK_ERR_INVALID, "99");

    /* No mode keeps root out, so root tries as an ordinary user. */
    const bool root = geteuid() == 0;
    assert_int_equal(chmod(server.socket, 0), 0);
    assert_int_equal(root ? seteuid(65534) : 0, 0);
    const ck_status status = connect_client(&other, &last_error);
    assert_int_equal(root ? seteuid(0) : 0, 0);
    EXPECT(status, CK_ERR_PERMISSION, "may not open");
    assert_int_equal(chmod(server.socket, 0660), 0);
    EXPECT_OK(connect_client(&other, &last_error));
    ck_disconnect(other);
}

static void dead_daemon_fails_every_call_without_a_signal(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_DFL);
    ck_error *err = &last_error;
    const ck_tensor a = matrix_in(CK_SHARED, CK_U8, 4, 4), d = matrix_in(CK_DEVICE, CK_U8, 4, 4);
    ck_ticket ticket;
    EXPECT_OK(ck_copy(client, &a, &d, err));
    pause_daemon();
    EXPECT_OK(ck_copy_submit(client, &a, &d, &ticket, err));
    end_daemon(SIGKILL);

    ck_info *info;
    ck_buffer buffer;
    char byte;
    EXPECT(ck_info_get(client, &info, err), CK_ERR_DISCONNECTED, server.socket);
    EXPECT(ck_wait(client, ticket, CK_FOREVER, err), CK_ERR_DISCONNECTED, "lost the daemon");
    EXPECT(ck_copy(client, &a, &a, err), CK_ERR_DISCONNECTED, "lost the daemon");
    EXPECT(ck_buffer_create(client, CK_DEVICE, 1, &buffer, err), CK_ERR_DISCONNECTED, "lost");
    EXPECT(ck_buffer_read(client, d.buffer, 0, &byte, 1, err), CK_ERR_LOST, "device buffer");
    EXPECT_OK(ck_buffer_write(client, a.buffer, 0, "", 1, err));
    EXPECT_OK(ck_buffer_free(client, d.buffer, err));
    ck_client *other;
    EXPECT(connect_client(&other, err), CK_ERR_CONNECT, "Connection refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(bad_gemm_names_its_operand),
        DAEMON_TEST(bad_buffer_calls_are_refused),
        DAEMON_TEST(builder_reports_its_first_mistake),
        DAEMON_TEST(daemon_refusal_fails_dependants_until_reported),
        DAEMON_TEST(refused_connection_leaves_the_daemon_serving),
        DAEMON_TEST(dead_daemon_fails_every_call_without_a_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
