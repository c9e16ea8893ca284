#include "daemon/backend/hip/steps.h"

#include "daemon/backend/hip/copy.h"
#include "daemon/backend/hip/gemm_run.h"
#include "daemon/backend/hip/tuner/tuner.h"
#include "daemon/fail.h"

#include <stdlib.h>
#include <sys/param.h>

/* How one GEMM will run. */
typedef struct way {
    const kernel *code; /* NULL if its result is empty */
    gemm_effort effort;
    abi_schedule schedule;
    uint64_t scratch_bytes;
} way;

/* Plans are too large to keep for every step, but most batches have one GEMM. */
typedef struct latest_plan {
    const step *gemm;
    gemm_effort effort;
    gemm_plan plan;
} latest_plan;

static ck_status replan(const hip_device *hip, const step *gemm, gemm_effort effort,
                        latest_plan *latest, ck_error *err)
{
    if (latest->gemm == gemm && latest->effort == effort)
        return CK_OK;
    latest->gemm = gemm;
    latest->effort = effort;
    return gemm_plan_make(hip->target, gemm, effort, &latest->plan, err);
}

static way way_of(const latest_plan *latest, const kernel *code, const abi_schedule *schedule)
{
    return (way){code, latest->effort, *schedule,
                 gemm_scratch_bytes(&latest->plan, &code->spec, schedule)};
}

static ck_status choose_general(hip_device *hip, const step *gemm, gemm_effort effort,
                                latest_plan *latest, way *out, ck_error *err)
{
    CK_TRY(replan(hip, gemm, effort, latest, err));
    const gemm_problem *problem = &latest->plan.problem;
    const gemm_choice choice = choice_general(hip->target, hip->gpu.properties.processors, problem);
    *out = way_of(latest, hip->general[problem->type], &choice.schedule);
    return CK_OK;
}

static ck_status choose_fastest(hip_device *hip, const step *gemm, latest_plan *latest, way *out,
                                ck_error *err)
{
    CK_TRY(replan(hip, gemm, GEMM_FASTEST, latest, err));
    if (latest->plan.problem.m == 0)
        return CK_OK;
    const gemm_choice *best = tuner_choose(hip->tuner, gemm, &latest->plan.problem);
    const kernel *code = library_request(hip->library, &best->spec, hip->launched + 1);
    if (!code)
        return choose_general(hip, gemm, GEMM_GENERAL, latest, out, err);
    *out = way_of(latest, code, &best->schedule);
    return CK_OK;
}

/* Steps run one after another, so one block serves them all. */
static ck_status borrow(batch *work, const way *ways, uint64_t *scratch, ck_error *err)
{
    uint64_t most = 0;
    for (uint32_t i = 0; i < work->step_count; i++)
        most = MAX(most, ways[i].scratch_bytes);
    return most ? work->borrow(work, most, scratch, err) : CK_OK;
}

static ck_status prepare(hip_device *hip, batch *work, latest_plan *latest, way *ways,
                         uint64_t *scratch, ck_error *err)
{
    for (uint32_t i = 0; i < work->step_count; i++) {
        ways[i] = (way){0};
        if (work->steps[i].op->kind == IR_GEMM)
            CK_TRY(choose_fastest(hip, &work->steps[i], latest, &ways[i], err));
    }
    const ck_status status = borrow(work, ways, scratch, err);
    if (status != CK_ERR_NO_MEMORY)
        return status;

    /* With memory short, slow is better than not at all. */
    for (uint32_t i = 0; i < work->step_count; i++) {
        way frugal = ways[i];
        if (frugal.scratch_bytes)
            CK_TRY(choose_general(hip, &work->steps[i], GEMM_FRUGAL, latest, &frugal, err));
        if (frugal.scratch_bytes < ways[i].scratch_bytes)
            ways[i] = frugal;
    }
    return borrow(work, ways, scratch, err);
}

static ck_status launch_all(hip_device *hip, batch *work, way *ways, ck_error *err)
{
    const gemm_tools tools = {&hip->queue, hip->copy, hip->convert};
    latest_plan latest;
    latest.gemm = NULL;
    uint64_t scratch = 0;
    CK_TRY(prepare(hip, work, &latest, ways, &scratch, err));
    work->has_written = true;
    work->kernel = hip->copy->name;
    for (uint32_t i = 0; i < work->step_count; i++) {
        const step *each = &work->steps[i];
        if (each->op->kind == IR_COPY) {
            CK_TRY(copy_launch(&hip->queue, hip->copy, each->operands[IR_COPY_FROM].parts,
                               each->result.parts, 1, false, err));
        } else if (ways[i].code) {
            work->kernel = ways[i].code->name;
            CK_TRY(replan(hip, each, ways[i].effort, &latest, err));
            CK_TRY(gemm_run(&tools, &latest.plan, scratch, ways[i].code, &ways[i].schedule, err));
        }
    }
    return CK_OK;
}

ck_status steps_launch(hip_device *hip, batch *work, ck_error *err)
{
    way few[64];
    way *ways = work->step_count <= CK_COUNTOF(few) ? few : malloc(work->step_count * sizeof *ways);
    if (!ways)
        return fail_no_host_memory(err);
    const ck_status status = launch_all(hip, work, ways, err);
    if (ways != few)
        free(ways);
    return status;
}
