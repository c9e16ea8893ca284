/* What becomes of runs when the daemon dies, at moments that the test chooses. */
#include "proto/ckd.pb-c.h"
#include "tests/unit/client/fixture.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static ck_tensor slice(ck_tensor whole, uint64_t first, int64_t count)
{
    whole.offset = first;
    whole.shape[0] = count;
    return whole;
}

static void started_run_goes_once_more_alone_and_as_urgent(void **state)
{
    (void)state;
    ck_policy urgent = ck_policy_defaults();
    urgent.priority = CK_PRIORITY_INTERACTIVE;
    urgent.deadline_us = 1000000000;
    EXPECT_OK(ck_set_policy(client, &urgent, &last_error));
    const ck_ticket ticket = submit_copy(&from, &to);
    const ring_entry first = mock_take(&server);
    const ck_tensor target = server.tensors[1];
    assert_false(first.alone);

    restart();
    assert_int_equal(test_run(ticket), CK_ERR_TIMEOUT);
    const ring_entry second = mock_take(&server);
    assert_true(second.alone);
    assert_int_equal(second.priority, CK_PRIORITY_INTERACTIVE);
    assert_int_equal(second.deadline_ns, first.deadline_ns);
    assert_int_equal(server.tensors[1].offset, target.offset);
    assert_int_equal(server.programs, 2);
    assert_int_equal(server.buffers, 1); /* the arena */

    restart();
    EXPECT(wait_for(ticket), CK_ERR_RESTARTED, "died twice with run 1");
    expect_empty_ring();
    assert_int_equal(submit_copy(&from, &to), ticket + 1);
    const ring_entry next = mock_take(&server);
    assert_false(next.alone);
    assert_int_equal(next.priority, CK_PRIORITY_INTERACTIVE);
}

static void unread_run_is_handed_on_even_if_it_writes_its_input(void **state)
{
    (void)state;
    const ck_ticket ticket = submit_copy(&from, &from);
    restart();
    restart();
    assert_false(mock_take(&server).alone);
    mock_finish(&server, 1, CK_OK);
    EXPECT_OK(wait_for(ticket));
}

static void run_is_repeated_only_if_its_inputs_are_intact(void **state)
{
    (void)state;
    /* Two copies of 4 bytes within one buffer, by their offsets. */
    static const struct {
        const char *name;
        uint64_t copies[2][2];
        size_t started;
        ck_status want[2];
    } cases[] = {
        {"apart", {{0, 4}, {8, 12}}, 2, {CK_OK, CK_OK}},
        {"one input", {{0, 4}, {0, 8}}, 2, {CK_OK, CK_OK}},
        {"one output", {{0, 4}, {8, 4}}, 2, {CK_OK, CK_OK}},
        {"a byte in place", {{0, 3}, {8, 12}}, 2, {CK_ERR_RESTARTED, CK_OK}},
        {"an earlier writer", {{0, 4}, {4, 8}}, 2, {CK_OK, CK_ERR_RESTARTED}},
        {"a later writer", {{0, 4}, {8, 0}}, 2, {CK_ERR_RESTARTED, CK_OK}},
        {"an unread later writer", {{0, 4}, {8, 0}}, 1, {CK_OK, CK_OK}},
        {"an unread reader", {{0, 4}, {4, 8}}, 1, {CK_OK, CK_OK}},
        {"a dependant", {{0, 0}, {0, 8}}, 2, {CK_ERR_RESTARTED, CK_ERR_DEPENDENCY}},
        {"an unread dependant", {{0, 0}, {8, 0}}, 1, {CK_ERR_RESTARTED, CK_ERR_DEPENDENCY}},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const ck_tensor whole = bytes_in(CK_SHARED, 16);
        ck_ticket tickets[2], number = 0;
        for (size_t run = 0; run < 2; run++) {
            const ck_tensor source = slice(whole, cases[i].copies[run][0], 4),
                            target = slice(whole, cases[i].copies[run][1], 4);
            tickets[run] = (run < cases[i].started ? start_copy : submit_copy)(&source, &target);
        }
        restart();
        for (size_t run = 0; run < 2; run++) {
            if (test_run(tickets[run]) == CK_ERR_TIMEOUT) {
                assert_int_equal(mock_take(&server).alone, run < cases[i].started);
                mock_finish(&server, ++number, CK_OK);
            }
            const ck_status got = test_run(tickets[run]);
            if (got != cases[i].want[run])
                fail_msg("%s: run %zu gave %s", cases[i].name, run, ck_status_name(got));
        }
        expect_empty_ring();
    }
}

static void outcomes_and_ticket_numbers_outlive_the_ring(void **state)
{
    (void)state;
    const ck_tensor other = bytes_in(CK_SHARED, 16);
    const ck_ticket good = start_copy(&from, &to), open = start_copy(&from, &to);
    const ck_ticket bad = start_copy(&from, &other), last = start_copy(&from, &to);
    mock_finish(&server, good, CK_OK);
    mock_finish(&server, bad, CK_ERR_RANGE);
    restart();
    EXPECT_OK(test_run(good));
    EXPECT(test_run(bad), CK_ERR_RANGE, "run 3 broke");
    EXPECT_OK(ck_cancel(client, bad, &last_error));
    assert_int_equal(server.ring->cancellation_count, 0);
    EXPECT_OK(ck_cancel(client, last, &last_error));
    assert_int_equal(server.ring->cancellations[2], 2);
    mock_take(&server);
    mock_take(&server);
    mock_finish(&server, 2, CK_ERR_CANCELLED);
    assert_int_equal(test_run(open), CK_ERR_TIMEOUT);
    mock_finish(&server, 1, CK_OK);

    for (ck_ticket number = 3; number < 2 * RING_DEPTH; number++) {
        const ck_ticket ticket = start_copy(&from, &other);
        assert_int_equal(ticket, number + 2);
        assert_int_equal(test_run(ticket), CK_ERR_TIMEOUT);
        mock_finish(&server, number, CK_OK);
        EXPECT_OK(test_run(ticket));
    }
    EXPECT_OK(test_run(open));
    EXPECT(test_run(bad), CK_ERR_RANGE, "run 3 broke");
    assert_int_equal(test_run(last), CK_ERR_CANCELLED);
}

static void full_ring_is_resubmitted_intact(void **state)
{
    (void)state;
    const int64_t ones[CK_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const ck_tensor wide = bytes_in(CK_SHARED, RING_DEPTH);
    from = ck_tensor_view(from.buffer, 0, CK_U8, CK_MAX_RANK, ones);
    ck_policy impatient = ck_policy_defaults();
    impatient.full_timeout_ms = 0;
    EXPECT_OK(ck_set_policy(client, &impatient, &last_error));
    uint64_t offsets[RING_DEPTH], count = 0;
    for (;; count++) { /* reading an entry makes no room, since it may be needed again */
        const ck_tensor target = ck_tensor_view(wide.buffer, count, CK_U8, CK_MAX_RANK, ones);
        ck_ticket ticket;
        if (ck_copy_submit(client, &from, &target, &ticket, NULL) == CK_ERR_TIMEOUT)
            break;
        mock_take(&server);
        offsets[count] = server.tensors[1].offset;
    }
    assert_int_equal(count, RING_WORDS / (5 + 2 * (4 + 2 * CK_MAX_RANK)));
    restart();
    for (uint64_t i = 0; i < count; i++) {
        assert_true(mock_take(&server).alone);
        assert_int_equal(server.tensors[1].offset, offsets[i]);
    }
    expect_empty_ring();
}

static void old_gpu_may_write_until_a_successor_answers(void **state)
{
    (void)state;
    const ck_tensor freed = bytes_in(CK_SHARED, 16);
    const void *memory = ck_tensor_data(client, &freed);
    const ck_ticket late = start_copy(&from, &from), lost = start_copy(&freed, &freed);
    EXPECT_OK(ck_buffer_free(client, freed.buffer, &last_error));
    mock_die(&server);
    EXPECT(ck_wait(client, lost, 5, &last_error), CK_ERR_TIMEOUT, "the daemon is restarting");
    const ck_tensor fresh = bytes_in(CK_SHARED, 16);
    assert_ptr_not_equal(ck_tensor_data(client, &fresh), memory);

    mock_finish(&server, late, CK_OK);
    mock_serve(&server);
    EXPECT(wait_for(lost), CK_ERR_RESTARTED, "may be partly written");
    EXPECT_OK(wait_for(late));
    reconnect();
    expect_empty_ring();
}

static void device_buffers_are_lost_with_their_runs(void **state)
{
    (void)state;
    const ck_tensor device = bytes_in(CK_DEVICE, 16), end = bytes_in(CK_SHARED, 16);
    const ck_ticket reader = submit_copy(&device, &to), dependant = submit_copy(&to, &end);
    restart();
    EXPECT(wait_for(dependant), CK_ERR_DEPENDENCY, "number 1");
    EXPECT(wait_for(reader), CK_ERR_LOST, "was lost when the daemon exited");
    EXPECT(ck_copy(client, &from, &device, &last_error), CK_ERR_LOST, "to: device buffer");
    EXPECT_OK(ck_buffer_free(client, device.buffer, &last_error));
    expect_empty_ring();
    submit_copy(&to, &end);
}

static void unreported_failure_still_fails_dependants(void **state)
{
    (void)state;
    const ck_tensor low = slice(to, 0, 8), high = slice(to, 8, 8), half = slice(from, 0, 8);
    mock_finish(&server, start_copy(&half, &low), CK_ERR_DEVICE);
    for (ck_ticket ticket = 2; ticket < 2 * RING_DEPTH; ticket++)
        mock_finish(&server, start_copy(&half, &high), CK_OK);
    restart();
    ck_ticket ticket;
    submit_copy(&high, &half);
    EXPECT(ck_copy_submit(client, &low, &half, &ticket, &last_error), CK_ERR_DEPENDENCY,
           "run 1 broke");
    submit_copy(&low, &half);
}

static void *lose_a_run_and_hear_of_it(void *argument)
{
    waiter *self = argument;
    self->status = ck_copy(client, &to, &to, NULL);
    return NULL;
}

static void one_threads_loss_does_not_excuse_anothers(void **state)
{
    (void)state;
    const ck_tensor second = bytes_in(CK_SHARED, 16), third = bytes_in(CK_SHARED, 16);
    start_copy(&from, &from);
    start_copy(&second, &second);
    const ck_ticket own_last = start_copy(&third, &third);
    waiter other;
    start(&other, lose_a_run_and_hear_of_it, 0);
    mock_take(&server);
    restart();
    assert_int_equal(join(&other), CK_ERR_RESTARTED);
    ck_ticket ticket;
    EXPECT(ck_copy_submit(client, &from, &to, &ticket, &last_error), CK_ERR_DEPENDENCY, "run 1,");
    submit_copy(&from, &to);
    assert_int_equal(wait_for(own_last), CK_ERR_RESTARTED);
    submit_copy(&second, &to);
}

static void *lose_a_run_and_go_on(void *argument)
{
    waiter *self = argument;
    const ck_tensor high = slice(to, 8, 8);
    self->status = ck_copy(client, &high, &high, NULL);
    for (int run = 0; run < RING_DEPTH; run++)
        ck_copy(client, &high, &high, NULL);
    return NULL;
}

static void loss_outlasts_another_threads_work_in_the_same_buffer(void **state)
{
    (void)state;
    const ck_tensor low = slice(to, 0, 8);
    start_copy(&low, &low);
    waiter other;
    start(&other, lose_a_run_and_go_on, 0);
    mock_take(&server);
    restart();
    for (ck_ticket number = 1; number <= RING_DEPTH; number++) {
        mock_take(&server);
        mock_finish(&server, number, CK_OK);
    }
    assert_int_equal(join(&other), CK_ERR_RESTARTED);
    ck_ticket ticket;
    EXPECT(ck_copy_submit(client, &low, &low, &ticket, &last_error), CK_ERR_DEPENDENCY, "run 1,");
    submit_copy(&low, &low);
}

static void reading_reports_any_failed_writer_of_those_bytes(void **state)
{
    (void)state;
    const ck_tensor first = slice(to, 0, 4), second = slice(to, 4, 4), third = slice(to, 8, 4);
    char bytes[4];
    start_copy(&first, &first);
    mock_finish(&server, start_copy(&second, &second), CK_OK);
    start_copy(&third, &third);
    mock_finish(&server, start_copy(&second, &second), CK_OK);
    restart();
    EXPECT_OK(ck_tensor_read(client, &second, bytes, NULL, &last_error));
    EXPECT(ck_tensor_read(client, &first, bytes, NULL, &last_error), CK_ERR_DEPENDENCY, "run 1,");
    EXPECT(ck_buffer_read(client, to.buffer, 8, bytes, 4, &last_error), CK_ERR_DEPENDENCY,
           "run 3,");

    start_copy(&first, &first);
    mock_finish(&server, 1, CK_ERR_DEADLINE);
    start_copy(&second, &second);
    mock_finish(&server, 2, CK_OK);
    EXPECT(ck_tensor_read(client, &first, bytes, NULL, &last_error), CK_ERR_DEPENDENCY, "run 5,");
    EXPECT_OK(ck_tensor_read(client, &first, bytes, NULL, &last_error));
}

static void successors_number_for_a_run_is_not_given_as_its_ticket(void **state)
{
    (void)state;
    mock_finish(&server, start_copy(&from, &to), CK_OK);
    restart();
    const ck_ticket ticket = start_copy(&from, &to);
    mock_finish(&server, 1, CK_ERR_DEPENDENCY);
    EXPECT(wait_for(ticket), CK_ERR_DEPENDENCY, "an earlier run that");
}

static void runs_that_were_given_up_leave_the_ring(void **state)
{
    (void)state;
    mock_finish(&server, start_copy(&from, &to), CK_OK);
    mock_die(&server);
    server.version++;
    for (int round = 0; round < 3; round++) { /* something listens, so a full ring would block */
        ck_ticket ticket = 0;
        for (int run = 0; run < RING_DEPTH; run++)
            ticket = submit_copy(&from, &to);
        mock_serve(&server);
        assert_int_equal(wait_for(ticket), CK_ERR_PROTOCOL);
        mock_die(&server);
    }
}

static void grouped_ticket_fails_with_any_of_its_runs(void **state)
{
    (void)state;
    const ck_tensor a = ck_tensor_view(from.buffer, 0, CK_F32, 2, (int64_t[]){1, 1});
    ck_tensor d = a;
    d.buffer = to.buffer;
    /* The second overwrites the first's result, so it is a run of its own. */
    const ck_gemm_desc groups[] = {ck_gemm_of(&a, &a, &d), ck_gemm_of(&a, &a, &d)};
    ck_ticket ticket;
    EXPECT_OK(ck_gemm_grouped_submit(client, groups, 2, &ticket, &last_error));
    restart();
    mock_take(&server);
    mock_take(&server);
    mock_finish(&server, 2, CK_OK);
    assert_int_equal(test_run(ticket), CK_ERR_TIMEOUT);
    restart();
    EXPECT(wait_for(ticket), CK_ERR_RESTARTED, "tensor d may be partly written, by run 2");
    expect_empty_ring();
}

static void cancelled_runs_are_not_resubmitted(void **state)
{
    (void)state;
    const ck_tensor other = bytes_in(CK_SHARED, 16);
    const ck_ticket started = start_copy(&from, &to), unread = submit_copy(&from, &other);
    mock_die(&server);
    assert_int_equal(ck_await_daemon(client, 0, NULL), CK_ERR_TIMEOUT);
    EXPECT_OK(ck_cancel_all(client, &last_error));
    mock_serve(&server);
    EXPECT(wait_for(started), CK_ERR_RESTARTED, "cancelled");
    EXPECT(wait_for(unread), CK_ERR_CANCELLED, "before it started");
    expect_empty_ring();
}

static void await_readable(int fd)
{
    assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
}

/* A call that blocked would hang here, since the mock moves only when the test says. */
static void event_loop_never_blocks_and_keeps_its_descriptor(void **state)
{
    (void)state;
    int fd, same;
    EXPECT_OK(ck_poll_fd(client, &fd, &last_error));
    const ck_ticket first = start_copy(&from, &to);
    assert_int_equal(test_run(first), CK_ERR_TIMEOUT);
    char hidden[80];
    snprintf(hidden, sizeof hidden, "%s.hidden", server.path);
    assert_int_equal(rename(server.path, hidden), 0);
    mock_die(&server);
    for (int pass = 0; pass < 4; pass++) { /* nothing listens */
        await_readable(fd);
        assert_int_equal(test_run(first), CK_ERR_TIMEOUT);
    }
    const ck_tensor other = bytes_in(CK_SHARED, 16);
    const ck_ticket second = submit_copy(&to, &other);

    server.ignores = WIRE__REQUEST__KIND_CREATE_PROGRAM;
    assert_int_equal(rename(hidden, server.path), 0);
    mock_serve(&server);
    while (!server.ignored)
        if (is_readable(fd))
            assert_int_equal(test_run(first), CK_ERR_TIMEOUT);
    assert_int_equal(test_run(first), CK_ERR_TIMEOUT);
    assert_false(is_readable(fd));

    mock_die(&server); /* during the replay */
    server.ignores = 0;
    mock_serve(&server);
    while (!server.ring || !server.ring->tail) {
        await_readable(fd);
        assert_int_equal(test_run(second), CK_ERR_TIMEOUT);
    }
    assert_true(mock_take(&server).alone);
    assert_false(mock_take(&server).alone);
    assert_false(is_readable(fd));
    mock_finish(&server, 1, CK_OK);
    await_readable(fd);
    EXPECT_OK(test_run(first));
    mock_finish(&server, 2, CK_OK);
    await_readable(fd);
    EXPECT_OK(test_run(second));

    mock_die(&server); /* with nothing to wait for */
    await_readable(fd);
    EXPECT_OK(test_run(second));
    assert_false(is_readable(fd));
    EXPECT_OK(ck_poll_fd(client, &same, &last_error));
    assert_int_equal(same, fd);
}

static void every_sleeper_wakes_on_the_new_ring(void **state)
{
    (void)state;
    waiter waiters[8];
    for (size_t round = 0; round < 30; round++) {
        for (size_t i = 0; i < CK_COUNTOF(waiters); i++)
            start(&waiters[i], wait_for_run, start_copy(&from, &to));
        if (round % 2)
            mock_await_sleeper(&server);
        mock_die(&server);
        mock_serve(&server);
        while (!server.ring)
            sched_yield();
        for (size_t i = 0; i < CK_COUNTOF(waiters); i++)
            mock_take(&server);
        for (size_t i = 0; i < CK_COUNTOF(waiters); i++) {
            const size_t next = (i * 3 + round) % CK_COUNTOF(waiters);
            if (round % 3)
                mock_await_sleeper(&server);
            mock_finish(&server, next + 1, CK_OK);
            assert_int_equal(join(&waiters[next]), CK_OK);
        }
    }
}

int main(void)
{
    reconnect_ms = CK_FOREVER;
    const struct CMUnitTest tests[] = {
        MOCK_TEST(started_run_goes_once_more_alone_and_as_urgent),
        MOCK_TEST(unread_run_is_handed_on_even_if_it_writes_its_input),
        MOCK_TEST(run_is_repeated_only_if_its_inputs_are_intact),
        MOCK_TEST(outcomes_and_ticket_numbers_outlive_the_ring),
        MOCK_TEST(full_ring_is_resubmitted_intact),
        MOCK_TEST(old_gpu_may_write_until_a_successor_answers),
        MOCK_TEST(device_buffers_are_lost_with_their_runs),
        MOCK_TEST(unreported_failure_still_fails_dependants),
        MOCK_TEST(one_threads_loss_does_not_excuse_anothers),
        MOCK_TEST(loss_outlasts_another_threads_work_in_the_same_buffer),
        MOCK_TEST(reading_reports_any_failed_writer_of_those_bytes),
        MOCK_TEST(successors_number_for_a_run_is_not_given_as_its_ticket),
        MOCK_TEST(runs_that_were_given_up_leave_the_ring),
        MOCK_TEST(grouped_ticket_fails_with_any_of_its_runs),
        MOCK_TEST(cancelled_runs_are_not_resubmitted),
        MOCK_TEST(event_loop_never_blocks_and_keeps_its_descriptor),
        MOCK_TEST(every_sleeper_wakes_on_the_new_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
