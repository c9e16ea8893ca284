#include "client/lib/policy.h"

#include "client/lib/client.h"
#include "proto/clock.h"

#include <sys/param.h>

#define MAX_DEADLINE_US (UINT64_C(1) << 52) /* over a century, and no overflow */

static _Thread_local ck_policy thread_policy; /* its size is 0 if there is none */

const ck_policy *policy_of(const ck_client *client)
{
    return thread_policy.size ? &thread_policy : &client->policy;
}

void policy_apply(const ck_client *client, ring_entry *entry)
{
    const ck_policy *policy = policy_of(client);
    entry->priority = policy->priority;
    entry->deadline_ns =
        policy->deadline_us ? clock_ns() + MIN(policy->deadline_us, MAX_DEADLINE_US) * 1000 : 0;
}

static ck_status check(const ck_policy *policy, ck_error *err)
{
    CLIENT_REQUIRE(policy, err);
    CK_TRY(client_check_size(policy->size, sizeof *policy, "ck_policy_defaults", err));
    return ring_check_priority(policy->priority, err);
}

ck_status ck_set_policy(ck_client *client, const ck_policy *policy, ck_error *err)
{
    CK_TRY(check(policy, err));
    CK_TRY(client_lock(client, err));
    client->policy = *policy;
    return client_unlock(client, CK_OK);
}

ck_status ck_set_thread_policy(const ck_policy *policy, ck_error *err)
{
    if (policy)
        CK_TRY(check(policy, err));
    thread_policy = policy ? *policy : (ck_policy){0};
    return CK_OK;
}

static ck_status submit_with(ck_client *client, const ck_policy *policy, ck_program program,
                             const ck_tensor *tensors, size_t count, ck_ticket *out, ck_error *err)
{
    const ck_policy outer = thread_policy;
    thread_policy = *policy;
    const ck_status status = ck_submit(client, program, tensors, count, out, err);
    thread_policy = outer;
    return status;
}

ck_status ck_submit_with(ck_client *client, const ck_policy *policy, ck_program program,
                         const ck_tensor *tensors, size_t count, ck_ticket *out, ck_error *err)
{
    CK_TRY(check(policy, err));
    return submit_with(client, policy, program, tensors, count, out, err);
}

ck_status policy_submit_timed(ck_client *client, ck_program program, const ck_tensor *tensors,
                              size_t count, ck_ticket *out, ck_error *err)
{
    ck_policy timed = ck_policy_defaults();
    timed.priority = (ck_priority)RING_PRIORITY_TIMED;
    return submit_with(client, &timed, program, tensors, count, out, err);
}

/* The daemon needs no wake-up: it polls a client that has queued runs. */
static void cancel(ck_client *client, ck_ticket ticket)
{
    if (ticket_progress_of(client, ticket) == TICKET_PENDING)
        ring_cancel(client->channel.ring, ticket_on_ring(client, ticket));
}

static ck_status cancel_locked(ck_client *client, ck_ticket ticket, ck_error *err)
{
    const ticket_book *book = &client->tickets;
    if (ticket == TICKET_OF_NOTHING)
        return CK_OK;
    CK_TRY(ticket_check(client, ticket, err));
    for (; ticket > book->finished; ticket = book->slots[ticket % RING_DEPTH].joined)
        cancel(client, ticket);
    return CK_OK;
}

ck_status ck_cancel(ck_client *client, ck_ticket ticket, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    return client_unlock(client, cancel_locked(client, ticket, err));
}

ck_status ck_cancel_all(ck_client *client, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    /* The latest first, so that none fails for depending on another. */
    for (ck_ticket ticket = client->tickets.submitted; ticket > client->tickets.finished; ticket--)
        cancel(client, ticket);
    return client_unlock(client, CK_OK);
}
