/* A client of the mock, with two small shared tensors. */
#pragma once

#include "tests/unit/client/mock.h"
#include "tests/unit/proto/expect.h"

#include <poll.h>

static mock server;
static ck_client *client;
static ck_tensor from, to;
static int reconnect_ms; /* unless a test sets it, a client waits for no other daemon */

static inline ck_status connect_to_mock(int timeout_ms)
{
    ck_connect_options options = ck_connect_defaults();
    options.socket = server.path;
    options.timeout_ms = timeout_ms;
    options.reconnect_ms = reconnect_ms;
    return ck_connect(&options, &client, &last_error);
}

static inline ck_tensor bytes_in(ck_memory memory, int64_t count)
{
    ck_tensor tensor;
    EXPECT_OK(ck_tensor_create(client, memory, CK_U8, 1, &count, &tensor, &last_error));
    return tensor;
}

static inline int set_up(void **state)
{
    (void)state;
    mock_listen(&server);
    mock_serve(&server);
    EXPECT_OK(connect_to_mock(CK_FOREVER));
    from = bytes_in(CK_SHARED, 16);
    to = bytes_in(CK_SHARED, 16);
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    ck_disconnect(client);
    mock_stop(&server);
    return 0;
}

#define MOCK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static inline ck_ticket submit_copy(const ck_tensor *source, const ck_tensor *target)
{
    ck_ticket ticket;
    EXPECT_OK(ck_copy_submit(client, source, target, &ticket, &last_error));
    return ticket;
}

/* Returns once the mock has counted every request so far. */
static inline void catch_up(void)
{
    ck_info *info;
    EXPECT_OK(ck_info_get(client, &info, &last_error));
    ck_info_free(info);
}

typedef struct waiter {
    pthread_t thread;
    ck_ticket ticket;
    ck_status status;
} waiter;

static inline void *wait_for_run(void *argument)
{
    waiter *self = argument;
    self->status = ck_wait(client, self->ticket, CK_FOREVER, NULL);
    return NULL;
}

static inline void *submit_run(void *argument)
{
    waiter *self = argument;
    self->status = ck_copy_submit(client, &from, &to, &self->ticket, NULL);
    return NULL;
}

static inline void start(waiter *self, void *(*job)(void *), ck_ticket ticket)
{
    self->ticket = ticket;
    assert_int_equal(pthread_create(&self->thread, NULL, job, self), 0);
}

static inline ck_status join(waiter *self)
{
    pthread_join(self->thread, NULL);
    return self->status;
}

static inline ck_status test_run(ck_ticket ticket)
{
    return ck_wait(client, ticket, 0, &last_error);
}

static inline bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static inline void reconnect(void)
{
    EXPECT_OK(ck_await_daemon(client, CK_FOREVER, &last_error));
}

static inline void restart(void)
{
    mock_die(&server);
    mock_serve(&server);
    reconnect();
}

static inline ck_ticket start_copy(const ck_tensor *source, const ck_tensor *target)
{
    const ck_ticket ticket = submit_copy(source, target);
    mock_take(&server);
    return ticket;
}

static inline ck_status wait_for(ck_ticket ticket)
{
    return ck_wait(client, ticket, CK_FOREVER, &last_error);
}

static inline void expect_empty_ring(void)
{
    assert_int_equal(server.ring->tail, server.head);
}
