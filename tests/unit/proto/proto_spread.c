#include "proto/spread.h"
#include "tests/unit/proto/expect.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITEMS = 1001, COSTLY = 1 << 20, CALLERS = 4, ROUNDS = 200 };

typedef struct tally {
    _Atomic unsigned visits[ITEMS];
    bool nests;
} tally;

static void visit(void *context, share part);

static bool visits_each_once(uint64_t count, bool nests)
{
    tally job = {.nests = nests};
    spread_loop(visit, &job, count, COSTLY);
    bool is_right = true;
    for (uint64_t i = 0; i < ITEMS; i++)
        is_right &= job.visits[i] == (i < count);
    return is_right;
}

static void visit(void *context, share part)
{
    tally *job = context;
    const bool inner_is_right = !job->nests || visits_each_once(7, false);
    for (uint64_t i = part.first; i < part.end; i++)
        job->visits[i] += inner_is_right;
}

static void every_item_is_in_one_share(void **state)
{
    (void)state;
    static const uint64_t counts[] = {0, 1, 2, 3, SPREAD_MAX_SHARES + 1, ITEMS};
    for (size_t i = 0; i < CK_COUNTOF(counts); i++) {
        assert_true(visits_each_once(counts[i], false));
        assert_true(visits_each_once(counts[i], true));
    }
    assert_int_equal(spread_shares(ITEMS, 1), 1);
}

static void *call_often(void *wrong)
{
    for (int i = 0; i < ROUNDS; i++)
        *(_Atomic int *)wrong += !visits_each_once(ITEMS, i % 2);
    return NULL;
}

static void callers_share_the_helpers(void **state)
{
    (void)state;
    _Atomic int wrong = 0;
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_often, (void *)&wrong), 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(wrong, 0);
}

static void a_fork_child_does_not_wait_for_its_parents_helpers(void **state)
{
    (void)state;
    assert_true(visits_each_once(ITEMS, false));
    const pid_t child = fork();
    if (child == 0)
        _exit(!visits_each_once(ITEMS, false));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_item_is_in_one_share),
        cmocka_unit_test(callers_share_the_helpers),
        cmocka_unit_test(a_fork_child_does_not_wait_for_its_parents_helpers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
