/* A client cannot reach another's data, and one that misbehaves harms only itself. */
#include "tests/system/daemon/proc.h"
#include "tests/system/daemon/raw.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define SECRET 0x5a
#define MOST_FDS 253 /* in one message */

static ck_status copy_row(raw *client, uint64_t program, ck_buffer from, ck_buffer to)
{
    client->failure_seen = client->submitted;
    ck_tensor tensors[] = {sample_rows(from, 0, 1), sample_rows(to, 0, 1)};
    return raw_wait(client, raw_submit(client, program, tensors, 2));
}

static bool shows_secret(const void *bytes, size_t count)
{
    return count > 0 && memmem(bytes, count, "ZZZZ", 4) != NULL;
}

static void expect_no_secret(const raw *client)
{
    assert_false(shows_secret(client->reader.body, client->reader.length));
    assert_false(shows_secret(client->ring, sizeof(ring)));
    assert_false(shows_secret(client->rows, client->data_bytes));
}

enum { COPY = RAW_PROGRAMS + SAMPLE_COPY, HIDDEN = RAW_FREE_HANDLE, HIDDEN_WEIGHT, HIDDEN_PROGRAM };

/* In a buffer of each kind, in a program's names, and in an error message. */
static void keep_secrets(raw *owner)
{
    memset(owner->rows, SECRET, owner->data_bytes);
    assert_int_equal(raw_create_buffer(owner, HIDDEN, RAW_DEVICE, MIB, -1), CK_OK);
    assert_int_equal(copy_row(owner, COPY, RAW_DATA, HIDDEN), CK_OK);
    assert_int_equal(raw_create_buffer(owner, HIDDEN_WEIGHT, RAW_CONSTANT, SAMPLE_WEIGHT_BYTES,
                                       sample_weight(owner->rows[0][0])),
                     CK_OK);
    Wire__CreateProgram *message = sample_program(SAMPLE_GEMM, HIDDEN_PROGRAM, HIDDEN_WEIGHT);
    message->inputs[0]->name =
        (char *)"ZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZZ";
    assert_int_equal(raw_create_program(owner, message), CK_OK);
    raw_expect(owner, "its own error", copy_row(owner, HIDDEN_PROGRAM, 0, HIDDEN), CK_ERR_HANDLE,
               "ZZZZ");
}

static void try_to_name_secrets(raw *prier, raw *owner)
{
    for (uint64_t handle = HIDDEN; handle <= HIDDEN_PROGRAM; handle++) {
        raw_expect(prier, "read", copy_row(prier, COPY, handle, RAW_DATA), CK_ERR_HANDLE,
                   "unknown");
        raw_expect(prier, "write", copy_row(prier, COPY, RAW_DATA, handle), CK_ERR_HANDLE,
                   "unknown");
        raw_expect(prier, "run", copy_row(prier, handle, RAW_DATA, RAW_DATA), CK_ERR_HANDLE,
                   "unknown");
        raw_expect(prier, "build on",
                   raw_create_program(prier, sample_program(SAMPLE_GEMM, 999, handle)),
                   CK_ERR_HANDLE, "unknown");
        expect_no_secret(prier);
        raw_release(prier, handle);
    }
    raw_device_info(prier);
    expect_no_secret(prier);

    owner->rows[0][0] = 0;
    assert_int_equal(copy_row(owner, COPY, HIDDEN, RAW_DATA), CK_OK);
    assert_true(shows_secret(owner->rows, sizeof(float)));
}

static void a_client_cannot_name_what_another_holds(void **state)
{
    const test_daemon *daemon = *state;
    raw owner, prier;
    raw_open_as(&owner, daemon, RAW_ALICE);
    keep_secrets(&owner);
    for (uid_t user = RAW_ALICE; user <= RAW_BOB; user++) {
        raw_open_as(&prier, daemon, user);
        try_to_name_secrets(&prier, &owner);
        raw_close(&prier);
    }
    raw_close(&owner);
}

static void users_share_no_constant_and_no_program(void **state)
{
    const test_daemon *daemon = *state;
    raw alice, again, bob;
    raw_open_as(&alice, daemon, RAW_ALICE);
    raw_open_as(&again, daemon, RAW_ALICE);
    const uint64_t programs = raw_device_info(&alice)->programs;
    raw_open_as(&bob, daemon, RAW_BOB);
    const Wire__DeviceInfo *info = raw_device_info(&bob);
    assert_int_equal(info->constant_bytes, 2 * SAMPLE_WEIGHT_BYTES);
    assert_int_equal(info->programs, 2 * programs);
    raw_close(&alice);
    raw_close(&again);
    raw_close(&bob);
}

static void memory_that_a_client_keeps_mapped_goes_to_nobody_else(void **state)
{
    const test_daemon *daemon = *state;
    raw lurker, next;
    raw_open(&lurker, daemon->socket);
    shutdown(lurker.socket, SHUT_WR);
    assert_int_equal(raw_receive(&lurker), CK_ERR_DISCONNECTED);
    for (int round = 0; round < 10; round++) { /* more than are prepared ahead */
        raw_open(&next, daemon->socket);
        expect_no_secret(&next);
        keep_secrets(&next);
        raw_close(&next);
        expect_no_secret(&lurker);
    }
    raw_close(&lurker);
}

static uint64_t noise(void)
{
    const uint64_t bits = (uint64_t)random() << 33 ^ (uint64_t)random();
    return random() % 2 ? bits : bits % 20;
}

/* It changes entries as they are read, and now and then the rest of the ring. */
static void scribble(raw *client)
{
    ring *shared = client->ring;
    ck_tensor tensors[] = {sample_rows(RAW_DATA, 0, 3), sample_rows(RAW_DATA, 4, 3)};
    for (int round = 0; round < 100; round++) {
        const uint64_t start = shared->tail;
        if (!ring_push(shared, &(ring_entry){RAW_PROGRAMS + (uint64_t)round % 5, 0, 2, tensors}))
            break;
        raw_wake(client);
        for (int i = 0; i < 2; i++)
            shared->words[(start + 1 + noise() % 20) % RING_WORDS] = noise();
        shared->completions[noise() % RING_DEPTH] = shared->client_asleep = noise();
        shared->cancellations[noise() % RING_DEPTH] = shared->cancellation_count = noise();
    }
    for (size_t i = 0; i < sizeof *shared / sizeof(uint64_t); i++)
        ((volatile uint64_t *)shared)[i] = noise();
    raw_wake(client);
}

static void a_scribbler_harms_only_itself(void **state)
{
    const test_daemon *daemon = *state;
    raw bystander, vandal;
    raw_open(&bystander, daemon->socket);
    for (int round = 0; round < 100; round++) {
        raw_open(&vandal, daemon->socket);
        raw_expect_service(&vandal);
        scribble(&vandal);
        raw_expect_service(&bystander);
        raw_close(&vandal);
    }
    raw_close(&bystander);
}

static void holes_in_shared_memory_harm_only_their_maker(void **state)
{
    const test_daemon *daemon = *state;
    raw bystander, vandal;
    raw_open(&bystander, daemon->socket);
    raw_open(&vandal, daemon->socket);
    const int fd = sample_memfd(MIB, F_SEAL_SHRINK);
    assert_int_equal(raw_create_buffer(&vandal, HIDDEN, RAW_SHARED, MIB, dup(fd)), CK_OK);
    assert_int_not_equal(ftruncate(fd, 0), 0);
    ck_tensor tensors[] = {sample_rows(RAW_DATA, 0, 16384), sample_rows(HIDDEN, 0, 16384)};
    for (int round = 0; round < 20; round++) {
        const ck_ticket ticket = raw_submit(&vandal, RAW_PROGRAMS + SAMPLE_GEMM, tensors, 2);
        raw_wake(&vandal);
        while (ring_completion_ticket(vandal.ring->completions[ticket]) != ticket) {
            assert_int_equal(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, MIB), 0);
            assert_int_equal(madvise(vandal.rows, vandal.data_bytes, MADV_REMOVE), 0);
            assert_int_equal(poll(&(struct pollfd){.fd = vandal.socket}, 1, 1), 0);
        }
        raw_expect_service(&bystander);
    }
    raw_submit_gemm(&vandal, 0, 1);
    raw_wake(&vandal);
    assert_int_equal(madvise(vandal.ring, sizeof(ring), MADV_REMOVE), 0);
    raw_expect_service(&bystander);
    close(fd);
    raw_close(&vandal);
    raw_close(&bystander);
}

static void send_descriptors(int socket, const int *fds, size_t count, int flags)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(MOST_FDS * sizeof(int))];
    } control = {{CMSG_LEN(count * sizeof *fds), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(control.bytes + CMSG_LEN(0), fds, count * sizeof *fds);
    const struct msghdr header = {.msg_iov = &(struct iovec){(char *)"\x7f", 1},
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = CMSG_SPACE(count * sizeof *fds)};
    (void)sendmsg(socket, &header, MSG_NOSIGNAL | flags); /* it may have been dropped already */
}

static void a_flood_of_descriptors_leaves_none_behind(void **state)
{
    const test_daemon *daemon = *state;
    const size_t before = proc_descriptors(daemon->pid);
    raw bystander, flooder;
    raw_open(&bystander, daemon->socket);
    int fds[MOST_FDS];
    for (size_t i = 0; i < MOST_FDS; i++)
        fds[i] = i % 2 ? sample_memfd(8, 0) : socket(AF_UNIX, SOCK_STREAM, 0);
    for (int round = 0; round < 20; round++) {
        raw_connect(&flooder, daemon->socket);
        for (int burst = 0; burst < 3; burst++)
            send_descriptors(flooder.socket, fds, MOST_FDS, 0);
        raw_expect(&flooder, "flood", raw_receive(&flooder), CK_ERR_PROTOCOL,
                   "more than 2 descriptors");
        raw_close(&flooder);
        raw_expect_service(&bystander);
        PROC_EVENTUALLY(proc_descriptors(daemon->pid) < before + MOST_FDS);
    }
    for (size_t i = 0; i < MOST_FDS; i++)
        close(fds[i]);
    raw_close(&bystander);
    PROC_EVENTUALLY(proc_descriptors(daemon->pid) <= before);
}

/* Whoever closes it last waits an hour for the test's own listener, which never reads. */
static int lingering_socket(int *listener)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    *listener = socket(AF_INET, SOCK_STREAM, 0);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_false(bind(*listener, (struct sockaddr *)&address, length) || listen(*listener, 1) ||
                 getsockname(*listener, (struct sockaddr *)&address, &length) ||
                 connect(fd, (struct sockaddr *)&address, length));
    static const char filler[1 << 16];
    while (send(fd, filler, sizeof filler, MSG_DONTWAIT) > 0) {
    }
    assert_int_equal(
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 3600}, sizeof(struct linger)), 0);
    return fd;
}

static void a_lingering_socket_holds_nobody_up(void **state)
{
    static const struct {
        const char *name, *first;
        size_t place;
        int flags;
    } cases[] = {{"alone", "", 0, 0},
                 {"past those that a frame may carry", "", 9, 0},
                 {"urgent", "", 0, MSG_OOB},
                 {"behind garbage, and so never read", "garbage", 0, 0}};
    const test_daemon *daemon = *state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        raw sender;
        raw_open(&sender, daemon->socket);
        int listener, fds[10] = {0};
        fds[cases[i].place] = lingering_socket(&listener);

        kill(daemon->pid, SIGSTOP); /* so that the daemon's is the last reference */
        raw_await_stop(daemon->pid);
        assert_true(write(sender.socket, cases[i].first, strlen(cases[i].first)) >= 0);
        send_descriptors(sender.socket, fds, cases[i].place + 1, cases[i].flags);
        close(fds[cases[i].place]);
        shutdown(sender.socket, SHUT_WR);
        kill(daemon->pid, SIGCONT);

        while (raw_receive(&sender) != CK_ERR_DISCONNECTED) {
        }
        raw_close(&sender);
        raw_connect(&sender, daemon->socket);
        raw_greet(&sender);
        PROC_EVENTUALLY(raw_device_info(&sender)->programs == 0);
        raw_close(&sender);
        raw_expect_newcomer_served(daemon->socket);
        close(listener);
    }
}

static void stop_with_work_under_way(raw *client)
{
    for (int round = 0; round < 1000; round++) /* so that batches are held for it */
        raw_expect_service(client);
    for (uint64_t row = 0; row < 200; row++)
        raw_submit_gemm(client, 0, 2 + row);
    client->ring->client_asleep = 1;
    raw_wake(client);
    raw_send(client, WIRE__REQUEST__KIND_INFO, &(Wire__Empty)WIRE__EMPTY__INIT, -1);
    raise(SIGSTOP);
    assert_int_equal(raw_receive(client), CK_OK);
    assert_int_equal(raw_wait(client, client->submitted), CK_OK);
    assert_true(client->rows[201][3] == 2 * client->rows[0][3]);
}

static void a_stopped_client_holds_nobody_up_and_can_go_on(void **state)
{
    const test_daemon *daemon = *state;
    raw bystander;
    raw_open(&bystander, daemon->socket);
    const pid_t child = raw_spawn(daemon, stop_with_work_under_way);
    for (int round = 0; round < 1000; round++)
        raw_expect_service(&bystander);
    raw_await_stop(child);
    for (int round = 0; round < 1000; round++)
        raw_expect_service(&bystander);
    raw_expect_newcomer_served(daemon->socket);
    kill(child, SIGCONT);
    assert_int_equal(raw_await_exit(child), 0);
    raw_close(&bystander);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RAW_TEST(a_client_cannot_name_what_another_holds),
        RAW_TEST(users_share_no_constant_and_no_program),
        RAW_TEST(memory_that_a_client_keeps_mapped_goes_to_nobody_else),
        RAW_TEST(a_scribbler_harms_only_itself),
        RAW_TEST(holes_in_shared_memory_harm_only_their_maker),
        RAW_TEST(a_flood_of_descriptors_leaves_none_behind),
        RAW_TEST(a_lingering_socket_holds_nobody_up),
        RAW_TEST(a_stopped_client_holds_nobody_up_and_can_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
