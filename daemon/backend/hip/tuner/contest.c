#include "daemon/backend/hip/tuner/contest.h"

#include "daemon/backend/hip/tuner/variants.h"
#include "daemon/fail.h"
#include "daemon/log.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define LEAST_ROUNDS 3
#define HEATS 5     /* rounds for everyone, */
#define FINALISTS 3 /* after which this many of each division go on beside its incumbent */
#define MOST_LAUNCHES 200
#define COMPILE_POLL_NS 5000000

/* A clear win is this much faster in the median round, and ahead in this share of all rounds. */
#define CLEAR_RATIO 0.98
#define CLEAR_SHARE 0.85

ck_status contest_enter(contest *self, ck_reduction division, const gemm_choice *choice,
                        bool incumbent, ck_error *err)
{
    const choice_label label =
        spec_is_gemm(&choice->spec) ? label_choice(choice) : variants_label_kernel(&choice->spec);
    size_t at = 0;
    while (at < self->count && !label_equal(&self->entrants[at].label, &label))
        at++;
    if (at == self->count) {
        entrant *grown = reallocarray(self->entrants, at + 1, sizeof *grown);
        if (!grown)
            return fail_no_host_memory(err);
        self->entrants = grown;
        grown[self->count++] = (entrant){.choice = *choice, .label = label};
    }
    self->entrants[at].competes[division] = true;
    self->entrants[at].incumbent[division] |= incumbent;
    return CK_OK;
}

static int ascending(const void *one, const void *other)
{
    const double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

static double median(const double *values, uint32_t count)
{
    double sorted[CONTEST_ROUNDS] = {0};
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, ascending);
    return sorted[count / 2];
}

double contest_median(const entrant *timed)
{
    return median(timed->nanoseconds, timed->timings);
}

static void reject(entrant *each, const char *why)
{
    snprintf(each->rejection, sizeof each->rejection, "%.*s", LABEL_SIZE - 1, why);
}

/* Pins the entrant's kernel if it has arrived, and otherwise asks for it. */
static bool is_ready(rehearsal *practice, entrant *each)
{
    ck_error why;
    if (!each->code && !*each->rejection &&
        library_pin(practice->hip->library, &each->choice.spec, &each->code, &why) != CK_OK)
        reject(each, why.message);
    return each->code || *each->rejection;
}

/* Adds to *round_ns what timing the entrant will take. */
static ck_status qualify(rehearsal *practice, entrant *each, const contest_rules *rules,
                         double *round_ns, ck_error *err)
{
    ck_error fault = {0};
    double once = 0;
    CK_TRY(rehearsal_verify(practice, each->code, &each->choice.schedule, &fault, err));
    if (fault.status != CK_OK) {
        log_line(LOG_WARNING, "the tuner rejects kernel %s, %s: %s", each->label.kernel,
                 each->label.schedule, fault.message);
        reject(each, fault.message);
        return CK_OK;
    }
    CK_TRY(rehearsal_time(practice, each->code, &each->choice.schedule, 1, &once, err));
    each->launches = (uint32_t)fmax(1, fmin((double)rules->burst_ns / once, MOST_LAUNCHES));
    each->racing = true;
    *round_ns += once * each->launches;
    return CK_OK;
}

static ck_status admit(contest *self, rehearsal *practice, const contest_rules *rules,
                       ck_error *err)
{
    double round_ns = 0;
    for (entrant *each = self->entrants, *end = each + self->count; each < end;) {
        if (!contest_is_incumbent(each) &&
            clock_ns() + (uint64_t)(HEATS * round_ns) > rules->deadline_ns) {
            each++;
            continue;
        }
        const bool ready = is_ready(practice, each);
        for (entrant *later = each + 1; later < end && clock_ns() < rules->deadline_ns &&
                                        library_pending(practice->hip->library) < rules->compiles;
             later++)
            is_ready(practice, later);
        if (!ready) {
            CK_TRY(practice->pace->rest(practice->pace, 0, COMPILE_POLL_NS, err));
            continue;
        }
        if (each->code)
            CK_TRY(qualify(practice, each, rules, &round_ns, err));
        self->tried++;
        each++;
    }
    return CK_OK;
}

static bool is_finalist(const contest *self, const entrant *each)
{
    const double own = contest_median(each);
    for (int division = 0; division < CONTEST_DIVISIONS; division++) {
        size_t ahead = 0;
        for (const entrant *other = self->entrants; other < self->entrants + self->count; other++)
            ahead += other->competes[division] && other->timings && contest_median(other) < own;
        if (each->competes[division] && ahead < FINALISTS)
            return true;
    }
    return contest_is_incumbent(each);
}

/* Each round times everyone, in alternating order, so that a drifting clock favours nobody. */
static ck_status race(contest *self, rehearsal *practice, const contest_rules *rules, ck_error *err)
{
    for (uint32_t round = 0; round < CONTEST_ROUNDS; self->rounds = ++round) {
        if (round >= LEAST_ROUNDS && clock_ns() > rules->deadline_ns)
            break;
        for (size_t i = 0; round == HEATS && i < self->count; i++)
            self->entrants[i].racing &= is_finalist(self, &self->entrants[i]);
        for (size_t i = 0; i < self->count; i++) {
            entrant *each = &self->entrants[round % 2 ? self->count - 1 - i : i];
            if (each->racing)
                CK_TRY(rehearsal_time(practice, each->code, &each->choice.schedule, each->launches,
                                      &each->nanoseconds[each->timings++], err));
        }
    }
    return CK_OK;
}

static bool wins_clearly(const entrant *challenger, const entrant *incumbent)
{
    double ratios[CONTEST_ROUNDS];
    uint32_t ahead = 0;
    for (uint32_t round = 0; round < incumbent->timings; round++) {
        ratios[round] = challenger->nanoseconds[round] / incumbent->nanoseconds[round];
        ahead += ratios[round] < 1;
    }
    return median(ratios, incumbent->timings) <= CLEAR_RATIO &&
           ahead >= CLEAR_SHARE * incumbent->timings;
}

ck_status contest_judge(contest *self, ck_error *err)
{
    const entrant *end = self->entrants + self->count;
    for (int division = 0; division < CONTEST_DIVISIONS; division++) {
        const entrant *incumbent = self->entrants, *best = NULL;
        while (incumbent < end && !incumbent->incumbent[division])
            incumbent++;
        if (incumbent == end)
            continue;
        for (const entrant *each = self->entrants; each < end; each++)
            if (each->racing && each->competes[division] &&
                (!incumbent->racing || wins_clearly(each, incumbent)) &&
                (!best || contest_median(each) < contest_median(best)))
                best = each;
        if (!best && !incumbent->racing)
            return ck_fail(err, CK_ERR_DEVICE, "no candidate that was tried works; %s: %s",
                           incumbent->label.kernel, incumbent->rejection);
        self->divisions[division].winner = best ? best : incumbent;
    }
    return CK_OK;
}

ck_status contest_run(contest *self, rehearsal *practice, const contest_rules *rules, ck_error *err)
{
    ck_status status = admit(self, practice, rules, err);
    if (status == CK_OK)
        status = race(self, practice, rules, err);
    for (size_t i = 0; i < self->count; i++)
        if (self->entrants[i].code)
            library_unpin(practice->hip->library, self->entrants[i].code);
    return status == CK_OK ? contest_judge(self, err) : status;
}
