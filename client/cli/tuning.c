#include "client/cli/tuning.h"

#include "client/cli/ranking.h"
#include "proto/clock.h"

#include <sys/param.h>

bool tuning_allot(tuning *self, size_t problems_left)
{
    const uint64_t now_ns = clock_ns();
    if (self->deadline_ns > now_ns)
        self->how.budget_ms =
            (uint32_t)MIN((self->deadline_ns - now_ns) / 1000000 / problems_left, CK_MAX_BUDGET_MS);
    return self->deadline_ns == 0 || self->deadline_ns > now_ns;
}

static void print_outcome(const char *title, const ck_tuning *outcome)
{
    double before = 0;
    for (uint32_t i = 0; i < outcome->candidate_count; i++)
        if (outcome->candidates[i]->incumbent && !outcome->candidates[i]->atomic)
            before = outcome->candidates[i]->measured_us;
    if (outcome->candidate_count == 0)
        printf("%s: nothing to tune\n", title);
    else
        printf("%s: tried %u of %u candidates for %s\n", title, outcome->tried,
               outcome->candidate_count, outcome->problem);
    for (uint32_t i = 0; i < outcome->candidate_count; i++) {
        const ck_candidate *each = outcome->candidates[i];
        if (*each->rejection)
            printf("  rejected %s  %s: %s\n", each->kernel, each->schedule, each->rejection);
        if (!each->chosen && !each->chosen_with_atomics)
            continue;
        printf("  %s %.2f us", each->chosen ? each->incumbent ? "kept" : "chose" : "with atomics",
               each->measured_us);
        if (!each->incumbent && before > 0)
            printf(" (was %.2f)", before);
        printf("  %s  %s\n", each->kernel, each->schedule);
    }
    fflush(stdout);
}

ck_status tuning_tune(tuning *self, const ck_problem *problem, const char *title, json_t *entry,
                      ck_error *err)
{
    ck_tuning *outcome = NULL;
    CK_TRY(ranking_get(self->client, problem, self->how, title, &outcome, err));
    json_object_set_new(entry, "problem", cli_string(outcome->problem));
    json_object_set_new(entry, "candidates", ranking_json(outcome));
    if (!cli.json)
        print_outcome(title, outcome);
    ck_tuning_free(outcome);
    return CK_OK;
}

ck_status tuning_refuse(tuning *self, const char *title, json_t *entry, const ck_error *cause)
{
    if (cause->status == CK_ERR_DISCONNECTED)
        return cause->status;
    fprintf(stderr, "ckctl: %s: %s\n", title, cli_escaped(cause->message).text);
    json_object_set_new(entry, "error", cli_string(cause->message));
    self->refused++;
    return CK_OK;
}
