#include "daemon/server/kernels.h"

#include "daemon/fail.h"
#include "daemon/plan/explanation.h"
#include "daemon/plan/problem.h"

#include <inttypes.h>
#include <unistd.h>

static ck_status report(request *self, const caller *from, uint64_t job, ck_error *err)
{
    device *dev = from->service->dev;
    wire__tuning__init(&self->tuning);
    self->tuning.finished = job == 0;
    if (job != 0)
        CK_TRY(dev->tuning->report(dev, from->peer->user, job, &self->room, &self->tuning, err));
    self->reply.tuning = &self->tuning;
    return CK_OK;
}

/* They are numbered from 1. */
static ck_status find_planned(const peer *link, uint64_t number, const step **out, ck_error *err)
{
    const tunable *each = link->explained ? link->explained->tunables : NULL;
    for (uint64_t i = 1; each && i < number; i++)
        each = each->next;
    if (!each)
        return ck_fail(err, CK_ERR_HANDLE, "the client's latest plan has no problem %" PRIu64,
                       number - 1);
    *out = each->step;
    return CK_OK;
}

ck_status kernels_tune(request *self, const caller *from, ck_error *err)
{
    const Wire__Tune *wanted = self->message->tune;
    if (wanted->budget_ms > CK_MAX_BUDGET_MS)
        return ck_fail(err, CK_ERR_LIMIT, "the budget is %u ms, and the limit is %d",
                       wanted->budget_ms, CK_MAX_BUDGET_MS);
    const tuning_order order = {from->peer->user, wanted->budget_ms, wanted->deterministic,
                                wanted->dry_run};
    device *dev = from->service->dev;
    uint64_t job = 0;
    problem *posed = NULL;
    const step *work = NULL;
    if (wanted->problem && wanted->problem->n_ops == 0 && wanted->problem->handle) {
        CK_TRY(find_planned(from->peer, wanted->problem->handle, &work, err));
    } else {
        CK_TRY(problem_create(&from->service->memory, wanted->problem, &posed, err));
        work = problem_step(posed);
    }
    const ck_status status =
        dev->tuning && work ? dev->tuning->tune(dev, work, &order, &job, err) : CK_OK;
    if (posed)
        problem_free(posed);
    return status == CK_OK ? report(self, from, job, err) : status;
}

ck_status kernels_report(request *self, const caller *from, ck_error *err)
{
    const uint64_t job = self->message->tuning->id;
    if (job == 0 || !from->service->dev->tuning)
        return ck_fail(err, CK_ERR_HANDLE, "there is no tuning job %" PRIu64, job);
    return report(self, from, job, err);
}

/* Choices steer every tenant's runs, and show what sizes the others use. */
static ck_status check_privilege(const caller *from, const char *deed, ck_error *err)
{
    if (peer_is_privileged(from->peer))
        return CK_OK;
    return ck_fail(err, CK_ERR_PERMISSION,
                   "only root and the daemon's own user (%u) may %s choices; this is user %u",
                   geteuid(), deed, from->peer->user);
}

ck_status kernels_export(request *self, const caller *from, ck_error *err)
{
    device *dev = from->service->dev;
    CK_TRY(check_privilege(from, "export", err));
    wire__choices__init(&self->choices);
    if (dev->tuning)
        CK_TRY(dev->tuning->export_choices(dev, &self->room, &self->choices, err));
    self->reply.choices = &self->choices;
    return CK_OK;
}

ck_status kernels_import(request *self, const caller *from, ck_error *err)
{
    device *dev = from->service->dev;
    CK_TRY(check_privilege(from, "import", err));
    return dev->tuning ? dev->tuning->import_choices(dev, self->message->import_choices,
                                                     &self->reply.accepted, err)
                       : CK_OK;
}

ck_status kernels_generate(request *self, const caller *from, ck_error *err)
{
    const Wire__Generate *wanted = self->message->generate;
    const device *dev = from->service->dev;
    const char *target = *wanted->target ? wanted->target : dev->target;
    if (!*target)
        return ck_fail(err, CK_ERR_INVALID,
                       "the daemon runs on the cpu: name a target, such as gfx942 or sm_90a");
    const bool own = wanted->processors == 0 && strcmp(target, dev->target) == 0;

    problem *posed = NULL;
    CK_TRY(problem_create(&from->service->memory, wanted->problem, &posed, err));
    wire__source__init(&self->source);
    const ck_status status =
        problem_step(posed)
            ? backend_generate(target, own ? dev->processors : wanted->processors,
                               problem_step(posed), problem_names(posed), &self->room,
                               &self->source, err)
            : ck_fail(err, CK_ERR_INVALID, "the result is empty, so no kernel would run");
    problem_free(posed);
    if (status == CK_OK)
        self->reply.source = &self->source;
    return status;
}
