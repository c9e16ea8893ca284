/* Makes jobs of GEMM cases, singly or as groups. */
#include "tests/conformance/gemm_case.h"

#include <inttypes.h>
#include <stdlib.h>

enum { REPEATS = 4 };

void gemm_trial_attempt(gemm_trial *trial)
{
    const int runs = !trial->is.repeated ? 1 : suite.scale == SCALE_SMALL ? 2 : REPEATS;
    const char *previous = NULL;
    for (int run = 0; run < runs; run++) {
        ck_ticket ticket = 0;
        if (!suite_ran(trial->client, gemm_trial_submit(trial, &ticket), &ticket))
            return;
        if (gemm_trial_check(trial) && suite_kernel() == previous &&
            trial->is.reduction == CK_REDUCTION_ORDERED) {
            suite_wrong("two runs with an ordered reduction differ");
            return;
        }
        previous = suite_kernel();
    }
}

static void attempt_single(void *trial)
{
    gemm_trial_attempt(trial);
}

static void close_single(void *trial)
{
    gemm_trial_close(trial);
    free(trial);
}

void gemm_start(const gemm_case *is, void (*attempt)(void *trial))
{
    static const char *const precisions[] = {"", ", tf32", ", split"};
    static const char *const schedules[] = {"", ", data-parallel", ", persistent", ", split-k",
                                            ", stream-k"};
    if (is->from > suite.scale)
        return;
    const ck_type type = is->type ? is->type : CK_F16;
    suite_begin("%s (%s%s%s%s%s %" PRId64 "x%" PRId64 "x%" PRId64 "%s%s%s)", is->name,
                ck_type_name(type), is->b.type ? " by " : "",
                is->b.type ? ck_type_name(is->b.type) : "", is->d.type ? " to " : "",
                is->d.type ? ck_type_name(is->d.type) : "", is->m, is->n, is->k,
                precisions[is->precision], schedules[is->schedule],
                is->reduction == CK_REDUCTION_ATOMIC ? ", atomic" : "");
    gemm_trial *trial = suite_allocate(sizeof *trial);
    suite_start((job){attempt, close_single, trial, gemm_trial_open(trial, suite.client, is)});
}

void gemm_run_cases(const gemm_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gemm_start(&cases[i], attempt_single);
}

typedef struct group_trial {
    size_t count;
    ck_gemm_desc *descs;
    gemm_trial trials[];
} group_trial;

static void attempt_group(void *context)
{
    group_trial *all = context;
    ck_ticket ticket = 0;
    const ck_status status =
        ck_gemm_grouped_submit(suite.client, all->descs, all->count, &ticket, &suite.err);
    if (!suite_ran(suite.client, status, &ticket))
        return;
    for (size_t i = 0; i < all->count; i++) {
        const unsigned before = suite.failures;
        gemm_trial_check(&all->trials[i]);
        if (suite.failures > before) {
            suite_wrong("that was group %zu", i);
            return;
        }
    }
}

static void close_group(void *context)
{
    group_trial *all = context;
    for (size_t i = 0; i < all->count; i++)
        gemm_trial_close(&all->trials[i]);
    free(all->descs);
    free(all);
}

void gemm_run_group(const char *name, const gemm_case *groups, size_t count)
{
    suite_begin("%s", name);
    group_trial *all = suite_allocate(sizeof *all + count * sizeof *all->trials);
    all->count = count;
    all->descs = suite_allocate(count * sizeof *all->descs);
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += gemm_trial_open(&all->trials[i], suite.client, &groups[i]);
        all->descs[i] = all->trials[i].desc;
    }
    suite_start((job){attempt_group, close_group, all, bytes});
}
