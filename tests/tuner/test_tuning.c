/* The tuner of a real daemon on the emulated GPU, whose timings mean nothing. */
#include "tests/tuner/require.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* A pose with few tiles, and a shape that they can split. */
#define POSE RIG_LIST("CKD_SIMT_TARGET=gfx942")
enum { M = 24, N = 64, K = 320, NOBODY = 65534 };

static ck_status tune(ck_client *client, int64_t n, ck_tune_options options, ck_tuning **out)
{
    const ck_tensor a = ck_tensor_view(0, 0, CK_F16, 2, (int64_t[]){M, K});
    const ck_tensor b = ck_tensor_view(0, 0, CK_F16, 2, (int64_t[]){K, n});
    const ck_tensor d = ck_tensor_view(0, 0, CK_F16, 2, (int64_t[]){M, n});
    const ck_gemm_desc desc = ck_gemm_of(&a, &b, &d);
    ck_problem *problem;
    REQUIRE(ck_problem_create_gemm(&desc, &problem, &err));
    const ck_status status = ck_tune(client, problem, &options, out, &err);
    ck_problem_free(problem);
    return status;
}

static ck_tune_options thorough(bool deterministic)
{
    ck_tune_options options = ck_tune_defaults();
    options.budget_ms = CK_MAX_BUDGET_MS;
    options.deterministic = deterministic;
    return options;
}

/* The kernel that the tuned problem gets, once it has compiled. */
static const char *kernel_in_use(ck_client *client, ck_reduction reduction)
{
    ck_tensor a, b, d;
    REQUIRE(ck_tensor_create(client, CK_DEVICE, CK_F16, 2, (int64_t[]){M, K}, &a, &err));
    REQUIRE(ck_tensor_create(client, CK_DEVICE, CK_F16, 2, (int64_t[]){K, N}, &b, &err));
    REQUIRE(ck_tensor_create(client, CK_DEVICE, CK_F16, 2, (int64_t[]){M, N}, &d, &err));
    ck_gemm_desc desc = ck_gemm_of(&a, &b, &d);
    desc.reduction = reduction;
    REQUIRE(ck_gemm(client, &desc, &err));
    rig_await_compiler(client);
    REQUIRE(ck_gemm(client, &desc, &err));
    return rig_info(client)->last_kernel;
}

static size_t count_choices(ck_client *client)
{
    ck_choices *choices;
    REQUIRE(ck_choices_export(client, &choices, &err));
    const size_t count = choices->count;
    ck_choices_free(choices);
    return count;
}

static void count_call(const ck_tuning *so_far, void *calls)
{
    assert_in_range(so_far->tried, 0, so_far->candidate_count);
    ++*(unsigned *)calls;
}

static void tuning_ranks_every_candidate_and_the_winners_serve(void **state)
{
    ck_client *client = rig_start(*state, NULL, POSE);
    unsigned calls = 0, chosen = 0, atomic = 0;
    ck_tune_options options = thorough(false);
    options.progress = count_call;
    options.context = &calls;
    ck_tuning *outcome;
    REQUIRE(tune(client, N, options, &outcome));
    assert_int_not_equal(calls, 0);
    assert_int_equal(outcome->tried, outcome->candidate_count);
    assert_int_equal(rig_info(client)->devices[0]->pool_used, 0);
    double last = 0;
    for (uint32_t i = 0; i < outcome->candidate_count; i++) {
        const ck_candidate *each = outcome->candidates[i];
        assert_string_equal(each->rejection, "");
        assert_true(each->predicted_us > 0 && each->measured_us > 0 && each->measured_us >= last);
        assert_int_equal(each->atomic, strstr(each->kernel, "atomic") != NULL);
        assert_false(each->chosen && each->atomic);
        last = each->measured_us;
        atomic += each->atomic;
        chosen += each->chosen + each->chosen_with_atomics;
        if (each->chosen)
            assert_string_equal(kernel_in_use(client, CK_REDUCTION_ORDERED), each->kernel);
        if (each->chosen_with_atomics)
            assert_string_equal(kernel_in_use(client, CK_REDUCTION_ATOMIC), each->kernel);
    }
    assert_int_equal(chosen, 2);
    assert_int_not_equal(atomic, 0);
    assert_int_equal(count_choices(client), 2);
    ck_tuning_free(outcome);

    options = thorough(true);
    options.dry_run = true;
    REQUIRE(tune(client, 2 * N, options, &outcome));
    for (uint32_t i = 0; i < outcome->candidate_count; i++)
        assert_false(outcome->candidates[i]->atomic || outcome->candidates[i]->chosen_with_atomics);
    assert_int_equal(count_choices(client), 2);
    ck_tuning_free(outcome);
    rig_stop(*state, client);
}

static size_t import(ck_client *client, ck_choice choice)
{
    size_t accepted;
    REQUIRE(ck_choices_import(client, &(ck_choices){1, &choice}, &accepted, &err));
    return accepted;
}

static void a_choice_holds_only_if_it_names_a_candidate(void **state)
{
    ck_client *client = rig_start(*state, NULL, POSE);
    char usual[256];
    snprintf(usual, sizeof usual, "%s", kernel_in_use(client, CK_REDUCTION_ORDERED));
    ck_tune_options options = thorough(false);
    options.dry_run = true;
    ck_tuning *field;
    REQUIRE(tune(client, N, options, &field));
    const ck_candidate *const *other = field->candidates, *const *atomic = field->candidates;
    while ((*other)->atomic || strcmp((*other)->kernel, usual) == 0)
        assert_true(++other < field->candidates + field->candidate_count);
    while (!(*atomic)->atomic)
        assert_true(++atomic < field->candidates + field->candidate_count);

    options = thorough(true);
    options.budget_ms = 0; /* which is too little to settle anything */
    REQUIRE(tune(client, N, options, NULL));
    assert_int_equal(count_choices(client), 0);
    REQUIRE(tune(client, N, thorough(true), NULL));
    ck_choices *exported;
    REQUIRE(ck_choices_export(client, &exported, &err));
    assert_int_equal(exported->count, 1);
    ck_choice good = exported->items[0];
    good.kernel = (*other)->kernel;
    good.schedule = (*other)->schedule;

    ck_choice bad[] = {good, good, good, good, good, good};
    bad[0].schedule = "split-k workers=4000000000 band=0";
    bad[1].kernel = "copy";
    bad[2].kernel = (*atomic)->kernel;
    bad[2].schedule = (*atomic)->schedule;
    bad[3].device = "another GPU";
    bad[4].compiler = "another compiler";
    bad[5].library = "another release";
    for (size_t i = 0; i < CK_COUNTOF(bad); i++) {
        assert_int_equal(import(client, bad[i]), i < 3);
        assert_string_equal(kernel_in_use(client, CK_REDUCTION_ORDERED), usual);
    }
    assert_int_equal(import(client, good), 1);
    assert_string_equal(kernel_in_use(client, CK_REDUCTION_ORDERED), good.kernel);
    rig_gemm(client, M, N, K);
    rig_stop(*state, client);

    client = rig_start(*state, NULL, POSE);
    assert_string_equal(kernel_in_use(client, CK_REDUCTION_ORDERED), good.kernel);
    rig_stop(*state, client);
    client = rig_start(*state, NULL, RIG_LIST("CKD_SIMT_TARGET=gfx942", "CKD_SIMT_PROCESSORS=5"));
    assert_int_equal(count_choices(client), 0);
    rig_stop(*state, client);
    ck_choices_free(exported);
    ck_tuning_free(field);
}

/* A scan, then the tuned problem: a lone GEMM is never replayed. */
static ck_program create_network(ck_client *client, ck_tensor tensors[3])
{
    const int64_t shapes[3][2] = {{M, K}, {K, N}, {M, N}};
    for (size_t i = 0; i < CK_COUNTOF(shapes); i++)
        REQUIRE(ck_tensor_create(client, CK_DEVICE, CK_F16, 2, shapes[i], &tensors[i], &err));
    ck_builder *builder = ck_builder_create();
    const ck_value a = ck_builder_input(builder, "a", CK_F16, 2, shapes[0]);
    const ck_value b = ck_builder_input(builder, "b", CK_F16, 2, shapes[1]);
    const ck_op scan = ck_op_of(CK_OP_SCAN);
    const ck_gemm_op gemm = ck_gemm_op_of(ck_builder_op(builder, &scan, &a, 1), b);
    ck_builder_output(builder, "d", ck_builder_gemm(builder, &gemm));
    ck_program network;
    REQUIRE(ck_program_create(client, builder, &network, &err));
    ck_builder_free(builder);
    return network;
}

static void a_replayed_run_takes_up_a_choice_that_needs_more_memory(void **state)
{
    static const struct {
        const char *schedule;
        int runs; /* until it has been recorded, and until that has been reviewed */
    } phases[] = {{"data-parallel", 4}, {"split-k", 260}};
    ck_client *client = rig_start(*state, RIG_LIST("--tune-after", "never"), POSE);
    ck_tuning *field;
    ck_choices *tuned;
    REQUIRE(tune(client, N, thorough(true), &field));
    REQUIRE(ck_choices_export(client, &tuned, &err));
    ck_tensor tensors[3];
    const ck_program network = create_network(client, tensors);
    for (size_t i = 0; i < CK_COUNTOF(phases); i++) {
        const ck_candidate *const *found = field->candidates;
        while (!strstr((*found)->schedule, phases[i].schedule))
            assert_true(++found < field->candidates + field->candidate_count);
        ck_choice choice = tuned->items[0];
        choice.kernel = (*found)->kernel;
        choice.schedule = (*found)->schedule;
        assert_int_equal(import(client, choice), 1);
        for (int run = 0; run < phases[i].runs; run++) {
            REQUIRE(ck_run(client, network, tensors, CK_COUNTOF(tensors), &err));
            rig_await_compiler(client);
        }
        assert_string_equal(rig_info(client)->last_kernel, choice.kernel);
    }
    ck_choices_free(tuned);
    ck_tuning_free(field);
    rig_stop(*state, client);
}

static void a_fleets_choices_cross_the_socket(void **state)
{
    enum { COUNT = 20000, KEPT = 4096 };
    static ck_choice items[COUNT];
    static char names[COUNT][16];
    ck_client *client = rig_start(*state, NULL, POSE);
    REQUIRE(tune(client, N, thorough(true), NULL));
    ck_choices *one, *all;
    REQUIRE(ck_choices_export(client, &one, &err));
    for (size_t i = 0; i < COUNT; i++) {
        snprintf(names[i], sizeof names[i], "problem %zu", i);
        items[i] = one->items[0];
        items[i].problem = names[i];
    }
    size_t accepted;
    REQUIRE(ck_choices_import(client, &(ck_choices){COUNT, items}, &accepted, &err));
    assert_int_equal(accepted, COUNT);
    REQUIRE(ck_choices_export(client, &all, &err));
    assert_int_equal(all->count, KEPT);
    assert_string_equal(all->items[KEPT - 1].problem, names[COUNT - 1]);
    ck_choices_free(one);
    ck_choices_free(all);
    rig_stop(*state, client);
}

static void a_hot_problem_is_tuned_unasked(void **state)
{
    ck_client *client = rig_start(*state, RIG_LIST("--tune-after", "0", "--pool-cap", "8M"), POSE);
    while (count_choices(client) == 0) {
        rig_gemm(client, M, N, K);
        poll(NULL, 0, 100); /* the daemon sends no event for this */
    }
    rig_gemm(client, M, N, K);
    rig_gemm(client, M, 2 * N, K); /* so that it stops in the middle of a job */
    rig_stop(*state, client);
}

/* Scans ones, and gives the kernel that did. */
static const char *scan_kernel(ck_client *client, int64_t length)
{
    ck_tensor x, sums;
    REQUIRE(ck_tensor_create(client, CK_SHARED, CK_F32, 1, &length, &x, &err));
    REQUIRE(ck_tensor_create(client, CK_SHARED, CK_F32, 1, &length, &sums, &err));
    for (int64_t i = 0; i < length; i++)
        ((float *)ck_tensor_data(client, &x))[i] = 1;
    const ck_op op = ck_op_of(CK_OP_SCAN);
    for (int round = 0; round < 2; round++) {
        rig_await_compiler(client);
        REQUIRE(ck_apply(client, &op, (const ck_tensor *[]){&x}, 1, &sums, 1, &err));
    }
    assert_int_equal(((float *)ck_tensor_data(client, &sums))[length - 1], length);
    return rig_info(client)->last_kernel;
}

static void a_scan_gets_its_block_from_the_same_ledger(void **state)
{
    ck_client *client = rig_start(*state, RIG_LIST("--tune-after", "0", "--pool-cap", "8M"), POSE);
    while (count_choices(client) == 0) {
        scan_kernel(client, 100);
        poll(NULL, 0, 100); /* the daemon sends no event for this */
    }
    assert_null(strstr(test_daemon_log(*state), "rejects"));
    rig_stop(*state, client);

    client = rig_start(*state, RIG_LIST("--tune-after", "never"), POSE);
    ck_choices *kept;
    REQUIRE(ck_choices_export(client, &kept, &err));
    assert_int_equal(kept->count, 1);
    ck_choice choice = kept->items[0];
    rig_expect_text(choice.problem, "2^7 in rows of 2^7");
    choice.kernel = "scan_sum_f32_to_f32_512x16";
    assert_int_equal(import(client, choice), 1);
    assert_string_equal(scan_kernel(client, 128), choice.kernel);
    assert_string_equal(scan_kernel(client, 129), "scan_sum_f32_to_f32_256x32");
    choice.kernel = "scan_sum_f32_to_f32_64x1";
    assert_int_equal(import(client, choice), 1);
    assert_string_equal(scan_kernel(client, 128), "scan_sum_f32_to_f32_256x32");
    ck_choices_free(kept);
    rig_stop(*state, client);
}

static void tuning_keeps_within_its_limits(void **state)
{
    ck_client *client = rig_start(*state, RIG_LIST("--pool-cap", "1M"), POSE);
    assert_int_equal(tune(client, 4096, thorough(true), NULL), CK_ERR_NO_MEMORY);
    rig_expect_text(err.message, "and may take 524288");
    assert_int_equal(tune(client, INT64_C(1) << 34, thorough(true), NULL), CK_ERR_LIMIT);
    rig_expect_text(err.message, "the run costs");
    ck_tune_options options = thorough(true);
    options.budget_ms++;
    assert_int_equal(tune(client, N, options, NULL), CK_ERR_LIMIT);
    rig_expect_text(err.message, "the budget is 600001 ms");
    rig_stop(*state, client);
}

static int ckctl(const test_daemon *daemon, const char *arguments, const char *says)
{
    char *program = test_program_path("ckctl"), command[1024], output[16384] = "";
    snprintf(command, sizeof command, "cd '%s' && '%s' --socket ckd.sock %s", daemon->folder,
             program, arguments);
    free(program);
    FILE *pipe = popen(command, "re"); // NOLINT(cert-env33-c): the command is our own
    assert_non_null(pipe);
    assert_true(fread(output, 1, sizeof output - 1, pipe) > 0);
    rig_expect_text(output, says);
    return pclose(pipe);
}

static void ckctl_carries_choices_to_another_daemon(void **state)
{
    ck_client *client = rig_start(*state, NULL, POSE);
    assert_int_equal(
        ckctl(*state, "gemm -m 24 -n 64 -k 320 --flush 0 --repeats 1 --candidates --budget 600",
              "(in use)"),
        0);
    assert_int_equal(count_choices(client), 0);
    assert_int_equal(ckctl(*state,
                           "tune -m 24 -n 64 -k 320 --budget 600 --deterministic --export c.json",
                           "exported 1 choices"),
                     0);
    char tuned[256], cache[128];
    snprintf(tuned, sizeof tuned, "%s", kernel_in_use(client, CK_REDUCTION_ORDERED));
    rig_stop(*state, client);

    snprintf(cache, sizeof cache, "%s/other", ((test_daemon *)*state)->folder);
    client = rig_start(*state, RIG_LIST("--cache-dir", cache), POSE);
    assert_int_equal(count_choices(client), 0);
    assert_int_equal(ckctl(*state, "tune --import c.json --json", "\"imported\": 1"), 0);
    assert_string_equal(kernel_in_use(client, CK_REDUCTION_ORDERED), tuned);
    rig_stop(*state, client);
}

static void other_users_may_not_move_choices(void **state)
{
    const test_daemon *daemon = *state;
    if (geteuid() != 0)
        skip(); /* Only root can become another user. */
    ck_client *client = rig_start(*state, RIG_LIST("--backend", "cpu"), NULL);
    assert_int_equal(chmod(daemon->folder, 0755) | chmod(daemon->socket, 0666), 0);
    assert_int_equal(seteuid(NOBODY), 0);
    ck_client *stranger = rig_connect(*state, 0);
    assert_int_equal(seteuid(0), 0);
    ck_choices *choices;
    assert_int_equal(ck_choices_import(stranger, &(ck_choices){0}, NULL, &err), CK_ERR_PERMISSION);
    rig_expect_text(err.message, "may import choices; this is user 65534");
    assert_int_equal(ck_choices_export(stranger, &choices, &err), CK_ERR_PERMISSION);
    ck_disconnect(stranger);
    rig_stop(*state, client);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(tuning_ranks_every_candidate_and_the_winners_serve),
        RIG_TEST(a_choice_holds_only_if_it_names_a_candidate),
        RIG_TEST(a_replayed_run_takes_up_a_choice_that_needs_more_memory),
        RIG_TEST(a_fleets_choices_cross_the_socket),
        RIG_TEST(a_hot_problem_is_tuned_unasked),
        RIG_TEST(a_scan_gets_its_block_from_the_same_ledger),
        RIG_TEST(tuning_keeps_within_its_limits),
        RIG_TEST(ckctl_carries_choices_to_another_daemon),
        RIG_TEST(other_users_may_not_move_choices),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
