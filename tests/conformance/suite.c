#include "tests/conformance/suite.h"

#include "proto/clock.h"

#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>
#include <uthash.h>

enum { RUN_TIMEOUT_MS = 120000, COMPILE_TIMEOUT_S = 300, MAX_ATTEMPTS = 6 };
enum { MAX_OPEN_JOBS = 64, MAX_OPEN_BYTES = 768 << 20 };

typedef struct kernel {
    char *name;
    unsigned runs;
    UT_hash_handle hh;
} kernel;

typedef struct open_job {
    job work;
    char name[sizeof suite.case_name];
    kernel *latest;
} open_job;

struct suite suite;
static kernel *kernels, *latest;
static open_job open_jobs[MAX_OPEN_JOBS];
static size_t open_count, open_bytes;

void *suite_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        errx(1, "%s: no memory for %zu bytes", suite.case_name, bytes);
    return memory;
}

uint64_t suite_seed(void)
{
    static uint64_t seed;
    static bool is_set;
    if (!is_set) {
        const char *given = getenv("CKD_TEST_SEED");
        seed = given ? strtoull(given, NULL, 0) : 1;
        printf("CKD_TEST_SEED=%" PRIu64 "\n", seed);
        is_set = true;
    }
    return seed;
}

void suite_reset(void)
{
    suite.failures = 0;
    open_count = open_bytes = 0;
}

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
        const size_t bytes = strlen(info->last_kernel) + 1;
        known = suite_allocate(sizeof *known);
        known->name = memcpy(suite_allocate(bytes), info->last_kernel, bytes);
        HASH_ADD_STR(kernels, name, known);
    }
    known->runs++;
    latest = known;
    ck_info_free(info);
}

const char *suite_kernel(void)
{
    return latest ? latest->name : NULL;
}

bool suite_ran(ck_client *client, ck_status submitted, const ck_ticket *ticket)
{
    ck_status status = submitted;
    if (status == CK_OK && ticket)
        status = ck_wait(client, *ticket, RUN_TIMEOUT_MS, &suite.err);
    suite.stuck = status == CK_ERR_TIMEOUT;
    if (suite.stuck || status == CK_ERR_DISCONNECTED)
        suite_must(status);
    if (status == CK_OK)
        note_kernel(client);
    else
        suite_wrong("%s: %s", ck_status_name(status), suite.err.message);
    return status == CK_OK;
}

bool suite_wait(ck_client *client, ck_ticket ticket)
{
    return suite_ran(client, CK_OK, &ticket);
}

bool suite_faulted(ck_client *client, ck_ticket ticket, const char *says)
{
    const ck_status status = ck_wait(client, ticket, RUN_TIMEOUT_MS, &suite.err);
    if (status == CK_ERR_RANGE && strstr(suite.err.message, says))
        return suite_ran(client, CK_OK, NULL);
    if (suite_ran(client, status, NULL))
        suite_wrong("the run succeeded, but should have failed with \"%s\"", says);
    return false;
}

static void await_compiler(void)
{
    const uint64_t deadline = clock_ns() + COMPILE_TIMEOUT_S * UINT64_C(1000000000);
    for (;;) {
        ck_info *info = suite_info(suite.client);
        const bool compiling = info->devices[info->device]->compiling > 0;
        ck_info_free(info);
        if (!compiling)
            return;
        suite.stuck = clock_ns() > deadline;
        if (suite.stuck)
            fail_msg("%s: still compiling after %d s", suite.case_name, COMPILE_TIMEOUT_S);
        poll(NULL, 0, 10); /* the daemon sends no event for this */
    }
}

/* Returns whether it ran on another kernel than last time. */
static bool attempt_job(open_job *each)
{
    const kernel *previous = latest = each->latest;
    memcpy(suite.case_name, each->name, sizeof each->name);
    each->work.attempt(each->work.context);
    each->latest = latest;
    return latest != previous;
}

void suite_start(job work)
{
    open_job *added = &open_jobs[open_count++];
    *added = (open_job){work};
    memcpy(added->name, suite.case_name, sizeof added->name);
    attempt_job(added);
    open_bytes += work.bytes;
    if (open_count == MAX_OPEN_JOBS || open_bytes > MAX_OPEN_BYTES)
        suite_finish();
}

void suite_finish(void)
{
    for (int attempt = 2; open_count > 0; attempt++) {
        await_compiler();
        size_t kept = 0;
        for (open_job *each = open_jobs; each < open_jobs + open_count; each++) {
            if (each->latest && attempt_job(each) && attempt < MAX_ATTEMPTS)
                open_jobs[kept++] = *each;
            else if (each->work.close)
                each->work.close(each->work.context);
        }
        open_count = kept;
    }
    open_bytes = 0;
}

void suite_on_each_kernel(void (*attempt)(void *context), void *context)
{
    suite_start((job){attempt, .context = context});
    suite_finish();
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
