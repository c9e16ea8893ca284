/* Waiting, against a daemon whose every move the test chooses. */
#include "tests/unit/client/fixture.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static void run_outlives_a_time_out(void **state)
{
    (void)state;
    const ck_ticket ticket = submit_copy(&from, &to);
    EXPECT(test_run(ticket), CK_ERR_TIMEOUT, "run 1 has not finished");
    EXPECT(ck_wait(client, ticket, 2, &last_error), CK_ERR_TIMEOUT, "run 1 has not finished");
    mock_finish(&server, ticket, CK_OK);
    EXPECT_OK(test_run(ticket));
    EXPECT(test_run(0), CK_ERR_HANDLE, "ticket 0 is unknown");
    EXPECT(test_run(2), CK_ERR_HANDLE, "ticket 2 is unknown");
}

static void only_a_sleeping_daemon_is_woken(void **state)
{
    (void)state;
    submit_copy(&from, &to);
    server.ring->daemon_asleep = 1;
    submit_copy(&from, &to);
    submit_copy(&from, &to);
    catch_up();
    assert_int_equal(server.wakes, 1);
    assert_int_equal(server.programs, 1);
    assert_int_equal(server.buffers, 0);
}

static void ignore_signal(int number)
{
    (void)number;
}

static void each_sleeper_wakes_despite_signals_and_round_trips(void **state)
{
    (void)state;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    waiter waiters[8];
    for (int round = 0; round < 20; round++) {
        for (size_t i = 0; i < CK_COUNTOF(waiters); i++)
            start(&waiters[i], wait_for_run, submit_copy(&from, &to));
        for (size_t i = 0; i < CK_COUNTOF(waiters); i++) {
            waiter *next = &waiters[(i * 3 + (size_t)round) % CK_COUNTOF(waiters)];
            mock_await_sleeper(&server);
            pthread_kill(next->thread, SIGUSR1);
            if (i % 2)
                catch_up();
            mock_finish(&server, next->ticket, CK_OK);
            assert_int_equal(join(next), CK_OK);
        }
    }
}

static void full_ring_waits_for_its_oldest_run(void **state)
{
    (void)state;
    for (int i = 0; i < RING_DEPTH; i++)
        submit_copy(&from, &to);
    const uint64_t tail = server.ring->tail;
    waiter submitter;
    mock_finish(&server, 2, CK_OK);
    start(&submitter, submit_run, 0);
    mock_await_sleeper(&server);
    assert_int_equal(server.ring->tail, tail);
    mock_finish(&server, 1, CK_OK);
    assert_int_equal(join(&submitter), CK_OK);
    assert_int_equal(submitter.ticket, RING_DEPTH + 1);
}

static void ring_full_of_words_waits_too(void **state)
{
    (void)state;
    const int64_t ones[CK_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    from = ck_tensor_view(from.buffer, 0, CK_U8, CK_MAX_RANK, ones);
    to = ck_tensor_view(to.buffer, 0, CK_U8, CK_MAX_RANK, ones);
    const ck_ticket fitting = RING_WORDS / (5 + 2 * (4 + 2 * CK_MAX_RANK));
    for (ck_ticket i = 0; i < fitting; i++)
        submit_copy(&from, &to);
    waiter submitter;
    start(&submitter, submit_run, 0);
    mock_await_sleeper(&server);
    mock_take(&server);
    mock_finish(&server, 1, CK_OK);
    assert_int_equal(join(&submitter), CK_OK);
    assert_int_equal(submitter.ticket, fitting + 1);
}

static void old_failure_never_becomes_success(void **state)
{
    (void)state;
    for (ck_ticket ticket = 1; ticket <= 2000; ticket++) {
        submit_copy(&from, &to);
        assert_int_equal(mock_take(&server).failure_seen, 0);
        mock_finish(&server, ticket, ticket > 1 && ticket < 1000 ? CK_ERR_DEVICE : CK_OK);
    }
    for (ck_ticket ticket = 2; ticket < 1000; ticket++)
        assert_int_not_equal(test_run(ticket), CK_OK);
    EXPECT(test_run(2), CK_ERR_HANDLE, "may have failed");
    EXPECT(test_run(999), CK_ERR_DEVICE, "run 999 broke");
    EXPECT_OK(test_run(1));
    EXPECT_OK(test_run(1000));
    submit_copy(&from, &to);
    assert_int_equal(mock_take(&server).failure_seen, 999);
}

static void read_reports_a_failed_writer_once(void **state)
{
    (void)state;
    char byte;
    mock_finish(&server, submit_copy(&from, &to), CK_ERR_NO_MEMORY);
    EXPECT_OK(ck_buffer_read(client, from.buffer, 0, &byte, 1, &last_error));
    EXPECT(ck_buffer_read(client, to.buffer, 0, &byte, 1, &last_error), CK_ERR_DEPENDENCY,
           "run 1 broke");
    EXPECT_OK(ck_buffer_read(client, to.buffer, 0, &byte, 1, &last_error));
}

static void completion_counts_after_the_stream_ends(void **state)
{
    (void)state;
    waiter finished, lost;
    start(&finished, wait_for_run, submit_copy(&from, &to));
    start(&lost, wait_for_run, submit_copy(&from, &to));
    mock_await_sleeper(&server);
    server.ring->completions[1] = ring_completion(1, CK_OK);
    unlink(server.path);
    shutdown(server.socket, SHUT_RDWR);
    assert_int_equal(join(&finished), CK_OK);
    assert_int_equal(join(&lost), CK_ERR_DISCONNECTED);
    EXPECT(test_run(2), CK_ERR_DISCONNECTED, server.path);
}

static void poll_fd_keeps_news_that_others_took_from_the_socket(void **state)
{
    (void)state;
    int fd;
    EXPECT_OK(ck_poll_fd(client, &fd, &last_error));
    const ck_ticket first = submit_copy(&from, &to), second = submit_copy(&from, &to);
    const ck_ticket untested = submit_copy(&from, &to);
    assert_int_equal(test_run(first), CK_ERR_TIMEOUT);
    assert_false(is_readable(fd));

    mock_finish(&server, untested, CK_OK);
    catch_up();
    assert_false(is_readable(fd));
    mock_finish(&server, first, CK_OK);
    assert_true(is_readable(fd));
    catch_up();
    assert_true(is_readable(fd));
    assert_int_equal(test_run(second), CK_ERR_TIMEOUT);
    assert_true(is_readable(fd));
    EXPECT_OK(test_run(first));
    assert_false(is_readable(fd));

    unlink(server.path);
    shutdown(server.socket, SHUT_RDWR);
    assert_true(is_readable(fd));
    EXPECT(test_run(second), CK_ERR_DISCONNECTED, "lost the daemon");
}

static void ticket_that_is_passed_over_does_not_spin_a_loop(void **state)
{
    (void)state;
    const ck_ticket dropped = submit_copy(&from, &to), wanted = submit_copy(&from, &to);
    assert_int_equal(test_run(dropped), CK_ERR_TIMEOUT);
    int fd;
    EXPECT_OK(ck_poll_fd(client, &fd, &last_error));
    catch_up();
    assert_true(is_readable(fd)); /* for the test that came before the descriptor */
    assert_int_equal(test_run(dropped), CK_ERR_TIMEOUT);
    mock_finish(&server, dropped, CK_OK);
    for (int pass = 0; pass < 3; pass++)
        assert_int_equal(test_run(wanted), CK_ERR_TIMEOUT);
    assert_false(is_readable(fd));
    mock_finish(&server, wanted, CK_OK);
    assert_true(is_readable(fd));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MOCK_TEST(run_outlives_a_time_out),
        MOCK_TEST(only_a_sleeping_daemon_is_woken),
        MOCK_TEST(each_sleeper_wakes_despite_signals_and_round_trips),
        MOCK_TEST(full_ring_waits_for_its_oldest_run),
        MOCK_TEST(ring_full_of_words_waits_too),
        MOCK_TEST(old_failure_never_becomes_success),
        MOCK_TEST(read_reports_a_failed_writer_once),
        MOCK_TEST(completion_counts_after_the_stream_ends),
        MOCK_TEST(poll_fd_keeps_news_that_others_took_from_the_socket),
        MOCK_TEST(ticket_that_is_passed_over_does_not_spin_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
