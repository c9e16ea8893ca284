#include "daemon/sched/client.h"

#include "daemon/fail.h"
#include "daemon/sched/backlog.h"

#include <sys/param.h>
#include <unistd.h>

#define MAX_READ_AT_ONCE BATCH_MAX_RUNS

static void destroy(void *object)
{
    client *self = object;
    handles_destroy(&self->handles);
    peer_release(self->peer);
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
                     .next_deadline_ns = UINT64_MAX,
                     .last_lane = RUN_NORMAL,
                     .destroy = {.work = destroy, .object = self}};
    handles_init(&self->handles);
    self->handles.account = link->account;
    if (!link->dev) /* or it is a successor, which has yet to take over */
        link->dev = start->home->dev;
    *out = self;
    return CK_OK;
}

static void hand_over(const client *self, client *successor)
{
    successor->head = self->head;
    successor->last_ticket = self->last_ticket;
    successor->last_answered = self->last_answered;
    successor->poison = self->poison;
    successor->last_kernel = self->last_kernel;
    successor->peer->dev = successor->session->home->dev;
    successor->awaits_predecessor = false;
}

void client_release(client *self)
{
    if (self->successor)
        hand_over(self, self->successor);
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
    /* The successor comes last: entries written after it was named may use its handles. */
    return !self->awaits_predecessor && self->head < self->read_limit &&
           self->head != atomic_load_explicit(&self->session->ring->tail, memory_order_acquire) &&
           !self->successor;
}

static void write_message(client *self, ck_ticket ticket, const ck_error *cause)
{
    /* Only up to the terminator: the rest of the array is the daemon's stack. */
    memcpy(self->session->ring->messages[ticket % RING_DEPTH], cause->message,
           strlen(cause->message) + 1);
}

/* The run goes before its client hears, who may free a buffer and ask for its memory again. */
void client_complete(client *self, run *done, ck_status status, ck_ticket cause, run_cache *cache)
{
    const ck_ticket ticket = done->ticket;
    if (status != CK_OK) {
        poison_add(&self->poison, done, cause);
        counter_add(&self->peer->meter.failures, 1);
    }
    run_free(cache, done);
    atomic_store_explicit(&self->session->ring->completions[ticket % RING_DEPTH],
                          ring_completion(ticket, status), memory_order_release);
    client_answered(self, ticket);
}

void client_fail(client *self, run *failed, const ck_error *failure, ck_ticket cause,
                 run_cache *cache)
{
    write_message(self, failed->ticket, failure);
    client_complete(self, failed, failure->status, cause, cache);
}

static ck_status read_entry(client *self, uint64_t now_ns, run_cache *cache, ck_error *err)
{
    ck_tensor tensors[RING_MAX_TENSORS];
    ck_ticket created_after[RING_MAX_TENSORS];
    ring_entry entry = {.tensors = tensors, .created_after = created_after};
    CK_TRY(ring_pop(self->session->ring, &self->head, &entry, err));
    run *job = run_create(cache, entry.count);
    if (!job)
        return fail_no_host_memory(err);

    job->client = self;
    job->read_ns = now_ns;
    job->ticket = ++self->last_ticket;
    job->failure_seen = entry.failure_seen;
    job->success = (completion){self->session->completions_address +
                                    job->ticket % RING_DEPTH * sizeof(uint64_t),
                                ring_completion(job->ticket, CK_OK)};
    /* A refused run still queues, so that it poisons later runs only. */
    job->status = run_check(job, &entry, &self->handles, err);
    if (job->status != CK_OK)
        write_message(self, job->ticket, err);
    backlog_add(self, job);
    return CK_OK;
}

bool client_read(client *self, uint64_t now_ns, run_cache *cache)
{
    unsigned count = 0;
    for (; count < MAX_READ_AT_ONCE && self->queued < RING_DEPTH && client_has_entries(self);
         count++) {
        ck_error err;
        if (read_entry(self, now_ns, cache, &err) != CK_OK) {
            client_abandon_runs(self, cache);
            peer_expel(self->peer, &err);
        }
    }
    return count > 0;
}

void client_answered(client *self, ck_ticket finished)
{
    self->last_answered = MAX(self->last_answered, finished);
    self->answered = true;
}

void client_wake(client *self)
{
    _Atomic ck_ticket *asleep = &self->session->ring->client_asleep;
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
        run_free(cache, backlog_take(self));
}
