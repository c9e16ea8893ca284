#include "daemon/backend/hip/tuner/ledger.h"

#include "daemon/backend/hip/source.h"
#include "daemon/fail.h"
#include "proto/table.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct entry {
    problem_label problem;
    choice_label choice;
    UT_hash_handle hh;
} entry;

struct ledger {
    const target *target;
    uint32_t processors;
    char device[384], compiler[128], library[64];
    XXH128_hash_t context; /* of those three */
    cache *cache;

    _Atomic uint64_t version;
    pthread_mutex_t lock; /* which the launching thread takes, so never held over a file's use */
    entry *entries;       /* least recently used first */
};

static bool fits(const cache_choice *choice)
{
    return strlen(choice->problem) < LABEL_SIZE && strlen(choice->kernel) < SPEC_NAME_SIZE &&
           strlen(choice->schedule) < LABEL_SIZE;
}

/* Requires the lock. */
/* Without memory for it, the choice is forgotten. */
static void put_in(ledger *book, entry *newest)
{
    HASH_ADD_STR(book->entries, problem.text, newest);
    if (!TABLE_ADDED(newest))
        free(newest);
}

static entry *take_out(ledger *book, const char *problem)
{
    entry *found;
    HASH_FIND_STR(book->entries, problem, found);
    if (found)
        HASH_DEL(book->entries, found);
    return found;
}

/* Without memory the choice is dropped, which is as safe as any other loss of one. */
static void remember(void *visitor, const cache_choice *choice)
{
    ledger *book = visitor;
    entry *fresh = fits(choice) ? malloc(sizeof *fresh) : NULL;
    if (!fresh)
        return;
    snprintf(fresh->problem.text, LABEL_SIZE, "%s", choice->problem);
    snprintf(fresh->choice.kernel, SPEC_NAME_SIZE, "%s", choice->kernel);
    snprintf(fresh->choice.schedule, LABEL_SIZE, "%s", choice->schedule);
    pthread_mutex_lock(&book->lock);
    entry *old = take_out(book, choice->problem);
    if (!old && HASH_COUNT(book->entries) == LEDGER_MAX_ENTRIES)
        old = take_out(book, book->entries->problem.text);
    put_in(book, fresh);
    pthread_mutex_unlock(&book->lock);
    free(old);
}

static void settle(ledger *book, const cache_choice *choices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        remember(book, &choices[i]);
    book->version++;
    cache_put_choices(book->cache, book->context, choices, count);
}

ledger *ledger_open(const gpu *on, const target *path, cache *store)
{
    ledger *book = malloc(sizeof *book);
    if (!book)
        return NULL;
    const driver_properties *facts = &on->properties;
    *book = (ledger){.target = path,
                     .processors = facts->processors,
                     .cache = store,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(book->device, sizeof book->device, "%s, %s%s, %u processors", facts->name,
             facts->target, *path->names ? "" : " portable", facts->processors);
    snprintf(book->compiler, sizeof book->compiler, "%s", on->vendor.compiler_version);
    snprintf(book->library, sizeof book->library, "%s %016llx", CKD_VERSION,
             (unsigned long long)source_fingerprint());
    char all[1024];
    snprintf(all, sizeof all, "%s\n%s\n%s", book->device, book->compiler, book->library);
    book->context = XXH3_128bits(all, strlen(all));
    cache_visit_choices(store, book->context, remember, book);
    return book;
}

void ledger_close(ledger *book)
{
    if (!book)
        return;
    entry *each = book->entries;
    HASH_CLEAR(hh, book->entries);
    for (entry *next; each; each = next) {
        next = each->hh.next;
        free(each);
    }
    free(book);
}

uint64_t ledger_version(const ledger *book)
{
    return book->version;
}

bool ledger_find(ledger *book, const problem_label *problem, choice_label *out)
{
    pthread_mutex_lock(&book->lock);
    entry *found = take_out(book, problem->text);
    const bool is_known = found != NULL;
    if (is_known) {
        *out = found->choice;
        put_in(book, found);
    }
    pthread_mutex_unlock(&book->lock);
    return is_known;
}

gemm_choice ledger_choose(ledger *book, const gemm_problem *problem, bool *settled)
{
    choice_label wanted;
    const problem_label key = label_problem(problem);
    *settled = ledger_find(book, &key, &wanted);
    if (*settled) {
        gemm_choice candidates[CHOICE_MAX_CANDIDATES];
        const size_t count = choice_candidates(book->target, book->processors, problem, candidates);
        for (size_t i = 0; i < count; i++) {
            const choice_label label = label_choice(&candidates[i]);
            if (label_equal(&label, &wanted))
                return candidates[i];
        }
    }
    *settled = false;
    return choice_best(book->target, book->processors, problem);
}

void ledger_note(ledger *book, const problem_label *problem, const choice_label *choice)
{
    settle(book, &(cache_choice){problem->text, choice->kernel, choice->schedule}, 1);
}

ck_status ledger_export(ledger *book, bundle *room, Wire__Choices *out, ck_error *err)
{
    Wire__Choice common = WIRE__CHOICE__INIT;
    common.device = book->device;
    common.compiler = book->compiler;
    common.library = book->library;
    /* Taken beforehand, to keep the lock short. */
    entry *copies = bundle_take(room, LEDGER_MAX_ENTRIES * sizeof *copies);
    size_t count = 0;
    pthread_mutex_lock(&book->lock);
    for (const entry *each = book->entries; copies && each; each = each->hh.next)
        copies[count++] = *each;
    pthread_mutex_unlock(&book->lock);

    out->items = bundle_list(room, count, &common, sizeof common);
    if (!copies || !out->items)
        return fail_no_host_memory(err);
    out->n_items = count;
    for (size_t i = 0; i < count; i++) {
        out->items[i]->problem = copies[i].problem.text;
        out->items[i]->kernel = copies[i].choice.kernel;
        out->items[i]->schedule = copies[i].choice.schedule;
    }
    return CK_OK;
}

ck_status ledger_import(ledger *book, const Wire__Choices *choices, uint64_t *accepted,
                        ck_error *err)
{
    cache_choice *taken = calloc(choices->n_items + 1, sizeof *taken);
    if (!taken)
        return fail_no_host_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < choices->n_items; i++) {
        const Wire__Choice *each = choices->items[i];
        taken[count] = (cache_choice){each->problem, each->kernel, each->schedule};
        count += strcmp(each->device, book->device) == 0 &&
                 strcmp(each->compiler, book->compiler) == 0 &&
                 strcmp(each->library, book->library) == 0 && fits(&taken[count]);
    }
    settle(book, taken, count);
    free(taken);
    *accepted = count;
    return CK_OK;
}
