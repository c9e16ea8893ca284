/* The linker puts the __wrap_ functions in place of the daemon's. */
#include "tests/fuzz/strict_stage.h"

#include "daemon/backend/cpu/cpu.h"
#include "tests/fuzz/require.h"

#define MOST_BLOCK_BYTES (4 << 20)
#define MOST_COST (1 << 21)
#define TICK_NS 20000

__typeof__(pool_allocate) __wrap_pool_allocate;
__typeof__(pool_free) __wrap_pool_free;
__typeof__(run_check) __wrap_run_check, __real_run_check;

/* Each block is an allocation of its own, of no more than was asked for. */
ck_status __wrap_pool_allocate(pool *self, uint64_t bytes, pool_block **out, ck_error *err)
{
    if (bytes > MOST_BLOCK_BYTES)
        return ck_fail(err, CK_ERR_NO_MEMORY, "the block is too large to fuzz");
    void *block;
    REQUIRE(posix_memalign(&block, POOL_ALIGNMENT, bytes) == 0);
    *out = malloc(sizeof **out);
    REQUIRE(*out);
    **out = (pool_block){.address = (uintptr_t)block, .bytes = bytes};
    self->used += bytes;
    return CK_OK;
}

void __wrap_pool_free(pool *self, pool_block *block)
{
    self->used -= block->bytes;
    free((void *)(uintptr_t)block->address);
    free(block);
}

/* By the daemon's own estimate, so a run that takes long has been charged too little. */
ck_status __wrap_run_check(run *self, const ring_entry *entry, handle_table *handles, ck_error *err)
{
    CK_TRY(__real_run_check(self, entry, handles, err));
    return self->cost > MOST_COST ? ck_fail(err, CK_ERR_LIMIT, "the run is too long to fuzz")
                                  : CK_OK;
}

static uint64_t now_ns;

static uint64_t tick(void)
{
    return now_ns += TICK_NS;
}

stage *strict_stage_join(void)
{
    static stage the;
    if (!the.memory.dev) {
        device *dev;
        cpu_stand_back();
        REQUIRE(cpu_open(&dev, NULL) == CK_OK);
        stage_open(&the, dev, tick);
    }
    stage_join(&the);
    return &the;
}
