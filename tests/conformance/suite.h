/* What the conformance tests share: one daemon, one client, and the way a case runs and fails. */
#pragma once

#include "proto/error.h"

typedef enum scale {
    SCALE_SMALL,  /* for emulation, where each kernel variant and each multiply-add costs */
    SCALE_NORMAL, /* adds every variant */
    SCALE_LARGE   /* adds sizes that fill a real GPU */
} scale;

extern struct suite {
    scale scale;
    ck_client *client;
    ck_connect_options connect; /* for more clients of the same device */
    ck_error err;
    char case_name[256];
    unsigned failures; /* in the current test */
    unsigned cases;
    bool stuck; /* the daemon has not answered in time, and must be replaced */
} suite;

/* Names the case that messages refer to from now on. */
void suite_begin(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports a wrong result. The test goes on to its other cases, and fails at its end. */
void suite_wrong(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the test unless the call, which was given &suite.err, succeeded. */
void suite_must(ck_status status);

/* Takes the status of a call that submitted a run, and waits for the run, if there is a ticket. A
 * failure of either is a wrong result, and gives false. Also notes the run's kernel, which reading
 * the result would hide. */
bool suite_ran(ck_client *client, ck_status submitted, const ck_ticket *ticket);

/* As suite_ran(), for a run that has been accepted. */
bool suite_wait(ck_client *client, ck_ticket ticket);

/* The same, for one that must fail with CK_ERR_RANGE and a message that contains `says`. */
bool suite_faulted(ck_client *client, ck_ticket ticket, const char *says);

/* The current case's latest. Equal names have equal addresses. NULL before its first run. */
const char *suite_kernel(void);

/* The caller frees it. */
ck_info *suite_info(ck_client *client);

typedef struct job {
    void (*attempt)(void *context); /* runs and checks the current case */
    void (*close)(void *context);   /* or NULL */
    void *context;
    size_t bytes; /* that it holds until then */
} job;

/* Attempts a job until no faster kernel has arrived since the last time, so that the general kernel
 * and each specialised one get checked. Jobs take turns, and their kernels compile side by side: a
 * job may stay open until suite_finish(), which follows each test. */
void suite_start(job work);
void suite_finish(void);

/* The same, for one job, and before it returns. */
void suite_on_each_kernel(void (*attempt)(void *context), void *context);

/* $CKD_TEST_SEED, or 1. The first call prints it. */
uint64_t suite_seed(void);

/* Forgets the failures and the open jobs of the previous test. */
void suite_reset(void);

/* Zeroed memory, or the end of the program. */
void *suite_allocate(size_t bytes);

/* Of the kernels that have run. */
bool suite_saw_kernel(const char *substring);
void suite_print_kernels(void);
void suite_forget_kernels(void);

#define CONFORMANCE_TEST(name) void test_##name(void);
#include "tests/conformance/list.h"
#undef CONFORMANCE_TEST
