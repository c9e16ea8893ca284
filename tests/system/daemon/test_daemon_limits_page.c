/* docs/limits.md says what the code does. */
#include "daemon/limits.h"
#include "daemon/plan/draft.h"
#include "daemon/plan/explanation.h"
#include "daemon/server/discard.h"
#include "daemon/store/store.h"
#include "tests/system/daemon/raw.h"

#include <stdio.h>
#include <stdlib.h>

static int read_page(void **state)
{
    FILE *file = fopen(PAGE, "re");
    size_t capacity = 0;
    return !file || getdelim((char **)state, &capacity, '\0', file) < 0 || fclose(file) != 0;
}

static int free_page(void **state)
{
    free(*state);
    return 0;
}

static bool has_row(const char *page, const char *row)
{
    if (!strstr(page, row))
        print_error("the page lacks: %s\n", row);
    return strstr(page, row) != NULL;
}

static void it_lists_every_limit_that_can_be_set(void **state)
{
    static const char *const wholes[] = {[LIMIT_OF_NOTHING] = "",
                                         [LIMIT_OF_POOL] = "the pool cap",
                                         [LIMIT_OF_HOST_MEMORY] = "the host's memory",
                                         [LIMIT_OF_DESCRIPTORS] = "`RLIMIT_NOFILE`",
                                         [LIMIT_OF_MAPPINGS] = "`vm.max_map_count`"};
    size_t found = 0, listed = 0;
    for (const limit_info *each = limit_table; each < limit_table + LIMIT_COUNT; each++) {
        const limit_text initial = limit_format(each->initial);
        const bool is_share = strchr(initial.text, '%');
        char row[512];
        snprintf(row, sizeof row, "| `%s` | %s%s%s | %s | %s |", each->name, initial.text,
                 is_share ? " of " : "", is_share ? wholes[each->whole] : "", each->unit,
                 each->meaning);
        found += has_row(*state, row);
    }
    for (const char *at = *state; (at = strstr(at, "\n| `")); at++)
        listed++;
    assert_int_equal(found, LIMIT_COUNT);
    assert_int_equal(listed, LIMIT_COUNT);
}

static void it_gives_the_fixed_limits(void **state)
{
    static const struct {
        const char *what;
        uint64_t amount;
    } fixed[] = {
        {"Bytes of one request or reply", FRAME_MAX_BYTES},
        {"Ops in a program", IR_MAX_OPS},
        {"Constants in a program", IR_MAX_CONSTANTS},
        {"Named sizes in a program", IR_MAX_SIZES},
        {"Inputs and outputs of a program", RING_MAX_TENSORS},
        {"Axes of a tensor", CK_MAX_RANK},
        {"Steps of one run", DRAFT_MAX_STEPS},
        {"Steps of a plan that is explained", EXPLANATION_MAX_STEPS},
        {"Buffers and programs that a client holds in the daemon", HANDLES_MAX},
        {"Unfinished runs of a client", RING_DEPTH},
        {"Published versions of a user", STORE_MAX_USER_VERSIONS},
        {"Published versions in all", STORE_MAX_VERSIONS},
        {"Unwanted descriptors of a user that wait to be closed", DISCARD_MAX_WAITING},
    };
    size_t found = 0;
    for (size_t i = 0; i < CK_COUNTOF(fixed); i++) {
        char row[128];
        snprintf(row, sizeof row, "| %s | %s |", fixed[i].what, limit_format(fixed[i].amount).text);
        found += has_row(*state, row);
    }
    assert_int_equal(found, CK_COUNTOF(fixed));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_lists_every_limit_that_can_be_set),
                                       cmocka_unit_test(it_gives_the_fixed_limits)};
    return cmocka_run_group_tests(tests, read_page, free_page);
}
