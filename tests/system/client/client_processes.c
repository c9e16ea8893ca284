/* Threads and fork. */
#include "tests/system/client/fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 6, LEAST_ROUNDS = 150 };

typedef struct worker {
    pthread_t thread;
    uint64_t seed;
    ck_error error;
} worker;

static weight plain, programmed;
static atomic_bool stopping;

static void create_weights(void)
{
    EXPECT_OK(weight_create(&plain, 1, &last_error));
    EXPECT_OK(weight_create(&programmed, 2, &last_error));
    weight_make_program(&programmed);
}

static ck_status work_once(uint64_t seed, ck_error *err)
{
    CK_TRY(multiply(seed % 2 ? &plain : &programmed, seed, err));
    if (seed % 7)
        return CK_OK;
    weight own;
    ck_info *info;
    CK_TRY(weight_create(&own, seed, err));
    CK_TRY(multiply(&own, seed, err));
    CK_TRY(ck_info_get(client, &info, err));
    ck_info_free(info);
    return ck_buffer_free(client, own.tensor.buffer, err);
}

static void *work(void *argument)
{
    worker *self = argument;
    for (uint64_t round = 0; round < LEAST_ROUNDS || !stopping; round++)
        if (work_once(self->seed + round, &self->error) != CK_OK)
            break;
    return NULL;
}

static void start_workers(worker *workers)
{
    stopping = false;
    for (unsigned i = 0; i < THREADS; i++) {
        workers[i] = (worker){.seed = i * 1001};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            abort();
    }
}

static ck_status stop_workers(worker *workers)
{
    ck_status status = CK_OK;
    stopping = true;
    for (unsigned i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        if (workers[i].error.status != CK_OK) {
            last_error = workers[i].error;
            status = last_error.status;
        }
    }
    return status;
}

/* A failed assertion aborts the child, which must not go on to the other tests. */
static pid_t in_child(void (*body)(void))
{
    fflush(NULL);
    const pid_t pid = fork();
    if (pid == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        body();
        ck_disconnect(client);
        _exit(0);
    }
    return pid;
}

static bool succeeded(pid_t pid)
{
    int status;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static void share_among_threads(void)
{
    worker workers[THREADS];
    start_workers(workers);
    EXPECT_OK(stop_workers(workers));
}

static void threads_share_a_client_before_and_after_fork(void **state)
{
    (void)state;
    create_weights();
    share_among_threads();
    assert_true(succeeded(in_child(share_among_threads)));
}

static void use_both_weights(void)
{
    EXPECT_OK(multiply(&programmed, 4, &last_error));
    EXPECT_OK(multiply(&plain, 3, &last_error));
}

static ck_tensor parents_shared, parents_device;
static ck_ticket parents_ticket;

static void use_parents_objects(void)
{
    ck_error *err = &last_error;
    const ck_tensor own = matrix_in(CK_SHARED, CK_U8, 1, 8);
    use_both_weights();
    EXPECT(ck_wait(client, parents_ticket, 0, err), CK_ERR_LOST, "forked");
    EXPECT(ck_copy(client, &parents_shared, &own, err), CK_ERR_LOST, "from: buffer");
    EXPECT(ck_copy(client, &own, &parents_device, err), CK_ERR_LOST, "to: buffer");
    EXPECT(ck_buffer_write(client, parents_shared.buffer, 0, "x", 1, err), CK_ERR_LOST, "forked");
    assert_null(ck_tensor_data(client, &parents_shared));
    EXPECT_OK(ck_buffer_free(client, parents_shared.buffer, err));
    EXPECT_OK(ck_buffer_free(client, parents_device.buffer, err));
    use_both_weights();
    assert_true(succeeded(in_child(use_both_weights)));
}

static void child_keeps_only_constants_and_programs(void **state)
{
    (void)state;
    create_weights();
    use_both_weights();
    parents_shared = matrix_in(CK_SHARED, CK_U8, 1, 8);
    parents_device = matrix_in(CK_DEVICE, CK_U8, 1, 8);
    EXPECT_OK(ck_buffer_write(client, parents_shared.buffer, 0, "parent!", 8, &last_error));
    EXPECT_OK(
        ck_copy_submit(client, &parents_shared, &parents_device, &parents_ticket, &last_error));

    const pid_t child = in_child(use_parents_objects);
    use_both_weights();
    assert_true(succeeded(child));
    char text[8];
    EXPECT_OK(ck_wait(client, parents_ticket, CK_FOREVER, &last_error));
    EXPECT_OK(ck_buffer_read(client, parents_device.buffer, 0, text, 8, &last_error));
    assert_string_equal(text, "parent!");
    assert_string_equal(ck_tensor_data(client, &parents_shared), "parent!");
}

static void use_constant_as_input(void)
{
    ck_tensor run[] = {plain.tensor, matrix_in(CK_SHARED, CK_F32, 2, N)};
    run[0].shape[0] = 2;
    run[0].shape[1] = K;
    EXPECT_OK(ck_run(client, programmed.program, run, 2, &last_error));
    const check_gemm check = {2,
                              N,
                              K,
                              check_matrix_of(&run[0], plain.values),
                              check_matrix_of(&programmed.tensor, programmed.values),
                              .d = check_matrix_of(&run[1], ck_tensor_data(client, &run[1])),
                              .alpha = 1};
    assert_true(check_gemm_result(&check, NULL, NULL));
}

static void constant_may_be_an_input_in_a_child(void **state)
{
    (void)state;
    create_weights();
    use_constant_as_input();
    assert_true(succeeded(in_child(use_constant_as_input)));
}

static void fork_while_other_threads_are_inside(void **state)
{
    (void)state;
    create_weights();
    worker workers[THREADS];
    start_workers(workers);
    int good = 0;
    for (int i = 0; i < 40; i++)
        good += succeeded(in_child(use_both_weights));
    EXPECT_OK(stop_workers(workers));
    assert_int_equal(good, 40);
}

static void descriptors_close_on_exec(void **state)
{
    (void)state;
    ck_disconnect(client);
    bool was_open[256];
    for (int fd = 0; fd < 256; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    EXPECT_OK(connect_client(&client, &last_error));
    create_weights();
    int poll_fd, opened = 0;
    EXPECT_OK(ck_poll_fd(client, &poll_fd, &last_error));
    for (int fd = 0; fd < 256; fd++) {
        if (!was_open[fd] && fcntl(fd, F_GETFD) >= 0) {
            assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
            opened++;
        }
    }
    assert_true(opened > 0);
    ck_disconnect(client);
    client = NULL;
    for (int fd = 0; fd < 256; fd++)
        assert_int_equal(fcntl(fd, F_GETFD) >= 0, was_open[fd]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(threads_share_a_client_before_and_after_fork),
        DAEMON_TEST(child_keeps_only_constants_and_programs),
        DAEMON_TEST(constant_may_be_an_input_in_a_child),
        DAEMON_TEST(fork_while_other_threads_are_inside),
        DAEMON_TEST(descriptors_close_on_exec),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
