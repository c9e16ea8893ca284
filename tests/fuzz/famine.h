/* Makes the project's own allocations fail. The linker puts these between it and the C library. */
#pragma once

#include <stdbool.h>

typedef struct famine {
    unsigned first;      /* the allocation that fails, from 1 */
    bool lasts;          /* and so do all later ones */
    bool strikes_others; /* those of every thread but the caller's, instead of the caller's */
} famine;

void famine_start(famine kind);

/* Whether any allocation has failed. */
bool famine_end(void);
