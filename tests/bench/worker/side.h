/* One contestant. Each worker program links one implementation, and solves one problem. */
#pragma once

#include "proto/error.h"
#include "tests/bench/worker/messages.h"

typedef struct operands {
    void *a, *b, *d;
} operands;

static inline size_t matrix_bytes(const problem *job, int64_t rows, int64_t columns)
{
    return (size_t)rows * (size_t)columns * (job->type == CK_F32 ? 4 : 2);
}

/* Copies the a and b of each set. Unless all is on the device, *host is where each request takes
 * its a from and leaves its d. `given` stays valid. */
ck_status side_open(const problem *given, const operands *sets, operands *host, ck_error *err);
ck_status side_tune(ck_error *err);
ck_status side_submit(uint32_t set, ck_error *err);
/* Waits for all that was submitted. */
ck_status side_wait(ck_error *err);
/* Of a d that is on the device. */
ck_status side_write(uint32_t set, const void *d, ck_error *err);
ck_status side_read(uint32_t set, void *d, ck_error *err);
ck_status side_describe(side_status *out, ck_error *err);
void side_close(void);
