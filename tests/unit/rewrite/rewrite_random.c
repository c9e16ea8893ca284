/* Random programs give the same results once rewritten. `rewrite_random N` tries N seeds. */
#include "tests/unit/rewrite/interpret.h"
#include "tests/unit/rewrite/random_program.h"

#include <stdio.h>
#include <stdlib.h>

static unsigned seeds = 1000;

static void rewriting_changes_no_result(void **state)
{
    (void)state;
    static const int64_t sizes[][2] = {{2, 3}, {1, 1}, {1, 4}, {3, 0}};
    unsigned compared = 0, ops_before = 0, ops_after = 0;
    for (unsigned seed = 0; seed < seeds; seed++) {
        random_program(seed, CK_F32, RANDOM_MOST_STEPS, false);
        outcome got = outcome_of_sketch();
        assert_non_null(got.better.program);
        for (size_t i = 0; i < CK_COUNTOF(sizes); i++) {
            char name[64];
            snprintf(name, sizeof name, "seed %u, sizes %zu", seed, i);
            compared += outcome_compare(&got, name, sizes[i][0], sizes[i][1], 1e-3);
        }
        ops_before += sketch_program()->op_count;
        ops_after += got.better.program->op_count;
        outcome_free(&got);
    }
    assert_in_range(compared, 2 * seeds, CK_COUNTOF(sizes) * seeds);
    assert_in_range(ops_after, seeds, ops_before / 2);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        seeds = (unsigned)strtoul(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {cmocka_unit_test(rewriting_changes_no_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
