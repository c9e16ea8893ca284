/* What the daemon does when its GPU fails it. */
#include "tests/simt/cases/rig.h"

#include <stdio.h>

enum { REQUESTS = 3, BUFFER_BYTES = 65 << 20 /* too large for the pool to have room */ };

/* Returns how many requests failed. */
static unsigned allocate_and_compute(ck_client *client)
{
    unsigned failed = 0;
    for (int i = 0; i < REQUESTS; i++) {
        ck_buffer buffer = 0;
        ck_error err;
        const ck_status status = ck_buffer_create(client, CK_DEVICE, BUFFER_BYTES, &buffer, &err);
        if (status == CK_OK)
            continue;
        assert_int_equal(status, CK_ERR_NO_MEMORY);
        rig_expect_text(err.message, "injected allocation failure");
        failed++;
    }
    rig_gemm(client, 130, 40, 24); /* it would like scratch memory, but can do without */
    return failed;
}

/* An allocation is tried four times, so four failures in a row reach the client. */
static void a_failed_allocation_fails_one_request(void **state)
{
    test_daemon *daemon = *state;
    unsigned failed_requests = 0;
    for (unsigned nth = 1;; nth++) {
        char setting[64];
        snprintf(setting, sizeof setting, "CKD_SIMT_FAIL_ALLOCATION=%u", nth);
        if (!rig_launch(daemon, NULL, RIG_LIST(setting, "CKD_SIMT_ALLOCATION_FAILURES=4"))) {
            assert_int_equal(daemon->exit_status, 1);
            rig_expect_text(test_daemon_log(daemon), "device memory: injected allocation failure");
            continue;
        }
        ck_client *client = rig_connect(daemon, 0);
        const unsigned failed = allocate_and_compute(client);
        assert_in_range(failed, 0, 1);
        failed_requests += failed;
        rig_stop(daemon, client);
        if (!strstr(test_daemon_log(daemon), "injected allocation failure"))
            break;
    }
    assert_int_equal(failed_requests, REQUESTS);
}

static void the_general_kernel_outlives_a_failed_compile(void **state)
{
    ck_client *client = rig_start(*state, NULL, RIG_LIST("CKD_SIMT_FAIL_COMPILE=gemm_hopper_"));
    const unsigned at_start = rig_compiles(*state);
    for (int round = 0; round < 3; round++) {
        rig_gemm(client, 256, 256, 256);
        rig_expect_text(rig_info(client)->last_kernel, "general");
        rig_await_compiler(client);
    }
    assert_int_equal(rig_compiles(*state), at_start + 1);
    rig_expect_text(test_daemon_log(*state), "kernel gemm_hopper_");
    rig_expect_text(test_daemon_log(*state), "injected compile failure");
    rig_stop(*state, client);
}

static void fault_at_launch(test_daemon *daemon, int nth)
{
    char setting[64];
    snprintf(setting, sizeof setting, "CKD_SIMT_FAIL_LAUNCH=%d", nth);
    char record[sizeof daemon->folder + 16];
    snprintf(record, sizeof record, "%s/state/faults", daemon->folder);
    assert_int_equal(remove(record), 0); /* or the product would soon be quarantined */
    ck_client *client = rig_start(daemon, NULL, RIG_LIST(setting));
    ck_client *bystander = rig_connect(daemon, 0);
    ck_error err;
    ck_status status = CK_OK;
    for (int run = 0; run <= nth && status == CK_OK; run++) {
        status = rig_try_gemm(client, 192, 192, 192, &err);
        if (status == CK_OK)
            rig_await_compiler(client);
    }
    if (status != CK_ERR_DEVICE && status != CK_ERR_DISCONNECTED)
        fail_msg("with a fault at launch %d, the last run gave %s", nth, ck_status_name(status));

    assert_int_equal(test_daemon_wait(daemon), 3);
    rig_expect_text(test_daemon_log(daemon), "the device has faulted: injected device fault");
    assert_int_equal(rig_try_gemm(bystander, 9, 9, 9, &err), CK_ERR_DISCONNECTED);
    ck_disconnect(bystander);
    ck_disconnect(client);
}

/* With the general kernels cached, the launches are a run's two copies and its product, the check
 * of a specialised kernel in the background, and then the next run's. */
static void a_device_fault_ends_the_daemon(void **state)
{
    rig_stop(*state, rig_start(*state, NULL, NULL));
    for (int nth = 1; nth <= 5; nth++)
        fault_at_launch(*state, nth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_failed_allocation_fails_one_request),
        RIG_TEST(the_general_kernel_outlives_a_failed_compile),
        RIG_TEST(a_device_fault_ends_the_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
