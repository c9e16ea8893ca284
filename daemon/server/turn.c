#include "daemon/server/turn.h"

#include "daemon/limits.h"

#include <utlist.h>

/* One for the process, as libuv's workers are. */
static turn *running, *waiting;

static bool has_room(uid_t user)
{
    uint64_t count = 0;
    const turn *each;
    DL_FOREACH (running, each)
        count += each->user == user;
    return count < limit_get(LIMIT_USER_WORKERS);
}

static void work(uv_work_t *request)
{
    turn *self = request->data;
    self->work(self->owner);
}

static void finish(uv_work_t *request, int status);

static void start_waiting(uv_loop_t *loop, uid_t user)
{
    while (has_room(user)) {
        turn *first;
        DL_SEARCH_SCALAR(waiting, first, user, user);
        if (!first)
            return;
        DL_DELETE(waiting, first);
        DL_APPEND(running, first);
        first->request.data = first;
        uv_queue_work(loop, &first->request, work, finish);
    }
}

static void finish(uv_work_t *request, int status)
{
    (void)status;
    turn *self = request->data;
    DL_DELETE(running, self);
    start_waiting(request->loop, self->user);
    self->after(self->owner);
}

void turn_queue(uv_loop_t *loop, turn *self)
{
    DL_APPEND(waiting, self);
    start_waiting(loop, self->user);
}
