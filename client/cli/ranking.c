#include "client/cli/ranking.h"

#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static void show_progress(const ck_tuning *so_far, void *title)
{
    fprintf(stderr, CLEAR_LINE "%s: %u of %u candidates tried, round %u", (const char *)title,
            so_far->tried, so_far->candidate_count, so_far->rounds);
}

ck_status ranking_get(ck_client *client, const ck_problem *problem, ck_tune_options options,
                      const char *title, ck_tuning **out, ck_error *err)
{
    options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    options.context = (void *)title;
    const ck_status status = ck_tune(client, problem, &options, out, err);
    if (options.progress)
        fputs(CLEAR_LINE, stderr);
    return status;
}

void ranking_print(const ck_tuning *ranking)
{
    if (ranking->candidate_count == 0) {
        puts("candidates: none; the cpu backend and empty results leave nothing to choose");
        return;
    }
    printf("%4s %12s %12s  kernel and schedule\n", "rank", "measured us", "predicted us");
    for (uint32_t i = 0; i < ranking->candidate_count; i++) {
        const ck_candidate *each = ranking->candidates[i];
        if (each->measured_us > 0)
            printf("%4u %12.2f", i + 1, each->measured_us);
        else
            printf("%4s %12s", "-", *each->rejection ? "rejected" : "not tried");
        printf(" %12.2f  %s  %s%s%s%s\n", each->predicted_us, each->kernel, each->schedule,
               each->incumbent ? "  (in use)" : "", *each->rejection ? ": " : "", each->rejection);
    }
}

json_t *ranking_json(const ck_tuning *ranking)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < ranking->candidate_count; i++) {
        const ck_candidate *each = ranking->candidates[i];
        json_array_append_new(
            list,
            json_pack("{s:s, s:s, s:f, s:o, s:o, s:b, s:b, s:b, s:b}", "kernel", each->kernel,
                      "schedule", each->schedule, "predicted_us", each->predicted_us, "measured_us",
                      each->measured_us > 0 ? json_real(each->measured_us) : json_null(),
                      "rejection", *each->rejection ? cli_string(each->rejection) : json_null(),
                      "atomic", each->atomic, "incumbent", each->incumbent, "chosen", each->chosen,
                      "chosen_with_atomics", each->chosen_with_atomics));
    }
    return list;
}
