#include "daemon/sched/waitlist.h"

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_use(const waiter *a, const waiter *b)
{
    const int order = compare(a->key.used_ns, b->key.used_ns);
    return order ? order : compare(a->number, b->number);
}

static int by_kind(const waiter_key *a, const waiter_key *b)
{
    const int order = compare(a->program_id, b->program_id);
    return order ? order : compare(a->row_class, b->row_class);
}

static int by_kind_and_use(const waiter *a, const waiter *b)
{
    const int order = by_kind(&a->key, &b->key);
    return order ? order : by_use(a, b);
}

RB_GENERATE_INTERNAL(waitlist_all, waiter, among_all, by_use, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(waitlist_alike, waiter, among_alike, by_kind_and_use,
                     __attribute__((unused)) static)

void waitlist_place(waitlist *self, waiter *one, waiter_key key)
{
    if (one->list == self && by_kind(&one->key, &key) == 0 && one->key.used_ns == key.used_ns)
        return;
    waitlist_remove(one);
    *one = (waiter){self, key, self->arrivals++};
    RB_INSERT(waitlist_all, &self->all, one);
    RB_INSERT(waitlist_alike, &self->alike, one);
}

void waitlist_remove(waiter *one)
{
    if (!one->list)
        return;
    RB_REMOVE(waitlist_all, &one->list->all, one);
    RB_REMOVE(waitlist_alike, &one->list->alike, one);
    one->list = NULL;
}

waiter *waitlist_first(waitlist *self)
{
    return RB_MIN(waitlist_all, &self->all);
}

waiter *waitlist_next(waiter *one)
{
    return RB_NEXT(waitlist_all, NULL, one);
}

waiter *waitlist_next_alike(waiter *one)
{
    waiter *next = RB_NEXT(waitlist_alike, NULL, one);
    return next && by_kind(&next->key, &one->key) == 0 ? next : NULL;
}
