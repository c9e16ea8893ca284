/* A client that speaks the protocol itself, so that it can say what libckclient never would. */
#pragma once

#include "proto/error.h"
#include "proto/frame.h"
#include "proto/ring.h"
#include "tests/support/daemon.h"
#include "tests/support/samples.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* The handles that raw_open() makes; the weight doubles. Sample s is program RAW_PROGRAMS + s. */
enum { RAW_DATA = 1, RAW_WEIGHT, RAW_PROGRAMS, RAW_FREE_HANDLE = 100 };

enum {
    RAW_SHARED = WIRE__CREATE_BUFFER__KIND__SHARED,
    RAW_DEVICE = WIRE__CREATE_BUFFER__KIND__DEVICE,
    RAW_CONSTANT = WIRE__CREATE_BUFFER__KIND__CONSTANT
};

#define RAW_SEALED (F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW)
#define MIB (UINT64_C(1) << 20)

typedef struct raw {
    int socket;
    frame_reader reader;
    const Wire__Reply *reply; /* the latest */
    ck_error err;             /* of the latest request or run */
    ring *ring;
    float (*rows)[SAMPLE_WIDTH]; /* RAW_DATA */
    uint64_t data_bytes;
    ck_ticket submitted, failure_seen;
} raw;

extern const char *const raw_cpu_args[];

/* cmocka fixtures for a test_daemon on the cpu backend, which must exit cleanly in the end. */
int raw_set_up(void **state);
int raw_tear_down(void **state);
#define RAW_TEST(name) cmocka_unit_test_setup_teardown(name, raw_set_up, raw_tear_down)

/* Starts the fixture's daemon again, with more options. */
void raw_restart(test_daemon *daemon, const char *const *options);
#define RAW_OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Users that need not exist. */
enum { RAW_ALICE = 61001, RAW_BOB };

/* Connects as a user, and says nothing. Unless the test runs as root, it is skipped. */
void raw_connect_as(raw *self, const test_daemon *daemon, uid_t user);
void raw_open_as(raw *self, const test_daemon *daemon, uid_t user);

/* Runs `work` in a process with a client of its own, which ends with the test. */
pid_t raw_spawn(const test_daemon *daemon, void (*work)(raw *client));
void raw_await_stop(pid_t child);
int raw_await_exit(pid_t child);

/* Connects and says nothing; then greets; or does both, and makes the weight and the programs. */
void raw_connect(raw *self, const char *socket_path);
ck_status raw_try_greet(raw *self);
void raw_greet(raw *self);
void raw_open(raw *self, const char *socket_path);
void raw_close(raw *self);

/* `body` is the member of the request's union that `kind` names. `fd` may be -1. */
void raw_send(raw *self, Wire__Request__KindCase kind, void *body, int fd);

/* The next reply's status, or CK_ERR_DISCONNECTED at the end of the stream. */
ck_status raw_receive(raw *self);

/* These close `fd` and free `message`. */
ck_status raw_create_buffer(raw *self, uint64_t handle, int kind, uint64_t bytes, int fd);
/* The same, leaving the reply unread. */
void raw_ask_for_buffer(raw *self, uint64_t handle, int kind, uint64_t bytes, int fd);
ck_status raw_create_program(raw *self, Wire__CreateProgram *message);

void raw_release(raw *self, uint64_t handle);

/* Valid until the next reply. */
const Wire__DeviceInfo *raw_device_info(raw *self);

/* Puts a run in the ring, which the daemon may not see before raw_wake() or raw_wait(). */
ck_ticket raw_submit(raw *self, uint64_t program, ck_tensor *tensors, uint32_t count);
ck_ticket raw_submit_gemm(raw *self, uint64_t from_row, uint64_t to_row);
void raw_wake(raw *self);
ck_status raw_wait(raw *self, ck_ticket ticket);

/* Fails the test unless the status is `want` and the latest message contains `says`. */
void raw_expect(const raw *self, const char *name, ck_status got, ck_status want, const char *says);

/* Fails the test unless this client, or a new one, gets a right result. */
void raw_expect_service(raw *self);
void raw_expect_newcomer_served(const char *socket_path);
