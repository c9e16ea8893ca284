#include "proto/spread.h"

#include "proto/clock.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/param.h>

#define WORTH_A_THREAD 100000 /* multiply-adds */
#define SPIN_NS 100000        /* a network's next op comes sooner than a thread could wake */

/* Whoever is free takes the next share, the caller included. So a helper that gets no processor
 * delays nothing that it has not begun, which OpenMP's barriers cannot promise. */
typedef struct loop {
    void (*work)(void *context, share part);
    void *context;
    uint64_t count;
    unsigned shares, taken;
    _Atomic unsigned unfinished;
    struct loop *next;
} loop;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t opened, finished;
    loop *open;               /* those with shares left to take */
    _Atomic unsigned untaken; /* of all loops */
    unsigned helpers;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

static _Atomic unsigned most_threads = SPREAD_MAX_SHARES;
static unsigned processors = 1;
static _Thread_local bool is_in_share;

static void forget_helpers(void)
{
    pool = (__typeof__(pool)){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                              PTHREAD_COND_INITIALIZER};
}

static void prepare(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        processors = (unsigned)CPU_COUNT(&allowed);
    pthread_atfork(NULL, NULL, forget_helpers);
}

void spread_limit(unsigned threads)
{
    most_threads = MAX(MIN(threads, SPREAD_MAX_SHARES), 1);
}

unsigned spread_shares(uint64_t count, uint64_t cost)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    const double worth = MIN((double)count * (double)cost / WORTH_A_THREAD, (double)count);
    return is_in_share || worth < 2 ? 1 : (unsigned)MIN(worth, MIN(processors, most_threads));
}

static uint64_t start_of_share(const loop *self, unsigned number)
{
    return self->count / self->shares * number + MIN(self->count % self->shares, number);
}

/* With the lock, which it drops meanwhile. */
static void do_share(loop *self)
{
    const unsigned number = self->taken++;
    pool.untaken--;
    for (loop **link = &pool.open; self->taken == self->shares && *link; link = &(*link)->next) {
        if (*link == self) {
            *link = self->next;
            break;
        }
    }
    pthread_mutex_unlock(&pool.lock);
    is_in_share = true;
    self->work(self->context,
               (share){number, start_of_share(self, number), start_of_share(self, number + 1)});
    is_in_share = false;
    pthread_mutex_lock(&pool.lock);
    if (--self->unfinished == 0) /* the loop may now be gone */
        pthread_cond_broadcast(&pool.finished);
}

/* With the lock, which it drops meanwhile. */
static void await(const _Atomic unsigned *count, bool until_zero, pthread_cond_t *change)
{
    if ((*count == 0) == until_zero)
        return;
    pthread_mutex_unlock(&pool.lock);
    for (const uint64_t end = clock_ns() + SPIN_NS;
         (*count == 0) != until_zero && clock_ns() < end;)
        sched_yield();
    pthread_mutex_lock(&pool.lock);
    while ((*count == 0) != until_zero)
        pthread_cond_wait(change, &pool.lock);
}

static void *help(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        await(&pool.untaken, false, &pool.opened);
        do_share(pool.open);
    }
    return unused;
}

void spread_loop(void (*work)(void *context, share part), void *context, uint64_t count,
                 uint64_t cost)
{
    const unsigned shares = spread_shares(count, cost);
    if (shares == 1) {
        work(context, (share){0, 0, count});
        return;
    }
    pthread_mutex_lock(&pool.lock);
    loop self = {work, context, count, shares, .unfinished = shares, .next = pool.open};
    pool.open = &self;
    pool.untaken += shares;
    for (pthread_t thread; pool.helpers + 1 < shares && !pthread_create(&thread, NULL, help, NULL);
         pool.helpers++)
        pthread_detach(thread);
    for (unsigned i = 1; i < shares; i++)
        pthread_cond_signal(&pool.opened);
    while (self.taken < shares)
        do_share(&self);
    await(&self.unfinished, true, &pool.finished);
    pthread_mutex_unlock(&pool.lock);
}
