#include "proto/error.h"
#include "tests/unit/daemon/rig.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#define US UINT64_C(1000)
#define FULL_ROWS 3640 /* about all that a batch of the sample GEMM takes */

static ck_ticket gemm(rig *r, rig_client *who, uint64_t from_row, uint64_t to_row, int64_t rows)
{
    ck_tensor tensors[] = {sample_rows(RIG_DATA, from_row, rows),
                           sample_rows(RIG_DATA, to_row, rows)};
    return rig_submit(r, who, SAMPLE_GEMM, tensors, 2);
}

static void pass(rig *r, uint64_t ns)
{
    rig_now_ns += ns;
    rig_settle(r);
}

static void finish_after(rig *r, uint64_t ns)
{
    rig_now_ns += ns;
    fake_device_finish(r->dev);
    rig_settle(r);
}

static void expect_batches(const rig *r, const uint32_t *runs, size_t count)
{
    assert_int_equal(r->dev->launched, count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(r->dev->batches[i].runs, runs[i]);
}

#define EXPECT_BATCHES(r, ...)                                                                     \
    expect_batches(r, (const uint32_t[]){__VA_ARGS__},                                             \
                   sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

static void a_lone_client_never_waits(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    for (uint64_t round = 1; round <= 5; round++) {
        gemm(r, who, 0, 1, 1);
        rig_settle(r);
        assert_int_equal(r->dev->launched, round);
        finish_after(r, 80 * US);
    }
}

/* Each batch takes 80 us, and each client submits again 3 to 25 us after its answer. */
static void staggered_clients_converge_to_one_batch(void **state)
{
    enum { CLIENTS = 16, BATCH_US = 80, SPAN_US = 6000, SETTLED = 20 };
    rig *r = *state;
    uint64_t submit_at[CLIENTS], busy_for = 0;
    unsigned seed = 1;
    for (size_t i = 0; i < CLIENTS; i++) {
        rig_join(r, 1);
        submit_at[i] = 1 + i * 47;
    }
    for (uint64_t us = 1; us < SPAN_US; us++) {
        if (r->dev->finished < r->dev->launched && ++busy_for % BATCH_US == 0)
            fake_device_finish(r->dev);
        for (size_t i = 0; i < CLIENTS; i++) {
            rig_client *who = &r->clients[i];
            if (submit_at[i] == 0 && rig_outcome(who, who->submitted) == CK_OK)
                submit_at[i] = us + 3 + (uint64_t)rand_r(&seed) % 23;
            if (submit_at[i] == us) {
                gemm(r, who, 0, 1, 1);
                submit_at[i] = 0;
            }
        }
        pass(r, US);
    }
    assert_true(r->dev->launched >= SPAN_US / (BATCH_US + 26));
    for (uint64_t i = SETTLED; i < r->dev->launched; i++)
        assert_int_equal(r->dev->batches[i].runs, CLIENTS);
}

static void a_hold_is_half_the_run_time_up_to_a_cap(void **state)
{
    static const struct {
        uint64_t run_ns, hold_ns;
    } cases[] = {{80 * US, 40 * US}, {50000 * US, BATCHER_MAX_HOLD_NS}};
    rig *r = *state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        rig_client *absent = rig_join(r, (uid_t)i), *waiting = rig_join(r, (uid_t)i);
        gemm(r, absent, 0, 1, 1);
        rig_settle(r);
        const uint64_t launched = r->dev->launched;
        gemm(r, waiting, 0, 1, 1);
        rig_settle(r);
        finish_after(r, cases[i].run_ns);
        pass(r, cases[i].hold_ns - 1);
        assert_int_equal(r->dev->launched, launched);
        pass(r, 1);
        assert_int_equal(r->dev->launched, launched + 1);
        rig_drain(r);
    }
}

static void a_hold_spares_other_programs_and_ends_when_the_client_goes(void **state)
{
    rig *r = *state;
    rig_client *leaving = rig_join(r, 1), *held = rig_join(r, 1), *other = rig_join(r, 2);
    gemm(r, leaving, 0, 1, 1);
    rig_settle(r);
    gemm(r, held, 0, 1, 1);
    gemm(r, other, 0, 1, 1);
    rig_settle(r);
    assert_int_equal(r->dev->launched, 2);
    assert_int_equal(held->inner->queued, 1);
    finish_after(r, 80 * US);
    assert_int_equal(r->dev->launched, 2);
    rig_leave(r, leaving);
    rig_settle(r);
    assert_int_equal(r->dev->launched, 3);
}

static void batches_stop_at_their_limits(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    for (uint64_t i = 0; i < BATCH_MAX_RUNS; i++)
        gemm(r, who, 0, 1 + i, 1);
    gemm(r, who, 0, 100, 1);
    gemm(r, who, 1000, 5000, FULL_ROWS + 100);
    for (uint64_t i = 0; i < 3; i++)
        gemm(r, who, 1000, 10000 + i * FULL_ROWS, FULL_ROWS / 2);
    rig_settle(r);
    assert_int_equal(r->dev->launched, LAUNCHER_USUAL_FLIGHTS);
    rig_drain(r);
    EXPECT_BATCHES(r, BATCH_MAX_RUNS, 1, 1, 2, 1);
}

static void only_batches_known_to_be_short_queue_deeply(void **state)
{
    static const struct {
        uint64_t run_ns, depth;
    } cases[] = {{5 * US, LAUNCHER_MAX_FLIGHTS},
                 {20 * US, 5},
                 {900 * US, LAUNCHER_USUAL_FLIGHTS},
                 {2000 * US, LAUNCHER_MIN_FLIGHTS}};
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        for (int count = 0; count < 20; count++)
            gemm(r, who, 0, 100, 1 + (int64_t)i);
        rig_settle(r);
        assert_int_equal(r->dev->launched - r->dev->finished, LAUNCHER_USUAL_FLIGHTS);
        for (int count = 0; count < LAUNCHER_USUAL_FLIGHTS; count++)
            finish_after(r, cases[i].run_ns);
        assert_int_equal(r->dev->launched - r->dev->finished, cases[i].depth);
        rig_drain(r);
    }
}

static void *allocate_most(void *home)
{
    buffer *made = NULL;
    (void)buffer_create_device(home, ((memory *)home)->pool.cap / 3 * 2, &made, NULL);
    return made;
}

static void an_allocation_waits_for_a_finished_run_to_be_retired(void **state)
{
    enum { LARGE = 99 };
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    assert_int_equal(
        handles_add(&who->inner->handles, LARGE, allocate_most(&r->memory), NULL, NULL), CK_OK);
    rig_submit(r, who, SAMPLE_COPY,
               (ck_tensor[]){sample_rows(LARGE, 0, 1), sample_rows(LARGE, 1, 1)}, 2);
    rig_settle(r);
    fake_device_finish(r->dev);
    handles_release(&who->inner->handles, LARGE);

    /* Each refusal by the pool posts a job, so retire only once there has been one. */
    reaper *releases = &r->memory.reaper;
    reaper_flush(releases);
    const uint64_t before = releases->posted;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, allocate_most, &r->memory), 0);
    for (bool refused = false; !refused; sched_yield()) {
        pthread_mutex_lock(&releases->lock);
        refused = releases->done > before;
        pthread_mutex_unlock(&releases->lock);
    }
    rig_settle(r);
    void *again;
    pthread_join(thread, &again);
    assert_non_null(again);
    buffer_release(again);
}

static void runs_with_a_hazard_never_share_a_batch(void **state)
{
    static const struct {
        const char *name;
        uint64_t from, to, batches; /* after a run from rows 0 and 1 to rows 10 and 11 */
    } cases[] = {{"both only read", 0, 12, 1},
                 {"read after write", 11, 20, 2},
                 {"write after read", 20, 1, 2},
                 {"write after write", 0, 9, 2}};
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const uint64_t before = r->dev->launched;
        gemm(r, who, 0, 10, 2);
        gemm(r, who, cases[i].from, cases[i].to, 2);
        rig_drain(r);
        if (r->dev->launched - before != cases[i].batches)
            fail_msg("%s: %" PRIu64 " batches", cases[i].name, r->dev->launched - before);
    }
}

static void clients_take_turns(void **state)
{
    rig *r = *state;
    rig_client *greedy = rig_join(r, 1), *modest = rig_join(r, 1);
    for (int i = 0; i < 20; i++)
        gemm(r, greedy, 0, 10000, FULL_ROWS);
    const ck_ticket ticket = gemm(r, modest, 0, 10000, FULL_ROWS);
    rig_settle(r);
    finish_after(r, US);
    finish_after(r, US);
    assert_int_equal(rig_outcome(modest, ticket), CK_OK);
}

static void a_failed_launch_fails_only_its_run_and_what_depends_on_it(void **state)
{
    rig *r = *state;
    rig_client *unlucky = rig_join(r, 1), *bystander = rig_join(r, 1);
    r->dev->cursed_address = unlucky->data_address + SAMPLE_ROW_BYTES;
    const ck_ticket failed = gemm(r, unlucky, 0, 1, 1), apart = gemm(r, unlucky, 0, 2, 1);
    const ck_ticket reader = gemm(r, unlucky, 1, 3, 1), indirect = gemm(r, unlucky, 3, 4, 1);
    const ck_ticket other = gemm(r, bystander, 1, 3, 1);
    rig_drain(r);
    assert_int_equal(rig_outcome(unlucky, failed), CK_ERR_DEVICE);
    assert_non_null(strstr(unlucky->ring->messages[failed], "refuses that result"));
    assert_int_equal(rig_outcome(unlucky, apart), CK_OK);
    assert_int_equal(rig_outcome(unlucky, reader), CK_ERR_DEPENDENCY);
    assert_int_equal(rig_outcome(unlucky, indirect), CK_ERR_DEPENDENCY);
    assert_int_equal(rig_outcome(bystander, other), CK_OK);
    assert_int_equal(r->dispatcher.launcher.total_runs, 2);

    unlucky->failure_seen = indirect;
    const ck_ticket again = gemm(r, unlucky, 1, 3, 1);
    rig_drain(r);
    assert_int_equal(rig_outcome(unlucky, again), CK_OK);
}

static void a_batch_that_has_written_is_not_run_again(void **state)
{
    rig *r = *state;
    rig_client *unlucky = rig_join(r, 1), *neighbour = rig_join(r, 1);
    r->dev->cursed_address = unlucky->data_address + SAMPLE_ROW_BYTES;
    r->dev->fails_late = true;
    const ck_ticket failed = gemm(r, unlucky, 0, 1, 1), beside = gemm(r, neighbour, 0, 1, 1);
    rig_drain(r);
    assert_int_equal(rig_outcome(unlucky, failed), CK_ERR_DEVICE);
    assert_int_equal(rig_outcome(neighbour, beside), CK_ERR_DEVICE);
    assert_int_equal(r->dev->launched, 0);
}

static void poison_outlasts_its_table(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    const uint64_t failures = POISON_MAX_SPANS + 128;
    for (uint64_t i = 0; i < failures; i++) {
        gemm(r, who, RIG_DATA_ROWS, 2 * i, 1);
        rig_settle(r);
    }
    for (uint64_t i = 0; i < failures; i++) {
        const ck_ticket reader = gemm(r, who, 2 * i, 1000 + i, 1);
        rig_settle(r);
        assert_int_equal(rig_outcome(who, reader), CK_ERR_DEPENDENCY);
    }
}

static void sleepers_are_woken_once_and_quiet_rings_are_left_alone(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    char frames[16];
    gemm(r, who, 0, 1, 1);
    gemm(r, who, 1, 2, 1);
    who->ring->client_asleep = 1;
    rig_settle(r);
    assert_int_equal(read(who->socket, frames, sizeof frames), -1);
    finish_after(r, 9000 * US);
    finish_after(r, 9000 * US);
    assert_int_equal(read(who->socket, frames, sizeof frames), 4);

    pass(r, DISPATCHER_LINGER_NS - 1);
    assert_false(who->ring->daemon_asleep);
    pass(r, 1);
    assert_true(who->ring->daemon_asleep);
    assert_int_equal(r->dispatcher.active.count, 0);
}

static void a_dead_clients_memory_stays_until_its_runs_have_left(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    for (int i = 0; i < 10; i++)
        gemm(r, who, 0, 1, 1);
    rig_settle(r);
    const uint64_t used = r->memory.pool.used;
    rig_leave(r, who);
    rig_settle(r);
    reaper_flush(&r->memory.reaper);
    assert_int_equal(r->memory.pool.used, used);
    rig_drain(r);
    reaper_flush(&r->memory.reaper);
    assert_int_equal(r->memory.pool.used, 0);
    assert_int_equal(r->dev->launched, LAUNCHER_USUAL_FLIGHTS);
}

static void a_lost_device_ends_the_process_with_its_cause(void **state)
{
    rig *r = *state;
    gemm(r, rig_join(r, 1), 0, 1, 1);
    rig_settle(r);
    int log[2], status = 0;
    assert_int_equal(pipe(log), 0);
    const pid_t child = fork();
    if (child == 0) {
        dup2(log[1], STDERR_FILENO);
        r->dev->lost = true;
        rig_settle(r);
        _exit(0);
    }
    close(log[1]);
    char text[256] = "";
    assert_true(read(log[0], text, sizeof text - 1) > 0);
    close(log[0]);
    assert_non_null(strstr(text, "the fake device has faulted"));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_lone_client_never_waits),
        RIG_TEST(staggered_clients_converge_to_one_batch),
        RIG_TEST(a_hold_is_half_the_run_time_up_to_a_cap),
        RIG_TEST(a_hold_spares_other_programs_and_ends_when_the_client_goes),
        RIG_TEST(batches_stop_at_their_limits),
        RIG_TEST(only_batches_known_to_be_short_queue_deeply),
        RIG_TEST(an_allocation_waits_for_a_finished_run_to_be_retired),
        RIG_TEST(runs_with_a_hazard_never_share_a_batch),
        RIG_TEST(clients_take_turns),
        RIG_TEST(a_failed_launch_fails_only_its_run_and_what_depends_on_it),
        RIG_TEST(a_batch_that_has_written_is_not_run_again),
        RIG_TEST(poison_outlasts_its_table),
        RIG_TEST(sleepers_are_woken_once_and_quiet_rings_are_left_alone),
        RIG_TEST(a_dead_clients_memory_stays_until_its_runs_have_left),
        RIG_TEST(a_lost_device_ends_the_process_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
