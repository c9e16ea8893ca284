/* One thread's upload must not hold up the runs of the others. */
#include "client/lib/client.h"
#include "tests/support/samples.h"
#include "tests/system/client/fixture.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000 };

static ck_tensor from, to, spare;
static pthread_t uploader;

/* The constant is one hole, which takes no memory and hours to read. */
static void *upload_for_ever(void *unused)
{
    const uint64_t bytes = UINT64_C(1) << 46;
    const int fd = sample_memfd(bytes, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
    uint64_t handle;
    client_lock(client, NULL);
    client_unlock(client, channel_create_buffer(client, WIRE__CREATE_BUFFER__KIND__CONSTANT, bytes,
                                                fd, &handle, NULL));
    close(fd);
    return unused;
}

static int start_upload(void **state)
{
    (void)state;
    const char *const args[] = {"--backend",       "cpu",  "--pool-cap", "64T",
                                "--user-constant", "none", NULL};
    assert_true(test_daemon_start(&server, args, NULL));
    EXPECT_OK(connect_client(&client, &last_error));
    from = matrix_in(CK_SHARED, CK_U8, 4, 4);
    to = matrix_in(CK_SHARED, CK_U8, 4, 4);
    spare = matrix_in(CK_DEVICE, CK_U8, 4, 4);
    EXPECT_OK(ck_copy(client, &from, &to, &last_error));

    assert_int_equal(pthread_create(&uploader, NULL, upload_for_ever, NULL), 0);
    for (bool sent = false; !sent; sched_yield()) {
        client_lock(client, NULL);
        sent = client->channel.awaited != NULL;
        client_unlock(client, CK_OK);
    }
    return 0;
}

static int end_upload(void **state)
{
    end_daemon(SIGKILL);
    pthread_join(uploader, NULL);
    return tear_down(state);
}

/* Each of these runs has to wake the daemon through the socket. */
static void expect_runs_to_finish(void)
{
    for (int round = 0; round < 20; round++) {
        while (!client->channel.ring->daemon_asleep)
            sched_yield();
        ck_ticket ticket;
        EXPECT_OK(ck_copy_submit(client, &from, &to, &ticket, &last_error));
        EXPECT_OK(ck_wait(client, ticket, PATIENCE_MS, &last_error));
    }
}

static void runs_finish_after_a_buffer_is_freed(void **state)
{
    (void)state;
    EXPECT_OK(ck_buffer_free(client, spare.buffer, &last_error));
    expect_runs_to_finish();
}

static void *ask_for_info(void *status)
{
    ck_info *info;
    *(ck_status *)status = ck_info_get(client, &info, NULL);
    return NULL;
}

static void runs_finish_while_another_request_waits(void **state)
{
    (void)state;
    static ck_status status;
    pthread_t asker;
    assert_int_equal(pthread_create(&asker, NULL, ask_for_info, &status), 0);
    expect_runs_to_finish();
    end_daemon(SIGKILL);
    pthread_join(asker, NULL);
    assert_int_equal(status, CK_ERR_DISCONNECTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(runs_finish_after_a_buffer_is_freed, start_upload,
                                        end_upload),
        cmocka_unit_test_setup_teardown(runs_finish_while_another_request_waits, start_upload,
                                        end_upload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
