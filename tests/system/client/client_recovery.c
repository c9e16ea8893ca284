/* A client outlives its daemon, and may be there before it. */
#include "tests/system/client/fixture.h"

#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static weight plain, programmed;

static void create_weights(void)
{
    EXPECT_OK(weight_create(&plain, 1, &last_error));
    EXPECT_OK(weight_create(&programmed, 2, &last_error));
    weight_make_program(&programmed);
}

static void use_weights(void)
{
    EXPECT_OK(multiply(&plain, 3, &last_error));
    EXPECT_OK(multiply(&programmed, 4, &last_error));
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    assert_non_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int listen_at_socket(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, server.socket, sizeof address.sun_path);
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 8), 0);
    return listener;
}

static void connect_again(int patience_ms)
{
    ck_disconnect(client);
    ck_connect_options options = ck_connect_defaults();
    options.socket = server.socket;
    options.reconnect_ms = patience_ms;
    EXPECT_OK(ck_connect(&options, &client, &last_error));
}

static void handles_and_pointers_survive_crashes_and_upgrades(void **state)
{
    (void)state;
    create_weights();
    enum { LARGE = 9 << 20 }; /* an arena of its own */
    const ck_tensor large = matrix_in(CK_SHARED, CK_U8, 1, LARGE);
    ck_tensor far = large, near = matrix_in(CK_SHARED, CK_U8, 1, 1);
    far.offset = LARGE - 1;
    far.shape[1] = 1;
    char *source = ck_tensor_data(client, &far), *target = ck_tensor_data(client, &near);
    const int descriptors = count_descriptors();
    for (char round = 1; round <= 4; round++) {
        end_daemon(round % 2 ? SIGKILL : SIGTERM);
        launch_daemon(-1);
        *source = round;
        EXPECT_OK(ck_copy(client, &far, &near, &last_error));
        assert_int_equal(*target, round);
        use_weights();
        assert_ptr_equal(ck_tensor_data(client, &near), target);
        assert_int_equal(count_descriptors(), descriptors);
    }
    EXPECT_OK(ck_buffer_free(client, large.buffer, &last_error));
    assert_int_equal(count_descriptors(), descriptors - 1);
}

static void plan_is_of_the_right_run_after_a_restart(void **state)
{
    (void)state;
    create_weights();
    use_weights(); /* so that tickets and the next ring's numbers differ */
    end_daemon(SIGKILL);
    launch_daemon(-1);
    const ck_tensor pair[] = {matrix_in(CK_SHARED, CK_F32, 2, K),
                              matrix_in(CK_SHARED, CK_F32, 2, N)};
    ck_plan *plan;
    EXPECT_OK(ck_program_explain(client, programmed.program, pair, 2, &plan, &last_error));
    assert_string_equal(plan->steps[0]->op, "gemm");
    ck_plan_free(plan);
}

static void small_buffers_share_few_descriptors(void **state)
{
    (void)state;
    const int descriptors = count_descriptors();
    for (int i = 0; i < 4000; i++)
        matrix_in(CK_SHARED, CK_U8, 1, 4096);
    assert_in_range(count_descriptors() - descriptors, 1, 4);
}

static void device_buffer_is_lost_in_every_call(void **state)
{
    (void)state;
    const ck_tensor old = matrix_in(CK_DEVICE, CK_U8, 1, 8);
    EXPECT_OK(ck_buffer_write(client, old.buffer, 0, "earlier", 8, &last_error));
    end_daemon(SIGKILL);
    launch_daemon(-1);
    char text[8] = "intact";
    for (int twice = 0; twice < 2; twice++) /* the first is what finds the daemon gone */
        EXPECT(ck_buffer_read(client, old.buffer, 0, text, 8, &last_error), CK_ERR_LOST,
               "was lost when the daemon exited");
    assert_string_equal(text, "intact");
    EXPECT(ck_buffer_write(client, old.buffer, 0, text, 8, &last_error), CK_ERR_LOST, "free it");

    const ck_tensor new = matrix_in(CK_DEVICE, CK_U8, 1, 8);
    EXPECT(ck_copy(client, &old, &new, &last_error), CK_ERR_LOST, "from: device buffer");
    EXPECT_OK(ck_buffer_free(client, old.buffer, &last_error));
    EXPECT_OK(ck_buffer_write(client, new.buffer, 0, "later..", 8, &last_error));
    EXPECT_OK(ck_buffer_read(client, new.buffer, 0, text, 8, &last_error));
    assert_string_equal(text, "later..");
}

/* Each run adds 1 in place, so none may be skipped or repeated. The listener stays, as systemd's.
 */
static void upgrade_loses_no_run_even_in_place(void **state)
{
    (void)state;
    end_daemon(SIGTERM);
    const int listener = listen_at_socket();
    launch_daemon(listener);
    const ck_tensor one = matrix_in(CK_SHARED, CK_F32, 1, 1),
                    sum = matrix_in(CK_SHARED, CK_F32, 1, 1);
    *(float *)ck_tensor_data(client, &one) = 1;
    ck_gemm_desc add = ck_gemm_of(&one, &one, &sum);
    add.c = &sum;
    add.beta = 1;
    for (int round = 1; round <= 4; round++) {
        EXPECT_OK(ck_gemm(client, &add, &last_error));
        ck_ticket ticket;
        for (int run = 0; run < 199; run++) {
            if (run == 50)
                kill(server.pid, SIGTERM);
            if (run == 150)
                assert_int_equal(test_daemon_wait(&server), 0);
            EXPECT_OK(ck_gemm_submit(client, &add, &ticket, &last_error));
        }
        EXPECT(ck_wait(client, ticket, 1, &last_error), CK_ERR_TIMEOUT, "restarting");
        launch_daemon(listener);
        EXPECT_OK(ck_wait(client, ticket, CK_FOREVER, &last_error));
        assert_true(*(float *)ck_tensor_data(client, &sum) == (float)(200 * round));
    }
    close(listener);
}

static void client_gives_up_on_time_and_works_again_later(void **state)
{
    (void)state;
    connect_again(20);
    create_weights();
    const ck_tensor from = matrix_in(CK_SHARED, CK_U8, 1, 1),
                    to = matrix_in(CK_SHARED, CK_U8, 1, 1);
    EXPECT_OK(ck_copy(client, &from, &to, &last_error));
    *(char *)ck_tensor_data(client, &from) = 1;
    int fd;
    EXPECT_OK(ck_poll_fd(client, &fd, &last_error));
    end_daemon(SIGKILL);
    ck_ticket ticket;
    EXPECT_OK(ck_copy_submit(client, &from, &to, &ticket, &last_error));
    struct pollfd news = {.fd = fd, .events = POLLIN};
    while (ck_wait(client, ticket, 0, NULL) == CK_ERR_TIMEOUT)
        poll(&news, 1, -1);
    EXPECT(ck_wait(client, ticket, 0, &last_error), CK_ERR_DISCONNECTED, "gave up after 20 ms");
    assert_int_equal(poll(&news, 1, 0), 0);
    EXPECT(ck_await_daemon(client, CK_FOREVER, &last_error), CK_ERR_DISCONNECTED, "refused");
    EXPECT(multiply(&plain, 1, &last_error), CK_ERR_DISCONNECTED, server.socket);

    launch_daemon(-1);
    use_weights();
    assert_int_equal(*(char *)ck_tensor_data(client, &to), 0); /* a failed run stays failed */
}

static void successor_that_never_answers_is_given_up(void **state)
{
    (void)state;
    ck_disconnect(client);
    ck_connect_options options = ck_connect_defaults();
    options.socket = server.socket;
    options.timeout_ms = 100;
    while (ck_connect(&options, &client, NULL) == CK_ERR_CONNECT) { /* on a busy machine */
    }
    end_daemon(SIGTERM);
    const int listener = listen_at_socket();
    ck_info *info;
    EXPECT(ck_info_get(client, &info, &last_error), CK_ERR_DISCONNECTED, "within 100 ms");
    close(listener);
}

static void child_forked_in_an_outage_waits_for_its_own_connection(void **state)
{
    (void)state;
    create_weights();
    const ck_tensor from = matrix_in(CK_SHARED, CK_U8, 1, 1),
                    to = matrix_in(CK_SHARED, CK_U8, 1, 1);
    *(char *)ck_tensor_data(client, &from) = 7;
    int fd;
    EXPECT_OK(ck_poll_fd(client, &fd, &last_error));
    end_daemon(SIGKILL);
    ck_ticket ticket;
    EXPECT_OK(ck_copy_submit(client, &from, &to, &ticket, &last_error));
    assert_int_equal(ck_wait(client, ticket, 0, NULL), CK_ERR_TIMEOUT);
    const pid_t child = fork();
    if (child == 0)
        _exit(ck_wait(client, ticket, 0, NULL) != CK_ERR_LOST || multiply(&plain, 1, &last_error) ||
              multiply(&programmed, 2, &last_error));
    launch_daemon(-1);
    while (ck_wait(client, ticket, 0, NULL) == CK_ERR_TIMEOUT)
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    EXPECT_OK(ck_wait(client, ticket, 0, &last_error));
    assert_int_equal(*(char *)ck_tensor_data(client, &to), 7);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void relative_path_outlasts_a_change_of_folder(void **state)
{
    (void)state;
    ck_disconnect(client);
    char *start = getcwd(NULL, 0);
    assert_int_equal(chdir(server.folder), 0);
    ck_connect_options options = ck_connect_defaults();
    options.socket = "ckd.sock";
    EXPECT_OK(ck_connect(&options, &client, &last_error));
    assert_int_equal(chdir(start), 0);
    free(start);
    end_daemon(SIGKILL);
    launch_daemon(-1);
    EXPECT_OK(ck_await_daemon(client, CK_FOREVER, &last_error));
}

static void another_users_listener_is_sent_nothing(void **state)
{
    (void)state;
    if (geteuid() != 0) {
        print_message("only root can listen as another user\n");
        skip();
    }
    connect_again(0);
    end_daemon(SIGTERM);
    const int listener = listen_at_socket();
    assert_int_equal(seteuid(65534), 0);
    const int listened = listen(listener, 8); /* the kernel notes who calls this */
    assert_int_equal(seteuid(0) | listened, 0);
    EXPECT(weight_create(&plain, 1, &last_error), CK_ERR_PERMISSION, "user 65534 listens there");
    const int accepted = accept(listener, NULL, NULL);
    char byte;
    assert_int_equal(read(accepted, &byte, 1), 0);
    close(accepted);
    close(listener);
}

static void *connect_early(void *options)
{
    ck_connect(options, &client, &last_error);
    return NULL;
}

static void connect_waits_for_a_late_daemon_only_if_asked(void **state)
{
    (void)state;
    static const struct {
        int signal, wait_ms;
        const char *variable, *says;
    } cases[] = {{SIGTERM, CK_FOREVER, "0", "No such file"},
                 {SIGKILL, 600000, "", "Connection refused"},
                 {SIGTERM, CK_DEFAULT_WAIT, "600.5s", "No such file"},
                 {SIGKILL, CK_DEFAULT_WAIT, "forever", "Connection refused"}};
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        ck_disconnect(client);
        end_daemon(cases[i].signal);
        EXPECT(connect_client(&client, &last_error), CK_ERR_CONNECT, cases[i].says);
        assert_memory_equal(last_error.message, "no daemon answers at ", 21);
        setenv("CKD_WAIT", "0.02", 1);
        EXPECT(connect_client(&client, &last_error), CK_ERR_CONNECT, "after 20 ms: no daemon");

        setenv("CKD_WAIT", cases[i].variable, 1);
        ck_connect_options options = ck_connect_defaults();
        options.socket = server.socket;
        options.wait_ms = cases[i].wait_ms;
        pthread_t early;
        assert_int_equal(pthread_create(&early, NULL, connect_early, &options), 0);
        launch_daemon(-1);
        pthread_join(early, NULL);
        unsetenv("CKD_WAIT");
        assert_non_null(client);
    }
}

static void bad_wait_names_its_variable(void **state)
{
    (void)state;
    static const char *const texts[] = {"soon", "-1", "5m", "nan", "1,5"};
    ck_connect_options options = ck_connect_defaults();
    options.socket = server.socket;
    for (size_t i = 0; i < CK_COUNTOF(texts); i++) {
        ck_client *other;
        const char *name = i % 2 ? "CKD_WAIT" : "CKD_RECONNECT";
        setenv(name, texts[i], 1);
        EXPECT(ck_connect(&options, &other, &last_error), CK_ERR_INVALID, name);
        unsetenv(name);
    }
}

int main(void)
{
    reconnect_ms = CK_FOREVER;
    unsetenv("CKD_WAIT");
    unsetenv("CKD_RECONNECT");
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(handles_and_pointers_survive_crashes_and_upgrades),
        DAEMON_TEST(plan_is_of_the_right_run_after_a_restart),
        DAEMON_TEST(small_buffers_share_few_descriptors),
        DAEMON_TEST(device_buffer_is_lost_in_every_call),
        DAEMON_TEST(upgrade_loses_no_run_even_in_place),
        DAEMON_TEST(client_gives_up_on_time_and_works_again_later),
        DAEMON_TEST(successor_that_never_answers_is_given_up),
        DAEMON_TEST(child_forked_in_an_outage_waits_for_its_own_connection),
        DAEMON_TEST(relative_path_outlasts_a_change_of_folder),
        DAEMON_TEST(another_users_listener_is_sent_nothing),
        DAEMON_TEST(connect_waits_for_a_late_daemon_only_if_asked),
        DAEMON_TEST(bad_wait_names_its_variable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
