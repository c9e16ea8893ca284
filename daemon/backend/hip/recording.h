/* Launches that have been written down, with all their arguments, to be made again and again. */
#pragma once

#include "daemon/backend/hip/library.h"

typedef struct recording recording;

/* Until recording_end(), the queue's launches go into *out and not to the GPU. Requires that none
 * is held. */
ck_status recording_begin(queue *launches, library *kernels, recording **out, ck_error *err);
/* Drops the launch that is still held, if any. */
void recording_end(queue *launches);

/* Any thread may call it, once the GPU has finished the launches. NULL is allowed. */
void recording_free(recording *self);

bool recording_equals(const recording *self, const recording *other);

/* The last launch is left held. */
ck_status recording_play(const recording *self, queue *launches, ck_error *err);

/* From now on, plays as a graph if it is long enough. It is slow, and failure does no harm. */
void recording_make_graph(recording *self, queue *launches);
