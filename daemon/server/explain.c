#include "daemon/server/explain.h"

#include "daemon/fail.h"
#include "daemon/plan/explanation.h"

#include <inttypes.h>

ck_status explain_run(request *self, const caller *from, ck_error *err)
{
    const ck_ticket ticket = self->message->explain->ticket;
    explanation *found = atomic_exchange(&from->peer->explanation, NULL);
    if (!found || found->ticket != ticket) {
        explanation_free(found);
        return ck_fail(err, CK_ERR_HANDLE, "run %" PRIu64 " is not the client's latest timed one",
                       ticket);
    }
    self->room = found->room; /* the last reply's has been cleared */
    found->room = (bundle){0};
    for (const tunable *each = found->tunables; each; each = each->next)
        found->plan.problems++;
    self->reply.plan = bundle_copy(&self->room, &found->plan, sizeof found->plan);
    explanation_free(from->peer->explained);
    from->peer->explained = found;
    return self->reply.plan ? CK_OK : fail_no_host_memory(err);
}
