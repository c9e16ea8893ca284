/* Packs the loops of a step's parts into as few launches as hold them. See kernels/abi/walk.h. */
#pragma once

#include "daemon/backend/hip/stage.h"
#include "daemon/backend/loops.h"
#include "kernels/abi/walk.h"

/* Fill in all but the last. */
typedef struct walk {
    stage *on;
    const kernel *code;
    const void *arguments;
    abi_walk *table; /* within them */
    uint32_t rank;   /* at least that of any part */
    uint32_t own_words;
    uint32_t width; /* elements in an item */
    uint32_t items_per_cluster;
    uint32_t blocks; /* of the launch that is being filled */
} walk;

/* `own` is the part's own words. This may launch. */
ck_status walk_add(walk *self, const loops *part, const void *own, ck_error *err);
ck_status walk_finish(walk *self, ck_error *err);

/* For tile::quotient(). */
uint32_t walk_multiplier(uint32_t divisor);

/* The next of the few ranks that kernels are compiled for. */
static inline uint32_t walk_rank_class(uint32_t rank)
{
    return rank <= 2 ? rank : rank <= 4 ? 4 : CK_MAX_RANK;
}

/* Whether cutting the part keeps its first axis's items aligned, as it does a long axis's. */
bool walk_keeps_alignment(const loops *part);
