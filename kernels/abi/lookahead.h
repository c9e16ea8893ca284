/* Dense memory that blocks will read in about the order in which it lies. They start it towards L2
 * between them, a stretch each, whichever block will read it. */
#pragma once
#include "abi.h"

/* The sizes are whole chunks. All zeros fetches nothing. */
typedef struct abi_lookahead {
    abi_address first;
    abi_size bytes, stretch_bytes;
} abi_lookahead;
