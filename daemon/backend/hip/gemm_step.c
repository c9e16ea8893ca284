#include "daemon/backend/hip/gemm_step.h"

#include "daemon/backend/hip/gemm_run.h"
#include "daemon/backend/hip/tuner/tuner.h"
#include "proto/error.h"

static ck_status run(hip_device *hip, batch *work, const gemm_plan *plan, const kernel *code,
                     const abi_schedule *schedule, ck_error *err)
{
    const uint64_t bytes = gemm_scratch_bytes(plan, &code->spec, schedule);
    uint64_t scratch = 0;
    if (bytes)
        CK_TRY(work->borrow(work, bytes, &scratch, err));
    work->kernel = code->name;
    const gemm_tools tools = {&hip->queue, hip->copy, hip->convert};
    return gemm_run(&tools, plan, scratch, code, schedule, err);
}

static ck_status run_general(hip_device *hip, batch *work, const step *gemm, gemm_effort effort,
                             ck_error *err)
{
    gemm_plan plan;
    CK_TRY(gemm_plan_make(hip->target, gemm, effort, &plan, err));
    if (effort == GEMM_FRUGAL)
        plan.problem.schedule = CK_SCHEDULE_DATA_PARALLEL;
    const gemm_choice choice =
        choice_general(hip->target, hip->gpu.properties.processors, &plan.problem);
    return run(hip, work, &plan, hip->general[plan.problem.type], &choice.schedule, err);
}

ck_status gemm_step(hip_device *hip, batch *work, const step *gemm, ck_error *err)
{
    gemm_plan plan;
    CK_TRY(gemm_plan_make(hip->target, gemm, GEMM_FASTEST, &plan, err));
    if (plan.problem.m == 0)
        return CK_OK;
    const gemm_choice *best = tuner_choose(hip->tuner, gemm, &plan.problem);
    const kernel *code = library_request(hip->library, &best->spec, hip->launched + 1);
    const ck_status status = code ? run(hip, work, &plan, code, &best->schedule, err)
                                  : run_general(hip, work, gemm, GEMM_GENERAL, err);
    /* With memory short, slow is better than not at all. */
    return status == CK_ERR_NO_MEMORY ? run_general(hip, work, gemm, GEMM_FRUGAL, err) : status;
}
