#include "daemon/backend/hip/tuner/tuner.h"

#include "daemon/backend/hip/chore.h"
#include "daemon/backend/hip/tuner/job.h"
#include "daemon/backend/hip/tuner/variants.h"
#include "daemon/fail.h"
#include "daemon/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define LONGEST_BURST_NS UINT64_C(600000000000) /* of a job that someone has asked for */
#define REMEMBERED_CHOICES 1024
#define MAX_ASKED_JOBS 64
#define MAX_BACKGROUND_JOBS 16
#define BACKGROUND_REST 32 /* times the length of a burst, which leaves it 3% of the GPU */
#define CALM_NS UINT64_C(5000000000)     /* without interactive runs, which a burst would hold up */
#define PATIENCE_NS UINT64_C(3000000000) /* for a client to ask about its job again */

typedef struct tuner {
    queue queue;
    hip_device *hip;
    lender loans;
    ledger *ledger;
    double after_ns;
    pace pace;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    job *asked, *background, *running;
    uint64_t last_id;
    bool started, stopping;
    pthread_t thread;

    /* The launching thread's. */
    struct remembered {
        gemm_problem problem;
        gemm_choice choice;
        uint64_t version; /* of the ledger */
        bool settled;
        double heat_ns; /* predicted time since it was last offered for tuning */
    } choices[REMEMBERED_CHOICES];
    struct picked {
        uint64_t hash; /* of the class: if two collide, any candidate is still right for both */
        uint64_t version;
        size_t index;
        bool settled;
        double heat_ns;
    } picks[REMEMBERED_CHOICES];
} tuner;

static tuner *tuner_of(device *dev)
{
    return ((hip_device *)dev)->tuner;
}

/* ---- The tuner's thread ---- */

/* This and the next three require the lock. */
static bool is_abandoned(const job *each)
{
    return !each->background && clock_ns() - each->asked_ns > PATIENCE_NS;
}

static job *next_asked(const tuner *self)
{
    job *each;
    DL_FOREACH (self->asked, each)
        if (each->state == JOB_QUEUED && !is_abandoned(each))
            return each;
    return NULL;
}

static void drop(job **list, job *done)
{
    DL_DELETE(*list, done);
    job_free(done);
}

static bool is_calm(const tuner *self)
{
    const uint64_t last_ns = self->hip->last_urgent_ns;
    return last_ns == 0 || clock_ns() - last_ns > CALM_NS;
}

static ck_status check_wanted(const tuner *self, ck_error *err)
{
    if (self->stopping)
        return ck_fail(err, CK_ERR_DISCONNECTED, "the daemon is stopping");
    if (self->running->background && !is_calm(self))
        return ck_fail(err, CK_ERR_TIMEOUT, "tuning gave way to interactive runs");
    if (self->running->background ? next_asked(self) != NULL : is_abandoned(self->running))
        return ck_fail(err, CK_ERR_TIMEOUT, "tuning stopped, since nobody asked how it stood");
    return CK_OK;
}

static suspect suspect_of(const job *work)
{
    return chore_suspect(work->label.text, strlen(work->label.text));
}

/* The device has nothing of the tuner's meanwhile. */
static ck_status rest(pace *hook, uint64_t busy_ns, uint64_t idle_ns, ck_error *err)
{
    tuner *self = (tuner *)((char *)hook - offsetof(tuner, pace));
    chore_end(&self->hip->gpu, VITALS_TUNING);
    pthread_mutex_lock(&self->lock);
    const uint64_t end =
        clock_ns() + idle_ns + (self->running->background ? BACKGROUND_REST * busy_ns : 0);
    const struct timespec until = {(time_t)(end / 1000000000u), (long)(end % 1000000000u)};
    ck_status status;
    while ((status = check_wanted(self, err)) == CK_OK && clock_ns() < end)
        pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&self->lock);
    chore_begin(&self->hip->gpu, VITALS_TUNING, suspect_of(self->running),
                self->running->background ? 0 : LONGEST_BURST_NS);
    return status;
}

static ck_status perform(tuner *self, job *work, ck_error *err)
{
    CK_TRY(quarantine_check(suspect_of(work), true, "tuning this problem", err));
    CK_TRY(rest(&self->pace, 0, 0, err));
    CK_TRY(gpu_use(&self->hip->gpu, err));
    if (work->background && sketch_is_gemm(work->sketch))
        CK_TRY(job_enter_candidates(work, self->hip, self->ledger, err));
    const rehearsal practice = {self->hip, &self->queue, &self->loans, &self->pace};
    return work->contest.count ? job_run(work, practice, self->ledger, err) : CK_OK;
}

static void *tuner_main(void *argument)
{
    tuner *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        job *work = next_asked(self);
        work = self->running = work ? work : self->background;
        if (!work) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        work->state = JOB_RUNNING;
        pthread_mutex_unlock(&self->lock);
        ck_error err;
        const ck_status status = perform(self, work, &err);
        if (status != CK_OK)
            chore_exit_if_lost(&self->hip->gpu, self->queue.stream);
        chore_end(&self->hip->gpu, VITALS_TUNING);
        if (status == CK_ERR_DEVICE)
            log_line(LOG_WARNING, "tuning %s: %s", work->label.text, err.message);
        pthread_mutex_lock(&self->lock);
        work->state = JOB_OVER;
        if (work->background) /* If it gave way or lacked memory, it comes back while it is hot. */
            drop(&self->background, work);
        else if (status != CK_OK)
            work->outcome = err;
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* ---- The launching thread ---- */

/* Takes over a job, which may be NULL. */
static void offer(tuner *self, job *fresh)
{
    if (!fresh)
        return;
    pthread_mutex_lock(&self->lock);
    size_t count = 0;
    job *each = self->background;
    for (; each && strcmp(each->label.text, fresh->label.text) != 0; each = each->next)
        count++;
    if (each || count == MAX_BACKGROUND_JOBS || !is_calm(self)) {
        job_free(fresh);
    } else {
        DL_APPEND(self->background, fresh);
        pthread_cond_signal(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
}

/* A later problem may take an earlier one's place, since choosing again is cheap. */
const gemm_choice *tuner_choose(tuner *self, const step *gemm, const gemm_problem *problem,
                                uint32_t uses)
{
    _Static_assert(sizeof *problem == 4 * sizeof(int64_t) + 15 * sizeof(int) + sizeof(abi_fusion),
                   "no padding");
    struct remembered *slot =
        &self->choices[XXH3_64bits(problem, sizeof *problem) % REMEMBERED_CHOICES];
    const uint64_t version = ledger_version(self->ledger);
    const bool known = memcmp(&slot->problem, problem, sizeof *problem) == 0;
    if (!known || slot->version != version) {
        slot->problem = *problem;
        slot->version = version;
        slot->choice = ledger_choose(self->ledger, problem, &slot->settled);
    }
    /* Heat stays with the place, so that hot problems which share one are still offered. */
    if (slot->settled)
        return &slot->choice;
    slot->heat_ns += uses * slot->choice.nanoseconds;
    if (slot->heat_ns >= self->after_ns) {
        slot->heat_ns = 0;
        offer(self, job_create(gemm, problem, NULL));
    }
    return &slot->choice;
}

static void recall(tuner *self, const variant_class *of, const kernel_spec *candidates,
                   size_t count, struct picked *slot)
{
    const problem_label label = variants_label(of);
    choice_label wanted;
    slot->settled = false;
    slot->index = 0;
    for (size_t i = ledger_find(self->ledger, &label, &wanted) ? 0 : count; i < count; i++) {
        const choice_label own = variants_label_kernel(&candidates[i]);
        if (label_equal(&own, &wanted)) {
            slot->settled = true;
            slot->index = i;
        }
    }
}

size_t tuner_pick(tuner *self, const step *work, const kernel_spec *candidates, size_t count,
                  uint32_t uses)
{
    const variant_class of = variants_classify(work, candidates);
    const uint64_t hash = XXH3_64bits_withSeed(&of, sizeof of, count);
    const uint64_t version = ledger_version(self->ledger);
    struct picked *slot = &self->picks[hash % REMEMBERED_CHOICES];
    if (slot->hash != hash || slot->version != version) {
        slot->hash = hash;
        slot->version = version;
        recall(self, &of, candidates, count, slot);
    }
    if (slot->settled)
        return slot->index < count ? slot->index : 0;
    const double nanoseconds = variants_nanoseconds(work, self->hip->gpu.properties.processors);
    slot->heat_ns += uses * nanoseconds;
    if (slot->heat_ns >= self->after_ns && nanoseconds <= JOB_LONGEST_NS && of.elements > 0) {
        const problem_label label = variants_label(&of);
        slot->heat_ns = 0;
        offer(self, job_create_variants(work, &label, candidates, count));
    }
    return 0;
}

/* ---- Requests ---- */

static ck_status enqueue(tuner *self, job *fresh, uint64_t *id, ck_error *err)
{
    pthread_mutex_lock(&self->lock);
    size_t count = 0;
    job *each, *next;
    DL_FOREACH_SAFE (self->asked, each, next) {
        if (each->state != JOB_RUNNING && is_abandoned(each))
            drop(&self->asked, each);
        else
            count++;
    }
    if (count < MAX_ASKED_JOBS) {
        *id = fresh->id = ++self->last_id;
        fresh->asked_ns = clock_ns();
        DL_APPEND(self->asked, fresh);
        pthread_cond_signal(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return count < MAX_ASKED_JOBS
               ? CK_OK
               : ck_fail(err, CK_ERR_LIMIT, "%d tuning jobs are waiting already", MAX_ASKED_JOBS);
}

static ck_status tune(device *dev, const step *work, const tuning_order *order, uint64_t *id,
                      ck_error *err)
{
    tuner *self = tuner_of(dev);
    gemm_plan plan;
    *id = 0;
    CK_TRY(gemm_plan_make(self->hip->target, work, GEMM_FASTEST, &plan, err));
    if (plan.problem.m == 0)
        return CK_OK;
    job *fresh = job_create(work, &plan.problem, order);
    if (!fresh)
        return fail_no_host_memory(err);
    ck_status status = job_enter_candidates(fresh, self->hip, self->ledger, err);
    if (status == CK_OK)
        status = enqueue(self, fresh, id, err);
    if (status != CK_OK)
        job_free(fresh);
    return status;
}

static ck_status report_locked(tuner *self, uid_t user, uint64_t id, bundle *room,
                               Wire__Tuning *out, ck_error *err)
{
    job *found;
    DL_SEARCH_SCALAR(self->asked, found, id, id);
    if (!found || found->order.user != user)
        return ck_fail(err, CK_ERR_HANDLE, "there is no tuning job %" PRIu64, id);
    if (is_abandoned(found)) /* The thread may have passed it over. */
        pthread_cond_signal(&self->changed);
    found->asked_ns = clock_ns();
    const ck_status status = found->outcome.status != CK_OK
                                 ? ck_fail(err, found->outcome.status, "%s", found->outcome.message)
                                 : job_describe(found, room, out, err);
    if (found->state == JOB_OVER)
        drop(&self->asked, found);
    return status;
}

static ck_status report(device *dev, uid_t user, uint64_t id, bundle *room, Wire__Tuning *out,
                        ck_error *err)
{
    tuner *self = tuner_of(dev);
    pthread_mutex_lock(&self->lock);
    const ck_status status = report_locked(self, user, id, room, out, err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static ck_status export_choices(device *dev, bundle *room, Wire__Choices *out, ck_error *err)
{
    return ledger_export(tuner_of(dev)->ledger, room, out, err);
}

static ck_status import_choices(device *dev, const Wire__Choices *choices, uint64_t *accepted,
                                ck_error *err)
{
    return ledger_import(tuner_of(dev)->ledger, choices, accepted, err);
}

static ck_status start(device *dev, const lender *loans, uint64_t after_ns, ck_error *err)
{
    hip_device *hip = (hip_device *)dev;
    tuner *self = hip->tuner = aligned_alloc(_Alignof(tuner), sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    memset(self, 0, sizeof *self);
    self->hip = hip;
    self->loans = *loans;
    self->after_ns = (double)after_ns;
    self->pace.rest = rest;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->ledger = ledger_open(&hip->gpu, hip->target, library_cache(hip->library));
    if (!self->ledger)
        return fail_no_host_memory(err);
    CK_TRY(gpu_use(&hip->gpu, err));
    CK_TRY(queue_open(&self->queue, &hip->gpu, err));
    errno = pthread_create(&self->thread, NULL, tuner_main, self);
    self->started = errno == 0;
    return self->started ? CK_OK : fail_errno(err, "starting the tuner's thread");
}

static void stop(device *dev)
{
    tuner *self = tuner_of(dev);
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (self->started)
        pthread_join(self->thread, NULL);
    DL_CONCAT(self->asked, self->background);
    while (self->asked)
        drop(&self->asked, self->asked);
    gpu_use(&self->hip->gpu, NULL);
    queue_close(&self->queue);
    ledger_close(self->ledger);
    self->hip->tuner = NULL;
    free(self);
}

const tuning_ops tuner_ops = {
    .start = start,
    .stop = stop,
    .tune = tune,
    .report = report,
    .export_choices = export_choices,
    .import_choices = import_choices,
};
