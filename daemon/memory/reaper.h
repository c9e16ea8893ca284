/* A thread for final releases and the like, which can wait for the whole device. */
#pragma once

#include <ckclient.h>

#include <pthread.h>
#include <stdatomic.h>

/* Part of the object that it works on, so that posting allocates nothing. */
typedef struct reaper_job {
    void (*work)(void *object);
    void *object;
    struct reaper_job *prev, *next;
} reaper_job;

typedef struct reaper {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    reaper_job *jobs;
    uint64_t posted, done;
    bool stopping;
} reaper;

ck_status reaper_start(reaper *self, const char *name, ck_error *err);

/* Finishes the jobs first. */
void reaper_stop(reaper *self);

/* Jobs run in order. One that a job posts runs at once, as part of it. */
void reaper_post(reaper *self, reaper_job *job);

/* Waits for the jobs posted so far. A job must not call it. */
void reaper_flush(reaper *self);

/* Takes a reference to an object found in a table, unless it is already on its way to the reaper.
 */
static inline bool reaper_retain_if_alive(_Atomic uint64_t *references)
{
    uint64_t seen = atomic_load(references);
    while (seen != 0 && !atomic_compare_exchange_weak(references, &seen, seen + 1)) {
    }
    return seen != 0;
}
