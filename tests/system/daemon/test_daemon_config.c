/* The configuration file, reloading it, and the log. */
#include "tests/system/daemon/raw.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define TEN(text) text text text text text text text text text text
#define LONG(text) TEN(TEN(text text text))

static test_daemon ckd;
static char path[96];
static size_t log_seen;

static int set_up(void **state)
{
    (void)state;
    test_daemon_init(&ckd);
    snprintf(path, sizeof path, "%s/ckd.conf", ckd.folder);
    log_seen = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    const int status = ckd.pid ? test_daemon_stop(&ckd) : 0;
    test_daemon_cleanup(&ckd);
    return status;
}

static void save_bytes(const char *bytes, size_t count)
{
    const int file = creat(path, 0600);
    assert_int_equal(write(file, bytes, count), count);
    close(file);
}

static void save(const char *text)
{
    save_bytes(text, strlen(text));
}

/* What it has logged since the last call. */
static const char *news(void)
{
    const char *log = test_daemon_log(&ckd), *fresh = log + log_seen;
    log_seen = strlen(log);
    return fresh;
}

static const char *start(const char *text, const char *const *args, const char *const *env)
{
    save(text);
    log_seen = 0;
    assert_true(test_daemon_launch(&ckd, args, env, -1));
    return news();
}

static const char *reload(const char *text)
{
    save(text);
    assert_int_equal(kill(ckd.pid, SIGHUP), 0);
    assert_true(test_daemon_await(&ckd, "RELOADING=1"));
    assert_true(test_daemon_await(&ckd, "READY=1"));
    return news();
}

static void expect_in(const char *name, const char *log, const char *says)
{
    if (!strstr(log, says))
        fail_msg("%s: the log lacks \"%s\": %s", name, says, log);
}

static int check(void)
{
    assert_false(test_daemon_launch(&ckd, LIST("--config", path, "--check-config"), NULL, -1));
    return ckd.exit_status;
}

static void files_are_read_as_people_save_them(void **state)
{
    static const struct {
        const char *name, *text;
    } cases[] = {
        {"no last line break", "user-device=1536M"},
        {"a byte order mark", "\xef\xbb\xbfuser-device = 1536M\n"},
        {"CRLF", "# note\r\n\r\nuser-device = 1536M\r\n"},
        {"CR", "# note\ruser-device = 1536M\r"},
        {"comments", "; one\n  # two\nuser-device = 1536M # three ; four\n"},
        {"indentation", "[ckd]\n  user-pinned = 1G\n\tuser-device\t=\t1536M  \n"},
        {"no-break spaces", "\xc2\xa0user-device\xc2\xa0= 1536\xc2\xa0MiB\n"},
        {"quotes", "user-device = \"1536M\" ; note\n"},
        {"single quotes, and a colon", "user-device: '1536M'\n"},
        {"a long comment", "# " LONG("x = y ") "\nuser-device = 1536M\n"},
        {"a long line", "user-device =" LONG(" ") "1536M # " LONG("note") "\n"},
        {"another spelling", "USER_DEVICE = 1536m\n"},
        {"a unit in full", "user-device = 1.5GiB\n"},
        {"a space before the unit", "user-device = 1536 MB\n"},
        {"the last of two", "user-device = 1G\nuser-device = 1610612736\n"},
    };
    (void)state;
    start("", LIST("--backend", "cpu", "--config", path), NULL);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        expect_in(cases[i].name, reload(cases[i].text), "user-device is now 1536M\n");
        expect_in(cases[i].name, reload(""), "user-device is now 90%\n");
    }
}

static void a_mistake_names_its_line(void **state)
{
    static const struct {
        const char *text, *says;
    } cases[] = {
        {"\n# note\nbakend = cpu\n", ":3: there is no setting named 'bakend'"},
        {"# " LONG("note") "\r\n\r\nbackend = tpu\r\n", ":3: backend is 'tpu', not auto, hip"},
        {"backend cpu\nbackend = tpu\n", ":1: this is neither NAME = VALUE nor a comment"},
        {"backend = tpu\nbackend cpu\n", ":1: backend is 'tpu'"},
        {"[user ann]\nuser-device = 1G\n", ":2: user-device is under [user ann]"},
        {"pool-cap = 1,5G\n", ":1: pool-cap is '1,5G', not a size"},
        {"pool-cap = 1.000\n", ":1: pool-cap is '1.000', not a size"},
        {"pool-cap =\n", ":1: pool-cap is '', not a size"},
        {"user-device = 101%\n", ":1: user-device is '101%'"},
        {"cache-dir = ~/cache\n", ":1: cache-dir is '~/cache', not an absolute path"},
        {"cache-dir = \"/a\n", ":1: the quote is not closed"},
        {"cache-dir = \"/a\" b\n", ":1: 'b' follows the closing quote"},
        {"device = 0, 1\ndevice = 1\n", ":2: device is '1', so GPU 1 is given twice"},
        {"\ndevice = 0\nbackend = cpu\n", ":2: device chooses a GPU, but the backend is cpu"},
        {"metrics = somewhere:9464\n", ":1: metrics is 'somewhere:9464', not a port"},
        {"backend = \033[2J\xff\xc2\x9b\xe2\x80\xae caf\xc3\xa9\n",
         ":1: backend is '\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae caf\xc3\xa9'"},
    };
    (void)state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        char says[256];
        snprintf(says, sizeof says, "%s%s", path, cases[i].says);
        save(cases[i].text);
        assert_int_equal(check(), 2);
        expect_in("a mistake", test_daemon_log(&ckd), says);
    }
    save_bytes("\xff\xfe#\0\n\0", 6);
    assert_int_equal(check(), 2);
    expect_in("UTF-16", test_daemon_log(&ckd), "save it as UTF-8");

    save("backend = cpu\n");
    assert_int_equal(check(), 0);
    assert_int_equal(access(ckd.socket, F_OK), -1);
}

static void the_file_wins_over_the_environment_and_loses_to_options(void **state)
{
    (void)state;
    expect_in(
        "the file",
        start("backend = cpu\npool-cap = 64M\n", LIST("--config", path), LIST("CKD_BACKEND=hip")),
        "on the cpu backend, with a pool of up to 64 MiB");
    assert_int_equal(test_daemon_stop(&ckd), 0);
    expect_in("options",
              start("backend = hip\ndevice = 1\npool-cap = 64M\n",
                    LIST("--pool-cap", "32M", "--config", path, "--backend", "cpu"), NULL),
              "on the cpu backend, with a pool of up to 32 MiB");
    assert_int_equal(test_daemon_stop(&ckd), 0);

    expect_in("the environment",
              start("", LIST("--config", path), LIST("CKD_BACKEND=cpu", "CKD_PLATFORM=simt")),
              "on the cpu backend");
}

static void a_reload_applies_limits_and_survives_a_bad_file(void **state)
{
    enum { BYTES = 2 << 20 };
    (void)state;
    start("client-device = 1M\n", LIST("--backend", "cpu", "--config", path, "--user-device", "5M"),
          NULL);
    raw client;
    raw_open(&client, ckd.socket);
    uint64_t handle = RAW_FREE_HANDLE;
    assert_int_equal(raw_create_buffer(&client, handle, RAW_DEVICE, BYTES, -1), CK_ERR_LIMIT);

    const char *log = reload("client-device = 1G\npool-cap = lots\n");
    expect_in("a bad file", log, "ckd.conf:2: pool-cap is 'lots'");
    expect_in("a bad file", log, "the old settings stay");
    assert_int_equal(raw_create_buffer(&client, handle, RAW_DEVICE, BYTES, -1), CK_ERR_LIMIT);

    for (int again = 0; again < 2; again++)
        expect_in("a good file", reload("client-device = 1G\nuser-device = 1G\npool-cap = 1M\n"),
                  "pool-cap has changed, but that needs a restart");
    assert_int_equal(raw_create_buffer(&client, handle++, RAW_DEVICE, BYTES, -1), CK_OK);
    assert_int_equal(raw_create_buffer(&client, handle++, RAW_DEVICE, BYTES, -1), CK_OK);
    raw_expect(&client, "the option still wins",
               raw_create_buffer(&client, handle, RAW_DEVICE, BYTES, -1), CK_ERR_LIMIT,
               "user-device");
    assert_null(strstr(reload(""), "restart"));
    raw_expect_service(&client);
    raw_close(&client);
}

static void priorities_are_for_the_journal_alone(void **state)
{
    (void)state;
    const char *const *args = LIST("--backend", "cpu", "--config", path);
    expect_in("an inherited variable", start("", args, LIST("JOURNAL_STREAM=1:1")),
              "\nckd: listening at");
    assert_int_equal(test_daemon_stop(&ckd), 0);

    char log[96], variable[64];
    struct stat stream;
    snprintf(log, sizeof log, "%s/log", ckd.folder);
    assert_int_equal(stat(log, &stream), 0);
    snprintf(variable, sizeof variable, "JOURNAL_STREAM=%ju:%ju", (uintmax_t)stream.st_dev,
             (uintmax_t)stream.st_ino);
    expect_in("news", start("", args, LIST(variable)), "\n<6>listening at");
    expect_in("a warning", reload("pool-cap = 1G\n"), "<4>pool-cap has changed");
    assert_memory_equal(reload("?\n"), "<3>/", 4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(files_are_read_as_people_save_them),
        TEST(a_mistake_names_its_line),
        TEST(the_file_wins_over_the_environment_and_loses_to_options),
        TEST(a_reload_applies_limits_and_survives_a_bad_file),
        TEST(priorities_are_for_the_journal_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
