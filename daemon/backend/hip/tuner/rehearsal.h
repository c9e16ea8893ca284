/* A step on random data in borrowed memory, on which candidates are verified and timed. */
#pragma once

#include "daemon/backend/hip/device.h"
#include "daemon/backend/hip/gemm_run.h"
#include "daemon/backend/hip/tuner/pace.h"
#include "daemon/backend/hip/tuner/sketch.h"
#include "daemon/backend/hip/tuner/understudy.h"

typedef struct rehearsal {
    /* The caller sets these, and zeros the rest. */
    const hip_device *hip;
    queue *queue;
    const lender *loans;
    pace *pace;
    sketch *sketch; /* its addresses and factors are overwritten */

    understudy other; /* for any op but GEMM */
    loan memory;
    uint64_t scratch;
    struct region *regions; /* one for each view */
    uint64_t copies, turn;  /* of the data, which launches take in turn */
    void *buffer;           /* for transfers */
    double *expected;       /* a sample of the general kernel's result */
    uint64_t spacing;       /* of the sample, in elements */
    double typical;         /* the size of its values */
} rehearsal;

/* Borrows at most `most_bytes`, which includes the `scratch_bytes` that any candidate needs, and
 * runs the general kernel. Close it after a failure too. */
ck_status rehearsal_open(rehearsal *self, uint64_t scratch_bytes, uint64_t most_bytes,
                         ck_error *err);
void rehearsal_close(rehearsal *self);

/* A wrong result or a refused launch is no failure: it sets `fault`. */
ck_status rehearsal_verify(rehearsal *self, const kernel *code, const abi_schedule *schedule,
                           ck_error *fault, ck_error *err);

/* The mean time of a queue of runs, staging included. */
ck_status rehearsal_time(rehearsal *self, const kernel *code, const abi_schedule *schedule,
                         uint32_t runs, double *nanoseconds, ck_error *err);
