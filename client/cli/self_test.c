/* ckctl doctor --self-test. */
#include "client/cli/doctor.h"
#include "client/cli/trial.h"

#include <inttypes.h>

#define TIMED_SECONDS 0.02

/* Each runs in every floating-point type. */
static const trial_spec cases[] = {
    {.m = 1024, .n = 1024, .k = 512},
    {.m = 257, .n = 131, .k = 67, .a_by_columns = true, .bias = true, .activation = CK_GELU},
    {.m = 3,
     .n = 1024,
     .k = 2048,
     .b_by_columns = true,
     .memory = TRIAL_SHARED,
     .b_memory = TRIAL_CONSTANT},
    {.m = 64, .n = 64, .k = 64, .memory = TRIAL_SHARED, .b_memory = TRIAL_SHARED},
    {.copy = true, .m = 1024, .k = 1024},
    {.copy = true, .m = 131, .k = 257, .a_by_columns = true, .memory = TRIAL_SHARED},
};

static cli_text name_case(const trial_spec *spec)
{
    cli_text name;
    if (spec->copy)
        snprintf(name.text, sizeof name.text, "copy %s %" PRId64 "x%" PRId64,
                 ck_type_name(spec->type), spec->m, spec->k);
    else
        snprintf(name.text, sizeof name.text, "gemm %s %" PRId64 "x%" PRId64 "x%" PRId64,
                 ck_type_name(spec->type), spec->m, spec->n, spec->k);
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
        doctor_note(report, DOCTOR_ERROR, "self-test",
                    "Do not rely on this device; report this output to ckd's maintainers",
                    "%s, %s, by %s: %s", name_case(spec).text, phase, result.kernel,
                    result.fault.message);
    else
        doctor_note(report, DOCTOR_OK, "self-test", NULL, "%-24s %-5s %9.4f ms %9.4g %-7s  %s",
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
    static const ck_type types[] = {CK_F16, CK_BF16, CK_F32};
    ck_connect_options options = cli.connect;
    options.device = device;
    ck_client *client;
    ck_error err;
    if (ck_connect(&options, &client, &err) != CK_OK) {
        doctor_note(report, DOCTOR_ERROR, "self-test", NULL, "%s", err.message);
        return;
    }
    ck_status status = CK_OK;
    for (size_t i = 0; i < CK_COUNTOF(cases) * CK_COUNTOF(types) && status != CK_ERR_DISCONNECTED;
         i++) {
        trial_spec spec = cases[i / CK_COUNTOF(types)];
        spec.type = types[i % CK_COUNTOF(types)];
        spec.verify = true;
        status = test_case(report, client, &spec, &err);
        if (status != CK_OK)
            doctor_note(report, DOCTOR_ERROR, "self-test", NULL, "%s: %s", name_case(&spec).text,
                        err.message);
    }
    ck_disconnect(client);
}
