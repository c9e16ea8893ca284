/* Which GPUs the daemon opens, and which kernels it gives them. */
#include "tests/simt/cases/rig.h"

#include <stdio.h>

static void the_right_gpus_are_opened(void **state)
{
    static const struct {
        const char *devices;
        const char *args[5];
        const char *opened; /* their ordinals */
    } cases[] = {
        {"CKD_SIMT_DEVICES=dd", {NULL}, "01"},
        {"CKD_SIMT_DEVICES=idi", {NULL}, "1"},
        {"CKD_SIMT_DEVICES=i", {NULL}, "0"},
        {"CKD_SIMT_DEVICES=di", {"--device", "1"}, "1"},
        {"CKD_SIMT_DEVICES=ddd", {"--device", "0", "--device", "2"}, "02"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        ck_client *first = rig_start(*state, cases[i].args, RIG_LIST(cases[i].devices));
        assert_int_equal(rig_info(first)->device_count, strlen(cases[i].opened));
        for (int index = 0; cases[i].opened[index]; index++) {
            ck_client *client = rig_connect(*state, index);
            rig_gemm(client, 33, 17, 9);
            const ck_device_info *device = rig_info(client)->devices[index];
            char name[32];
            snprintf(name, sizeof name, "Emulated GPU %c", cases[i].opened[index]);
            assert_string_equal(device->name, name);
            assert_string_equal(device->backend, "hip");
            assert_int_equal(device->runs, 1);
            ck_disconnect(client);
        }
        rig_stop(*state, first);
    }
}

static void clients_spread_over_the_gpus(void **state)
{
    ck_client *first = rig_start(*state, NULL, RIG_LIST("CKD_SIMT_DEVICES=dd"));
    ck_client *second = rig_connect(*state, CK_ANY_DEVICE);
    assert_int_equal(rig_info(second)->device, 1);
    ck_disconnect(second);
    rig_stop(*state, first);
}

static void only_a_machine_without_a_gpu_gets_the_cpu(void **state)
{
    ck_client *client = rig_start(*state, NULL, RIG_LIST("CKD_SIMT_DEVICES="));
    assert_string_equal(rig_info(client)->devices[0]->backend, "cpu");
    rig_stop(*state, client);
}

static void a_gpu_that_cannot_serve_stops_the_start(void **state)
{
    static const struct {
        const char *env[2], *args[3], *says;
    } cases[] = {
        {{"CKD_SIMT_FAIL_OPEN=1"}, {NULL}, "injected failure to open the runtime"},
        {{"CKD_SIMT_FAIL_COMPILE="}, {NULL}, "injected compile failure"},
        {{"CKD_SIMT_DEVICES="}, {"--backend", "hip"}, "no GPU"},
        {{"CKD_SIMT_DEVICES=dd"}, {"--device", "2"}, "device 2"},
    };
    test_daemon *daemon = *state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        assert_false(rig_launch(daemon, cases[i].args, cases[i].env));
        assert_int_equal(daemon->exit_status, 1);
        rig_expect_text(test_daemon_log(daemon), cases[i].says);
    }
}

/* Requires right results, without the matrix instruction, and a warning that is also logged. */
static void expect_portable_path(test_daemon *daemon, const char *const *env, const char *says)
{
    ck_client *client = rig_start(daemon, NULL, env);
    for (int round = 0; round < 2; round++) {
        rig_gemm(client, 256, 256, 256);
        rig_expect_text(rig_info(client)->last_kernel, "fma");
        rig_await_compiler(client);
    }
    const char *warning = rig_info(client)->devices[0]->warning;
    rig_expect_text(warning, says);
    rig_expect_text(test_daemon_log(daemon), warning);
    rig_stop(daemon, client);
}

static void an_unknown_target_takes_the_portable_path(void **state)
{
    expect_portable_path(*state, RIG_LIST("CKD_SIMT_TARGET=gfx906"),
                         "no kernels of its own for gfx906");
    expect_portable_path(*state, RIG_LIST("CKD_SIMT_TARGET=gfx1201"),
                         "no kernels of its own for gfx1201");
}

static void a_wrong_matrix_instruction_is_not_used(void **state)
{
    static const char *const targets[] = {"CKD_SIMT_TARGET=sm_90a", "CKD_SIMT_TARGET=gfx942",
                                          "CKD_SIMT_TARGET=gfx1030"};
    for (size_t i = 0; i < CK_COUNTOF(targets); i++)
        expect_portable_path(*state, RIG_LIST(targets[i], "CKD_SIMT_WRONG_MATRIX=1"),
                             "does not match the cpu's");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_right_gpus_are_opened),
        RIG_TEST(clients_spread_over_the_gpus),
        RIG_TEST(only_a_machine_without_a_gpu_gets_the_cpu),
        RIG_TEST(a_gpu_that_cannot_serve_stops_the_start),
        RIG_TEST(an_unknown_target_takes_the_portable_path),
        RIG_TEST(a_wrong_matrix_instruction_is_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
