/* Grouped GEMMs, and what a failure leaves behind. */
#include "tests/system/client/fixture.h"

#define GROUPS 300

static ck_tensor a[GROUPS], b[GROUPS], d[GROUPS];
static ck_gemm_desc groups[GROUPS];

static uint64_t runs_so_far(void)
{
    ck_info *info;
    EXPECT_OK(ck_info_get(client, &info, &last_error));
    const uint64_t runs = info->devices[0]->runs;
    ck_info_free(info);
    return runs;
}

static float first_of(const ck_tensor *tensor)
{
    return *(float *)ck_tensor_data(client, tensor);
}

/* Products of ones, so that each element of group i is its k, i % 7. Every fifth has no rows. */
static void make_groups(void)
{
    const ck_tensor one = matrix_in(CK_SHARED, CK_F32, 1, 1);
    *(float *)ck_tensor_data(client, &one) = 1;
    for (int i = 0; i < GROUPS; i++) {
        a[i] = (ck_tensor){one.buffer, 0, CK_F32, 2, {i % 5, i % 7}};
        b[i] = (ck_tensor){one.buffer, 0, CK_F32, 2, {i % 7, 3}};
        d[i] = matrix_in(CK_SHARED, CK_F32, i % 5, 3);
        groups[i] = ck_gemm_of(&a[i], &b[i], &d[i]);
    }
}

/* Valid, but past the daemon's limit on a run's cost. */
static void make_too_costly(int group)
{
    a[group].shape[1] = b[group].shape[0] = INT64_C(1) << 50;
}

static void any_number_of_groups_has_one_ticket(void **state)
{
    (void)state;
    make_groups();
    EXPECT_OK(ck_gemm_grouped(client, NULL, 0, &last_error));
    EXPECT_OK(ck_gemm_grouped(client, groups, 42, &last_error));
    assert_int_equal(runs_so_far(), 1);
    EXPECT_OK(ck_gemm_grouped(client, groups, GROUPS, &last_error));
    assert_int_equal(runs_so_far(), 1 + (GROUPS + 41) / 42);
    for (int i = 0; i < GROUPS; i++)
        assert_true(i % 5 == 0 || first_of(&d[i]) == (float)(i % 7));
}

static void groups_take_effect_in_order(void **state)
{
    (void)state;
    make_groups();
    const ck_tensor again = ck_tensor_transposed(&d[3]);
    const ck_tensor square = matrix_in(CK_SHARED, CK_F32, 3, 3);
    groups[4] = ck_gemm_of(&d[3], &again, &square);
    EXPECT_OK(ck_gemm_grouped(client, groups, 5, &last_error));
    assert_true(first_of(&square) == 27);
}

static void a_bad_group_is_named_and_nothing_runs(void **state)
{
    (void)state;
    make_groups();
    b[299].shape[0]++;
    EXPECT(ck_gemm_grouped(client, groups, GROUPS, &last_error), CK_ERR_INVALID,
           "group 299: gemm: a is [4, 5] and b is [6, 3]");
    d[101].offset = 4;
    EXPECT(ck_gemm_grouped(client, groups, GROUPS, &last_error), CK_ERR_RANGE,
           "group 101: d reaches past");
    assert_int_equal(runs_so_far(), 0);
}

static void a_failure_of_any_part_reaches_the_ticket(void **state)
{
    (void)state;
    static const int costly[] = {1, 151, GROUPS - 1};
    for (size_t i = 0; i < CK_COUNTOF(costly); i++) {
        make_groups();
        make_too_costly(costly[i]);
        ck_ticket ticket;
        EXPECT_OK(ck_gemm_grouped_submit(client, groups, GROUPS, &ticket, &last_error));
        for (int later = 0; later < 300; later++) { /* until its slots have been used again */
            EXPECT(ck_wait(client, ticket, CK_FOREVER, &last_error), CK_ERR_LIMIT, "the run costs");
            EXPECT_OK(ck_gemm(client, &groups[2], &last_error));
        }
    }
}

static void reporting_a_cause_clears_what_depended_on_it(void **state)
{
    (void)state;
    make_groups();
    make_too_costly(3);
    const ck_tensor copy = matrix_in(CK_SHARED, CK_F32, 3, 3);
    ck_ticket cause, dependent;
    EXPECT_OK(ck_gemm_submit(client, &groups[3], &cause, &last_error));
    EXPECT_OK(ck_copy_submit(client, &d[3], &copy, &dependent, &last_error));
    EXPECT(ck_wait(client, cause, CK_FOREVER, &last_error), CK_ERR_LIMIT, "the run costs");
    EXPECT_OK(ck_copy(client, &d[3], &copy, &last_error));
    EXPECT(ck_wait(client, dependent, CK_FOREVER, &last_error), CK_ERR_DEPENDENCY, "number 1");
}

static void an_unseen_failure_does_not_pass_to_a_new_buffer(void **state)
{
    (void)state;
    make_groups();
    make_too_costly(3);
    make_too_costly(8);
    ck_ticket ignored;
    EXPECT_OK(ck_gemm_submit(client, &groups[3], &ignored, &last_error));
    EXPECT_OK(ck_gemm_submit(client, &groups[8], &ignored, &last_error));
    EXPECT_OK(ck_gemm(client, &groups[1], &last_error));
    const void *bytes = ck_tensor_data(client, &d[3]);
    EXPECT_OK(ck_buffer_free(client, d[3].buffer, &last_error));
    const ck_tensor fresh = matrix_in(CK_SHARED, CK_F32, 3, 3);
    assert_ptr_equal(ck_tensor_data(client, &fresh), bytes);
    EXPECT_OK(ck_copy(client, &d[13], &fresh, &last_error));
    EXPECT(ck_copy(client, &d[8], &fresh, &last_error), CK_ERR_DEPENDENCY, "number 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(any_number_of_groups_has_one_ticket),
        DAEMON_TEST(groups_take_effect_in_order),
        DAEMON_TEST(a_bad_group_is_named_and_nothing_runs),
        DAEMON_TEST(a_failure_of_any_part_reaches_the_ticket),
        DAEMON_TEST(reporting_a_cause_clears_what_depended_on_it),
        DAEMON_TEST(an_unseen_failure_does_not_pass_to_a_new_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
