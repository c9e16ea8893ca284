#include "tests/bench/summary.h"

#include "tests/bench/report.h"

#include <math.h>
#include <stdlib.h>

enum { WORST_SHOWN = 5 };

static bool passed(const showing *side)
{
    return side->median > 0 && side->failure.status == CK_OK;
}

static bool peer_has_no_kernel(const bout *match)
{
    return match->sides[PEER].failure.status == CK_ERR_UNSUPPORTED;
}

/* 0 without a peer. */
static double speedup(const bout *match)
{
    return match->sides[PEER].median / match->sides[OURS].median;
}

static double teraflops(const bout *match, int side)
{
    const shape size = match->of.size;
    return 2 * (double)size.m * (double)size.n * (double)size.k / match->sides[side].median / 1e6;
}

static json_t *side_json(const bout *match, int side)
{
    const showing *result = &match->sides[side];
    json_t *entry = json_object();
    if (result->median > 0)
        json_object_update_new(entry,
                               json_pack("{s:f, s:f, s:f, s:f, s:i, s:s}", "median_us",
                                         result->median, "min_us", result->least, "max_us",
                                         result->most, "tflops", teraflops(match, side), "launches",
                                         (int)result->launches, "kernel", result->status.kernel));
    if (passed(result))
        json_object_set_new(entry, "relative_error", json_real(result->status.error));
    if (result->failure.status != CK_OK)
        json_object_set_new(entry, "failure", json_string(result->failure.message));
    return entry;
}

static json_t *case_json(const bout *match)
{
    json_t *entry = shapes_json(&match->of);
    json_object_update_new(entry,
                           json_pack("{s:i, s:o, s:o}", "rounds", match->rounds, "ckd",
                                     side_json(match, OURS), "peer", side_json(match, PEER)));
    if (passed(&match->sides[OURS]) && passed(&match->sides[PEER]))
        json_object_set_new(entry, "speedup", json_real(speedup(match)));
    return entry;
}

static void report_case(const char *prefix, const bout *match)
{
    const showing *ours = &match->sides[OURS], *theirs = &match->sides[PEER];
    const case_name name = shapes_name(&match->of);
    const format *instead = match->of.format->peer;
    char peer[32];
    snprintf(peer, sizeof peer, "cuBLASLt %s", instead ? instead->name : "");
    const char *peer_name = passed(ours) && passed(theirs) ? peer : NULL;
    report_figure(
        (figure){"us", false, ours->median, peer_name, theirs->median, ours->status.kernel},
        "%s %s", prefix, name.text);
    if (match->of.format->precision != CK_PRECISION_FULL)
        report_figure((figure){"1e-6 RMS", false, ours->status.error * 1e6, peer_name,
                               theirs->status.error * 1e6},
                      "  its error against fp64");
}

/* The table names the first case of each kind, and the JSON all. */
static void report_mishaps(const duel *contest)
{
    size_t unmatched = 0;
    for (int side = 0; side < SIDES; side++) {
        const bout *first = NULL;
        size_t count = 0;
        for (const bout *match = contest->bouts; match < contest->bouts + contest->count; match++) {
            if (side == PEER && peer_has_no_kernel(match))
                unmatched++;
            else if (match->sides[side].failure.status != CK_OK && count++ == 0)
                first = match;
        }
        if (!first)
            continue;
        char title[160];
        snprintf(title, sizeof title, "%s, %zu of %zu cases, first %s%s", contest->name, count,
                 contest->count, shapes_name(&first->of).text, side == PEER ? " by the peer" : "");
        report_failure(title, first->sides[side].failure.message);
    }
    if (unmatched)
        report_figure((figure){"cases", .ckd = (double)unmatched}, "%s: cuBLASLt has no algorithm",
                      contest->name);
}

static int worst_first(const void *left, const void *right)
{
    const double x = speedup(*(const bout *const *)left), y = speedup(*(const bout *const *)right);
    return (x > y) - (x < y);
}

static void report_mean(const char *name, const bout *const *counted, size_t count, bool has_peer)
{
    double means[SIDES] = {1, 1};
    for (size_t i = 0; i < count; i++)
        for (int side = 0; side < SIDES; side++)
            means[side] *= pow(counted[i]->sides[side].median, 1 / (double)count);
    report_figure((figure){"us", false, means[OURS], has_peer ? "cuBLASLt" : NULL, means[PEER]},
                  "%s, geometric mean of %zu", name, count);
}

ck_status summary_of_duel(const bench *run, duel *contest, unsigned rows, ck_error *err)
{
    const ck_status status = duel_run(run, contest, err);
    const bout *counted[MAX_CASES];
    size_t count = 0;
    json_t *cases = json_array();
    for (const bout *match = contest->bouts; match < contest->bouts + contest->count; match++) {
        json_array_append_new(cases, case_json(match));
        if (!passed(&match->sides[OURS]))
            continue;
        if (rows & EACH_CASE)
            report_case(contest->name, match);
        if (!run->has_cublas || passed(&match->sides[PEER]))
            counted[count++] = match;
    }
    report_fact("cases", cases);
    if (rows & MEAN && count)
        report_mean(contest->name, counted, count, run->has_cublas);
    if (rows & WORST_CASES && run->has_cublas) {
        qsort((void *)counted, count, sizeof *counted, worst_first);
        for (size_t i = 0; i < count && i < WORST_SHOWN; i++)
            report_case(i ? "  then " : "  worst", counted[i]);
    }
    report_mishaps(contest);
    return status;
}
