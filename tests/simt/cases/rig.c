#include "tests/simt/cases/rig.h"

#include "client/check/check.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static ck_info *latest_info;

static const char *compile_log(const test_daemon *daemon)
{
    static char path[sizeof daemon->folder + 16];
    snprintf(path, sizeof path, "%s/compiles", daemon->folder);
    return path;
}

int rig_setup(void **state)
{
    static test_daemon daemon;
    test_daemon_init(&daemon);
    *state = &daemon;
    return setenv("CKD_PLATFORM", "simt", 1) ||
           setenv("CKD_SIMT_COMPILE_LOG", compile_log(&daemon), 1);
}

int rig_teardown(void **state)
{
    print_message("%s", test_daemon_log(*state)); /* with the seed */
    test_daemon_cleanup(*state);
    ck_info_free(latest_info);
    latest_info = NULL;
    return 0;
}

bool rig_launch(test_daemon *daemon, const char *const *args, const char *const *env)
{
    return test_daemon_launch(daemon, args, env, -1);
}

ck_client *rig_start(test_daemon *daemon, const char *const *args, const char *const *env)
{
    assert_true(rig_launch(daemon, args, env));
    return rig_connect(daemon, 0);
}

ck_client *rig_connect(test_daemon *daemon, int device)
{
    ck_connect_options options = ck_connect_defaults();
    options.socket = daemon->socket;
    options.device = device;
    options.reconnect_ms = 0;
    ck_client *client = NULL;
    ck_error err;
    if (ck_connect(&options, &client, &err) != CK_OK)
        fail_msg("%s", err.message);
    return client;
}

void rig_stop(test_daemon *daemon, ck_client *client)
{
    ck_disconnect(client);
    const int status = test_daemon_stop(daemon);
    if (status != 0)
        fail_msg("the daemon exited with %d: %s", status, test_daemon_log(daemon));
}

void rig_expect_text(const char *text, const char *wanted)
{
    if (!strstr(text, wanted))
        fail_msg("\"%s\" is not in \"%s\"", wanted, text);
}

unsigned rig_compiles(const test_daemon *daemon)
{
    struct stat log;
    return stat(compile_log(daemon), &log) == 0 ? (unsigned)(log.st_size / strlen("compile\n")) : 0;
}

const ck_info *rig_info(ck_client *client)
{
    ck_info_free(latest_info);
    latest_info = NULL;
    assert_int_equal(ck_info_get(client, &latest_info, NULL), CK_OK);
    return latest_info;
}

void rig_await_compiler(ck_client *client)
{
    for (ck_info *info = NULL; ck_info_get(client, &info, NULL) == CK_OK;) {
        const bool compiling = info->devices[info->device]->compiling > 0;
        ck_info_free(info);
        if (!compiling)
            return;
        poll(NULL, 0, 10); /* the daemon sends no event for this */
    }
}

static ck_status random_matrix(ck_client *client, int64_t rows, int64_t columns, ck_tensor *out,
                               ck_error *err)
{
    static uint64_t seed;
    const ck_status status =
        ck_tensor_create(client, CK_SHARED, CK_F16, 2, (int64_t[]){rows, columns}, out, err);
    if (status == CK_OK)
        check_fill(ck_tensor_data(client, out), CK_F16, (size_t)(rows * columns), ++seed);
    return status;
}

ck_status rig_submit(ck_client *client, int64_t m, int64_t n, int64_t k, rig_product *out,
                     ck_error *err)
{
    *out = (rig_product){.client = client};
    CK_TRY(random_matrix(client, m, k, &out->a, err));
    CK_TRY(random_matrix(client, k, n, &out->b, err));
    CK_TRY(random_matrix(client, m, n, &out->d, err));
    const ck_gemm_desc desc = ck_gemm_of(&out->a, &out->b, &out->d);
    return ck_gemm_submit(client, &desc, &out->ticket, err);
}

static void require_right(const rig_product *product)
{
    ck_client *client = product->client;
    const check_gemm result = {
        .m = product->d.shape[0],
        .n = product->d.shape[1],
        .k = product->a.shape[1],
        .a = check_matrix_of(&product->a, ck_tensor_data(client, &product->a)),
        .b = check_matrix_of(&product->b, ck_tensor_data(client, &product->b)),
        .d = check_matrix_of(&product->d, ck_tensor_data(client, &product->d)),
        .alpha = 1,
        .samples = 4096,
    };
    ck_error err;
    if (!check_gemm_result(&result, NULL, &err))
        fail_msg("%s: %s", rig_info(client)->last_kernel, err.message);
}

ck_status rig_finish(rig_product *product, ck_error *err)
{
    const ck_status status = ck_wait(product->client, product->ticket, CK_FOREVER, err);
    if (status == CK_OK)
        require_right(product);
    ck_buffer_free(product->client, product->a.buffer, NULL);
    ck_buffer_free(product->client, product->b.buffer, NULL);
    ck_buffer_free(product->client, product->d.buffer, NULL);
    return status;
}

ck_status rig_try_gemm(ck_client *client, int64_t m, int64_t n, int64_t k, ck_error *err)
{
    rig_product product;
    CK_TRY(rig_submit(client, m, n, k, &product, err));
    return rig_finish(&product, err);
}

void rig_gemm(ck_client *client, int64_t m, int64_t n, int64_t k)
{
    ck_error err;
    if (rig_try_gemm(client, m, n, k, &err) != CK_OK)
        fail_msg("%s", err.message);
}
