/* What is staged before a GEMM, and whether the kernels that may be chosen can take the rest. */
#include "tests/unit/hip/sample.h"
#include "tests/unit/proto/expect.h"

static ck_status make(const char *gpu, sample_shape shape, gemm_effort effort, gemm_plan *plan)
{
    static sample room;
    static step gemm;
    gemm = sample_step(shape, &room);
    return gemm_plan_make(target_find(gpu), &gemm, effort, plan, &last_error);
}

static void operands_are_staged_only_where_that_pays(void **state)
{
    static const struct {
        const char *name, *gpu;
        sample_shape shape;
        gemm_effort effort;
        int method, moves, conversions;
    } cases[] = {
        {"aligned", "sm_90a", {512, 512, 512}},
        {"odd", "sm_90a", {4095, 4095, 4095}, .moves = 2},
        {"odd, frugal", "sm_90a", {4095, 4095, 4095}, GEMM_FRUGAL},
        {"odd and tiny", "sm_90a", {33, 33, 33}},
        {"shared", "sm_90a", {512, 512, 512, .residence = RESIDES_HOST}, .moves = 2},
        {"shared and tiny", "sm_90a", {32, 32, 32, .residence = RESIDES_HOST}},
        {"fp8", "sm_90a", {512, 512, 512, CK_E4M3}, .method = METHOD_PROMOTING},
        {"fp8, general", "sm_90a", {512, 512, 512, CK_E4M3}, GEMM_GENERAL, .conversions = 2},
        {"fp8, lacking", "sm_80", {512, 512, 512, CK_E4M3}, .conversions = 2},
        {"fnuz", "sm_90a", {512, 512, 512, CK_E4M3_FNUZ}, .conversions = 2},
        {"i4", "gfx942", {4, 512, 512, .b = CK_I4, .scale_k = 128}, .method = METHOD_STREAMING},
        {"i4, short blocks", "gfx942", {4, 512, 512, .b = CK_I4, .scale_k = 32}, .conversions = 1},
        {"fp32", "sm_90a", {512, 512, 512, CK_F32}},
        {"tf32",
         "sm_90a",
         {512, 512, 512, CK_F32, .precision = CK_PRECISION_TF32},
         .method = METHOD_TF32},
        {"split",
         "sm_90a",
         {512, 512, 512, CK_F32, .precision = CK_PRECISION_SPLIT},
         .method = METHOD_PROMOTING,
         .conversions = 2},
    };
    (void)state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        gemm_plan plan;
        EXPECT_OK(make(cases[i].gpu, cases[i].shape, cases[i].effort, &plan));
        if (plan.problem.method != cases[i].method || plan.move_count != cases[i].moves ||
            plan.conversion_count != cases[i].conversions ||
            (plan.scratch_bytes > 0) != (cases[i].moves + cases[i].conversions > 0))
            fail_msg("%s: method %d, %d moves, %d conversions", cases[i].name, plan.problem.method,
                     plan.move_count, plan.conversion_count);
    }
}

static bool suits(const kernel_spec *spec, const gemm_problem *problem)
{
    const bool hopper = spec->kind == SPEC_HOPPER;
    const bool cuts_fp32 = hopper && spec->type == CK_F32 && !spec->tile.waves_down;
    return spec->type == problem->type && spec->b_type == problem->b_type &&
           spec->scale_type == problem->scale_type &&
           (spec->a_layout == ABI_STRIDED ||
            (spec->a_layout == problem->a_layout && spec->b_layout == problem->b_layout)) &&
           spec->promotes == (problem->method == METHOD_PROMOTING) &&
           cuts_fp32 == (problem->method == METHOD_TF32) &&
           !(hopper && (problem->on_host || problem->k == 0 || problem->k > INT32_MAX));
}

static void check_kernels(const char *name, sample_shape shape)
{
    static gemm_choice found[CHOICE_MAX_CANDIDATES];
    const target *gpu = target_find(name);
    for (gemm_effort effort = GEMM_FASTEST; effort <= GEMM_FRUGAL; effort++) {
        gemm_plan plan;
        EXPECT_OK(make(name, shape, effort, &plan));
        size_t count = 1;
        if (effort == GEMM_FASTEST)
            count = choice_candidates(gpu, 8, &plan.problem, found);
        else
            found[0] = choice_general(gpu, 8, &plan.problem);
        for (size_t i = 0; i < count; i++)
            if (!suits(&found[i].spec, &plan.problem))
                fail_msg("%s, effort %d: candidate %zu cannot take %s by %s, %lld x %lld x %lld",
                         name, effort, i, ck_type_name(shape.a), ck_type_name(shape.b),
                         (long long)shape.m, (long long)shape.n, (long long)shape.k);
    }
}

static void every_candidate_suits_its_plan(void **state)
{
    static const char *const gpus[] = {"sm_90a", "sm_80", "gfx942", "gfx1030"};
    static const ck_type pairs[][2] = {
        {CK_F16, CK_F16},  {CK_BF16, CK_I4},   {CK_F16, CK_I8},
        {CK_F32, CK_F32},  {CK_F64, CK_F64},   {CK_I8, CK_I8},
        {CK_F16, CK_E5M2}, {CK_E4M3, CK_E5M2}, {CK_E4M3, CK_E4M3_FNUZ}};
    static const sample_shape sizes[] = {{1, 1, 2},       {5, 7, 0},       {3, 128, 256},
                                         {128, 128, 256}, {513, 515, 518}, {32, 32, 1LL << 32}};
    (void)state;
    for (size_t i = 0; i < CK_COUNTOF(gpus) * CK_COUNTOF(pairs) * CK_COUNTOF(sizes); i++) {
        sample_shape shape = sizes[i % CK_COUNTOF(sizes)];
        const size_t rest = i / CK_COUNTOF(sizes);
        shape.a = pairs[rest % CK_COUNTOF(pairs)][0];
        shape.b = pairs[rest % CK_COUNTOF(pairs)][1];
        for (int form = 0; form < 36; form++) {
            shape.residence = form % 2 ? RESIDES_HOST : RESIDES_DEVICE;
            shape.n_contiguous = form / 2 % 2 && shape.b != CK_I4;
            shape.precision = (ck_precision)(form / 4 % 3);
            shape.scale_k = shape.a == CK_F64 ? 0 : (int64_t[]){0, 128, shape.k}[form / 12];
            check_kernels(gpus[rest / CK_COUNTOF(pairs)], shape);
        }
    }
}

static void what_a_schedule_cannot_count_is_refused(void **state)
{
    gemm_plan plan;
    (void)state;
    EXPECT(make("sm_90a", (sample_shape){1, 1, 1LL << 35}, GEMM_FASTEST, &plan), CK_ERR_LIMIT,
           "1 x 1 x 34359738368 are more than one launch can count");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_are_staged_only_where_that_pays),
        cmocka_unit_test(every_candidate_suits_its_plan),
        cmocka_unit_test(what_a_schedule_cannot_count_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
