/* What the daemon does for several processes, and what is left when they have gone. */
#include "tests/system/daemon/proc.h"
#include "tests/system/daemon/raw.h"

#include <signal.h>
#include <unistd.h>

#define CLIENTS 8

static int large_constant(void)
{
    return sample_memfd(24 * MIB, RAW_SEALED);
}

static void send_constant_and_stop(raw *client)
{
    assert_int_equal(
        raw_create_buffer(client, RAW_FREE_HANDLE, RAW_CONSTANT, 24 * MIB, large_constant()),
        CK_OK);
    raise(SIGSTOP);
}

static void equal_constants_and_programs_are_stored_once(void **state)
{
    const test_daemon *daemon = *state;
    const uint64_t each = 24 * MIB + SAMPLE_WEIGHT_BYTES;
    pid_t children[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++)
        children[i] = raw_spawn(daemon, send_constant_and_stop);
    for (size_t i = 0; i < CLIENTS; i++)
        raw_await_stop(children[i]);

    raw watcher;
    raw_connect(&watcher, daemon->socket);
    raw_greet(&watcher);
    const Wire__DeviceInfo *info = raw_device_info(&watcher);
    assert_int_equal(info->clients, CLIENTS + 1);
    assert_int_equal(info->constant_bytes, each);
    assert_int_equal(info->pool_used, SAMPLE_WEIGHT_BYTES); /* no program uses the other */
    assert_int_equal(info->constant_saved, (CLIENTS - 1) * each);
    assert_int_equal(info->programs, SAMPLE_TWO_OUTPUTS + 1);
    for (size_t i = 0; i < CLIENTS; i++) {
        kill(children[i], SIGCONT);
        assert_int_equal(raw_await_exit(children[i]), 0);
    }
    PROC_EVENTUALLY(raw_device_info(&watcher)->constant_bytes == 0);
    raw_close(&watcher);
}

static void run_closed_loop(raw *client)
{
    for (unsigned value = (unsigned)getpid() << 12;; value++) {
        client->rows[0][0] = (float)value;
        assert_int_equal(raw_wait(client, raw_submit_gemm(client, 0, 1)), CK_OK);
        assert_true(client->rows[1][0] == 2 * client->rows[0][0]);
    }
}

static bool has_batched(raw *watcher)
{
    const Wire__DeviceInfo *info = raw_device_info(watcher);
    return info->runs > info->batches + 1000;
}

/* Each process has one run at a time, so a batch of several spans processes. */
static void runs_of_different_processes_share_batches(void **state)
{
    const test_daemon *daemon = *state;
    pid_t children[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++)
        children[i] = raw_spawn(daemon, run_closed_loop);
    raw watcher;
    raw_open(&watcher, daemon->socket);
    PROC_EVENTUALLY(has_batched(&watcher));
    for (size_t i = 0; i < CLIENTS; i++) {
        kill(children[i], SIGKILL);
        assert_int_equal(raw_await_exit(children[i]), SIGKILL);
    }
    raw_close(&watcher);
}

static void runs_take_effect_in_order_and_failures_spread(void **state)
{
    raw client;
    raw_open(&client, ((test_daemon *)*state)->socket);
    client.rows[0][0] = 1;
    for (uint64_t row = 0; row < 20; row++)
        raw_submit_gemm(&client, row, row + 1);
    assert_int_equal(raw_wait(&client, client.submitted), CK_OK);
    assert_true(client.rows[20][0] == 1 << 20);

    const ck_ticket earlier = raw_submit_gemm(&client, 1, 30);
    const ck_ticket refused = raw_submit_gemm(&client, 1 << 20, 1);
    const ck_ticket reader = raw_submit_gemm(&client, 1, 31);
    const ck_ticket indirect = raw_submit_gemm(&client, 31, 32);
    const ck_ticket apart = raw_submit_gemm(&client, 2, 33);
    assert_int_equal(raw_wait(&client, earlier), CK_OK);
    assert_int_equal(raw_wait(&client, refused), CK_ERR_RANGE);
    raw_expect(&client, "reader", raw_wait(&client, reader), CK_ERR_DEPENDENCY, "number 22");
    raw_expect(&client, "indirect", raw_wait(&client, indirect), CK_ERR_DEPENDENCY, "number 22");
    assert_int_equal(raw_wait(&client, apart), CK_OK);
    assert_true(client.rows[31][0] == 0 && client.rows[33][0] == 8);

    client.failure_seen = refused;
    assert_int_equal(raw_wait(&client, raw_submit_gemm(&client, 1, 34)), CK_OK);
    raw_close(&client);
}

static void the_pool_is_capped_and_reused_memory_reads_as_zeros(void **state)
{
    test_daemon *daemon = *state;
    raw_restart(daemon, RAW_OPTIONS("--pool-cap", "1M", "--user-device", "none"));
    raw first, second;
    raw_open(&first, daemon->socket);
    raw_open(&second, daemon->socket);
    const uint64_t handle = RAW_FREE_HANDLE, bytes = MIB - SAMPLE_WEIGHT_BYTES;
    ck_tensor in[] = {sample_rows(RAW_DATA, 0, 1), sample_rows(handle, 0, 1)},
              out[] = {in[1], in[0]};
    first.rows[0][0] = second.rows[0][0] = 7;
    assert_int_equal(raw_create_buffer(&first, handle, RAW_DEVICE, bytes, -1), CK_OK);
    assert_int_equal(raw_wait(&first, raw_submit(&first, RAW_PROGRAMS + SAMPLE_COPY, in, 2)),
                     CK_OK);

    raw_expect(&second, "buffer",
               raw_create_buffer(&second, handle, RAW_DEVICE, SAMPLE_WEIGHT_BYTES + 1, -1),
               CK_ERR_NO_MEMORY, "pool cap is 1048576");
    raw_expect(&second, "scratch", raw_wait(&second, raw_submit_gemm(&second, 5, 5)),
               CK_ERR_NO_MEMORY, "scratch memory");
    raw_release(&first, handle);
    PROC_EVENTUALLY(raw_device_info(&first)->pool_used == SAMPLE_WEIGHT_BYTES);
    assert_int_equal(raw_create_buffer(&second, handle, RAW_DEVICE, bytes, -1), CK_OK);
    assert_int_equal(raw_wait(&second, raw_submit(&second, RAW_PROGRAMS + SAMPLE_COPY, out, 2)),
                     CK_OK);
    assert_true(second.rows[0][0] == 0);
    raw_close(&first);
    raw_close(&second);
}

static bool stays_still(pid_t pid)
{
    const uint64_t before = proc_activity(pid);
    sleep(1);
    return proc_activity(pid) == before;
}

static void idle_clients_cost_no_pool_memory_and_no_wake_ups(void **state)
{
    const test_daemon *daemon = *state;
    raw idle[40], active;
    for (size_t i = 0; i < CK_COUNTOF(idle); i++) {
        raw_connect(&idle[i], daemon->socket);
        raw_greet(&idle[i]);
    }
    assert_int_equal(raw_device_info(&idle[0])->pool_reserved, 0);
    raw_open(&active, daemon->socket);
    raw_expect_service(&active);
    for (int tries = 0; !stays_still(daemon->pid); tries++)
        assert_true(tries < 20);
    raw_expect_service(&active);
    raw_close(&active);
    for (size_t i = 0; i < CK_COUNTOF(idle); i++)
        raw_close(&idle[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RAW_TEST(equal_constants_and_programs_are_stored_once),
        RAW_TEST(runs_of_different_processes_share_batches),
        RAW_TEST(runs_take_effect_in_order_and_failures_spread),
        RAW_TEST(the_pool_is_capped_and_reused_memory_reads_as_zeros),
        RAW_TEST(idle_clients_cost_no_pool_memory_and_no_wake_ups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
