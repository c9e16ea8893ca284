/* Shares a loop among the processors. Its threads end before it returns. */
#pragma once

#include <stdint.h>

enum { SPREAD_MAX_SHARES = 16 };

typedef struct share {
    unsigned number; /* below SPREAD_MAX_SHARES */
    uint64_t first, end;
} share;

/* Calls `work` for consecutive shares of `count` items, each of which costs about as much as `cost`
 * multiply-adds. */
void spread_loop(void (*work)(void *context, share part), void *context, uint64_t count,
                 uint64_t cost);

/* The most threads for any later loop of this process. */
void spread_limit(unsigned threads);
