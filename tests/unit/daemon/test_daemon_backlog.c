/* The order of one client's runs, those that are no longer wanted, and their constants. */
#include "proto/error.h"
#include "tests/unit/daemon/rig.h"

#include <sched.h>

/* Copies never share a batch. */
static ck_ticket copy(rig *r, rig_client *who, ck_priority priority, uint64_t from, uint64_t to)
{
    who->priority = priority;
    return rig_submit(r, who, SAMPLE_COPY,
                      (ck_tensor[]){sample_rows(RIG_DATA, from, 1), sample_rows(RIG_DATA, to, 1)},
                      2);
}

static ck_ticket multiply(rig *r, rig_client *who)
{
    return rig_submit(r, who, SAMPLE_GEMM,
                      (ck_tensor[]){sample_rows(RIG_DATA, 0, 1), sample_rows(RIG_DATA, 1, 1)}, 2);
}

static void occupy_device(rig *r)
{
    rig_client *other = rig_join(r, 9);
    while (launcher_has_room(&r->dispatcher.launcher)) {
        copy(r, other, CK_PRIORITY_INTERACTIVE, 0, 1);
        rig_settle(r);
    }
}

static void urgent_runs_overtake_only_what_they_do_not_need(void **state)
{
    static const struct {
        uint64_t from, to; /* after background runs from row 0 to 1, 2 to 3, and 4 to 5 */
        const char *order;
    } cases[] = {{8, 9, "4123"}, {1, 9, "1423"}, {8, 2, "1243"}, {8, 5, "1234"}};
    rig *r = *state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        rig_client *who = rig_join(r, 1);
        const uint64_t first = r->dev->launched;
        for (uint64_t row = 0; row < 6; row += 2)
            copy(r, who, CK_PRIORITY_BACKGROUND, row, row + 1);
        copy(r, who, CK_PRIORITY_INTERACTIVE, cases[i].from, cases[i].to);
        rig_drain(r);
        char order[5] = "";
        for (size_t j = 0; j < 4; j++)
            order[j] = (char)('0' + ring_completion_ticket(
                                        r->dev->batches[first + j].completions[0].value));
        assert_string_equal(order, cases[i].order);
    }
}

static void an_unknown_priority_fails_its_run(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange) */
    const ck_ticket ticket = copy(r, who, (ck_priority)-2, 0, 1);
    rig_drain(r);
    assert_int_equal(rig_outcome(who, ticket), CK_ERR_INVALID);
    assert_non_null(strstr(who->ring->messages[ticket], "priority is -2"));
}

static void unwanted_runs_fail_at_once_wherever_they_queue(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    const ck_ticket started = copy(r, who, CK_PRIORITY_NORMAL, 0, 7);
    rig_settle(r);
    occupy_device(r);
    const ck_ticket earlier = copy(r, who, CK_PRIORITY_NORMAL, 1, 2);
    const ck_ticket cancelled = copy(r, who, CK_PRIORITY_NORMAL, 0, 1);
    const ck_ticket reader = copy(r, who, CK_PRIORITY_NORMAL, 1, 3);
    who->deadline_ns = rig_now_ns + 500;
    const ck_ticket hurried = copy(r, who, CK_PRIORITY_NORMAL, 0, 4);
    rig_settle(r);
    ring_cancel(who->ring, started);
    ring_cancel(who->ring, cancelled);
    rig_now_ns += 499;
    rig_settle(r);
    assert_int_equal(rig_outcome(who, cancelled), CK_ERR_CANCELLED);
    assert_int_equal(rig_outcome(who, hurried), CK_ERR_TIMEOUT);
    rig_now_ns++;
    rig_settle(r);
    assert_int_equal(rig_outcome(who, hurried), CK_ERR_DEADLINE);
    rig_drain(r);
    assert_int_equal(rig_outcome(who, started), CK_OK);
    assert_int_equal(rig_outcome(who, earlier), CK_OK);
    assert_int_equal(rig_outcome(who, reader), CK_ERR_DEPENDENCY);
}

static void an_unwanted_resubmitted_run_does_not_claim_to_have_written_nothing(void **state)
{
    rig *r = *state;
    rig_client *who = rig_join(r, 1);
    who->resubmits = true;
    const ck_ticket cancelled = copy(r, who, CK_PRIORITY_NORMAL, 0, 1);
    ring_cancel(who->ring, cancelled);
    who->deadline_ns = ++rig_now_ns;
    const ck_ticket late = copy(r, who, CK_PRIORITY_NORMAL, 0, 2);
    rig_drain(r);
    assert_int_equal(rig_outcome(who, cancelled), CK_ERR_RESTARTED);
    assert_int_equal(rig_outcome(who, late), CK_ERR_RESTARTED);
    assert_non_null(strstr(who->ring->messages[late], "passed its deadline"));
}

/* There are more clients than a step polls, so a launch is chosen before most have been polled. */
static void a_crowd_is_served_in_order_but_for_its_cancelled_runs(void **state)
{
    enum { CROWD = RIG_MAX_CLIENTS - 1 };
    _Static_assert(CROWD > 2 * ROTA_LEAST_TURNS, "it must be a crowd");
    rig *r = *state;
    occupy_device(r);
    rig_client *crowd = &r->clients[r->client_count];
    for (size_t i = 0; i < CROWD; i++) {
        if (i % 4 < 2)
            copy(r, rig_join(r, 1), CK_PRIORITY_NORMAL, 0, 1);
        else
            multiply(r, rig_join(r, 1));
    }
    rig_settle(r);
    while (r->dev->finished < r->dev->launched)
        fake_device_finish(r->dev);
    for (size_t i = 0; i < CROWD; i += 2)
        ring_cancel(crowd[i].ring, 1);
    for (size_t served = 1; served < CROWD; served += 4) {
        while (rig_outcome(&crowd[served], 1) == CK_ERR_TIMEOUT) {
            rig_settle(r);
            if (r->dev->finished < r->dev->launched)
                fake_device_finish(r->dev);
        }
        assert_true(served + 4 >= CROWD || rig_outcome(&crowd[served + 4], 1) == CK_ERR_TIMEOUT);
    }
    rig_drain(r);
    for (size_t i = 0; i < CROWD; i++)
        assert_int_equal(rig_outcome(&crowd[i], 1), i % 2 ? CK_OK : CK_ERR_CANCELLED);
}

/* It stays on the rota between its runs, so it sends no wake-up. */
static void an_interactive_client_is_heard_at_once_in_a_crowd(void **state)
{
    rig *r = *state;
    rig_client *urgent = rig_join(r, 1);
    copy(r, urgent, CK_PRIORITY_INTERACTIVE, 0, 1);
    rig_drain(r);
    occupy_device(r);
    while (r->client_count < RIG_MAX_CLIENTS)
        copy(r, rig_join(r, 1), CK_PRIORITY_NORMAL, 0, 1);
    copy(r, urgent, CK_PRIORITY_INTERACTIVE, 0, 1);
    rig_settle(r);
    for (int round = 0; round < 6; round++) {
        copy(r, urgent, CK_PRIORITY_INTERACTIVE, 0, 1);
        dispatcher_step(&r->dispatcher);
        assert_int_equal(urgent->ring->head, urgent->ring->tail);
    }
    rig_drain(r);
}

static void a_near_deadline_ends_a_hold(void **state)
{
    rig *r = *state;
    rig_client *absent = rig_join(r, 1), *hurried = rig_join(r, 1);
    multiply(r, absent);
    rig_settle(r);
    hurried->deadline_ns = rig_now_ns + BATCHER_MAX_HOLD_NS;
    multiply(r, hurried);
    rig_settle(r);
    assert_int_equal(r->dev->launched, 2);
}

static void a_busy_constant_makes_way_once_its_runs_have_landed(void **state)
{
    rig *r = *state;
    pool *p = &r->memory.pool;
    rig_client *evicted = rig_join(r, 1), *busy = rig_join(r, 2);
    pool_block *rest = NULL;
    p->cap = p->reserved;
    assert_int_equal(pool_allocate(p, p->cap - p->used, &rest, NULL), CK_OK);
    pool_block *more = NULL; /* which takes the place of the older weight */
    assert_int_equal(pool_allocate(p, SAMPLE_WEIGHT_BYTES, &more, NULL), CK_OK);

    for (int round = 0; round < 4; round++) {
        const uint64_t uploaded = r->dev->uploaded, launched = r->dev->launched;
        const ck_ticket first = multiply(r, busy);
        rig_settle(r);
        const ck_ticket second = multiply(r, evicted);
        rig_settle(r);
        assert_int_equal(r->dev->launched, launched + 1);
        assert_int_equal(r->dev->uploaded, uploaded);
        for (; rig_outcome(evicted, second) == CK_ERR_TIMEOUT; sched_yield())
            rig_drain(r);
        assert_int_equal(rig_outcome(busy, first), CK_OK);
        assert_int_equal(rig_outcome(evicted, second), CK_OK);
        assert_int_equal(r->dev->uploaded, uploaded + SAMPLE_WEIGHT_BYTES);
        rig_client *other = busy;
        busy = evicted;
        evicted = other;
    }
    pool_free(p, rest);
    pool_free(p, more);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(urgent_runs_overtake_only_what_they_do_not_need),
        RIG_TEST(an_unknown_priority_fails_its_run),
        RIG_TEST(unwanted_runs_fail_at_once_wherever_they_queue),
        RIG_TEST(an_unwanted_resubmitted_run_does_not_claim_to_have_written_nothing),
        RIG_TEST(a_crowd_is_served_in_order_but_for_its_cancelled_runs),
        RIG_TEST(an_interactive_client_is_heard_at_once_in_a_crowd),
        RIG_TEST(a_near_deadline_ends_a_hold),
        RIG_TEST(a_busy_constant_makes_way_once_its_runs_have_landed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
