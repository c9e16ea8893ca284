#include "tests/system/daemon/raw.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_MS 60000

const char *const raw_cpu_args[] = {"--backend", "cpu", NULL};

int raw_set_up(void **state)
{
    test_daemon *daemon = *state = malloc(sizeof *daemon);
    if (!test_daemon_start(daemon, raw_cpu_args, NULL))
        fail_msg("%s", test_daemon_log(daemon));
    return 0;
}

int raw_tear_down(void **state)
{
    test_daemon *daemon = *state;
    const int status = test_daemon_stop(daemon);
    if (status != 0)
        print_error("ckd exited with %d:\n%s", status, test_daemon_log(daemon));
    test_daemon_cleanup(daemon);
    free(daemon);
    return status;
}

void raw_restart(test_daemon *daemon, const char *const *options)
{
    const char *args[16] = {"--backend", "cpu"};
    for (size_t count = 2; *options; options++)
        args[count++] = *options;
    assert_int_equal(test_daemon_stop(daemon), 0);
    if (!test_daemon_launch(daemon, args, NULL, -1))
        fail_msg("%s", test_daemon_log(daemon));
}

void raw_connect(raw *self, const char *socket_path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path);
    *self = (raw){.socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    assert_int_equal(connect(self->socket, (struct sockaddr *)&address, sizeof address), 0);
}

static void *map(int fd, uint64_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

ck_status raw_try_greet(raw *self)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.version = WIRE_VERSION;
    hello.device = CK_ANY_DEVICE;
    hello.first_buffer = RAW_DATA;
    raw_send(self, WIRE__REQUEST__KIND_HELLO, &hello, -1);
    CK_TRY(raw_receive(self));
    assert_int_equal(self->reader.fd_count, 2);
    self->data_bytes = self->reply->welcome->first_buffer_bytes;
    self->ring = map(self->reader.fds[0], sizeof(ring));
    self->rows = map(self->reader.fds[1], self->data_bytes);
    return CK_OK;
}

void raw_greet(raw *self)
{
    raw_expect(self, "Hello", raw_try_greet(self), CK_OK, "");
}

static void furnish(raw *self)
{
    raw_greet(self);
    assert_int_equal(
        raw_create_buffer(self, RAW_WEIGHT, RAW_CONSTANT, SAMPLE_WEIGHT_BYTES, sample_weight(2)),
        CK_OK);
    for (sample which = SAMPLE_COPY; which <= SAMPLE_TWO_OUTPUTS; which++)
        assert_int_equal(
            raw_create_program(self, sample_program(which, RAW_PROGRAMS + which, RAW_WEIGHT)),
            CK_OK);
}

void raw_open(raw *self, const char *socket_path)
{
    raw_connect(self, socket_path);
    furnish(self);
}

void raw_connect_as(raw *self, const test_daemon *daemon, uid_t user)
{
    if (geteuid() != 0 || seteuid(user) != 0 || seteuid(0) != 0) {
        print_message("only root can connect as other users\n");
        skip();
    }
    assert_int_equal(chmod(daemon->folder, 0711) | chown(daemon->socket, user, 0), 0);
    assert_int_equal(seteuid(user), 0);
    raw_connect(self, daemon->socket);
    assert_int_equal(seteuid(0), 0);
}

void raw_open_as(raw *self, const test_daemon *daemon, uid_t user)
{
    raw_connect_as(self, daemon, user);
    furnish(self);
}

pid_t raw_spawn(const test_daemon *daemon, void (*work)(raw *client))
{
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", true); /* or a failure would go on to the next test */
        raw client;
        raw_open(&client, daemon->socket);
        work(&client);
        _exit(0);
    }
    return child;
}

void raw_await_stop(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
}

int raw_await_exit(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

void raw_close(raw *self)
{
    frame_reset(&self->reader);
    close(self->socket);
    if (self->ring) {
        munmap(self->ring, sizeof(ring));
        munmap(self->rows, self->data_bytes);
    }
}

void raw_send(raw *self, Wire__Request__KindCase kind, void *body, int fd)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = kind;
    request.hello = body;
    /* If the daemon has hung up, the reading that follows shows why. */
    (void)frame_send(self->socket, &request.base, &fd, fd >= 0, true, NULL);
}

static ck_status read_frame(raw *self)
{
    frame_reset(&self->reader);
    for (bool whole = false; !whole;) {
        assert_int_equal(poll(&(struct pollfd){self->socket, POLLIN, 0}, 1, PATIENCE_MS), 1);
        CK_TRY(frame_read(&self->reader, self->socket, &whole, &self->err));
    }
    return CK_OK;
}

ck_status raw_receive(raw *self)
{
    do
        CK_TRY(read_frame(self));
    while (self->reader.length == 0);
    ProtobufCMessage *message = NULL;
    CK_TRY(frame_unpack(&self->reader, &wire__reply__descriptor, &message, &self->err));
    self->reply = (Wire__Reply *)message;
    return ck_fail(&self->err, (ck_status)self->reply->status, "%s", self->reply->message);
}

void raw_ask_for_buffer(raw *self, uint64_t handle, int kind, uint64_t bytes, int fd)
{
    Wire__CreateBuffer message = WIRE__CREATE_BUFFER__INIT;
    message.handle = handle;
    message.kind = (Wire__CreateBuffer__Kind)kind;
    message.bytes = bytes;
    raw_send(self, WIRE__REQUEST__KIND_CREATE_BUFFER, &message, fd);
    if (fd >= 0)
        close(fd);
}

ck_status raw_create_buffer(raw *self, uint64_t handle, int kind, uint64_t bytes, int fd)
{
    raw_ask_for_buffer(self, handle, kind, bytes, fd);
    return raw_receive(self);
}

ck_status raw_create_program(raw *self, Wire__CreateProgram *message)
{
    raw_send(self, WIRE__REQUEST__KIND_CREATE_PROGRAM, message, -1);
    free(message);
    return raw_receive(self);
}

void raw_release(raw *self, uint64_t handle)
{
    Wire__Release message = WIRE__RELEASE__INIT;
    message.handle = handle;
    raw_send(self, WIRE__REQUEST__KIND_RELEASE, &message, -1);
}

const Wire__DeviceInfo *raw_device_info(raw *self)
{
    raw_send(self, WIRE__REQUEST__KIND_INFO, &(Wire__Empty)WIRE__EMPTY__INIT, -1);
    assert_int_equal(raw_receive(self), CK_OK);
    return self->reply->info->devices[0];
}

ck_ticket raw_submit(raw *self, uint64_t program, ck_tensor *tensors, uint32_t count)
{
    assert_true(ring_push(self->ring, &(ring_entry){program, self->failure_seen, count, tensors}));
    return ++self->submitted;
}

ck_ticket raw_submit_gemm(raw *self, uint64_t from_row, uint64_t to_row)
{
    ck_tensor tensors[] = {sample_rows(RAW_DATA, from_row, 1), sample_rows(RAW_DATA, to_row, 1)};
    return raw_submit(self, RAW_PROGRAMS + SAMPLE_GEMM, tensors, 2);
}

void raw_wake(raw *self)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_exchange(&self->ring->daemon_asleep, 0))
        raw_send(self, WIRE__REQUEST__KIND_WAKE, &(Wire__Empty)WIRE__EMPTY__INIT, -1);
}

ck_status raw_wait(raw *self, ck_ticket ticket)
{
    raw_wake(self);
    for (ck_status stream = CK_OK;; stream = read_frame(self)) {
        self->ring->client_asleep = 1;
        const uint64_t word = self->ring->completions[ticket % RING_DEPTH];
        if (ring_completion_ticket(word) == ticket)
            return ck_fail(&self->err, ring_completion_status(word), "%s",
                           self->ring->messages[ticket % RING_DEPTH]);
        CK_TRY(stream);
    }
}

void raw_expect(const raw *self, const char *name, ck_status got, ck_status want, const char *says)
{
    if (got != want || !strstr(self->err.message, says))
        fail_msg("%s: got %s: %s", name, ck_status_name(got), self->err.message);
}

void raw_expect_service(raw *self)
{
    self->failure_seen = self->submitted;
    self->rows[0][3] = (float)self->submitted + 1;
    raw_expect(self, "a good run", raw_wait(self, raw_submit_gemm(self, 0, 1)), CK_OK, "");
    assert_true(self->rows[1][3] == 2 * self->rows[0][3]);
}

void raw_expect_newcomer_served(const char *socket_path)
{
    raw newcomer;
    raw_open(&newcomer, socket_path);
    raw_expect_service(&newcomer);
    raw_close(&newcomer);
}
