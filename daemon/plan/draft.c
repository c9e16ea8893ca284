#include "daemon/plan/draft.h"

#include "daemon/fail.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define FIRST_SLAB_BYTES ((size_t)64 << 10)
#define KEPT_SLAB_BYTES ((size_t)16 << 20)
#define FIRST_STEPS 128u

typedef struct slab {
    struct slab *next;
    size_t bytes;
    alignas(max_align_t) char memory[];
} slab;

/* Scratch memory, and the number of the last op that needs the value now in it. */
typedef struct tenancy {
    struct tenancy *next;
    uint64_t address, bytes;
    uint32_t last_use;
} tenancy;

static ck_status borrow(batch *work, uint64_t bytes, uint64_t *address, ck_error *err)
{
    draft *self = (draft *)work;
    pool_block *block = NULL;
    const ck_status status = pool_allocate(self->pool, bytes, &block, err);
    if (status != CK_OK) {
        error_prefix(err, "scratch memory");
        return status;
    }
    LL_PREPEND(self->scratch, block);
    *address = block->address;
    return CK_OK;
}

void draft_init(draft *self, pool *scratch_pool)
{
    *self = (draft){.pool = scratch_pool};
}

static void free_slabs(slab **slabs)
{
    slab *each, *next;
    LL_FOREACH_SAFE (*slabs, each, next)
        free(each);
    *slabs = NULL;
}

void draft_destroy(draft *self)
{
    free_slabs(&self->slabs);
    free(self->steps);
}

void draft_restart(draft *self)
{
    if (self->slabs)
        free_slabs(self->slabs->bytes > KEPT_SLAB_BYTES ? &self->slabs : &self->slabs->next);
    self->slab_used = 0;
    self->tenancies = NULL;
    self->work = (batch){.steps = self->steps, .borrow = borrow};
}

void *draft_allocate(draft *self, size_t bytes)
{
    bytes = roundup(bytes, alignof(max_align_t));
    if (!self->slabs || bytes > self->slabs->bytes - self->slab_used) {
        const size_t room = bytes + (self->slabs ? 2 * self->slabs->bytes : FIRST_SLAB_BYTES);
        slab *added = malloc(sizeof *added + room);
        if (!added)
            return NULL;
        added->bytes = room;
        LL_PREPEND(self->slabs, added);
        self->slab_used = 0;
    }
    self->slab_used += bytes;
    return self->slabs->memory + self->slab_used - bytes;
}

ck_status draft_add(draft *self, const step *added, ck_error *err)
{
    if (self->work.step_count == DRAFT_MAX_STEPS)
        return ck_fail(err, CK_ERR_LIMIT, "the run needs more than %u steps", DRAFT_MAX_STEPS);
    if (self->work.step_count == self->step_capacity) {
        const uint32_t capacity = MAX(2 * self->step_capacity, FIRST_STEPS);
        step *steps = reallocarray(self->steps, capacity, sizeof *steps);
        if (!steps)
            return fail_no_host_memory(err);
        self->work.steps = self->steps = steps;
        self->step_capacity = capacity;
    }
    self->steps[self->work.step_count++] = *added;
    return CK_OK;
}

ck_status draft_add_copy(draft *self, const view *from, const view *to, ck_error *err)
{
    ir_op *op = draft_allocate(self, sizeof *op);
    if (!op)
        return fail_no_host_memory(err);
    *op = (ir_op){.kind = IR_COPY, .type = to->type};
    return draft_add(self, &(step){op, .operands[IR_COPY_FROM] = {from, 1}, .result = {to, 1}},
                     err);
}

ck_status draft_place(draft *self, uint64_t bytes, uint32_t last_use, uint64_t *address,
                      ck_error *err)
{
    tenancy *home = self->tenancies;
    while (home && (home->last_use >= self->op_number || home->bytes < bytes))
        home = home->next;
    if (!home) {
        if (!(home = draft_allocate(self, sizeof *home)))
            return fail_no_host_memory(err);
        CK_TRY(self->work.borrow(&self->work, bytes, &home->address, err));
        home->bytes = bytes;
        LL_PREPEND(self->tenancies, home);
    }
    home->last_use = last_use;
    *address = home->address;
    return CK_OK;
}

pool_block *draft_take_scratch(draft *self)
{
    pool_block *scratch = self->scratch;
    self->scratch = NULL;
    return scratch;
}

void draft_free_scratch(draft *self, pool_block *scratch)
{
    pool_block *block, *next;
    LL_FOREACH_SAFE (scratch, block, next)
        pool_free(self->pool, block);
}
