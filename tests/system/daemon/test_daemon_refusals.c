/* Bad input gets an error that names its cause, and the daemon serves on. */
#include "tests/system/daemon/raw.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROWS(first, count) sample_rows(RAW_DATA, first, count)

static void expect_dropped(raw *client, const char *name, ck_status got, ck_status want,
                           const char *says)
{
    raw_expect(client, name, got, want, says);
    raw_expect(client, name, raw_receive(client), CK_ERR_DISCONNECTED, "");
    raw_close(client);
}

static void garbage_drops_its_sender(void **state)
{
#define BYTES(text) text, sizeof(text) - 1
    static const struct {
        const char *name;
        bool greeted;
        const char *bytes;
        size_t length;
        const char *says;
    } cases[] = {
        {"another protocol", false, BYTES("GET / HTTP/1.1\r\n\r\n"), "past the limit"},
        {"one byte too long", true, BYTES("\x01\x00\x40\x00"), "4194305 bytes"},
        {"not a message", true, BYTES("\x03\0\0\0\xff\xff\xff"), "malformed"},
        {"empty", true, BYTES("\0\0\0\0"), "empty"},
        {"an unknown kind", true, BYTES("\x03\0\0\0\xfa\x7f\0"), "unknown kind"},
        {"Wake before Hello", false, BYTES("\x02\0\0\0\x32\0"), "Hello must be the first"},
        {"a second Hello", true, BYTES("\x04\0\0\0\x0a\x02\x08\x01"), "only once"},
        {"another version", false, BYTES("\x04\0\0\0\x0a\x02\x08\x63"), "version 99"},
    };
    test_daemon *daemon = *state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        raw client;
        raw_connect(&client, daemon->socket);
        if (cases[i].greeted)
            raw_greet(&client);
        assert_int_equal(write(client.socket, cases[i].bytes, cases[i].length), cases[i].length);
        expect_dropped(&client, cases[i].name, raw_receive(&client), CK_ERR_PROTOCOL,
                       cases[i].says);
        assert_non_null(strstr(test_daemon_log(daemon), cases[i].says));
        raw_expect_newcomer_served(daemon->socket);
    }
}

static void an_unknown_device_or_a_wrong_descriptor_count_drops_the_client(void **state)
{
    const test_daemon *daemon = *state;
    raw client;
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.version = WIRE_VERSION;
    hello.device = 1;
    raw_connect(&client, daemon->socket);
    raw_send(&client, WIRE__REQUEST__KIND_HELLO, &hello, -1);
    expect_dropped(&client, "device", raw_receive(&client), CK_ERR_INVALID, "no device 1");

    raw_open(&client, daemon->socket);
    expect_dropped(&client, "too few",
                   raw_create_buffer(&client, RAW_FREE_HANDLE, RAW_SHARED, 8, -1), CK_ERR_PROTOCOL,
                   "carries 0 descriptors");
    raw_open(&client, daemon->socket);
    expect_dropped(&client, "too many",
                   raw_create_buffer(&client, RAW_FREE_HANDLE, RAW_DEVICE, 8, sample_memfd(8, 0)),
                   CK_ERR_PROTOCOL, "carries 1 descriptors");
}

static void bad_buffers_are_refused(void **state)
{
    const uint64_t fresh = RAW_FREE_HANDLE, huge = UINT64_C(1) << 50;
    const test_daemon *daemon = *state;
    raw client;
    raw_open(&client, daemon->socket);
    int pipe_ends[2];
    assert_int_equal(pipe(pipe_ends), 0);
    const struct {
        const char *name;
        uint64_t handle;
        int kind;
        uint64_t bytes;
        int fd;
        ck_status want;
        const char *says;
    } cases[] = {
        {"handle 0", 0, RAW_DEVICE, 8, -1, CK_ERR_HANDLE, "0 cannot be a handle"},
        {"a program's handle", RAW_PROGRAMS, RAW_DEVICE, 8, -1, CK_ERR_HANDLE, "already in use"},
        {"no kind", fresh, 0, 8, -1, CK_ERR_INVALID, "kind 0"},
        {"a bad kind", fresh, 9, 8, -1, CK_ERR_INVALID, "kind 9"},
        {"the largest size", fresh, RAW_DEVICE, UINT64_MAX, -1, CK_ERR_NO_MEMORY, "pool cap"},
        {"a pipe", fresh, RAW_SHARED, 8, pipe_ends[0], CK_ERR_INVALID, "not a memfd"},
        {"a constant pipe", fresh, RAW_CONSTANT, 8, pipe_ends[1], CK_ERR_INVALID, "not a memfd"},
        {"can shrink", fresh, RAW_SHARED, 8, sample_memfd(8, F_SEAL_GROW), CK_ERR_INVALID,
         "F_SEAL_SHRINK"},
        {"short", fresh, RAW_SHARED, 9, sample_memfd(8, F_SEAL_SHRINK), CK_ERR_RANGE,
         "8 bytes, not 9"},
        {"empty", fresh, RAW_SHARED, 0, sample_memfd(8, F_SEAL_SHRINK), CK_ERR_INVALID, "0 bytes"},
        {"read-only", fresh, RAW_SHARED, 8, sample_memfd(8, RAW_SEALED), CK_ERR_SYSTEM,
         "for writing"},
        {"sparse", fresh, RAW_SHARED, huge, sample_memfd(huge, F_SEAL_SHRINK), CK_ERR_LIMIT,
         "the limit"},
        {"writable", fresh, RAW_CONSTANT, 8, sample_memfd(8, RAW_SEALED & ~F_SEAL_WRITE),
         CK_ERR_INVALID, "F_SEAL_WRITE"},
        {"a short constant", fresh, RAW_CONSTANT, 9, sample_memfd(8, RAW_SEALED), CK_ERR_RANGE,
         "not 9"},
        {"a sparse constant", fresh, RAW_CONSTANT, huge, sample_memfd(huge, RAW_SEALED),
         CK_ERR_NO_MEMORY, "pool cap"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        raw_expect(
            &client, cases[i].name,
            raw_create_buffer(&client, cases[i].handle, cases[i].kind, cases[i].bytes, cases[i].fd),
            cases[i].want, cases[i].says);
    assert_int_equal(raw_device_info(&client)->shared_bytes, client.data_bytes);
    raw_expect_service(&client);
    raw_close(&client);
}

static void bad_programs_are_refused(void **state)
{
    static const struct {
        const char *name;
        ck_buffer weight;
        uint64_t offset;
        uint32_t input_type, op_kind;
        int64_t activation;
        ck_status want;
        const char *says;
    } cases[] = {
        {"a null handle", 0, 0, CK_F32, IR_GEMM, 0, CK_ERR_HANDLE, "unknown buffer handle 0"},
        {"an unknown handle", 77, 0, CK_F32, IR_GEMM, 0, CK_ERR_HANDLE, "unknown buffer handle 77"},
        {"a shared weight", RAW_DATA, 0, CK_F32, IR_GEMM, 0, CK_ERR_INVALID, "not a constant"},
        {"past the end", RAW_WEIGHT, 4, CK_F32, IR_GEMM, 0, CK_ERR_RANGE, "constant 0"},
        {"a bad type", RAW_WEIGHT, 0, 99, IR_GEMM, 0, CK_ERR_INVALID, "type 99"},
        {"a bad op", RAW_WEIGHT, 0, CK_F32, 99, 0, CK_ERR_INVALID, "kind 99"},
        {"a bad activation", RAW_WEIGHT, 0, CK_F32, IR_GEMM, 99, CK_ERR_INVALID, "activation"},
    };
    raw client;
    raw_open(&client, ((test_daemon *)*state)->socket);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        Wire__CreateProgram *message =
            sample_program(SAMPLE_GEMM, RAW_FREE_HANDLE, cases[i].weight);
        message->constants[0]->offset = cases[i].offset;
        message->inputs[0]->type = cases[i].input_type;
        message->ops[0]->kind = cases[i].op_kind;
        message->ops[0]->integers[0] = cases[i].activation;
        raw_expect(&client, cases[i].name, raw_create_program(&client, message), cases[i].want,
                   cases[i].says);
    }
    raw_expect_service(&client);
    raw_close(&client);
}

static void bad_runs_are_refused(void **state)
{
    enum { GEMM = RAW_PROGRAMS + SAMPLE_GEMM };
    const ck_tensor a = ROWS(0, 2), d = ROWS(2, 2);
    struct {
        const char *name;
        uint64_t program;
        uint32_t count;
        ck_tensor tensors[3];
        ck_status want;
        const char *says;
    } cases[] = {
        {"a null program", 0, 2, {a, d}, CK_ERR_HANDLE, "unknown program handle 0"},
        {"a buffer as the program", RAW_DATA, 2, {a, d}, CK_ERR_HANDLE, "unknown program"},
        {"a null handle",
         GEMM,
         2,
         {sample_rows(0, 0, 2), d},
         CK_ERR_HANDLE,
         "a: unknown buffer handle 0"},
        {"an unknown handle",
         GEMM,
         2,
         {a, sample_rows(77, 0, 2)},
         CK_ERR_HANDLE,
         "d: unknown buffer handle 77"},
        {"a program as a buffer",
         GEMM,
         2,
         {sample_rows(GEMM, 0, 2), d},
         CK_ERR_HANDLE,
         "unknown buffer"},
        {"a bad type",
         GEMM,
         2,
         {{RAW_DATA, 0, 99, 2, {2, 16}, {16, 1}}, d},
         CK_ERR_INVALID,
         "type 99"},
        {"no tensors", GEMM, 0, {a}, CK_ERR_INVALID, "tensors"},
        {"one too many", GEMM, 3, {a, d, d}, CK_ERR_INVALID, "tensors"},
        {"a wrong shape", GEMM, 2, {a, ROWS(2, 3)}, CK_ERR_INVALID, "[3, 16]"},
        {"past the end", GEMM, 2, {a, ROWS(16383, 2)}, CK_ERR_RANGE, "1048576"},
        {"a negative stride",
         GEMM,
         2,
         {{RAW_DATA, 64, CK_F32, 2, {2, 16}, {-16, 1}}, d},
         CK_ERR_INVALID,
         "-16"},
        {"a broadcast output",
         GEMM,
         2,
         {a, {RAW_DATA, 512, CK_F32, 2, {2, 16}, {0, 1}}},
         CK_ERR_INVALID,
         "d"},
        {"a constant output",
         GEMM,
         2,
         {a, sample_rows(RAW_WEIGHT, 0, 2)},
         CK_ERR_INVALID,
         "constant"},
    };
    raw client;
    raw_open(&client, ((test_daemon *)*state)->socket);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const ck_ticket ticket =
            raw_submit(&client, cases[i].program, cases[i].tensors, cases[i].count);
        raw_expect(&client, cases[i].name, raw_wait(&client, ticket), cases[i].want, cases[i].says);
        raw_expect_service(&client);
    }
    raw_close(&client);
}

static void a_tiny_buffer_cannot_ask_for_endless_work(void **state)
{
    const int64_t depth = INT64_C(1) << 40; /* its multiply-adds alone would pass */
    raw client;
    raw_open(&client, ((test_daemon *)*state)->socket);
    Wire__CreateProgram *message = sample_program(SAMPLE_GEMM, RAW_FREE_HANDLE, RAW_WEIGHT);
    message->inputs[0]->shape = (int64_t[]){-1, depth};
    message->constants[0]->shape = (int64_t[]){depth, SAMPLE_WIDTH};
    message->constants[0]->strides = (int64_t[]){0, 1};
    raw_expect(&client, "program", raw_create_program(&client, message), CK_OK, "");
    ck_tensor tensors[] = {{RAW_DATA, 0, CK_F32, 2, {1, depth}, {0, 0}}, ROWS(1, 1)};
    raw_expect(&client, "run", raw_wait(&client, raw_submit(&client, RAW_FREE_HANDLE, tensors, 2)),
               CK_ERR_LIMIT, "limit cpu-run-cost of 2199023255552");
    raw_close(&client);
}

static void a_corrupt_ring_drops_only_its_client(void **state)
{
    static const struct {
        const char *name;
        uint64_t count, tail;
        const char *says;
    } cases[] = {{"a wild tail", 0, UINT64_MAX, "tail"},
                 {"too many tensors", RING_MAX_TENSORS + 1, 3, "129 tensors"},
                 {"half an entry", 2, 4, "past the tail"}};
    const test_daemon *daemon = *state;
    raw bystander, client;
    raw_open(&bystander, daemon->socket);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        raw_open(&client, daemon->socket);
        client.ring->words[0] = cases[i].count;
        client.ring->tail = cases[i].tail;
        raw_wake(&client);
        expect_dropped(&client, cases[i].name, raw_receive(&client), CK_ERR_PROTOCOL,
                       cases[i].says);
        raw_expect_service(&bystander);
    }
    raw_close(&bystander);
}

static void a_client_that_stops_reading_harms_only_itself(void **state)
{
    const test_daemon *daemon = *state;
    raw deaf, silent;
    raw_open(&deaf, daemon->socket);
    raw_connect(&silent, daemon->socket);
    assert_int_equal(write(silent.socket, "\x40\0", 2), 2);

    /* One write holds more requests than a socket has room for replies. */
    enum { REQUESTS = 2000 };
    static char frames[REQUESTS][6];
    for (size_t i = 0; i < REQUESTS; i++)
        memcpy(frames[i], "\x02\0\0\0\x2a", sizeof frames[i]);
    assert_int_equal(write(deaf.socket, frames, sizeof frames), sizeof frames);
    for (int round = 0; round < 20; round++)
        raw_expect_newcomer_served(daemon->socket);
    for (size_t i = 0; i < REQUESTS; i++)
        assert_int_equal(raw_receive(&deaf), CK_OK);
    raw_close(&deaf);
    raw_close(&silent);
}

static void a_client_without_permission_does_not_hinder_the_next(void **state)
{
    enum { NOBODY = 65534 };
    const test_daemon *daemon = *state;
    assert_int_equal(chmod(daemon->folder, 0755) | chmod(daemon->socket, 0), 0);
    const pid_t child = fork();
    if (child == 0) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        snprintf(address.sun_path, sizeof address.sun_path, "%s", daemon->socket);
        if (geteuid() == 0 && setuid(NOBODY) != 0) /* no mode stops root */
            _exit(errno);
        const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
        _exit(connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : errno);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), EACCES);
    assert_int_equal(chmod(daemon->socket, 0660), 0);
    raw_expect_newcomer_served(daemon->socket);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RAW_TEST(garbage_drops_its_sender),
        RAW_TEST(an_unknown_device_or_a_wrong_descriptor_count_drops_the_client),
        RAW_TEST(bad_buffers_are_refused),
        RAW_TEST(bad_programs_are_refused),
        RAW_TEST(bad_runs_are_refused),
        RAW_TEST(a_tiny_buffer_cannot_ask_for_endless_work),
        RAW_TEST(a_corrupt_ring_drops_only_its_client),
        RAW_TEST(a_client_that_stops_reading_harms_only_itself),
        RAW_TEST(a_client_without_permission_does_not_hinder_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
