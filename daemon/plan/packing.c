#include "daemon/plan/packing.h"

#include "daemon/fail.h"
#include "daemon/plan/lower.h"
#include "proto/ir/rules.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define EXACT_TOTALS 16
#define FINE_TOTALS 1024
#define MAX_BYTES (UINT64_C(1) << 62)

typedef struct routine_loan {
    struct routine_loan *next;
    arena_block *block;
} routine_loan;

/* Padding wastes at most an eighth, and a sixteenth of a large batch. */
static int64_t round_total(int64_t total, bool is_coarse)
{
    if (total <= (is_coarse ? 1 : EXACT_TOTALS))
        return total;
    const int64_t power = INT64_C(1) << (63 - __builtin_clzll((uint64_t)total));
    return roundup(total, is_coarse ? power : power / (total < FINE_TOTALS ? 8 : 16));
}

/* Such a space has a row for each sequence, say, beside one with a row for each token. It does
 * little of the work, and should not multiply the buckets. */
static bool is_minor(const layout *plan, uint32_t powers)
{
    for (uint32_t i = 0; i < plan->space_count; i++)
        if (plan->spaces[i] != powers && (plan->spaces[i] & powers) == powers)
            return true;
    return false;
}

bucket bucket_of(const layout *plan, run *const *runs, uint32_t count)
{
    bucket found = {0};
    for (uint32_t i = 0; i < plan->space_count; i++) {
        int64_t total = 0;
        for (uint32_t part = 0; part < count; part++)
            total += MIN(layout_evaluate(ir_term(1, plan->spaces[i]), runs[part]->sizes),
                         (int64_t)RUN_MAX_COST);
        found.totals[i] = round_total(total, is_minor(plan, plan->spaces[i]));
    }
    return found;
}

/* What a size of one run comes to over the whole bucket. Negative if that overflows. */
static int64_t total_of(const packing *self, const layout *plan, int64_t size)
{
    uint32_t space = 0;
    while (space < plan->space_count && plan->spaces[space] != ir_powers(size))
        space++;
    return size == 0 ? 0 : ir_times(ir_factor(size), self->bucket.totals[space]);
}

typedef struct tenant {
    struct tenant *next; /* by offset */
    uint64_t begin, end;
    uint32_t last;
} tenant;

/* The tenants before `rest` fill the first bytes with no gap, up to a task, and need no search. */
typedef struct street {
    tenant *first, **rest;
    uint64_t full_bytes;
    uint32_t full_until;
} street;

static void skip_full_part(street *all, uint32_t now)
{
    if (!all->rest || all->full_until < now)
        *all = (street){all->first, &all->first, 0, UINT32_MAX};
    for (tenant *next; (next = *all->rest) && next->begin == all->full_bytes && next->last >= now;)
        *all = (street){all->first, &next->next, next->end, MIN(all->full_until, next->last)};
}

static int by_first_task(const void *one, const void *other)
{
    const store *a = *(const store *const *)one, *b = *(const store *const *)other;
    return a->first != b->first ? (a->first > b->first) - (a->first < b->first) : (a > b) - (a < b);
}

/* Takes the first gap that is wide enough, and drops the tenants whose time has passed. */
static uint64_t move_in(street *all, tenant *newcomer, const store *kept, uint64_t bytes)
{
    skip_full_part(all, kept->first);
    tenant **tenants = all->rest;
    uint64_t begin = all->full_bytes;
    while (*tenants && ((*tenants)->last < kept->first || (*tenants)->begin - begin < bytes)) {
        if ((*tenants)->last < kept->first) {
            *tenants = (*tenants)->next;
        } else {
            begin = (*tenants)->end;
            tenants = &(*tenants)->next;
        }
    }
    *newcomer = (tenant){*tenants, begin, begin + bytes, kept->last};
    *tenants = newcomer;
    return begin;
}

static ck_status find_offsets(packing *self, const layout *plan, const store **order, tenant *room,
                              ck_error *err)
{
    uint32_t count = 0;
    for (const store *each = plan->stores; each < plan->stores + plan->store_count; each++)
        if (each->is_fixed)
            order[count++] = each;
    qsort((void *)order, count, sizeof *order, by_first_task);
    street tenants = {0};
    for (uint32_t i = 0; i < count; i++) {
        const int64_t bytes = ir_times(total_of(self, plan, order[i]->elements),
                                       (int64_t)ck_type_size(order[i]->type));
        if (bytes < 0 || (uint64_t)bytes > MAX_BYTES - self->bytes)
            return ck_fail(err, CK_ERR_LIMIT, "the batch's tensors are too large to address");
        self->offsets[order[i] - plan->stores] =
            move_in(&tenants, &room[i], order[i], roundup((uint64_t)bytes, POOL_ALIGNMENT));
        self->bytes = MAX(self->bytes, room[i].end);
    }
    return CK_OK;
}

ck_status packing_make(const layout *plan, const bucket *sizes, packing *out, ck_error *err)
{
    const size_t count = plan->store_count + 1;
    *out = (packing){*sizes, calloc(count, sizeof *out->offsets)};
    const store **order = (const store **)calloc(count, sizeof *order);
    tenant *room = calloc(count, sizeof *room);
    const ck_status status = out->offsets && order && room
                                 ? find_offsets(out, plan, order, room, err)
                                 : fail_no_host_memory(err);
    free((void *)order);
    free(room);
    return status;
}

static view stacked_view(const packing *self, const layout *plan, const task *fixed, unsigned index)
{
    const place *where = fixed->tensors[index];
    const stacking *stack = &fixed->stacks[index];
    view all = where->at;
    if (where->store)
        all.address += self->address + self->offsets[where->store - plan->stores];
    for (int axis = 0; fixed->rows && axis < (int)all.rank; axis++) {
        if (axis == stack->axis) {
            all.shape[axis] = total_of(self, plan, fixed->rows);
            all.strides[axis] = stack->stride;
        } else if (stack->shrunk >> axis & 1u || all.strides[axis] < 0) {
            all.shape[axis] = MIN(all.shape[axis], 1) != 0;
            all.strides[axis] = 0;
        }
    }
    return all;
}

ck_status packing_lower(const packing *self, const layout *plan, const task *fixed, draft *to,
                        ck_error *err)
{
    step given = {fixed->op};
    for (unsigned i = 0; i < STEP_TENSORS; i++) {
        if (!fixed->tensors[i])
            continue;
        view *all = draft_allocate(to, sizeof *all);
        if (!all)
            return fail_no_host_memory(err);
        *all = stacked_view(self, plan, fixed, i);
        *step_tensor(&given, i) = (operand){all, 1};
    }
    return lower_step(to, &given, err);
}

static ck_status lend(routine *borrower, uint64_t bytes, uint64_t *address, ck_error *err)
{
    packing *self = ((stretch *)borrower)->owner;
    if (bytes > arena_limit(self->owner.set))
        return ck_fail(err, CK_ERR_LIMIT, "it is too much to keep");
    routine_loan *added = calloc(1, sizeof *added);
    if (!added)
        return fail_no_host_memory(err);
    LL_PREPEND(self->loans, added);
    CK_TRY(arena_acquire(&self->owner, ARENA_SCRATCH, bytes, &added->block, err));
    *address = added->block->memory->address;
    return CK_OK;
}

/* What lowering borrows lies after the stores, so that the arena's limit covers it. */
static ck_status extend(batch *work, uint64_t bytes, uint64_t *address, ck_error *err)
{
    (void)err;
    packing *self = (packing *)((char *)work - offsetof(packing, steps.work));
    *address = self->address + self->bytes;
    self->bytes = MIN(self->bytes + roundup(MIN(bytes, MAX_BYTES), POOL_ALIGNMENT), MAX_BYTES);
    return CK_OK;
}

static ck_status make_routines(packing *self, const layout *plan, ck_error *err)
{
    draft_restart(&self->steps);
    self->steps.work.borrow = extend;
    self->stretch_count = 0;
    for (uint32_t i = 0; i < plan->task_count; i++) {
        if (!plan->tasks[i].is_fixed)
            continue;
        if (i == 0 || !plan->tasks[i - 1].is_fixed)
            self->stretches[self->stretch_count++] =
                (stretch){{.borrow = lend}, self, self->steps.work.step_count};
        stretch *last = &self->stretches[self->stretch_count - 1];
        self->steps.op_number = i + 1;
        CK_TRY(packing_lower(self, plan, &plan->tasks[i], &self->steps, err));
        last->routine.step_count = self->steps.work.step_count - last->first_step;
        last->end_task = i + 1;
    }
    for (stretch *each = self->stretches; each < self->stretches + self->stretch_count; each++)
        each->routine.steps = self->steps.steps + each->first_step;
    return CK_OK;
}

ck_status packing_keep(packing *self, const layout *plan, const arena_tenant *owner, bool *is_kept,
                       ck_error *err)
{
    arena_set *from = owner->set;
    self->owner = *owner;
    self->stretches = calloc(plan->task_count / 2 + 1, sizeof *self->stretches);
    if (!self->stretches)
        return fail_no_host_memory(err);
    /* If lowering borrows anything, it is done again with room for that. */
    const uint64_t stored = self->bytes;
    for (*is_kept = false; !*is_kept && self->bytes <= arena_limit(from);) {
        const uint64_t room = self->bytes;
        arena_release(from, self->values);
        self->values = NULL;
        if (room) {
            const ck_status status = arena_acquire(owner, ARENA_VALUES, room, &self->values, err);
            if (status != CK_OK) /* past its limit, a user borrows for each batch */
                return status == CK_ERR_LIMIT ? CK_OK : status;
            self->address = self->values->memory->address;
        }
        self->bytes = stored;
        CK_TRY(make_routines(self, plan, err));
        *is_kept = self->bytes <= room;
    }
    return CK_OK;
}

void packing_destroy(packing *self)
{
    for (uint32_t i = 0; i < self->stretch_count; i++)
        if (self->stretches[i].routine.prepared)
            self->stretches[i].routine.release(self->stretches[i].routine.prepared);
    routine_loan *each, *next;
    LL_FOREACH_SAFE (self->loans, each, next) {
        arena_release(self->owner.set, each->block);
        free(each);
    }
    arena_release(self->owner.set, self->values);
    draft_destroy(&self->steps);
    free(self->stretches);
    free(self->offsets);
}
