/* Throughput, latency and shares, in simulated time. */
#include "proto/error.h"
#include "tests/unit/daemon/model.h"

#define CUBE_NS (1523 * US)

static uint64_t answered(const model *m)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < m->count; i++)
        sum += m->actors[i].answered;
    return sum;
}

static uint64_t answered_in(model *m, uint64_t ns)
{
    const uint64_t before = answered(m);
    model_pass(m, ns);
    return answered(m) - before;
}

static void closed_loops_stay_one_cohort_and_more_are_no_slower(void **state)
{
    model *m = *state;
    const fake_device *dev = m->rig->dev;
    while (m->count < 16) {
        model_add(m, MODEL_NETWORK, CK_PRIORITY_NORMAL, 1, 40 * US);
        model_pass(m, 300 * US);
    }
    model_pass(m, 10 * MS);
    const uint64_t first = dev->launched, few = answered_in(m, 100 * MS);
    for (uint64_t i = first; i < dev->launched; i++)
        assert_int_equal(dev->batches[i].runs, 16);

    while (m->count < RIG_MAX_CLIENTS)
        model_add(m, MODEL_NETWORK, CK_PRIORITY_NORMAL, 1, 40 * US);
    model_pass(m, 10 * MS);
    const uint64_t many = answered_in(m, 100 * MS);
    print_message("runs in 100 ms: %d for 16 clients, %d for %d\n", (int)few, (int)many,
                  RIG_MAX_CLIENTS);
    assert_true(many > few);
    assert_true(m->longest_ns <= PACE_BATCH_NS);
}

static void open_loops_are_not_waited_for(void **state)
{
    model *m = *state;
    while (m->count < 16)
        model_add(m, MODEL_NETWORK, CK_PRIORITY_NORMAL, 0, 4 * MS);
    model_pass(m, 500 * MS);
    /* The rest of one batch, and then its own. */
    for (size_t i = 0; i < m->count; i++)
        assert_in_range(model_percentile(&m->actors[i], 50), 450 * US, 950 * US);
}

static void shares_are_by_time_whatever_the_queues(void **state)
{
    model *m = *state;
    const actor *greedy = model_add(m, MODEL_CUBE, CK_PRIORITY_NORMAL, 200, 0);
    model_pass(m, 100 * MS); /* which the other cannot claim back */
    const actor *modest = model_add(m, MODEL_SLAB, CK_PRIORITY_NORMAL, 8, 0);
    const uint64_t before = greedy->answered;
    model_pass(m, 200 * MS);
    assert_in_range((greedy->answered - before) * CUBE_NS, 90 * MS, 110 * MS);
    assert_in_range(modest->answered * CUBE_NS / 4, 90 * MS, 110 * MS);
}

static uint64_t interactive_p99(model *m, actor *urgent)
{
    m->random = 1;
    urgent->next_ns = rig_now_ns;
    model_pass(m, 3000 * MS);
    const uint64_t p99 = model_percentile(urgent, 99);
    rig_leave(m->rig, urgent->who);
    return p99;
}

static void interactive_work_barely_waits(void **state)
{
    static const ck_priority lower[] = {CK_PRIORITY_BACKGROUND, CK_PRIORITY_NORMAL};
    model *m = *state;
    model_add(m, MODEL_NETWORK, CK_PRIORITY_NORMAL, 1, 0)->next_ns =
        UINT64_MAX; /* for the weights */
    const uint64_t alone =
        interactive_p99(m, model_add(m, MODEL_NETWORK, CK_PRIORITY_INTERACTIVE, 0, 5 * MS));
    for (size_t i = 0; i < CK_COUNTOF(lower); i++) {
        actor *bulk = model_add(m, MODEL_CUBE, lower[i], 2, 0);
        const uint64_t beside =
            interactive_p99(m, model_add(m, MODEL_NETWORK, CK_PRIORITY_INTERACTIVE, 0, 5 * MS));
        const uint64_t percent = 100 * bulk->answered * CUBE_NS / (3000 * MS);
        print_message("p99: %d us alone, %d us beside GEMMs at %d%% of their speed\n",
                      (int)(alone / US), (int)(beside / US), (int)percent);
        assert_true(beside <= alone * 12 / 10);
        assert_true(percent >= 80);
        rig_leave(m->rig, bulk->who);
    }
}

static void background_work_is_sliced_even_alone(void **state)
{
    model *m = *state;
    const actor *bulk = model_add(m, MODEL_CUBE, CK_PRIORITY_BACKGROUND, 4, 0);
    model_add(m, MODEL_NETWORK, CK_PRIORITY_BACKGROUND, 1, 0);
    model_pass(m, 50 * MS);
    assert_true(bulk->answered > 0 && m->actors[1].answered > 0);
    assert_int_equal(m->most_in_flight, ARBITER_MAX_SLICES);
    m->longest_ns = 0;
    model_pass(m, 50 * MS);
    assert_true(m->longest_ns <= 130 * US);
}

static void no_priority_starves(void **state)
{
    model *m = *state;
    const actor *urgent = model_add(m, MODEL_CUBE, CK_PRIORITY_INTERACTIVE, 8, 0);
    const actor *normal = model_add(m, MODEL_SLAB, CK_PRIORITY_NORMAL, 8, 0);
    const actor *bulk = model_add(m, MODEL_SLAB, CK_PRIORITY_BACKGROUND, 8, 0);
    model_pass(m, 200 * MS);
    assert_true(urgent->answered * CUBE_NS >= 170 * MS);
    assert_true(normal->answered >= 5 && bulk->answered >= 5);
}

/* Tearing down checks that all its memory has come back. */
static void a_dead_client_s_slices_are_dropped(void **state)
{
    model *m = *state;
    const actor *bulk = model_add(m, MODEL_CUBE, CK_PRIORITY_BACKGROUND, 1, 0);
    model_pass(m, 300 * US);
    const uint64_t launched = m->rig->dev->launched;
    rig_leave(m->rig, bulk->who);
    model_pass(m, 5 * MS);
    assert_in_range(launched, 3, 5);
    assert_int_equal(m->rig->dev->launched, launched);
    assert_int_equal(m->rig->dispatcher.active.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(closed_loops_stay_one_cohort_and_more_are_no_slower),
        MODEL_TEST(open_loops_are_not_waited_for),
        MODEL_TEST(shares_are_by_time_whatever_the_queues),
        MODEL_TEST(interactive_work_barely_waits),
        MODEL_TEST(background_work_is_sliced_even_alone),
        MODEL_TEST(no_priority_starves),
        MODEL_TEST(a_dead_client_s_slices_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
