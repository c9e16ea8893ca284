#include "daemon/plan/archive.h"

#include "daemon/fail.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define MAX_LAYOUTS 64           /* of each style, for each planner */
#define MAX_PACKINGS 96          /* of a layout */
#define KEPT_TASKS 32768         /* which lowers both for a long program */
#define PINNED_BYTES (64u << 10) /* of tensors on the device: not worth gathering */
#define PLAN_BYTES (96u << 10)   /* roughly, of a layout or a packing */
#define PLAN_BYTES_PER_VALUE 1024u
#define FEW_OPS 3
#define STREAK 2 /* batches of the very same sizes, after which those get a layout of their own */

typedef struct kept_packing {
    struct kept_packing *prev, *next;
    packing packing;
    quota_charge *charge;
} kept_packing;

/* Or, with no key, only packings that a layout has dropped. */
typedef struct kept_layout {
    struct kept_layout *prev, *next;
    const void *planner;
    layout layout;
    quota_charge *charge;
    kept_packing *packings;
    uint32_t packing_count;
    uint64_t retired_by; /* the batch that may be the last to use it */
    reaper_job destroy;
    size_t key_words;
    int64_t key[];
} kept_layout;

enum { TENSOR_WORDS = 2 + CK_MAX_RANK, KEY_WORDS = IR_MAX_SIZES + RING_MAX_TENSORS * TENSOR_WORDS };

static void free_packing(kept_packing *self)
{
    packing_destroy(&self->packing);
    quota_release(self->charge);
    free(self);
}

static void destroy(void *object)
{
    kept_layout *self = object;
    kept_packing *each, *next;
    DL_FOREACH_SAFE (self->packings, each, next)
        free_packing(each);
    quota_release(self->charge);
    layout_destroy(&self->layout);
    free(self);
}

void program_forget_plans(program *self)
{
    DL_CONCAT(self->retired, self->layouts);
    kept_layout *each, *next;
    DL_FOREACH_SAFE (self->retired, each, next)
        destroy(each);
    self->layouts = self->retired = NULL;
}

static void retire(program *code, kept_layout *old)
{
    old->retired_by = code->table->home->batches_begun;
    DL_APPEND(code->retired, old);
}

static void sweep(program *code)
{
    memory *home = code->table->home;
    while (code->retired && code->retired->retired_by <= home->batches_retired) {
        kept_layout *old = code->retired;
        DL_DELETE(code->retired, old);
        old->destroy = (reaper_job){destroy, old};
        reaper_post(&home->reaper, &old->destroy);
    }
}

/* Whether a cache of `count` entries may have another. If not, a new entry takes the place of the
 * oldest, and its charge. */
static bool may_grow(const program *code, uint32_t count, uint32_t most, quota_charge **out)
{
    const uint64_t bytes = PLAN_BYTES + (uint64_t)code->ir->value_count * PLAN_BYTES_PER_VALUE;
    *out = NULL;
    return count < MAX(MIN(most, KEPT_TASKS / (code->ir->op_count + 1)), 2) &&
           program_charge_cache(code, bytes, out);
}

static bool wants_pinning(const run *job)
{
    if (job->program->ir->op_count < FEW_OPS || job->row_class == IR_ROWS_ALONE)
        return !job->program->ir->reproducible || job->program->ir->op_count < FEW_OPS;
    uint64_t bytes = 0;
    for (const run_tensor *each = job->tensors; each < job->tensors + job->count; each++) {
        if (each->view.residence == RESIDES_CONSTANT)
            return true;
        if (each->view.residence == RESIDES_DEVICE)
            bytes += each->span.end - each->span.begin;
    }
    return bytes >= PINNED_BYTES;
}

/* Leaves symbols in `sizes` for those in which the runs may differ. */
static ck_status choose_style(run *const *runs, uint32_t count, int64_t *sizes, layout_style *style,
                              ck_error *err)
{
    program *code = runs[0]->program;
    const size_t bytes = code->ir->size_count * sizeof *sizes;
    memcpy(sizes, runs[0]->sizes, bytes);
    if (count == 1 && wants_pinning(runs[0])) {
        *style = LAYOUT_PINNED;
        return CK_OK;
    }
    bool is_uniform = true;
    for (uint32_t i = 1; i < count; i++)
        is_uniform &= memcmp(runs[i]->sizes, sizes, bytes) == 0;
    const bool repeats = is_uniform && memcmp(code->last_sizes, sizes, bytes) == 0;
    code->streak = repeats ? MIN(code->streak + 1, STREAK) : 0;
    memcpy(code->last_sizes, sizes, bytes);

    const binding *bound = NULL;
    CK_TRY(program_bind(code, runs[0]->sizes, &bound, err));
    const uint32_t flexible = code->streak == STREAK ? 0 : bound->flexible;
    *style = count == 1 && !flexible ? LAYOUT_ALONE : LAYOUT_STACKED;
    /* A class is only a hash. */
    for (uint32_t part = 1; part < count; part++)
        for (uint32_t i = 0; i < code->ir->size_count; i++)
            if (runs[part]->sizes[i] != sizes[i] && binding_is_rigid(code->ir, flexible, i))
                return ck_fail(err, CK_ERR_INVALID, "the runs' sizes cannot share a batch");
    return binding_symbols(code->ir, flexible, sizes, err);
}

static size_t add_tensors(const run *job, int64_t *key)
{
    int64_t *next = key;
    for (const run_tensor *each = job->tensors; each < job->tensors + job->count; each++) {
        *next++ = (int64_t)each->view.address;
        *next++ = 2 * (int64_t)each->view.residence + each->staged;
        for (uint32_t axis = 0; axis < each->view.rank; axis++)
            *next++ = each->view.strides[axis];
    }
    return (size_t)(next - key);
}

static ck_status find_layout(const void *planner, run *const *runs, uint32_t count,
                             kept_layout **out, ck_error *err)
{
    program *code = runs[0]->program;
    int64_t key[KEY_WORDS];
    layout_style style = LAYOUT_STACKED;
    CK_TRY(choose_style(runs, count, key, &style, err));
    size_t words = code->ir->size_count;
    if (style == LAYOUT_PINNED)
        words += add_tensors(runs[0], key + words);

    kept_layout *found, *oldest = NULL;
    uint32_t alike = 0;
    DL_FOREACH (code->layouts, found) {
        if (found->planner != planner || found->layout.style != style)
            continue;
        if (found->key_words == words && memcmp(found->key, key, words * sizeof *key) == 0)
            break;
        oldest = found;
        alike++;
    }
    if (found) {
        DL_DELETE(code->layouts, found);
    } else {
        if (!(found = malloc(sizeof *found + words * sizeof *key)))
            return fail_no_host_memory(err);
        *found = (kept_layout){.planner = planner, .key_words = words};
        if (!may_grow(code, alike, MAX_LAYOUTS, &found->charge) && oldest) {
            found->charge = quota_retain(oldest->charge);
            DL_DELETE(code->layouts, oldest);
            retire(code, oldest);
        }
        memcpy(found->key, key, words * sizeof *key);
        const ck_status status = layout_make(code, style, key, runs[0], &found->layout, err);
        if (status != CK_OK) {
            destroy(found);
            return status;
        }
    }
    DL_PREPEND(code->layouts, found);
    *out = found;
    return CK_OK;
}

static ck_status make_room(program *code, kept_layout *shelf, quota_charge **charge, ck_error *err)
{
    if (may_grow(code, shelf->packing_count, MAX_PACKINGS, charge) || !shelf->packings)
        return CK_OK;
    kept_layout *dropped = calloc(1, sizeof *dropped);
    if (!dropped)
        return fail_no_host_memory(err);
    kept_packing *oldest = shelf->packings->prev;
    *charge = quota_retain(oldest->charge);
    DL_DELETE(shelf->packings, oldest);
    shelf->packing_count--;
    DL_APPEND(dropped->packings, oldest);
    retire(code, dropped);
    return CK_OK;
}

static ck_status add_packing(program *code, kept_layout *shelf, const bucket *sizes, packing **out,
                             ck_error *err)
{
    kept_packing *added = calloc(1, sizeof *added);
    if (!added)
        return fail_no_host_memory(err);
    const arena_tenant tenant = {&code->table->arena, shelf->planner, quota_payer(code->charge)};
    ck_status status = make_room(code, shelf, &added->charge, err);
    if (status == CK_OK)
        status = packing_make(&shelf->layout, sizes, &added->packing, err);
    bool keeps = false;
    if (status == CK_OK)
        status = packing_keep(&added->packing, &shelf->layout, &tenant, &keeps, err);
    if (keeps && status == CK_OK) {
        DL_PREPEND(shelf->packings, added);
        shelf->packing_count++;
        *out = &added->packing;
    } else {
        free_packing(added);
    }
    return status;
}

ck_status archive_find(const void *planner, run *const *runs, uint32_t count, const layout **plan,
                       packing **packed, ck_error *err)
{
    program *code = runs[0]->program;
    sweep(code);
    kept_layout *shelf = NULL;
    CK_TRY(find_layout(planner, runs, count, &shelf, err));
    *plan = &shelf->layout;
    *packed = NULL;
    const bucket sizes = bucket_of(*plan, runs, count);
    kept_packing *found;
    DL_FOREACH (shelf->packings, found)
        if (memcmp(&found->packing.bucket, &sizes, sizeof sizes) == 0)
            break;
    if (!found)
        return add_packing(code, shelf, &sizes, packed, err);
    DL_DELETE(shelf->packings, found);
    DL_PREPEND(shelf->packings, found);
    *packed = &found->packing;
    return CK_OK;
}
