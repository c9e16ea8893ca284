#include "proto/spread.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/param.h>
#include <unistd.h>

#define WORTH_A_THREAD 100000 /* multiply-adds */

static _Atomic unsigned most_threads = SPREAD_MAX_SHARES;

void spread_limit(unsigned threads)
{
    most_threads = MAX(MIN(threads, SPREAD_MAX_SHARES), 1);
}

typedef struct worker {
    void (*work)(void *context, share part);
    void *context;
    share part;
    pthread_t thread;
    bool started;
} worker;

static void *run(void *argument)
{
    const worker *self = argument;
    self->work(self->context, self->part);
    return NULL;
}

void spread_loop(void (*work)(void *context, share part), void *context, uint64_t count,
                 uint64_t cost)
{
    const uint64_t processors = (uint64_t)MIN(sysconf(_SC_NPROCESSORS_ONLN), most_threads);
    const unsigned shares = (unsigned)MAX(MIN(count * cost / WORTH_A_THREAD, processors), 1);
    worker workers[SPREAD_MAX_SHARES];
    for (unsigned i = 0; i < shares; i++) {
        worker *each = &workers[i];
        *each = (worker){work, context, {i, count * i / shares, count * (i + 1) / shares}};
        each->started = i + 1 < shares && pthread_create(&each->thread, NULL, run, each) == 0;
        if (!each->started)
            run(each);
    }
    for (unsigned i = 0; i < shares; i++)
        if (workers[i].started)
            pthread_join(workers[i].thread, NULL);
}
