/* Runs a step outside any batch, with one of its runner's candidates in place of the usual one. */
#pragma once

#include "daemon/backend/hip/device.h"
#include "daemon/backend/hip/stage.h"

#define UNDERSTUDY_LOANS 16

/* It starts as zeros, but for the fields that the caller sets. */
typedef struct understudy {
    stage stage; /* first, so that its source can find the rest */
    const hip_device *hip;
    queue *queue;
    const lender *loans;
    uint64_t spare_bytes; /* that it may still borrow */

    const kernel *code;
    unsigned used; /* of the loans, in this run */
    struct understudy_loan {
        loan lent;
        uint64_t bytes;
    } scratch[UNDERSTUDY_LOANS];
} understudy;

/* NULL for `code` means the general kernel. The last launch is left held. */
ck_status understudy_run(understudy *self, const step *work, const kernel *code, ck_error *err);

/* Requires that the queue is idle. */
void understudy_close(understudy *self);
