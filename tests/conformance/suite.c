#include "tests/conformance/suite.h"

#include "proto/clock.h"

#include <err.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>
#include <uthash.h>

enum { RUN_TIMEOUT_MS = 120000, COMPILE_TIMEOUT_S = 300, MAX_ATTEMPTS = 6 };

typedef struct kernel {
    char *name;
    unsigned runs;
    UT_hash_handle hh;
} kernel;

struct suite suite;
static kernel *kernels, *latest;

void suite_begin(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(suite.case_name, sizeof suite.case_name, format, args);
    va_end(args);
    suite.cases++;
    latest = NULL;
}

void suite_wrong(const char *format, ...)
{
    char what[2 * CK_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    print_error("WRONG %s [%s]: %s\n", suite.case_name, latest ? latest->name : "", what);
    suite.failures++;
}

void suite_must(ck_status status)
{
    if (status == CK_OK)
        return;
    fail_msg("%s: %s: %s", suite.case_name, ck_status_name(status), suite.err.message);
    abort(); /* not reached, which cmocka does not declare */
}

ck_info *suite_info(ck_client *client)
{
    ck_info *info = NULL;
    suite_must(ck_info_get(client, &info, &suite.err));
    return info;
}

static void note_kernel(ck_client *client)
{
    ck_info *info = suite_info(client);
    kernel *known = NULL;
    HASH_FIND_STR(kernels, info->last_kernel, known);
    if (!known) {
        known = calloc(1, sizeof *known);
        if (!known || !(known->name = strdup(info->last_kernel)))
            err(1, "no memory");
        HASH_ADD_STR(kernels, name, known);
    }
    known->runs++;
    latest = known;
    ck_info_free(info);
}

void suite_wait(ck_client *client, ck_ticket ticket)
{
    const ck_status status = ck_wait(client, ticket, RUN_TIMEOUT_MS, &suite.err);
    if (status == CK_ERR_TIMEOUT) /* every later case would wait behind it */
        errx(1, "%s: no result after %d ms", suite.case_name, RUN_TIMEOUT_MS);
    suite_must(status);
    note_kernel(client);
}

/* Returns whether there was anything to wait for. */
static bool await_compiler(ck_client *client)
{
    const uint64_t deadline = clock_ns() + COMPILE_TIMEOUT_S * UINT64_C(1000000000);
    for (bool waited = false;; waited = true) {
        ck_info *info = suite_info(client);
        const bool compiling = info->devices[info->device]->compiling > 0;
        ck_info_free(info);
        if (!compiling)
            return waited;
        if (clock_ns() > deadline)
            errx(1, "%s: still compiling after %d s", suite.case_name, COMPILE_TIMEOUT_S);
        poll(NULL, 0, 10); /* the daemon sends no event for this */
    }
}

void suite_on_each_kernel(void (*attempt)(void *context), void *context)
{
    const kernel *previous = NULL;
    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        attempt(context);
        if (!await_compiler(suite.client) && latest == previous)
            return;
        previous = latest;
    }
}

bool suite_saw_kernel(const char *substring)
{
    for (const kernel *each = kernels; each; each = each->hh.next)
        if (strstr(each->name, substring))
            return true;
    return false;
}

void suite_print_kernels(void)
{
    printf("%u cases; runs, and kernel:\n", suite.cases);
    for (const kernel *each = kernels; each; each = each->hh.next)
        printf("%7u  %s\n", each->runs, *each->name ? each->name : "(nothing to compute)");
}

void suite_forget_kernels(void)
{
    kernel *each = kernels;
    HASH_CLEAR(hh, kernels);
    while (each) {
        kernel *next = each->hh.next;
        free(each->name);
        free(each);
        each = next;
    }
}
