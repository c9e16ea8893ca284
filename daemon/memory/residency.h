/* Which constants are on the device. One goes there when it is first needed, stays while it is
 * pinned, and otherwise leaves when its room is wanted. Any thread may use these. */
#pragma once

#include "daemon/memory/buffer.h"

/* Constants of one device. They may repeat. */
typedef struct constant_list {
    buffer *const *items;
    size_t count;
} constant_list;

/* Pins all or none, and is never slow. It fails if one is absent, or has been asked to leave and
 * the caller does not insist. */
bool residency_try_pin(constant_list wanted, bool insists);
void residency_unpin(constant_list pinned);

/* Of a pinned constant. */
static inline uint64_t residency_address(const buffer *pinned)
{
    return pinned->block->address;
}

/* Loads and pins all or none. If it must, it waits for other constants to be unpinned and takes
 * their room, so only the porter calls it. */
ck_status residency_fetch(constant_list wanted, ck_error *err);

/* Loads those that fit beside the pinned ones. Slow. */
void residency_prefetch(constant_list wanted);

/* Evicts the constant that has been idle longest, unless evicting all would not free `bytes`. */
bool residency_make_room(memory *home, uint64_t bytes);

/* For a constant that is being destroyed. */
void residency_forget(buffer *gone);
