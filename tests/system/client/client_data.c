/* Moving data, and waiting for it. */
#include "tests/system/client/fixture.h"

#include <poll.h>

static void buffers_keep_what_is_written(void **state)
{
    (void)state;
    enum { LARGEST = (13 << 20) + 5 };
    static const uint64_t sizes[] = {0, 1, 4097, 4 << 20, (8 << 20) + 1, LARGEST};
    static uint8_t written[LARGEST], read[LARGEST + 6];
    for (size_t i = 0; i < 2 * CK_COUNTOF(sizes); i++) {
        const uint64_t bytes = sizes[i / 2];
        ck_buffer buffer;
        check_fill(written, CK_U8, bytes, i);
        EXPECT_OK(ck_buffer_create(client, i % 2 ? CK_SHARED : CK_DEVICE, bytes + 6, &buffer,
                                   &last_error));
        EXPECT_OK(ck_buffer_write(client, buffer, 3, written, bytes, &last_error));
        EXPECT_OK(ck_buffer_read(client, buffer, 0, read, bytes + 6, &last_error));
        assert_true(memcmp(read + 3, written, bytes) == 0);
        assert_memory_equal(read, "\0\0", 3);
        assert_memory_equal(read + 3 + bytes, "\0\0", 3);
        EXPECT_OK(ck_buffer_free(client, buffer, &last_error));
    }
    ck_buffer constant;
    EXPECT_OK(ck_buffer_create_constant(client, "constant", 9, &constant, &last_error));
    EXPECT_OK(ck_buffer_read(client, constant, 3, read, 6, &last_error));
    assert_string_equal((char *)read, "stant");
    EXPECT_OK(ck_buffer_create_constant(client, NULL, 0, &constant, &last_error));
}

static void runs_past_a_full_ring_keep_their_order(void **state)
{
    (void)state;
    enum { RUNS = 3000 };
    const ck_tensor one = matrix_in(CK_SHARED, CK_F32, 1, 1),
                    sum = matrix_in(CK_SHARED, CK_F32, 1, 1);
    *(float *)ck_tensor_data(client, &one) = 1;
    ck_gemm_desc add_one = ck_gemm_of(&one, &one, &sum);
    add_one.c = &sum;
    add_one.beta = 1;
    ck_ticket first, ticket;
    EXPECT_OK(ck_gemm_submit(client, &add_one, &first, &last_error));
    for (int i = 1; i < RUNS; i++)
        EXPECT_OK(ck_gemm_submit(client, &add_one, &ticket, &last_error));

    float total;
    EXPECT_OK(ck_buffer_write(client, one.buffer, 0, &(float){0}, sizeof total, &last_error));
    EXPECT_OK(ck_buffer_read(client, sum.buffer, 0, &total, sizeof total, &last_error));
    assert_int_equal((int)total, RUNS);
    EXPECT_OK(ck_wait(client, first, 0, &last_error));
}

static void poll_fd_wakes_an_event_loop(void **state)
{
    (void)state;
    const ck_tensor from = matrix_in(CK_SHARED, CK_U8, 64, 64),
                    to = matrix_in(CK_DEVICE, CK_U8, 64, 64);
    struct pollfd ready = {.events = POLLIN};
    EXPECT_OK(ck_poll_fd(client, &ready.fd, &last_error));
    EXPECT_OK(ck_copy(client, &from, &to, &last_error));
    pause_daemon();
    for (int round = 0; round < 500; round++) {
        ck_ticket ticket;
        EXPECT_OK(ck_copy_submit(client, &from, &to, &ticket, &last_error));
        if (round == 0) {
            EXPECT(ck_wait(client, ticket, 0, &last_error), CK_ERR_TIMEOUT, "not finished");
            assert_int_equal(poll(&ready, 1, 0), 0);
            kill(server.pid, SIGCONT);
            assert_int_equal(poll(&ready, 1, -1), 1);
        }
        ck_status status;
        while ((status = ck_wait(client, ticket, 0, &last_error)) == CK_ERR_TIMEOUT)
            assert_int_equal(poll(&ready, 1, -1), 1);
        EXPECT_OK(status);
    }
}

static void runs_finish_when_the_daemon_drains(void **state)
{
    (void)state;
    const ck_tensor from = matrix_in(CK_SHARED, CK_U8, 64, 64),
                    to = matrix_in(CK_SHARED, CK_U8, 64, 64);
    EXPECT_OK(ck_copy(client, &from, &to, &last_error));
    pause_daemon();
    ck_ticket tickets[100];
    for (size_t i = 0; i < CK_COUNTOF(tickets); i++)
        EXPECT_OK(ck_copy_submit(client, &from, &to, &tickets[i], &last_error));
    kill(server.pid, SIGTERM);
    kill(server.pid, SIGCONT);
    for (size_t i = CK_COUNTOF(tickets); i-- > 0;)
        EXPECT_OK(ck_wait(client, tickets[i], CK_FOREVER, &last_error));
    assert_int_equal(test_daemon_wait(&server), 0);
    EXPECT(ck_copy(client, &from, &to, &last_error), CK_ERR_DISCONNECTED, "lost the daemon");
}

static uint64_t shared_bytes(void)
{
    ck_info *info;
    EXPECT_OK(ck_info_get(client, &info, &last_error));
    const uint64_t bytes = info->devices[info->device]->shared_bytes;
    ck_info_free(info);
    return bytes;
}

static void shared_tensor_may_be_a_gibibyte(void **state)
{
    (void)state;
    enum { SIDE = 1 << 14 };
    const ck_tensor whole = matrix_in(CK_SHARED, CK_F32, SIDE, SIDE);
    assert_true(shared_bytes() >= UINT64_C(1) << 30);
    float *first = ck_tensor_data(client, &whole), *last = first + (size_t)(SIDE - 1) * SIDE;
    check_fill(first, CK_F32, SIDE, 1);
    ck_tensor top = whole, bottom = whole;
    top.shape[0] = bottom.shape[0] = 1;
    bottom.offset = (uint64_t)(last - first) * sizeof *first;
    EXPECT_OK(ck_copy(client, &top, &bottom, &last_error));
    assert_memory_equal(first, last, SIDE * sizeof *first);

    EXPECT_OK(ck_buffer_free(client, whole.buffer, &last_error));
    while (shared_bytes() >= UINT64_C(1) << 30)
        continue; /* the daemon unmaps in the background */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(buffers_keep_what_is_written),
        DAEMON_TEST(runs_past_a_full_ring_keep_their_order),
        DAEMON_TEST(poll_fd_wakes_an_event_loop),
        DAEMON_TEST(runs_finish_when_the_daemon_drains),
        DAEMON_TEST(shared_tensor_may_be_a_gibibyte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
