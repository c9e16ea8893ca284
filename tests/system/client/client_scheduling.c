/* Faults, policies, quotas and eviction, on a real daemon. */
#include "tests/system/client/fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)
#define OPTIONS(...) ((const char *const[]){"--backend", "cpu", __VA_ARGS__, NULL})

static void restart(const char *const *options)
{
    ck_disconnect(client);
    assert_int_equal(test_daemon_stop(&server), 0);
    assert_true(test_daemon_launch(&server, options, NULL, -1));
    EXPECT_OK(connect_client(&client, &last_error));
}

static ck_status finish(ck_ticket ticket)
{
    return ck_wait(client, ticket, CK_FOREVER, &last_error);
}

static ck_ticket copy(const ck_tensor *from, const ck_tensor *to)
{
    ck_ticket ticket;
    EXPECT_OK(ck_copy_submit(client, from, to, &ticket, &last_error));
    return ticket;
}

static ck_tensor cell(ck_type type, int32_t bits)
{
    const ck_tensor made = matrix_in(CK_SHARED, type, 1, 1);
    memcpy(ck_tensor_data(client, &made), &bits, sizeof bits);
    return made;
}

static int32_t value_of(const ck_tensor *tensor)
{
    return *(int32_t *)ck_tensor_data(client, tensor);
}

static ck_ticket pick(const ck_tensor *table, int32_t index, const ck_tensor *result)
{
    const ck_op op = ck_op_of(CK_OP_GATHER);
    ck_tensor indices = cell(CK_I32, index);
    indices.rank = 1;
    ck_ticket ticket;
    EXPECT_OK(ck_apply_submit(client, &op, (const ck_tensor *[]){table, &indices}, 2, result, 1,
                              &ticket, &last_error));
    return ticket;
}

static void a_fault_fails_its_run_and_what_depends_on_it(void **state)
{
    (void)state;
    const ck_tensor table = cell(CK_I32, 7), bad = cell(CK_I32, 0), good = cell(CK_I32, 0);
    const ck_tensor after_bad = cell(CK_I32, -1), after_good = cell(CK_I32, -1);
    EXPECT_OK(finish(pick(&table, 0, &good)));
    EXPECT_OK(finish(copy(&table, &bad)));
    pause_daemon();
    const ck_ticket faulty = pick(&table, 1, &bad), sound = pick(&table, 0, &good);
    const ck_ticket spoiled = copy(&bad, &after_bad), spared = copy(&good, &after_good);
    kill(server.pid, SIGCONT);
    EXPECT(finish(faulty), CK_ERR_RANGE, "gather: indices has a value outside");
    EXPECT_OK(finish(sound));
    EXPECT(finish(spoiled), CK_ERR_DEPENDENCY, "an earlier run");
    EXPECT_OK(finish(spared));
    assert_int_equal(value_of(&after_bad), -1);
    assert_int_equal(value_of(&after_good), 7);
    EXPECT_OK(finish(pick(&table, 0, &bad)));
}

static void unwanted_runs_write_nothing(void **state)
{
    (void)state;
    const ck_tensor from = cell(CK_I32, 7), kept = cell(CK_I32, 0), dropped = cell(CK_I32, 0);
    const ck_tensor late = cell(CK_I32, 0);
    ck_policy hurried = ck_policy_defaults();
    hurried.deadline_us = 1;
    const ck_ticket done = copy(&from, &kept);
    EXPECT_OK(finish(done));
    EXPECT_OK(ck_cancel(client, done, &last_error));
    EXPECT_OK(finish(done));

    pause_daemon();
    const ck_ticket earlier = copy(&dropped, &kept), cancelled = copy(&from, &dropped);
    EXPECT_OK(ck_cancel(client, cancelled, &last_error));
    EXPECT_OK(ck_set_thread_policy(&hurried, &last_error));
    const ck_ticket expired = copy(&from, &late);
    EXPECT_OK(ck_set_thread_policy(NULL, &last_error));
    kill(server.pid, SIGCONT);
    EXPECT_OK(finish(earlier));
    EXPECT(finish(cancelled), CK_ERR_CANCELLED, "cancelled before it started");
    EXPECT(finish(expired), CK_ERR_DEADLINE, "had not started by its deadline");
    assert_int_equal(value_of(&kept) | value_of(&dropped) | value_of(&late), 0);
}

static void policies_are_checked_and_a_full_ring_pushes_back(void **state)
{
    (void)state;
    weight w;
    EXPECT_OK(weight_create(&w, 1, &last_error));
    weight_make_program(&w);
    const ck_tensor run[] = {matrix_in(CK_SHARED, CK_F32, 1, K),
                             matrix_in(CK_SHARED, CK_F32, 1, N)};
    ck_policy policy = ck_policy_defaults();
    ck_ticket ticket = 0, refused;
    policy.priority = (ck_priority)2; /* NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange) */
    EXPECT(ck_set_policy(client, &policy, &last_error), CK_ERR_INVALID, "priority is 2");
    EXPECT(ck_set_policy(client, &(ck_policy){0}, &last_error), CK_ERR_INVALID,
           "ck_policy_defaults");
    EXPECT(ck_cancel(client, 1, &last_error), CK_ERR_HANDLE, "ticket 1 is unknown");

    policy.priority = CK_PRIORITY_BACKGROUND;
    policy.full_timeout_ms = 1;
    pause_daemon();
    for (int i = 0; i < 256; i++)
        EXPECT_OK(ck_submit_with(client, &policy, w.program, run, 2, &ticket, &last_error));
    EXPECT(ck_submit_with(client, &policy, w.program, run, 2, &refused, &last_error),
           CK_ERR_TIMEOUT, "ring is still full after 1 ms");
    kill(server.pid, SIGCONT);
    EXPECT_OK(ck_run(client, w.program, run, 2, &last_error));
    EXPECT_OK(finish(ticket));
}

/* A constant's bytes are all `fill`. */
static ck_status create(ck_client *who, const char *kind, uint64_t bytes, int fill, ck_buffer *out)
{
    if (strcmp(kind, "constant") != 0)
        return ck_buffer_create(who, *kind == 'd' ? CK_DEVICE : CK_SHARED, bytes, out, &last_error);
    void *data = test_malloc(bytes);
    const ck_status status =
        ck_buffer_create_constant(who, memset(data, fill, bytes), bytes, out, &last_error);
    test_free(data);
    return status;
}

static void only_the_client_over_a_quota_fails(void **state)
{
    (void)state;
    static const char *const kinds[] = {"device", "constant", "pinned"};
    for (size_t i = 0; i < CK_COUNTOF(kinds); i++) {
        char each[32], all[32], says[128];
        snprintf(each, sizeof each, "--client-%s", kinds[i]);
        snprintf(all, sizeof all, "--user-%s", kinds[i]);
        restart(OPTIONS(each, "40M", all, "70M"));
        ck_client *second, *third;
        ck_buffer held, other;
        EXPECT_OK(connect_client(&second, &last_error));
        EXPECT_OK(connect_client(&third, &last_error));

        EXPECT_OK(create(client, kinds[i], 32 * MIB, 1, &held));
        snprintf(says, sizeof says, "limit client-%s of 41943040 bytes: process %d of user %u",
                 kinds[i], getpid(), getuid());
        EXPECT(create(client, kinds[i], 32 * MIB, 2, &other), CK_ERR_LIMIT, says);
        EXPECT_OK(create(second, kinds[i], 32 * MIB, 2, &other));
        EXPECT(create(third, kinds[i], 32 * MIB, 3, &other), CK_ERR_LIMIT, "of 73400320 bytes");
        EXPECT(create(third, kinds[i], 33 * MIB, 3, &other), CK_ERR_LIMIT, "of 73400320 bytes");
        if (strcmp(kinds[i], "constant") == 0) {
            EXPECT_OK(create(third, kinds[i], 32 * MIB, 2, &other)); /* it merges */
            EXPECT_OK(ck_buffer_free(third, other, &last_error));
        }
        EXPECT_OK(ck_buffer_free(client, held, &last_error));
        EXPECT_OK(create(client, kinds[i], 32 * MIB, 4, &held));
        ck_disconnect(second);
        ck_disconnect(third);
    }
}

static void a_program_keeps_its_constants_charged(void **state)
{
    (void)state;
    restart(OPTIONS("--client-constant", "4K", "--client-pinned", "64K"));
    weight first, second;
    EXPECT_OK(weight_create(&first, 1, &last_error));
    weight_make_program(&first);
    EXPECT(weight_create(&second, 2, &last_error), CK_ERR_LIMIT, "it holds 3840");
    EXPECT_OK(multiply(&first, 1, &last_error));
    EXPECT_OK(ck_program_free(client, first.program, &last_error));
    EXPECT_OK(weight_create(&second, 2, &last_error));
}

static void *multiply_often(void *w)
{
    static _Thread_local ck_error err;
    for (uint64_t round = 0; round < 100; round++)
        if (multiply(w, round, &err) != CK_OK)
            return strdup(err.message);
    return NULL;
}

static void constants_take_turns_on_a_small_device(void **state)
{
    (void)state;
    restart(OPTIONS("--pool-cap", "12K", "--user-device", "none"));
    weight weights[6];
    pthread_t threads[CK_COUNTOF(weights)];
    for (size_t i = 0; i < CK_COUNTOF(weights); i++)
        EXPECT_OK(weight_create(&weights[i], i + 1, &last_error));
    for (size_t i = 0; i < CK_COUNTOF(weights); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, multiply_often, &weights[i]), 0);
    for (size_t i = 0; i < CK_COUNTOF(weights); i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        if (failure)
            fail_msg("%s", (char *)failure);
    }

    ck_buffer all;
    EXPECT_OK(ck_buffer_create(client, CK_DEVICE, 12 << 10, &all, &last_error));
    EXPECT(multiply(weights, 1, &last_error), CK_ERR_NO_MEMORY, "loading the run's constants");
    EXPECT_OK(ck_buffer_free(client, all, &last_error));
    ck_info *info; /* a round trip, which the release is ahead of */
    EXPECT_OK(ck_info_get(client, &info, &last_error));
    ck_info_free(info);
    EXPECT_OK(multiply(weights, 1, &last_error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_fault_fails_its_run_and_what_depends_on_it),
        DAEMON_TEST(unwanted_runs_write_nothing),
        DAEMON_TEST(policies_are_checked_and_a_full_ring_pushes_back),
        DAEMON_TEST(only_the_client_over_a_quota_fails),
        DAEMON_TEST(a_program_keeps_its_constants_charged),
        DAEMON_TEST(constants_take_turns_on_a_small_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
