/* One contestant. Each worker program links one implementation. */
#pragma once

#include "proto/error.h"
#include "tests/bench/worker/messages.h"

typedef struct place {
    uint64_t buffer, offset;
} place;

/* Where the operands of one launch lie. Scales PER_TENSOR never move. */
typedef struct placement {
    place a, b, d, a_scale, b_scale;
} placement;

/* Makes `count` launches in the way that the benchmark will, and gives the time of each. */
typedef ck_status trial(uint32_t count, float *microseconds, ck_error *err);

static inline size_t matrix_bytes(ck_type type, int64_t rows, int64_t columns)
{
    return (size_t)rows * (size_t)columns * (size_t)ck_type_bits(type) / 8;
}

ck_status side_start(ck_error *err);

/* Device memory, aligned to 256 bytes. */
ck_status side_allocate(size_t bytes, uint64_t *buffer, ck_error *err);
ck_status side_free(uint64_t buffer, ck_error *err);
ck_status side_write(place to, const void *from, size_t bytes, ck_error *err);
ck_status side_read(void *to, place from, size_t bytes, ck_error *err);

/* For a problem that is not ALL_ON_DEVICE: copies b, and gives the memory that each request takes
 * its a from and leaves its d in. */
ck_status side_connect_host(const problem *given, const void *host_b, void **host_a, void **host_d,
                            placement *at, ck_error *err);

/* Prepares all that launches of this problem share. `given` stays valid. A peer that has no kernel
 * for it returns CK_ERR_UNSUPPORTED. */
ck_status side_open(const problem *given, const placement *example, ck_error *err);
ck_status side_tune(trial *run, double seconds, ck_error *err);
ck_status side_submit(const placement *at, ck_error *err);
/* Waits for all that was submitted. */
ck_status side_wait(ck_error *err);
ck_status side_describe(side_status *out, ck_error *err);
void side_close(void);
