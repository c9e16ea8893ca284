#include "daemon/server/discard.h"

#include "proto/error.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#define PROD_SIGNAL SIGURG
#define PROD_NS 200000

typedef struct scrap {
    int fd;
    struct scrap *prev, *next;
} scrap;

/* A user's. It has a thread, and both end when it is empty. */
typedef struct bin {
    uid_t user;
    scrap *scraps;
    size_t count;
    struct bin *prev, *next;
} bin;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bin *bins;
static _Atomic size_t waiting; /* in all of them */

static void on_prod(int number)
{
    (void)number;
}

static void catch_prods(void)
{
    sigaction(PROD_SIGNAL, &(struct sigaction){.sa_handler = on_prod, .sa_flags = SA_RESTART},
              NULL);
}

/* A socket stops lingering when its closer gets a signal. */
static void without_lingering(void (*work)(int fd), int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_prods);
    struct sigevent prod = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = PROD_SIGNAL};
    prod._sigev_un._tid = gettid(); /* glibc has no public name for it */
    timer_t timer;
    const bool is_timed = timer_create(CLOCK_MONOTONIC, &prod, &timer) == 0;
    if (is_timed)
        timer_settime(timer, 0, &(struct itimerspec){{0, PROD_NS}, {0, PROD_NS}}, NULL);
    work(fd);
    if (is_timed)
        timer_delete(timer);
}

static void close_one(int fd)
{
    close(fd);
}

static void *empty_bin(void *argument)
{
    bin *self = argument;
    pthread_setname_np(pthread_self(), "ckd-discard");
    pthread_mutex_lock(&lock);
    for (scrap *first; (first = self->scraps);) {
        DL_DELETE(self->scraps, first);
        self->count--;
        waiting--;
        pthread_mutex_unlock(&lock);
        without_lingering(close_one, first->fd);
        free(first);
        pthread_mutex_lock(&lock);
    }
    DL_DELETE(bins, self);
    pthread_mutex_unlock(&lock);
    free(self);
    return NULL;
}

static bin *find_bin(uid_t user)
{
    bin *found;
    DL_SEARCH_SCALAR(bins, found, user, user);
    return found;
}

static bin *start_bin(uid_t user)
{
    bin *self = calloc(1, sizeof *self);
    pthread_t thread;
    if (!self || pthread_create(&thread, NULL, empty_bin, self) != 0) {
        free(self);
        return NULL;
    }
    pthread_detach(thread);
    self->user = user;
    DL_APPEND(bins, self);
    return self;
}

void discard_descriptor(uid_t user, int fd)
{
    scrap *added = malloc(sizeof *added);
    pthread_mutex_lock(&lock);
    bin *home = added ? find_bin(user) : NULL;
    if (added && !home)
        home = start_bin(user);
    if (home) {
        added->fd = fd;
        DL_APPEND(home->scraps, added);
        home->count++;
        waiting++;
    }
    pthread_mutex_unlock(&lock);
    if (!home) {
        free(added);
        without_lingering(close_one, fd);
    }
}

ck_status discard_check_backlog(uid_t user, ck_error *err)
{
    if (waiting <= DISCARD_MAX_WAITING)
        return CK_OK;
    pthread_mutex_lock(&lock);
    const bin *own = find_bin(user);
    const size_t count = own ? own->count : 0;
    pthread_mutex_unlock(&lock);
    if (count > DISCARD_MAX_WAITING)
        return ck_fail(err, CK_ERR_LIMIT,
                       "%zu unwanted descriptors of user %u wait to be closed, and the limit is %d",
                       count, user, DISCARD_MAX_WAITING);
    return CK_OK;
}

/* A descriptor that is never received is not flushed, so a signal ends any wait for it. */
static void read_to_the_end(int socket)
{
    char ignored[16384];
    while (recv(socket, ignored, sizeof ignored, MSG_DONTWAIT) > 0) {
    }
}

void discard_unread(int socket)
{
    int unread = 0;
    shutdown(socket, SHUT_RD);
    if (ioctl(socket, FIONREAD, &unread) != 0 || unread > 0)
        without_lingering(read_to_the_end, socket);
}
