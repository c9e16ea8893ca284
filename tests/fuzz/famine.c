#include "tests/fuzz/famine.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static _Thread_local bool is_caller;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static famine current;
static unsigned count;

void famine_start(famine kind)
{
    is_caller = true;
    pthread_mutex_lock(&lock);
    count = 0;
    current = kind;
    pthread_mutex_unlock(&lock);
}

bool famine_end(void)
{
    pthread_mutex_lock(&lock);
    const bool has_struck = count >= current.first;
    current.first = 0;
    pthread_mutex_unlock(&lock);
    return has_struck;
}

static bool strikes(void)
{
    pthread_mutex_lock(&lock);
    const bool counts = current.first && current.strikes_others != is_caller;
    count += counts;
    const bool fails = counts && (current.lasts ? count >= current.first : count == current.first);
    pthread_mutex_unlock(&lock);
    if (fails)
        errno = ENOMEM;
    return fails;
}

#define WRAP(type, name, failure, parameters, arguments)                                           \
    __typeof__(name) __wrap_##name, __real_##name;                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return strikes() ? (failure) : __real_##name arguments;                                    \
    }

WRAP(void *, malloc, NULL, (size_t bytes), (bytes))
WRAP(void *, calloc, NULL, (size_t items, size_t size), (items, size))
WRAP(void *, realloc, NULL, (void *old, size_t bytes), (old, bytes))
WRAP(void *, reallocarray, NULL, (void *old, size_t items, size_t size), (old, items, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP(int, posix_memalign, ENOMEM, (void **out, size_t alignment, size_t bytes),
     (out, alignment, bytes))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(int, memfd_create, -1, (const char *name, unsigned flags), (name, flags))
WRAP(void *, mmap, MAP_FAILED,
     (void *at, size_t bytes, int rights, int flags, int fd, off_t offset),
     (at, bytes, rights, flags, fd, offset))
