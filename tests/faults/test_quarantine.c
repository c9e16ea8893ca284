/* The record of faults, over several lives of a process. */
#include "daemon/fault/blame.h"
#include "daemon/fault/quarantine.h"
#include "tests/support/daemon.h"
#include "tests/unit/proto/expect.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SETTING = 7, REFUSED = 100 };

static const suspect guilty = {1, 1000}, bystander = {2, 1000}, other_user = {1, 1001};
static test_daemon place; /* for its folder */
static time_t now;
static uint64_t setting;

time_t __wrap_time(time_t *out); /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
time_t __wrap_time(time_t *out)  /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
    (void)out;
    return now;
}

static int set_up(void **state)
{
    (void)state;
    test_daemon_init(&place);
    now = 1000000;
    setting = SETTING;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    test_daemon_cleanup(&place);
    return 0;
}

/* True in a child that has opened the record. The parent waits, and gets the child's status. */
static bool is_next_life(int *status)
{
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        close(STDERR_FILENO);
        quarantine_open(place.folder, setting);
        return true;
    }
    assert_int_equal(waitpid(child, status, 0), child);
    return false;
}

static void fault_of(const suspect *suspects, size_t count)
{
    int status;
    if (is_next_life(&status)) {
        quarantine_add_fault(suspects, count);
        _exit(0);
    }
    assert_int_equal(status, 0);
}

/* Its faults, plus REFUSED if it is, as seen `seconds` into the next life. */
static int verdict_after(suspect who, bool is_optional, time_t seconds)
{
    int status;
    if (is_next_life(&status)) {
        now += seconds;
        const quarantine_entry *entry = quarantine_find(who);
        _exit((entry ? entry->faults : 0) +
              (quarantine_check(who, is_optional, "it", NULL) != CK_OK ? REFUSED : 0));
    }
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int verdict(suspect who)
{
    return verdict_after(who, false, 0);
}

static void only_a_fault_that_is_met_alone_convicts(void **state)
{
    (void)state;
    for (int faults = 1; faults <= 3; faults++) {
        fault_of((suspect[]){guilty, bystander}, 2);
        assert_int_equal(verdict(guilty), faults);
    }
    assert_int_equal(verdict_after(guilty, true, 0), REFUSED + 3);
    fault_of(&guilty, 1);
    assert_int_equal(verdict(guilty), REFUSED + 4);
    assert_int_equal(verdict(bystander), 2);
    assert_int_equal(verdict(other_user), 0);
}

static void it_lapses_with_time_or_an_upgrade(void **state)
{
    (void)state;
    fault_of(&guilty, 1);
    now += QUARANTINE_SECONDS;
    fault_of(&guilty, 1);
    assert_int_equal(verdict(guilty), 1);
    fault_of(&guilty, 1);
    assert_int_equal(verdict_after(guilty, false, QUARANTINE_SECONDS - 1), REFUSED + 2);
    assert_int_equal(verdict_after(guilty, false, QUARANTINE_SECONDS), 0);
    setting++;
    assert_int_equal(verdict(guilty), 0);
}

static void a_flood_of_suspects_frees_no_convict(void **state)
{
    static suspect crowd[QUARANTINE_MAX_ENTRIES];
    (void)state;
    fault_of(&guilty, 1);
    fault_of(&guilty, 1);
    for (size_t i = 0; i < CK_COUNTOF(crowd); i++)
        crowd[i] = (suspect){100 + i, 1001};
    fault_of(crowd, CK_COUNTOF(crowd));
    fault_of(&bystander, 1);
    assert_int_equal(verdict(guilty), REFUSED + 2);
    assert_int_equal(verdict(bystander), 1);
}

static void *crash(void *is_spared)
{
    if (*(bool *)is_spared)
        blame_spare_this_thread();
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    return NULL;
}

static void crash_during_a_run(bool is_spared)
{
    int status;
    if (is_next_life(&status)) {
        static vitals device;
        device.posts->users[0] = guilty.user;
        vitals_occupy(device.posts, guilty.fingerprint, 1, 0, 0);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL); /* cmocka handles it */
        blame_start(&(const vitals *){&device}, 1);
        pthread_t thread;
        pthread_create(&thread, NULL, crash, &is_spared);
        pthread_join(thread, NULL);
        _exit(0);
    }
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void a_crash_counts_unless_a_request_caused_it(void **state)
{
    (void)state;
    crash_during_a_run(true);
    assert_int_equal(verdict(guilty), 0);
    crash_during_a_run(false);
    assert_int_equal(verdict(guilty), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_a_fault_that_is_met_alone_convicts, set_up, tear_down),
        cmocka_unit_test_setup_teardown(it_lapses_with_time_or_an_upgrade, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_flood_of_suspects_frees_no_convict, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_crash_counts_unless_a_request_caused_it, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
