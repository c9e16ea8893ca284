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
} suite;

/* Names the case that messages refer to from now on. */
void suite_begin(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports a wrong result. The test goes on to its other cases, and fails at its end. */
void suite_wrong(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the test unless the call, which was given &suite.err, succeeded. */
void suite_must(ck_status status);

/* Also notes the run's kernel, which reading the result back would hide. */
void suite_wait(ck_client *client, ck_ticket ticket);

/* The caller frees it. */
ck_info *suite_info(ck_client *client);

/* Repeats `attempt`, which runs and checks a case, until no faster kernel has arrived since the
 * last time. So the general kernel and each specialised one get checked. */
void suite_on_each_kernel(void (*attempt)(void *context), void *context);

/* Of the kernels that have run. */
bool suite_saw_kernel(const char *substring);
void suite_print_kernels(void);
void suite_forget_kernels(void);

void test_types(void);
void test_layouts(void);
void test_strides(void);
void test_sizes(void);
void test_few_rows(void);
void test_long_k(void);
void test_epilogues(void);
void test_aliasing(void);
void test_memories(void);
void test_known_answers(void);
void test_copies(void);
void test_fresh_memory(void);
void test_programs(void);
void test_ragged_batches(void);
