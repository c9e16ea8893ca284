/* What a client asks again of the next daemon, and when it gives up. */
#include "proto/ckd.pb-c.h"
#include "tests/unit/client/fixture.h"

#include <sched.h>
#include <stdlib.h>

static void *make_constant(void *argument)
{
    waiter *self = argument;
    ck_buffer made;
    self->status = ck_buffer_create_constant(client, "x", 1, &made, NULL);
    return NULL;
}

static void restart_during(waiter *asker, void *(*call)(void *), int kind)
{
    server.ignored = 0;
    server.ignores = kind;
    start(asker, call, 0);
    while (!server.ignored)
        sched_yield();
    mock_die(&server);
    server.ignores = 0;
    mock_serve(&server);
}

static void request_is_repeated_unless_it_keeps_killing_daemons(void **state)
{
    (void)state;
    waiter asker;
    restart_during(&asker, make_constant, WIRE__REQUEST__KIND_CREATE_BUFFER);
    assert_int_equal(join(&asker), CK_OK);

    server.dies_on = WIRE__REQUEST__KIND_CREATE_BUFFER;
    start(&asker, make_constant, 0);
    mock_serve(&server);
    mock_serve(&server);
    assert_int_equal(join(&asker), CK_ERR_RESTARTED);
    assert_int_equal(server.buffers, 2 + 3);
}

static ck_program create_copier(void)
{
    ck_builder *builder = ck_builder_create();
    const ck_value x = ck_builder_input(builder, "x", CK_U8, 0, NULL);
    ck_builder_output(builder, "y", ck_builder_copy(builder, x));
    ck_program program;
    ck_program_create(client, builder, &program, NULL);
    ck_builder_free(builder);
    return program;
}

static void *publish(void *argument)
{
    waiter *self = argument;
    self->status = ck_program_publish(client, create_copier(), "m", NULL, NULL, NULL);
    return NULL;
}

static void *unpublish(void *argument)
{
    waiter *self = argument;
    self->status = ck_unpublish(client, "m", NULL);
    return NULL;
}

static void publishing_and_unpublishing_are_repeated(void **state)
{
    (void)state;
    waiter asker;
    restart_during(&asker, publish, WIRE__REQUEST__KIND_PUBLISH);
    assert_int_equal(join(&asker), CK_OK);
    assert_int_equal(server.programs, 2);

    server.refuses = WIRE__REQUEST__KIND_UNPUBLISH; /* as if the last daemon had done it */
    restart_during(&asker, unpublish, WIRE__REQUEST__KIND_UNPUBLISH);
    assert_int_equal(join(&asker), CK_OK);
    mock_die(&server); /* but this one never saw the request */
    mock_serve(&server);
    EXPECT(ck_unpublish(client, "m", &last_error), CK_ERR_NOT_FOUND, "the mock refuses");
}

static void *tune(void *argument)
{
    waiter *self = argument;
    const ck_tensor one = ck_tensor_view(from.buffer, 0, CK_F32, 2, (int64_t[]){1, 1});
    const ck_gemm_desc desc = ck_gemm_of(&one, &one, &one);
    ck_problem *problem;
    if ((self->status = ck_problem_create_gemm(&desc, &problem, NULL)) == CK_OK)
        self->status = ck_tune(client, problem, NULL, NULL, NULL);
    ck_problem_free(problem);
    return NULL;
}

static void *explain(void *argument)
{
    waiter *self = argument;
    const ck_tensor pair[] = {ck_tensor_view(from.buffer, 0, CK_U8, 0, NULL),
                              ck_tensor_view(to.buffer, 0, CK_U8, 0, NULL)};
    ck_plan *plan;
    self->status = ck_program_explain(client, create_copier(), pair, 2, &plan, NULL);
    return NULL;
}

/* The next daemon may have a job, or a timed run, of the same number. */
static void questions_about_a_dead_daemons_work_go_to_no_other(void **state)
{
    (void)state;
    waiter asker;
    restart_during(&asker, tune, WIRE__REQUEST__KIND_TUNING);
    assert_int_equal(join(&asker), CK_ERR_RESTARTED);

    server.ignored = 0;
    server.ignores = WIRE__REQUEST__KIND_EXPLAIN;
    start(&asker, explain, 0);
    for (ck_ticket number = 0; !server.ignored; sched_yield()) {
        if (server.ring->tail != server.head) {
            mock_take(&server);
            mock_finish(&server, ++number, CK_OK);
        }
    }
    restart();
    assert_int_equal(join(&asker), CK_ERR_RESTARTED);
    assert_int_equal(server.ignored, 1);
}

static void replay_that_keeps_killing_daemons_is_given_up(void **state)
{
    (void)state;
    waiter sleeper;
    start(&sleeper, wait_for_run, start_copy(&from, &to));
    server.dies_on = WIRE__REQUEST__KIND_CREATE_PROGRAM;
    mock_die(&server);
    for (int life = 0; life < 3; life++)
        mock_serve(&server);
    assert_int_equal(join(&sleeper), CK_ERR_RESTARTED);
    assert_int_equal(server.programs, 1 + 3);
}

static void refusal_in_the_replay_fails_the_runs_that_need_it(void **state)
{
    (void)state;
    const ck_tensor end = bytes_in(CK_SHARED, 16);
    const ck_ticket first = submit_copy(&from, &to), second = submit_copy(&from, &end);
    server.refuses = WIRE__REQUEST__KIND_CREATE_PROGRAM;
    restart();
    EXPECT(wait_for(first), CK_ERR_NOT_FOUND, "after the daemon restarted: the mock refuses");
    EXPECT(wait_for(second), CK_ERR_NOT_FOUND, "the mock refuses");
    assert_int_equal(server.programs, 2);
    expect_empty_ring();
}

static void other_protocol_version_fails_at_once_until_it_is_rolled_back(void **state)
{
    (void)state;
    const ck_ticket ticket = start_copy(&from, &to);
    mock_die(&server);
    server.version++;
    mock_serve(&server);
    EXPECT(wait_for(ticket), CK_ERR_PROTOCOL, "the daemon speaks protocol version");
    mock_die(&server);
    server.version--;
    assert_int_equal(submit_copy(&from, &to), ticket + 1); /* nothing answers yet */
    mock_serve(&server);
    reconnect();
    assert_false(mock_take(&server).alone);
    expect_empty_ring(); /* its user has been told that the first one failed */
}

static void live_daemon_that_dropped_the_client_gets_no_run_twice(void **state)
{
    (void)state;
    const ck_ticket ticket = start_copy(&from, &to);
    mock_die(&server);
    server.instance--;
    mock_serve(&server);
    EXPECT(wait_for(ticket), CK_ERR_DISCONNECTED, "dropped this client");
    EXPECT(ck_copy(client, &from, &to, &last_error), CK_ERR_DISCONNECTED, "dropped this client");
    expect_empty_ring();
}

static void label_reaches_every_daemon(void **state)
{
    (void)state;
    assert_string_equal(server.label, "client_replay");
    ck_disconnect(client);
    mock_serve(&server);
    setenv("CKD_LABEL", "ranker", 1);
    EXPECT_OK(connect_to_mock(CK_FOREVER));
    unsetenv("CKD_LABEL");
    server.label[0] = 0;
    restart();
    assert_string_equal(server.label, "ranker");
}

int main(void)
{
    reconnect_ms = CK_FOREVER;
    unsetenv("CKD_LABEL");
    const struct CMUnitTest tests[] = {
        MOCK_TEST(request_is_repeated_unless_it_keeps_killing_daemons),
        MOCK_TEST(publishing_and_unpublishing_are_repeated),
        MOCK_TEST(questions_about_a_dead_daemons_work_go_to_no_other),
        MOCK_TEST(replay_that_keeps_killing_daemons_is_given_up),
        MOCK_TEST(refusal_in_the_replay_fails_the_runs_that_need_it),
        MOCK_TEST(other_protocol_version_fails_at_once_until_it_is_rolled_back),
        MOCK_TEST(live_daemon_that_dropped_the_client_gets_no_run_twice),
        MOCK_TEST(label_reaches_every_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
