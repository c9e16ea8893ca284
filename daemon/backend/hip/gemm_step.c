/* Launches a GEMM on the best kernel that is loaded. */
#include "daemon/backend/hip/family.h"
#include "daemon/backend/hip/gemm_run.h"
#include "proto/error.h"

static ck_status launch(stage *on, const gemm_plan *plan, const kernel *code,
                        const abi_schedule *schedule, ck_error *err)
{
    gemm_tools tools = {on->queue, on->copy};
    if (plan->conversion_count) {
        const kernel_spec spec = spec_convert();
        CK_TRY(stage_general(on, &spec, &tools.convert, err));
    }
    const uint64_t bytes = gemm_scratch_bytes(plan, &code->spec, schedule);
    uint64_t scratch = 0;
    if (bytes)
        CK_TRY(stage_scratch(on, bytes, &scratch, err));
    on->kernel = code->title;
    return gemm_run(&tools, plan, scratch, code, schedule, err);
}

static ck_status run_general(stage *on, const step *gemm, gemm_effort effort, ck_error *err)
{
    gemm_plan plan;
    CK_TRY(gemm_plan_make(on->target, gemm, effort, &plan, err));
    if (on->reproducible)
        plan.problem.reduction = CK_REDUCTION_ORDERED;
    const gemm_choice choice = choice_general(on->target, on->processors, &plan.problem);
    const kernel *code = NULL;
    CK_TRY(stage_general(on, &choice.spec, &code, err));
    return launch(on, &plan, code, &choice.schedule, err);
}

static ck_status run_fastest(stage *on, const step *gemm, ck_error *err)
{
    gemm_plan plan;
    CK_TRY(gemm_plan_make(on->target, gemm, GEMM_FASTEST, &plan, err));
    const gemm_choice best = on->source->choose(on, gemm, &plan.problem);
    const kernel *code = stage_specialised(on, &best.spec);
    return code ? launch(on, &plan, code, &best.schedule, err)
                : run_general(on, gemm, GEMM_GENERAL, err);
}

static ck_status run(stage *on, const step *gemm, ck_error *err)
{
    if (on->reproducible)
        return run_general(on, gemm, GEMM_GENERAL, err);
    const ck_status status = run_fastest(on, gemm, err);
    /* With memory short, slow is better than not at all. */
    const bool is_short = status == CK_ERR_NO_MEMORY || status == CK_ERR_LIMIT;
    return is_short ? run_general(on, gemm, GEMM_FRUGAL, err) : status;
}

/* Its general kernels load at the start, and its plan moves operands itself. */
const op_runner gemm_runner = {.run = run, .most_parts = BATCH_MAX_RUNS, .reaches_host = true};
