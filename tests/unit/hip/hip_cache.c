/* The kernel cache keeps to its cap, and never hands out damaged code. */
#include "daemon/backend/hip/cache.h"
#include "daemon/limits.h"
#include "tests/support/daemon.h"
#include "tests/unit/proto/expect.h"

#include <sqlite3.h>
#include <stdio.h>

enum { CODE_BYTES = 1000, ROOM = 3 };

static test_daemon place; /* for its folder */
static cache *store;

static int open_store(void **state)
{
    (void)state;
    test_daemon_init(&place);
    limits_apply(&(limit_settings){.of[LIMIT_CACHE_SIZE] = (uint64_t)ROOM * CODE_BYTES});
    store = cache_open(place.folder);
    return store == NULL;
}

static int remove_store(void **state)
{
    (void)state;
    cache_close(store);
    test_daemon_cleanup(&place);
    return 0;
}

static void put(unsigned char number)
{
    unsigned char code[CODE_BYTES];
    memset(code, number, sizeof code);
    cache_put(store, (XXH128_hash_t){number}, code, sizeof code);
}

static bool holds(unsigned char number)
{
    void *code;
    size_t bytes;
    if (!cache_get(store, (XXH128_hash_t){number}, &code, &bytes))
        return false;
    assert_int_equal(bytes, CODE_BYTES);
    assert_int_equal(((unsigned char *)code)[CODE_BYTES - 1], number);
    free(code);
    return true;
}

static void the_least_recently_used_code_goes(void **state)
{
    (void)state;
    for (int number = 1; number <= ROOM; number++)
        put((unsigned char)number);
    assert_true(holds(1));
    put(ROOM + 1);
    for (int number = 1; number <= ROOM + 1; number++)
        assert_int_equal(holds((unsigned char)number), number != 2);
}

static void damaged_code_is_a_miss_until_it_is_replaced(void **state)
{
    static const char *const damages[] = {"UPDATE kernels SET code = zeroblob(length(code))",
                                          "UPDATE kernels SET code = substr(code, 2)",
                                          "UPDATE kernels SET code = NULL"};
    char path[sizeof place.folder + 32];
    sqlite3 *file;
    (void)state;
    snprintf(path, sizeof path, "%s/kernels.sqlite", place.folder);
    assert_int_equal(sqlite3_open(path, &file), SQLITE_OK);
    for (size_t i = 0; i < CK_COUNTOF(damages); i++) {
        put(1);
        assert_true(holds(1));
        assert_int_equal(sqlite3_exec(file, damages[i], NULL, NULL, NULL), SQLITE_OK);
        assert_false(holds(1));
    }
    sqlite3_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_least_recently_used_code_goes, open_store,
                                        remove_store),
        cmocka_unit_test_setup_teardown(damaged_code_is_a_miss_until_it_is_replaced, open_store,
                                        remove_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
