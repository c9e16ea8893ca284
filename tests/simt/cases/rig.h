/* A real daemon on the emulated GPU, and a client of it. Failures fail the cmocka test. */
#pragma once

#include "proto/error.h"
#include "tests/support/daemon.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A list that ends with NULL. */
#define RIG_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A test whose daemon, in *state, has its folder but has not started. */
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
int rig_setup(void **state);
int rig_teardown(void **state);

/* Starts or restarts the daemon, and returns whether it became ready. Either list may be NULL. */
bool rig_launch(test_daemon *daemon, const char *const *args, const char *const *env);
/* The same, but it must become ready. Returns a client of its first device. */
ck_client *rig_start(test_daemon *daemon, const char *const *args, const char *const *env);
ck_client *rig_connect(test_daemon *daemon, int device);
/* Disconnects, and requires that the daemon then stops cleanly. */
void rig_stop(test_daemon *daemon, ck_client *client);

void rig_expect_text(const char *text, const char *wanted);
/* How many compiles have begun in this folder, over all starts. */
unsigned rig_compiles(const test_daemon *daemon);

/* Valid until the next call. */
const ck_info *rig_info(ck_client *client);
/* Until no kernel is on its way, or the daemon has gone. */
void rig_await_compiler(ck_client *client);

/* A product of random f16 matrices in shared memory. */
typedef struct rig_product {
    ck_client *client;
    ck_tensor a, b, d;
    ck_ticket ticket;
} rig_product;

ck_status rig_submit(ck_client *client, int64_t m, int64_t n, int64_t k, rig_product *out,
                     ck_error *err);
/* Waits, and frees the matrices. A run that succeeds must be right. */
ck_status rig_finish(rig_product *product, ck_error *err);

/* Both steps. The second form also requires success. */
ck_status rig_try_gemm(ck_client *client, int64_t m, int64_t n, int64_t k, ck_error *err);
void rig_gemm(ck_client *client, int64_t m, int64_t n, int64_t k);
