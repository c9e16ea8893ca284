#include "tests/bench/duel.h"

#include "proto/clock.h"
#include "tests/bench/report.h"
#include "tests/bench/team.h"

#include <assert.h>
#include <math.h>

enum { FEWEST_LAUNCHES = 10, MOST_LAUNCHES = 800, FEWEST_ROUNDS = 6, SMALL_ROUNDS = 2 };

static const double queue_us = 2500;

/* The sides that run here. */
static team *teams[SIDES];

duel *duel_begin(const char *name, double seconds)
{
    static duel contest;
    memset(&contest, 0, sizeof contest);
    contest.name = name;
    contest.seconds = seconds;
    return &contest;
}

void duel_add(duel *contest, gemm_case added)
{
    assert(contest->count < MAX_CASES);
    contest->bouts[contest->count++].of = added;
}

static bool is_in(const bout *match, int side)
{
    return teams[side] && match->sides[side].failure.status == CK_OK;
}

/* A failure that concerns only this case takes the side out of it. */
static ck_status note(bout *match, int side, ck_status status, ck_error *err)
{
    if (status == CK_ERR_SYSTEM || status == CK_ERR_TIMEOUT || status == CK_ERR_DISCONNECTED ||
        status == CK_ERR_CONNECT) {
        error_prefix(err, "%s", shapes_name(&match->of).text);
        return status;
    }
    if (status != CK_OK)
        match->sides[side].failure = *err;
    return CK_OK;
}

static ck_status ask(bout *match, int side, request asked, ck_error *err)
{
    if (!is_in(match, side))
        return CK_OK;
    return note(match, side, team_ask(teams[side], asked, err), err);
}

static ck_status open_case(const bench *run, bout *match, int side, ck_error *err)
{
    request open = {OPEN, shapes_problem(run, &match->of, side == PEER)};
    open.problem.candidate = match->sides[side].status.candidate;
    return ask(match, side, open, err);
}

/* Sets all of ckd's compilers to work, and meanwhile finds the peer's best kernels. */
static ck_status prepare(const bench *run, duel *contest, ck_error *err)
{
    for (bout *match = contest->bouts; match < contest->bouts + contest->count; match++) {
        CK_TRY(open_case(run, match, OURS, err));
        CK_TRY(ask(match, OURS, (request){QUEUE, .count = 1}, err));
    }
    const request tune = {TUNE, .seconds = fmax(contest->seconds / 100, 0.4e-3)};
    for (bout *match = contest->bouts; match < contest->bouts + contest->count; match++) {
        CK_TRY(open_case(run, match, PEER, err));
        CK_TRY(ask(match, PEER, tune, err));
        if (is_in(match, PEER))
            match->sides[PEER].status = teams[PEER]->status;
    }
    return CK_OK;
}

/* Two rounds, in the order ABBA: the card slows down as it heats, and recovers in a pause. Each
 * queue is first led in by untimed launches, which take the GPU over from the other side. */
static ck_status run_pair(bout *match, bool poison, ck_error *err)
{
    static const int order[] = {OURS, PEER, PEER, OURS};
    for (size_t turn = 0; turn < CK_COUNTOF(order); turn++) {
        const uint32_t count = match->sides[order[turn]].launches;
        const request queue = {QUEUE, .count = count, .warm_ups = 1 + count / 8,
                               .poison = poison && turn >= SIDES};
        CK_TRY(ask(match, order[turn], queue, err));
    }
    return CK_OK;
}

static double seconds_since(uint64_t start)
{
    return (double)(clock_ns() - start) / 1e9;
}

/* Also sizes each side's queues, so that both keep the card busy for equally long. */
static ck_status warm_up(bout *match, double seconds, double target_us, ck_error *err)
{
    const uint64_t start = clock_ns();
    for (int side = 0; side < SIDES && teams[side]; side++) {
        match->sides[side].launches = FEWEST_LAUNCHES;
        samples_clear(&teams[side]->timings);
    }
    do {
        CK_TRY(run_pair(match, false, err));
        for (int side = 0; side < SIDES; side++) {
            if (!is_in(match, side))
                continue;
            const double fitting = target_us / samples_percentile(&teams[side]->timings, 0);
            match->sides[side].launches =
                (uint32_t)fmin(fmax(fitting, FEWEST_LAUNCHES), MOST_LAUNCHES);
            samples_clear(&teams[side]->timings);
        }
    } while (seconds_since(start) < seconds);
    return CK_OK;
}

/* Both sides at once: the oracle takes no GPU. A wrong result's times are kept. */
static ck_status check(bout *match, ck_error *err)
{
    for (int side = 0; side < SIDES; side++)
        if (is_in(match, side))
            CK_TRY(team_tell(teams[side], (request){CHECK}, err));
    for (int side = 0; side < SIDES; side++) {
        if (!is_in(match, side))
            continue;
        showing *result = &match->sides[side];
        result->median = samples_percentile(&teams[side]->timings, 50);
        result->least = samples_percentile(&teams[side]->timings, 0);
        result->most = samples_percentile(&teams[side]->timings, 100);
        CK_TRY(note(match, side, team_hear(teams[side], CHECK, err), err));
        result->status = teams[side]->status;
    }
    return CK_OK;
}

static ck_status measure(const bench *run, bout *match, double seconds, ck_error *err)
{
    for (int side = 0; side < SIDES; side++)
        CK_TRY(open_case(run, match, side, err));
    CK_TRY(ask(match, OURS, (request){TUNE}, err)); /* waits until nothing is compiling */
    if (!is_in(match, OURS))
        return CK_OK;
    CK_TRY(warm_up(match, seconds / 3, run->small ? 0 : queue_us, err));

    const uint64_t start = clock_ns();
    for (bool last = false; !last;) {
        match->rounds += 2;
        last = match->rounds >= (run->small ? SMALL_ROUNDS : FEWEST_ROUNDS) &&
               seconds_since(start) >= seconds;
        CK_TRY(run_pair(match, last, err));
    }
    return check(match, err);
}

ck_status duel_run(const bench *run, duel *contest, ck_error *err)
{
    teams[OURS] = team_of(CKD_WORKER);
    teams[PEER] = run->has_cublas ? team_of(CUBLAS_WORKER) : NULL;
    const uint64_t start = clock_ns();
    CK_TRY(prepare(run, contest, err));
    report_fact("seconds_preparing", json_real(seconds_since(start)));
    for (size_t i = 0; i < contest->count; i++)
        CK_TRY(measure(run, &contest->bouts[i], run->small ? 0 : contest->seconds, err));
    return CK_OK;
}
