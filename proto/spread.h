/* Shares a loop among the processors. The threads start when first needed, and sleep when idle. */
#pragma once

#include <stdint.h>

enum { SPREAD_MAX_SHARES = 64 };

typedef struct share {
    unsigned number; /* below SPREAD_MAX_SHARES */
    uint64_t first, end;
} share;

/* Calls `work` for consecutive shares of `count` items, each of which costs about as much as `cost`
 * multiply-adds. Any thread may call it. A loop inside one that is shared is not shared again. */
void spread_loop(void (*work)(void *context, share part), void *context, uint64_t count,
                 uint64_t cost);

/* How many shares such a loop would have. */
unsigned spread_shares(uint64_t count, uint64_t cost);

/* The most threads for any later loop of this process. */
void spread_limit(unsigned threads);
