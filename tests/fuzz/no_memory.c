/* Allocation number N fails, for rising N, once or from then on, in the library or in the daemon.
 * Each errand must then give the right result or say that memory ran out, and succeed when it is
 * tried again. The sanitizer's build also finds what leaks. */
#include "proto/error.h"
#include "tests/fuzz/errands.h"
#include "tests/fuzz/famine.h"
#include "tests/fuzz/inner_daemon.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static ck_status connect_to_daemon(ck_client **out, ck_error *err)
{
    ck_connect_options where = ck_connect_defaults();
    where.socket = inner_daemon_socket();
    where.reconnect_ms = 1; /* or it would sit out a famine that lasts */
    return ck_connect(&where, out, err);
}

/* Without memory for a frame, a connection ends, and the client's device buffers go with it. */
static bool is_explained(const ck_error *err)
{
    return strstr(err->message, "memory") || err->status == CK_ERR_DISCONNECTED ||
           err->status == CK_ERR_LOST || err->status == CK_ERR_RESTARTED;
}

/* What a client held goes some time after it has. */
static void await_empty_daemon(ck_client *observer)
{
    for (bool is_empty = false; !is_empty;) {
        ck_info *info;
        assert_int_equal(ck_info_get(observer, &info, NULL), CK_OK);
        const ck_device_info *held = info->devices[0];
        is_empty =
            held->clients == 1 && held->programs + held->pool_used + held->constant_bytes == 0;
        ck_info_free(info);
    }
}

/* False once there are no more allocations to fail. */
static bool survives(errand *task, famine kind)
{
    char name[64];
    snprintf(name, sizeof name, "allocation %u of the %s, %s", kind.first,
             kind.strikes_others ? "daemon" : "library", kind.lasts ? "for good" : "once");
    fprintf(stderr, "%s\r", name); /* in case it crashes */

    ck_client *client = NULL;
    ck_error err = {0};
    famine_start(kind);
    ck_status status = connect_to_daemon(&client, &err);
    if (status == CK_OK)
        status = task(client, &err);
    const bool has_struck = famine_end();
    if (status != CK_OK && !(has_struck && err.status == status && is_explained(&err)))
        fail_msg("%s: %s: %s", name, ck_status_name(status), err.message);

    /* A client hears late that it was dropped, if that was over a request without a reply. */
    status = client ? task(client, &err) : CK_ERR_DISCONNECTED;
    if (has_struck && (status == CK_ERR_DISCONNECTED ||
                       (status != CK_OK && kind.strikes_others && is_explained(&err)))) {
        ck_disconnect(client);
        assert_int_equal(connect_to_daemon(&client, NULL), CK_OK);
        status = task(client, &err);
    }
    if (status != CK_OK)
        fail_msg("after %s: %s", name, err.message);
    ck_disconnect(client);
    return has_struck;
}

/* Explaining makes thousands, as it repeats each step to time it, so they are sampled. */
static unsigned next_number(errand *task, unsigned number)
{
    return number + 1 + (task == errand_explaining ? number / 12 : 0);
}

static void every_allocation_may_fail(void **state)
{
    errand *task = *(errand **)*state;
    ck_client *observer;
    assert_int_equal(connect_to_daemon(&observer, NULL), CK_OK);
    for (unsigned form = 0; form < 4; form++) {
        famine kind = {1, .lasts = form % 2, .strikes_others = form / 2};
        for (; survives(task, kind); kind.first = next_number(task, kind.first))
            await_empty_daemon(observer);
        await_empty_daemon(observer);
        assert_true(kind.first > 1);
    }
    ck_disconnect(observer);
}

#define ERRAND(name)                                                                               \
    {                                                                                              \
#name, every_allocation_may_fail, .initial_state = &(errand *)                             \
        {                                                                                          \
            errand_##name                                                                          \
        }                                                                                          \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {ERRAND(single_ops), ERRAND(network),   ERRAND(publishing),
                                       ERRAND(onnx),       ERRAND(questions), ERRAND(explaining)};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    setenv("CMOCKA_TEST_ABORT", "1", true); /* a client that is left would hold up the next test */
    inner_daemon_socket();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
