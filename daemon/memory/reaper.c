#include "daemon/memory/reaper.h"

#include "proto/error.h"

#include <utlist.h>

static void *reap(void *argument)
{
    reaper *self = argument;
    pthread_mutex_lock(&self->lock);
    while (self->jobs || !self->stopping) {
        reaper_job *job = self->jobs;
        if (!job) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        DL_DELETE(self->jobs, job);
        pthread_mutex_unlock(&self->lock);
        job->work(job->object);
        pthread_mutex_lock(&self->lock);
        self->done++;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

ck_status reaper_start(reaper *self, const char *name, ck_error *err)
{
    *self = (reaper){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    const int code = pthread_create(&self->thread, NULL, reap, self);
    if (code != 0)
        return ck_fail(err, CK_ERR_SYSTEM, "cannot start a thread: %s", strerror(code));
    pthread_setname_np(self->thread, name);
    return CK_OK;
}

void reaper_stop(reaper *self)
{
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
}

void reaper_post(reaper *self, reaper_job *job)
{
    if (pthread_equal(pthread_self(), self->thread)) {
        job->work(job->object);
        return;
    }
    pthread_mutex_lock(&self->lock);
    DL_APPEND(self->jobs, job);
    self->posted++;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void reaper_flush(reaper *self)
{
    pthread_mutex_lock(&self->lock);
    for (const uint64_t posted = self->posted; self->done < posted;)
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
}
