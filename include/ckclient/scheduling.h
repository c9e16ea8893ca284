/* The part of ckclient.h that deals with priorities, deadlines, cancellation and back-pressure. */
#include "../ckclient.h"

#ifndef CKCLIENT_SCHEDULING_H
#define CKCLIENT_SCHEDULING_H

#ifdef __cplusplus
extern "C" {
#endif

/* A more urgent run goes first, and less urgent work makes way for it within about 100 us. Clients
 * of one priority get equal shares of the device's time, and no priority starves. A run that needs
 * the results of an earlier one of its client lends that one its priority. */
typedef enum ck_priority {
    CK_PRIORITY_BACKGROUND = -1,
    CK_PRIORITY_NORMAL = 0,
    CK_PRIORITY_INTERACTIVE = 1
} ck_priority;

/* How runs are submitted. It holds for every call that submits one, including the copies that move
 * data to and from a device buffer. */
typedef struct ck_policy {
    size_t size;
    ck_priority priority;
    /* A run that has not started this long after its submission fails with CK_ERR_DEADLINE. One
     * that has started always finishes. 0 means no deadline. */
    uint64_t deadline_us;
    /* A client has at most 256 unfinished runs, and fewer if they have many tensors. This is how
     * long a submission waits for one to finish, before it fails with CK_ERR_TIMEOUT. */
    int full_timeout_ms;
} ck_policy;

static inline ck_policy ck_policy_defaults(void)
{
    ck_policy policy = {sizeof policy, CK_PRIORITY_NORMAL, 0, CK_FOREVER};
    return policy;
}

/* Sets the client's policy for later runs. A fork child inherits it. */
CK_API ck_status ck_set_policy(ck_client *client, const ck_policy *policy, ck_error *err);

/* Overrides the policy of every client for the runs that the calling thread submits, until it is
 * called with NULL. */
CK_API ck_status ck_set_thread_policy(const ck_policy *policy, ck_error *err);

/* As ck_submit(), with a policy for this run alone. */
CK_API ck_status ck_submit_with(ck_client *client, const ck_policy *policy, ck_program program,
                                const ck_tensor *tensors, size_t count, ck_ticket *out,
                                ck_error *err);

/* Asks that a run should not start, and returns at once. ck_wait() tells what came of it:
 * CK_ERR_CANCELLED, or the run's own status if it had started. A cancelled run writes nothing, and
 * counts as failed for those that depend on it. */
CK_API ck_status ck_cancel(ck_client *client, ck_ticket ticket, ck_error *err);

/* The same for every run submitted so far, by any thread. */
CK_API ck_status ck_cancel_all(ck_client *client, ck_error *err);

#ifdef __cplusplus
}
#endif

#endif
