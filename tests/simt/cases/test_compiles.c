/* The daemon compiles each kernel once, and no request waits for that. */
#include "tests/simt/cases/rig.h"

#include <stdio.h>

enum { CLIENTS = 32, SIDE = 192 };

/* Runs a daemon until it has used a specialised kernel. Returns how many kernels it compiled. */
static unsigned serve_once(test_daemon *daemon)
{
    const unsigned before = rig_compiles(daemon);
    ck_client *client = rig_start(daemon, NULL, NULL);
    rig_gemm(client, SIDE, SIDE, SIDE);
    rig_await_compiler(client);
    rig_gemm(client, SIDE, SIDE, SIDE);
    rig_expect_text(rig_info(client)->last_kernel, "hopper");
    rig_stop(daemon, client);
    return rig_compiles(daemon) - before;
}

static void a_second_start_compiles_nothing(void **state)
{
    assert_int_not_equal(serve_once(*state), 0);
    assert_int_equal(serve_once(*state), 0);
}

/* Overwrites `bytes` of the cache's file from `offset` on. */
static void damage_cache(const test_daemon *daemon, long offset, size_t bytes)
{
    char path[sizeof daemon->folder + 32];
    snprintf(path, sizeof path, "%s/cache/kernels.sqlite", daemon->folder);
    FILE *file = fopen(path, "r+be");
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    while (bytes--)
        fputc('?', file);
    assert_int_equal(fclose(file), 0);
}

static void a_corrupt_cache_is_replaced(void **state)
{
    static const struct {
        long offset;
        size_t bytes;
    } damages[] = {{0, 100}, /* its header */ {4096, 8192} /* the roots of its tables */};
    const unsigned all = serve_once(*state);
    for (size_t i = 0; i < CK_COUNTOF(damages); i++) {
        damage_cache(*state, damages[i].offset, damages[i].bytes);
        assert_int_equal(serve_once(*state), all);
        rig_expect_text(test_daemon_log(*state), "is corrupt; replacing it");
        assert_int_equal(serve_once(*state), 0);
    }
}

static void many_clients_share_one_compile(void **state)
{
    ck_client *observer = rig_start(*state, NULL, NULL), *clients[CLIENTS];
    const unsigned at_start = rig_compiles(*state);
    rig_product products[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++)
        clients[i] = rig_connect(*state, 0);
    for (size_t i = 0; i < CLIENTS; i++)
        assert_int_equal(rig_submit(clients[i], SIDE, SIDE, SIDE, &products[i], NULL), CK_OK);

    unsigned by_general_kernel = 0;
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_int_equal(rig_finish(&products[i], NULL), CK_OK);
        by_general_kernel += strstr(rig_info(clients[i])->last_kernel, "general") != NULL;
        ck_disconnect(clients[i]);
    }
    assert_int_not_equal(by_general_kernel, 0);
    rig_await_compiler(observer);
    assert_int_equal(rig_compiles(*state), at_start + 1);
    rig_stop(*state, observer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_second_start_compiles_nothing),
        RIG_TEST(a_corrupt_cache_is_replaced),
        RIG_TEST(many_clients_share_one_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
