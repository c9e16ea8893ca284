#include "daemon/memory/memory.h"

#include <unistd.h>

ck_status memory_open(memory *self, device *dev, uint64_t pool_cap, ck_error *err)
{
    /* Shared buffers are pinned, so the host must keep some memory that they cannot take. */
    const uint64_t host_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    *self = (memory){.dev = dev,
                     .shared_cap = host_bytes / 4 * 3,
                     .constants_lock = PTHREAD_MUTEX_INITIALIZER,
                     .constant_loaded = PTHREAD_COND_INITIALIZER};
    pool_init(&self->pool, dev, &self->reaper, pool_cap ? pool_cap : dev->memory_total / 10 * 9);
    return reaper_start(&self->reaper, err);
}

void memory_close(memory *self)
{
    reaper_stop(&self->reaper);
    pool_destroy(&self->pool);
}
