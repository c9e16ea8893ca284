/* Clients die in the middle of requests, while a bystander checks every result. CKD_TEST_KILLS says
 * how many. */
#include "tests/system/daemon/proc.h"
#include "tests/system/daemon/raw.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define AT_ONCE 4
#define USUAL_KILLS 100
#define LONG_RUN_ROWS 2048

enum { DEVICE = RAW_FREE_HANDLE, SHARED, NEXT };

static int busy[2]; /* a pipe, with a byte from each victim that has work under way */

static void ask_for_something(raw *client, unsigned choice)
{
    if (choice % 4 == 0) {
        raw_ask_for_buffer(client, NEXT, RAW_CONSTANT, MIB, sample_memfd(MIB, RAW_SEALED));
    } else if (choice % 4 == 1) {
        raw_ask_for_buffer(client, NEXT, RAW_SHARED, MIB, sample_memfd(MIB, F_SEAL_SHRINK));
    } else if (choice % 4 == 2) {
        raw_ask_for_buffer(client, NEXT, RAW_DEVICE, MIB, -1);
    } else {
        Wire__CreateProgram *message = sample_program(SAMPLE_CHAIN, NEXT, RAW_WEIGHT);
        message->ops[0]->reals[0] = getpid();
        raw_send(client, WIRE__REQUEST__KIND_CREATE_PROGRAM, message, -1);
        free(message);
    }
}

/* Some of its runs can share a batch with the bystander's. */
static void work_until_killed(raw *client)
{
    assert_int_equal(raw_create_buffer(client, DEVICE, RAW_DEVICE, MIB, -1), CK_OK);
    assert_int_equal(
        raw_create_buffer(client, SHARED, RAW_SHARED, MIB, sample_memfd(MIB, F_SEAL_SHRINK)),
        CK_OK);
    memset(client->rows, 0xff, 8 * SAMPLE_ROW_BYTES);
    ck_tensor tensors[] = {sample_rows(SHARED, 0, LONG_RUN_ROWS),
                           sample_rows(DEVICE, 0, LONG_RUN_ROWS)};
    for (unsigned round = 0;; round++) {
        for (uint64_t row = 0; row < 8; row++)
            raw_submit_gemm(client, row, row + 8);
        raw_submit(client, RAW_PROGRAMS + SAMPLE_CHAIN, tensors, 2);
        raw_wake(client);
        ask_for_something(client, round + (unsigned)getpid());
        if (round == 0)
            assert_int_equal(write(busy[1], "", 1), 1);
        if (getpid() % 5 == 0) {
            assert_int_equal(write(client->socket, "\0\x10\0\0half a frame", 16), 16);
            pause();
        }
        assert_int_equal(raw_receive(client), CK_OK);
        raw_release(client, NEXT);
        assert_int_equal(raw_wait(client, client->submitted), CK_OK);
    }
}

static void check_a_result(raw *bystander)
{
    for (unsigned i = 0; i < SAMPLE_WIDTH; i++)
        bystander->rows[0][i] = (float)((bystander->submitted + i) % 4096);
    const bool chains = bystander->submitted % 2;
    ck_tensor tensors[] = {sample_rows(RAW_DATA, 0, 1), sample_rows(RAW_DATA, 1, 1)};
    const uint64_t program = RAW_PROGRAMS + (chains ? SAMPLE_CHAIN : SAMPLE_GEMM);
    raw_expect(bystander, "the bystander's run",
               raw_wait(bystander, raw_submit(bystander, program, tensors, 2)), CK_OK, "");
    for (unsigned i = 0; i < SAMPLE_WIDTH; i++)
        assert_true(bystander->rows[1][i] == (chains ? 32.f : 2.f) * bystander->rows[0][i]);
}

static void kill_some(const test_daemon *daemon, raw *bystander)
{
    pid_t victims[AT_ONCE];
    for (size_t i = 0; i < AT_ONCE; i++)
        victims[i] = raw_spawn(daemon, work_until_killed);
    char byte;
    for (size_t ready = 0; ready < AT_ONCE; ready += read(busy[0], &byte, 1) == 1)
        check_a_result(bystander);
    for (size_t i = 0; i < AT_ONCE; i++) {
        kill(victims[i], SIGKILL);
        check_a_result(bystander);
    }
    for (size_t i = 0; i < AT_ONCE; i++)
        assert_int_equal(raw_await_exit(victims[i]), SIGKILL);
}

static bool holds_nothing(raw *watcher)
{
    const Wire__DeviceInfo *info = raw_device_info(watcher);
    return info->clients == 1 && info->shared_bytes == watcher->data_bytes &&
           info->pool_used + info->programs + info->constant_bytes + info->constant_saved == 0;
}

/* How many more handles fit in user-overhead: a leaked charge would leave fewer. */
static uint64_t allowance(raw *watcher)
{
    uint64_t count = 0;
    while (raw_create_buffer(watcher, NEXT + count, RAW_DEVICE, 1, -1) == CK_OK)
        count++;
    assert_non_null(strstr(watcher->err.message, "user-overhead"));
    for (uint64_t i = 0; i < count; i++)
        raw_release(watcher, NEXT + i);
    return count;
}

static void killed_clients_leave_nothing_and_spoil_nothing(void **state)
{
    test_daemon *daemon = *state;
    const char *asked = getenv("CKD_TEST_KILLS");
    const uint64_t kills = asked ? strtoull(asked, NULL, 10) : USUAL_KILLS;
    raw_restart(daemon, RAW_OPTIONS("--user-overhead", "2M"));
    assert_int_equal(pipe2(busy, O_NONBLOCK), 0);
    const size_t descriptors = proc_descriptors(daemon->pid);
    const size_t mappings = proc_shared_mappings(daemon->pid);
    raw watcher, bystander;
    raw_connect(&watcher, daemon->socket);
    raw_greet(&watcher);
    const uint64_t allowed = allowance(&watcher);

    raw_open(&bystander, daemon->socket);
    for (uint64_t killed = AT_ONCE, next = kills / 4; killed <= kills; killed += AT_ONCE) {
        kill_some(daemon, &bystander);
        if (killed >= next) {
            print_message("%lu killed, %lu results checked, %.1f MiB of heap\n", killed,
                          bystander.submitted, (double)proc_heap_bytes(daemon->pid) / MIB);
            next += kills / 4;
        }
    }
    raw_close(&bystander);

    PROC_EVENTUALLY(holds_nothing(&watcher));
    PROC_EVENTUALLY(allowance(&watcher) == allowed);
    raw_close(&watcher);
    /* The first count can include the socket that READY was sent on. */
    PROC_EVENTUALLY(proc_descriptors(daemon->pid) <= descriptors);
    PROC_EVENTUALLY(proc_shared_mappings(daemon->pid) == mappings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RAW_TEST(killed_clients_leave_nothing_and_spoil_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
