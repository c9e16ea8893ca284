/* A user who takes all that it may is refused by name, and leaves enough for another. */
#include "tests/system/daemon/proc.h"
#include "tests/system/daemon/raw.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define MOST_TRIES 2000

static ck_status take_constant(raw *client, uint64_t handle)
{
    const uint64_t bytes = MIB / 16 + handle; /* so that no two merge */
    return raw_create_buffer(client, handle, RAW_CONSTANT, bytes, sample_memfd(bytes, RAW_SEALED));
}

static ck_status take_shared(raw *client, uint64_t handle)
{
    return raw_create_buffer(client, handle, RAW_SHARED, MIB, sample_memfd(MIB, F_SEAL_SHRINK));
}

static ck_status take_device(raw *client, uint64_t handle)
{
    return raw_create_buffer(client, handle, RAW_DEVICE, MIB / 16, -1);
}

static ck_status take_program(raw *client, uint64_t handle)
{
    Wire__CreateProgram *message = sample_program(SAMPLE_GEMM, handle, RAW_WEIGHT);
    message->ops[0]->reals[0] = (double)handle;
    return raw_create_program(client, message);
}

/* Returns the first handle that was refused. */
static uint64_t take_all(raw *greedy, ck_status (*take)(raw *, uint64_t), const char *says)
{
    uint64_t handle = RAW_FREE_HANDLE;
    ck_status status;
    while ((status = take(greedy, handle)) == CK_OK && handle < MOST_TRIES)
        handle++;
    raw_expect(greedy, says, status, CK_ERR_LIMIT, says);
    assert_true(handle > RAW_FREE_HANDLE + 1);
    return handle;
}

static void a_greedy_user_leaves_room(void **state)
{
    static const struct {
        const char *option, *value;
        ck_status (*take)(raw *, uint64_t);
        const char *says;
    } cases[] = {
        {"--user-descriptors", "20", take_constant, "user-descriptors of 20 descriptors"},
        {"--user-mappings", "20", take_shared, "user-mappings of 20 mappings"},
        {"--user-overhead", "512K", take_program, "user-overhead of 524288 bytes"},
        {"--user-overhead", "512K", take_device, "user-overhead of 524288 bytes"},
        {"--user-constant", "1M", take_constant, "user-constant of 1048576 bytes"},
        {"--user-pinned", "8M", take_shared, "user-pinned of 8388608 bytes"},
        {"--pool-cap", "1000K", take_device, "user-device of 921600 bytes"},
    };
    test_daemon *daemon = *state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        raw greedy, other;
        raw_restart(daemon, RAW_OPTIONS(cases[i].option, cases[i].value));
        raw_open_as(&greedy, daemon, RAW_ALICE);
        const uint64_t refused = take_all(&greedy, cases[i].take, cases[i].says);
        assert_non_null(strstr(greedy.err.message, "of user 61001"));
        raw_expect_service(&greedy);

        raw_open_as(&other, daemon, RAW_BOB);
        raw_expect(&other, cases[i].says, cases[i].take(&other, refused), CK_OK, "");
        raw_expect_service(&other);

        raw_release(&greedy, refused - 1);
        raw_release(&greedy, refused - 2);
        PROC_EVENTUALLY(cases[i].take(&greedy, refused) == CK_OK);
        raw_close(&greedy);
        raw_close(&other);
    }
}

static void all_users_share_one_limit_on_pinned_memory(void **state)
{
    test_daemon *daemon = *state;
    raw_restart(daemon, RAW_OPTIONS("--total-pinned", "8M"));
    raw alice, bob;
    raw_open_as(&alice, daemon, RAW_ALICE);
    raw_open_as(&bob, daemon, RAW_BOB);
    const uint64_t refused = take_all(&alice, take_shared, "total-pinned of 8388608 bytes");
    raw_expect(&bob, "the other user", take_shared(&bob, refused), CK_ERR_LIMIT, "total-pinned");
    raw_close(&alice);
    raw_close(&bob);
}

static ck_status try_connection(const test_daemon *daemon, raw *client)
{
    raw_connect_as(client, daemon, RAW_ALICE);
    const ck_status status = raw_try_greet(client);
    raw_close(client);
    return status;
}

static void silent_connections_cannot_shut_others_out(void **state)
{
    enum { OPEN_FILES = 128, SILENT = 2 * OPEN_FILES };
    static const char *const cases[][3] = {
        {"--user-connections", "10", "user-connections of 10 connections"},
        {"--pool-cap", "1G", "user-descriptors of 64 descriptors"}};
    test_daemon *daemon = *state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        raw_restart(daemon, RAW_OPTIONS(cases[i][0], cases[i][1]));
        const struct rlimit few = {OPEN_FILES, OPEN_FILES};
        assert_int_equal(prlimit(daemon->pid, RLIMIT_NOFILE, &few, NULL), 0);
        static raw silent[SILENT], late, other;
        for (size_t j = 0; j < SILENT; j++)
            raw_connect_as(&silent[j], daemon, RAW_ALICE);
        raw_expect(&late, "one more", try_connection(daemon, &late), CK_ERR_LIMIT, cases[i][2]);
        raw_open_as(&other, daemon, RAW_BOB);
        raw_expect_service(&other);
        raw_close(&other);
        for (size_t j = 0; j < SILENT; j++)
            raw_close(&silent[j]);
        PROC_EVENTUALLY(try_connection(daemon, &late) == CK_OK);
    }
}

static void a_frame_that_does_not_fit_is_refused_and_its_sender_stays(void **state)
{
    test_daemon *daemon = *state;
    raw_restart(daemon, RAW_OPTIONS("--user-overhead", "1M", "--user-descriptors", "3"));
    raw client, second;
    raw_open(&client, daemon->socket);
    static char name[2 * MIB];
    Wire__CreateProgram *message = sample_program(SAMPLE_COPY, RAW_FREE_HANDLE, 0);
    message->inputs[0]->name = memset(name, 'a', sizeof name - 1);
    raw_expect(&client, "memory", raw_create_program(&client, message), CK_ERR_LIMIT,
               "user-overhead");
    raw_expect_service(&client);

    raw_connect(&second, daemon->socket);
    raw_greet(&second);
    raw_expect(&client, "descriptor", take_shared(&client, RAW_FREE_HANDLE), CK_ERR_LIMIT,
               "user-descriptors");
    raw_close(&second);
    PROC_EVENTUALLY(take_shared(&client, RAW_FREE_HANDLE) == CK_OK);
    raw_close(&client);
}

static void endless_uploads_leave_workers_for_others(void **state)
{
    enum { UPLOADS = 100 }; /* more than the daemon has workers */
    test_daemon *daemon = *state;
    raw_restart(daemon, RAW_OPTIONS("--pool-cap", "64T", "--user-constant", "none"));
    static raw uploaders[UPLOADS], other;
    for (size_t i = 0; i < UPLOADS; i++) {
        raw_connect_as(&uploaders[i], daemon, RAW_ALICE);
        raw_greet(&uploaders[i]);
    }
    Wire__CreateBuffer endless = WIRE__CREATE_BUFFER__INIT;
    endless.handle = RAW_FREE_HANDLE;
    endless.kind = WIRE__CREATE_BUFFER__KIND__CONSTANT;
    endless.bytes = 16 * MIB * MIB;
    const int fd = sample_memfd(endless.bytes, RAW_SEALED);
    for (size_t i = 0; i < UPLOADS; i++)
        raw_send(&uploaders[i], WIRE__REQUEST__KIND_CREATE_BUFFER, &endless, fd);
    close(fd);

    raw_open_as(&other, daemon, RAW_BOB);
    raw_expect_service(&other);
    raw_close(&other);
    for (size_t i = 0; i < UPLOADS; i++)
        raw_close(&uploaders[i]);
    kill(daemon->pid, SIGKILL);
    test_daemon_wait(daemon);
    assert_true(test_daemon_launch(daemon, raw_cpu_args, NULL, -1));
}

static ck_status run_chain(raw *client, int64_t rows)
{
    ck_tensor tensors[] = {sample_rows(RAW_DATA, 0, rows), sample_rows(RAW_DATA, 8192, rows)};
    client->rows[0][0] = (float)rows;
    CK_TRY(raw_wait(client, raw_submit(client, RAW_PROGRAMS + SAMPLE_CHAIN, tensors, 2)));
    assert_true(client->rows[8192][0] == (float)(32 * rows));
    return CK_OK;
}

static void a_user_pays_for_what_its_idle_programs_keep(void **state)
{
    test_daemon *daemon = *state;
    raw_restart(daemon, RAW_OPTIONS("--user-device", "1M"));
    raw client;
    raw_open(&client, daemon->socket);
    assert_int_equal(run_chain(&client, 1024), CK_OK);
    raw_expect(&client, "all of it",
               raw_create_buffer(&client, RAW_FREE_HANDLE, RAW_DEVICE, MIB, -1), CK_ERR_LIMIT,
               "the user holds 131072");

    /* At its limit, its runs still work, and keep nothing more. */
    assert_int_equal(raw_create_buffer(&client, RAW_FREE_HANDLE, RAW_DEVICE, MIB - 131072, -1),
                     CK_OK);
    assert_int_equal(run_chain(&client, 4096), CK_OK);
    PROC_EVENTUALLY(raw_device_info(&client)->pool_used == MIB + SAMPLE_WEIGHT_BYTES);
    raw_close(&client);
}

static void plans_leave_half_of_the_overhead_free(void **state)
{
    test_daemon *daemon = *state;
    raw_restart(daemon, RAW_OPTIONS("--user-overhead", "1M"));
    raw client;
    raw_open(&client, daemon->socket);
    for (int64_t rows = 1; rows < 3000; rows += 1 + rows / 16)
        for (int repeat = 0; repeat < 4; repeat++)
            assert_int_equal(run_chain(&client, rows), CK_OK);
    const uint64_t handles = take_all(&client, take_device, "user-overhead") - RAW_FREE_HANDLE;
    assert_in_range(handles * 512, MIB / 2, MIB / 2 + MIB / 8);
    raw_close(&client);
}

static void the_cost_of_a_run_can_be_limited(void **state)
{
    test_daemon *daemon = *state;
    raw_restart(daemon, RAW_OPTIONS("--cpu-run-cost", "1M"));
    raw client;
    raw_open(&client, daemon->socket);
    raw_expect(&client, "long", run_chain(&client, 1024), CK_ERR_LIMIT, "cpu-run-cost of 1048576");
    raw_expect_service(&client);
    raw_close(&client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RAW_TEST(a_greedy_user_leaves_room),
        RAW_TEST(all_users_share_one_limit_on_pinned_memory),
        RAW_TEST(silent_connections_cannot_shut_others_out),
        RAW_TEST(a_frame_that_does_not_fit_is_refused_and_its_sender_stays),
        RAW_TEST(endless_uploads_leave_workers_for_others),
        RAW_TEST(a_user_pays_for_what_its_idle_programs_keep),
        RAW_TEST(plans_leave_half_of_the_overhead_free),
        RAW_TEST(the_cost_of_a_run_can_be_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
