/* ckctl doctor --self-test. */
#include "client/cli/doctor.h"
#include "client/cli/trial.h"

#include <inttypes.h>

#define TIMED_SECONDS 0.02

/* Each runs in f16, bf16 and f32. */
static const trial_spec shapes[] = {
    {.form = {.m = 1024, .n = 1024, .k = 512}},
    {.form = {.m = 257,
              .n = 131,
              .k = 67,
              .a.layout = FORM_BY_COLUMNS,
              .bias = true,
              .activation = CK_GELU}},
    {.form = {.m = 3, .n = 1024, .k = 2048, .b.layout = FORM_BY_COLUMNS},
     .memory = TRIAL_SHARED,
     .b_memory = TRIAL_CONSTANT},
    {.form = {.m = 64, .n = 64, .k = 64}, .memory = TRIAL_SHARED, .b_memory = TRIAL_SHARED},
    {.form = {.m = 1024, .n = 1024, .k = 1024}, .copy = true},
    {.form = {.m = 131, .n = 257, .k = 257, .a.layout = FORM_BY_COLUMNS},
     .copy = true,
     .memory = TRIAL_SHARED},
};

/* Each runs in one shape. */
static const gemm_form kinds[] = {
    {.a.type = CK_F64},
    {.a.type = CK_F32, .precision = CK_PRECISION_TF32},
    {.a.type = CK_F32, .precision = CK_PRECISION_SPLIT},
    {.a = {CK_E4M3, .block = {1, FORM_WHOLE}}, .b.block = {FORM_WHOLE, 1}},
    {.a = {CK_E4M3, .block = {1, 128}}, .b.block = {128, 128}},
    {.a.type = CK_E5M2, .b.type = CK_E4M3, .d.type = CK_E4M3},
    {.a.type = CK_E4M3_FNUZ, .b.type = CK_E5M2_FNUZ},
    {.a.type = CK_I8},
    {.a.type = CK_BF16, .b = {CK_I8, .block = {FORM_WHOLE, 1}}},
    {.a.type = CK_F16, .b = {CK_I4, .block = {128, 1}}},
    {.a.type = CK_F16, .batch = 3, .schedule = CK_SCHEDULE_STREAM_K},
    {.a.type = CK_F16, .schedule = CK_SCHEDULE_SPLIT_K, .reduction = CK_REDUCTION_ATOMIC},
};

static const ck_type usual_types[] = {CK_F16, CK_BF16, CK_F32};

#define USUAL_CASES (CK_COUNTOF(shapes) * CK_COUNTOF(usual_types))

static trial_spec make_case(size_t index)
{
    trial_spec spec = {0};
    if (index < USUAL_CASES) {
        spec = shapes[index / CK_COUNTOF(usual_types)];
        spec.form.a.type = usual_types[index % CK_COUNTOF(usual_types)];
    } else {
        spec.form = kinds[index - USUAL_CASES];
        spec.form.m = 200;
        spec.form.n = 384;
        spec.form.k = 512;
        spec.form.b.layout = FORM_BY_COLUMNS;
    }
    spec.form.alpha = 1;
    spec.verify = TRIAL_ON_CPU;
    return spec;
}

static cli_text name_case(const trial_spec *spec)
{
    static const char *const precisions[] = {"", " tf32", " split"};
    const gemm_form *form = &spec->form;
    cli_text name;
    if (spec->copy)
        snprintf(name.text, sizeof name.text, "copy %s %" PRId64 "x%" PRId64,
                 ck_type_name(form->a.type), form->m, form->k);
    else
        snprintf(name.text, sizeof name.text, "gemm %.40s%s %" PRId64 "x%" PRId64 "x%" PRId64,
                 form_types(form).text, precisions[form->precision], form->m, form->n, form->k);
    return name;
}

static ck_status measure(doctor_report *report, trial *test, const trial_spec *spec,
                         const char *phase, int64_t repeats, ck_error *err)
{
    trial_result result;
    CK_TRY(trial_measure(test, repeats, &result, err));
    json_t *entry = trial_json(spec, &result);
    json_object_set_new(entry, "phase", json_string(phase));
    json_array_append_new(report->tests, entry);

    if (result.report.wrong)
        doctor_note(report, DOCTOR_ERROR, "self-test", DOCTOR_DISTRUST, "%s, %s, by %s: %s",
                    name_case(spec).text, phase, result.kernel, result.fault.message);
    else
        doctor_note(report, DOCTOR_OK, "self-test", NULL, "%-38s %-5s %9.4f ms %9.4g %-7s  %s",
                    name_case(spec).text, phase, result.ms,
                    spec->copy ? result.gbps : result.tflops, spec->copy ? "GB/s" : "TFLOP/s",
                    result.kernel);
    return CK_OK;
}

/* A shape's first run meets the general kernel, unless the daemon already has a faster one. */
static ck_status test_case(doctor_report *report, ck_client *client, const trial_spec *spec,
                           ck_error *err)
{
    trial *test;
    int64_t repeats;
    ck_status status = trial_create(client, spec, &test, err);
    if (status == CK_OK)
        status = measure(report, test, spec, "first", 1, err);
    if (status == CK_OK)
        status = trial_warm_up(test, TIMED_SECONDS, &repeats, err);
    if (status == CK_OK)
        status = measure(report, test, spec, "warm", repeats, err);
    trial_free(test);
    return status;
}

void doctor_self_test(doctor_report *report, int device)
{
    ck_connect_options options = cli.connect;
    options.device = device;
    ck_client *client;
    ck_error err;
    if (ck_connect(&options, &client, &err) != CK_OK) {
        doctor_note(report, DOCTOR_ERROR, "self-test", NULL, "%s", err.message);
        return;
    }
    ck_status status = CK_OK;
    for (size_t i = 0; i < USUAL_CASES + CK_COUNTOF(kinds) && status != CK_ERR_DISCONNECTED; i++) {
        const trial_spec spec = make_case(i);
        status = test_case(report, client, &spec, &err);
        if (status != CK_OK)
            doctor_note(report, DOCTOR_ERROR, "self-test", NULL, "%s: %s", name_case(&spec).text,
                        err.message);
    }
    if (status != CK_ERR_DISCONNECTED)
        doctor_self_test_ops(report, client);
    ck_disconnect(client);
}
