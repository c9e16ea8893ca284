/* Moves a batch's inputs and outputs over the bus on streams of their own, while the GPU computes
 * the batches before and after it. Only the thread that launches uses it. */
#pragma once

#include "daemon/backend/hip/queue.h"

struct stage;

typedef struct ferry {
    queue outward; /* which also signals the batches that it carries */
    driver_stream *inward;
    driver_event *event;
    bool is_outbound; /* the main queue has not yet waited for the latest outputs */
} ferry;

ck_status ferry_open(ferry *self, const gpu *on, ck_error *err);
/* Also for one of all zeros, or one that failed to open. */
void ferry_close(ferry *self);

/* Whether a step is a copy to the device, or from it, that is worth carrying. */
bool ferry_carries(const step *work, bool inward);

/* Launches such a copy. Its host side does not wait for the main queue's earlier work if it is
 * inward, nor hold up its later work if it is outward. */
ck_status ferry_copy(ferry *self, struct stage *on, batch *work, const step *copy, bool inward,
                     ck_error *err);

/* Makes the main queue's next launch wait for the outputs that are on their way. */
ck_status ferry_await(ferry *self, queue *main_queue, ck_error *err);

/* Ends a batch that had an outward copy: stores its completions, and then `last`. */
ck_status ferry_signal(ferry *self, queue *main_queue, const kernel *copy, const batch *work,
                       completion last, ck_error *err);

void ferry_drain(ferry *self);
