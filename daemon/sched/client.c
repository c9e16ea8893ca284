#include "daemon/sched/client.h"

#include "daemon/fail.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define MAX_QUEUED (2 * BATCH_MAX_RUNS) /* the rest waits in the ring */
#define MAX_READ_AT_ONCE BATCH_MAX_RUNS

static void destroy(void *object)
{
    client *self = object;
    peer_release(self->peer);
    handles_destroy(&self->handles);
    session_destroy(self->session);
    free(self);
}

ck_status client_create(peer *link, session *start, client **out, ck_error *err)
{
    client *self = malloc(sizeof *self);
    if (!self) {
        session_destroy(start);
        return fail_no_host_memory(err);
    }
    *self = (client){.peer = peer_retain(link),
                     .session = start,
                     .last_kernel = "",
                     .read_limit = UINT64_MAX,
                     .destroy = {.work = destroy, .object = self}};
    handles_init(&self->handles);
    *out = self;
    return CK_OK;
}

void client_release(client *self)
{
    reaper_post(&self->session->home->reaper, &self->destroy);
}

const char *client_last_kernel(const client *self)
{
    /* A client can see its run finish before the launch call has returned the kernel's name. The
     * wait is bounded, because that call lasts as long as the run on a synchronous backend. */
    enum { NAPS = 100, NAP_US = 1000 };
    for (int nap = 0; nap < NAPS && self->launching; nap++)
        usleep(NAP_US);
    return self->last_kernel;
}

bool client_has_entries(const client *self)
{
    return self->head < self->read_limit &&
           self->head != atomic_load_explicit(&self->session->ring->tail, memory_order_acquire);
}

static void write_message(client *self, ck_ticket ticket, const ck_error *cause)
{
    /* Only up to the terminator: the rest of the array is the daemon's stack. */
    memcpy(self->session->ring->messages[ticket % RING_DEPTH], cause->message,
           strlen(cause->message) + 1);
}

/* The run goes before its client hears, who may free a buffer and ask for its memory again. */
static void complete_failed(client *self, run *failed, ck_status status, ck_ticket cause,
                            run_cache *cache)
{
    const ck_ticket ticket = failed->ticket;
    poison_add(&self->poison, failed, cause);
    run_free(cache, failed);
    atomic_store_explicit(&self->session->ring->completions[ticket % RING_DEPTH],
                          ring_completion(ticket, status), memory_order_release);
    client_wake(self, failed->ticket);
}

void client_fail(client *self, run *failed, const ck_error *cause, run_cache *cache)
{
    write_message(self, failed->ticket, cause);
    complete_failed(self, failed, cause->status, failed->ticket, cache);
}

static ck_status read_entry(client *self, run_cache *cache, ck_error *err)
{
    ck_tensor tensors[RING_MAX_TENSORS];
    ck_ticket created_after[RING_MAX_TENSORS];
    ring_entry entry = {.tensors = tensors, .created_after = created_after};
    CK_TRY(ring_pop(self->session->ring, &self->head, &entry, err));
    run *job = run_create(cache, entry.count);
    if (!job)
        return fail_no_host_memory(err);

    job->client = self;
    job->ticket = ++self->last_ticket;
    job->failure_seen = entry.failure_seen;
    job->success = (completion){self->session->completions_address +
                                    job->ticket % RING_DEPTH * sizeof(uint64_t),
                                ring_completion(job->ticket, CK_OK)};
    /* A refused run still queues, so that it poisons later runs only. */
    job->status = run_check(job, &entry, &self->handles, err);
    if (job->status != CK_OK)
        write_message(self, job->ticket, err);
    DL_APPEND(self->queue, job);
    self->queued++;
    return CK_OK;
}

run *client_dequeue(client *self)
{
    run *first = self->queue;
    DL_DELETE(self->queue, first);
    self->queued--;
    poison_clear(&self->poison, first->failure_seen);
    return first;
}

bool client_can_launch(const client *self, const run *queued)
{
    return queued->status == CK_OK && poison_find(&self->poison, queued) == 0;
}

static void fail_first(client *self, run_cache *cache)
{
    run *first = client_dequeue(self);
    if (first->status != CK_OK) {
        complete_failed(self, first, first->status, first->ticket, cache);
        return;
    }
    const ck_ticket cause = poison_find(&self->poison, first);
    ck_error failure;
    error_set(&failure, CK_ERR_DEPENDENCY,
              "an earlier run (number %" PRIu64 ") that this run's tensors depend on failed",
              cause);
    write_message(self, first->ticket, &failure);
    complete_failed(self, first, failure.status, cause, cache);
}

bool client_collect(client *self, run_cache *cache)
{
    unsigned handled = 0;
    for (; handled < MAX_READ_AT_ONCE && self->queued < MAX_QUEUED && client_has_entries(self);
         handled++) {
        ck_error err;
        if (read_entry(self, cache, &err) != CK_OK) {
            client_abandon_runs(self, cache);
            peer_expel(self->peer, &err);
        }
    }
    for (; self->queue && !client_can_launch(self, self->queue); handled++)
        fail_first(self, cache);
    return handled > 0;
}

void client_wake(client *self, ck_ticket finished)
{
    self->last_answered = MAX(self->last_answered, finished);
    _Atomic ck_ticket *asleep = &self->session->ring->client_asleep;
    self->answered = true;
    atomic_thread_fence(memory_order_seq_cst); /* pairs with the client's, after it sets the flag */
    /* A wake-up costs as much as a launch, so one who waits for the last of many runs gets one. */
    const ck_ticket awaited = atomic_load_explicit(asleep, memory_order_relaxed);
    if (awaited && awaited <= self->last_answered && atomic_exchange(asleep, 0))
        peer_wake(self->peer);
}

bool client_doze(client *self)
{
    _Atomic uint32_t *asleep = &self->session->ring->daemon_asleep;
    atomic_store(asleep, 1);
    atomic_thread_fence(
        memory_order_seq_cst); /* pairs with the client's, after it moves the tail */
    if (!client_has_entries(self))
        return true;
    atomic_store(asleep, 0);
    return false;
}

void client_abandon_runs(client *self, run_cache *cache)
{
    self->read_limit = 0;
    while (self->queue)
        run_free(cache, client_dequeue(self));
}
