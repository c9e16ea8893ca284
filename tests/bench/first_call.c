/* What the first call of an unseen shape costs over its later calls, with the daemon warm.
 *
 * The first half of the shapes meet an empty cache and busy compilers: a general kernel answers,
 * and its slowness counts. The second half are their neighbours, once their kernels have arrived.
 */
#include "tests/bench/report.h"
#include "tests/bench/shapes.h"
#include "tests/bench/team.h"

#include <stdlib.h>

enum { SHAPES = 32, SMALL_SHAPES = 6, LATER_CALLS = 9, NEIGHBOUR_ROWS = 8, WORST_SHOWN = 5 };

typedef struct outcome {
    gemm_case of;
    double first_us, later_us;
    side_status first, later;
} outcome;

static double extra_us(const outcome *of)
{
    return of->first_us - of->later_us;
}

/* One at a time, each with its wait. */
static ck_status time_calls(const bench *run, const gemm_case *of, int count, double *median_us,
                            side_status *status, ck_error *err)
{
    team *worker = team_of(CKD_WORKER);
    CK_TRY(team_ask(worker, (request){OPEN, shapes_problem(run, of, false)}, err));
    if (count > 1)
        CK_TRY(team_ask(worker, (request){TUNE}, err)); /* waits until nothing is compiling */
    samples_clear(&worker->timings);
    for (int i = 0; i < count; i++)
        CK_TRY(team_ask(worker, (request){QUEUE, .count = 1, .poison = true}, err));
    CK_TRY(team_ask(worker, (request){CHECK}, err));
    *median_us = samples_percentile(&worker->timings, 50);
    *status = worker->status;
    return CK_OK;
}

static ck_status measure(const bench *run, outcome *batch, size_t count, ck_error *err)
{
    for (outcome *each = batch; each < batch + count; each++)
        CK_TRY(time_calls(run, &each->of, 1, &each->first_us, &each->first, err));
    for (outcome *each = batch; each < batch + count; each++)
        CK_TRY(time_calls(run, &each->of, LATER_CALLS, &each->later_us, &each->later, err));
    return CK_OK;
}

static int worst_first(const void *left, const void *right)
{
    const double x = extra_us(left), y = extra_us(right);
    return (x < y) - (x > y);
}

static void report(outcome *outcomes, size_t count)
{
    json_t *cases = json_array();
    size_t uncompiled = 0;
    for (const outcome *each = outcomes; each < outcomes + count; each++) {
        json_t *entry = shapes_json(&each->of);
        json_object_update_new(entry, json_pack("{s:f, s:f, s:f, s:s, s:s}", "first_us",
                                                each->first_us, "later_us", each->later_us,
                                                "extra_us", extra_us(each), "first_kernel",
                                                each->first.kernel, "kernel", each->later.kernel));
        json_array_append_new(cases, entry);
        uncompiled += strcmp(each->first.kernel, each->later.kernel) != 0;
    }
    report_fact("cases", cases);

    qsort(outcomes, count, sizeof *outcomes, worst_first);
    report_figure((figure){"us", .ckd = extra_us(&outcomes[(count - 1) / 2])},
                  "first-call extra, median of %zu", count);
    report_figure((figure){"us", .ckd = extra_us(&outcomes[0])}, "first-call extra, worst");
    report_figure((figure){"cases", .ckd = (double)uncompiled}, "first-call before its own kernel");
    for (size_t i = 0; i < count && i < WORST_SHOWN; i++)
        report_figure((figure){"us", false, outcomes[i].first_us, "its later calls",
                               outcomes[i].later_us, outcomes[i].first.kernel},
                      "  %s %s", i ? "then " : "worst", shapes_name(&outcomes[i].of).text);
}

ck_status bench_first_call(const bench *run, ck_error *err)
{
    static outcome outcomes[SHAPES];
    const size_t half = (run->small ? SMALL_SHAPES : SHAPES) / 2;
    shapes_report_seed(run);
    for (size_t i = 0; i < half; i++) {
        /* Not the shapes of the other benchmarks that draw theirs. */
        outcomes[i].of = shapes_draw(run, ~(uint64_t)run->seed, i, i % 2 ? 8 : 1);
        outcomes[half + i].of = outcomes[i].of;
        outcomes[half + i].of.size.m += NEIGHBOUR_ROWS;
    }
    outcome warm_up = {{&formats[FORMAT_F16], {8, 8, 8}, NN}}; /* smaller than any that is drawn */
    CK_TRY(measure(run, &warm_up, 1, err));
    CK_TRY(measure(run, outcomes, half, err));
    CK_TRY(measure(run, outcomes + half, half, err));
    report(outcomes, 2 * half);
    return CK_OK;
}
