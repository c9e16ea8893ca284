/* A private daemon, a client of it, and a GEMM whose result is checked. */
#pragma once

#include "client/check/check.h"
#include "tests/support/daemon.h"
#include "tests/unit/proto/expect.h"

#include <signal.h>
#include <sys/wait.h>

static test_daemon server;
static ck_client *client;
static int reconnect_ms; /* unless a test sets it, a client waits for no other daemon */

static inline ck_status connect_client(ck_client **out, ck_error *err)
{
    ck_connect_options options = ck_connect_defaults();
    options.socket = server.socket;
    options.reconnect_ms = reconnect_ms;
    return ck_connect(&options, out, err);
}

/* `listener` is as for test_daemon_launch(). */
static inline void launch_daemon(int listener)
{
    if (!test_daemon_launch(&server, (const char *[]){"--backend", "cpu", NULL}, NULL, listener))
        fail_msg("the daemon did not start: %s", test_daemon_log(&server));
}

static inline void end_daemon(int signal)
{
    if (server.pid)
        kill(server.pid, signal);
    test_daemon_wait(&server);
}

static inline int set_up(void **state)
{
    (void)state;
    test_daemon_init(&server);
    launch_daemon(-1);
    EXPECT_OK(connect_client(&client, &last_error));
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    ck_disconnect(client);
    const int exit_status = server.pid ? test_daemon_stop(&server) : 0;
    if (exit_status)
        print_error("the daemon ended with %d: %s", exit_status, test_daemon_log(&server));
    test_daemon_cleanup(&server);
    return exit_status;
}

#define DAEMON_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* Until SIGCONT, no run finishes. */
static inline void pause_daemon(void)
{
    kill(server.pid, SIGSTOP);
    assert_int_equal(waitpid(server.pid, NULL, WUNTRACED), server.pid);
}

static inline ck_tensor matrix_in(ck_memory memory, ck_type type, int64_t rows, int64_t columns)
{
    ck_tensor tensor;
    EXPECT_OK(ck_tensor_create(client, memory, type, 2, (int64_t[]){rows, columns}, &tensor,
                               &last_error));
    return tensor;
}

enum { K = 24, N = 40 };

typedef struct weight {
    float values[K * N];
    ck_tensor tensor;
    ck_program program; /* if not 0, multiply() runs it */
} weight;

static inline ck_status weight_create(weight *self, uint64_t seed, ck_error *err)
{
    self->program = 0;
    check_fill(self->values, CK_F32, K * N, seed);
    return ck_tensor_create_constant(client, self->values, CK_F32, 2, (int64_t[]){K, N},
                                     &self->tensor, err);
}

/* Multiplies a few fresh rows by the weight, and checks them. For any thread or process. */
static inline ck_status multiply(const weight *w, uint64_t seed, ck_error *err)
{
    const int64_t m = (int64_t)(seed % 5) + 1;
    ck_tensor run[2], *a = &run[0], *d = &run[1];
    CK_TRY(ck_tensor_create(client, CK_SHARED, CK_F32, 2, (int64_t[]){m, K}, a, err));
    CK_TRY(ck_tensor_create(client, CK_SHARED, CK_F32, 2, (int64_t[]){m, N}, d, err));
    check_fill(ck_tensor_data(client, a), CK_F32, (size_t)(m * K), seed);
    const ck_gemm_desc desc = ck_gemm_of(a, &w->tensor, d);
    CK_TRY(w->program ? ck_run(client, w->program, run, 2, err) : ck_gemm(client, &desc, err));

    const check_gemm check = {m,
                              N,
                              K,
                              check_matrix_of(a, ck_tensor_data(client, a)),
                              check_matrix_of(&w->tensor, w->values),
                              .d = check_matrix_of(d, ck_tensor_data(client, d)),
                              .alpha = 1};
    if (!check_gemm_result(&check, NULL, err))
        return CK_ERR_DEVICE;
    CK_TRY(ck_buffer_free(client, a->buffer, err));
    return ck_buffer_free(client, d->buffer, err);
}

/* Moves the weight into a program of two ops, and frees its own handle. */
static inline void weight_make_program(weight *self)
{
    ck_builder *builder = ck_builder_create();
    const ck_value w = ck_builder_constant(builder, &self->tensor);
    const int64_t shape[] = {ck_builder_size(builder, "rows", 8), K};
    const ck_gemm_op op = ck_gemm_op_of(ck_builder_input(builder, "x", CK_F32, 2, shape), w);
    ck_builder_output(builder, "y", ck_builder_copy(builder, ck_builder_gemm(builder, &op)));
    EXPECT_OK(ck_program_create(client, builder, &self->program, &last_error));
    ck_builder_free(builder);
    EXPECT_OK(ck_buffer_free(client, self->tensor.buffer, &last_error));
}
