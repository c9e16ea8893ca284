/* The layouts and packings that a program has used lately. For the device's thread. */
#pragma once

#include "daemon/plan/packing.h"

/* Finds or makes them for these runs. They last until this planner's next plan, and until the
 * batches that use them have finished. *packed is NULL if it is too large to keep. */
ck_status archive_find(const void *planner, run *const *runs, uint32_t count, const layout **plan,
                       packing **packed, ck_error *err);
