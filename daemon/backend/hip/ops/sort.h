/* Sorting rows, for the runners that do so. */
#pragma once

#include "daemon/backend/hip/ops/order.h"

typedef struct sort_job {
    abi_key_format format;
    abi_pairs pairs;
    int64_t rows, length;
    int64_t first, count; /* the places of each row that the results hold */
    const step *work;     /* for the tuner, if the job is all of it */
} sort_job;

/* Of an index between passes. Rows of 2^32 or more have wider ones, and wait for their kernel. */
#define SORT_INDEX_BYTES 4

/* The general kernels of a sort, with those for short rows first. */
enum { SORT_ROWS_KERNELS = 2, SORT_KERNELS = 4 };
void sort_list_kernels(const target *chip, int key_bytes, int value_bytes,
                       kernel_spec out[SORT_KERNELS]);

/* Compares a sort of random rows with the cpu's. `value_bytes` may be 0. */
ck_status sort_check(trial *data, int key_bytes, int value_bytes, int64_t rows, int64_t length,
                     ck_error *err);

/* Rows that fit in a block. */
#define SORT_ROWS_LONGEST 4096
kernel_spec sort_rows_spec(int key_bytes, bool in_waves, const target *chip);
ck_status sort_rows_launch(stage *on, const sort_job *job, ck_error *err);

/* Longer ones, which the results hold whole. */
kernel_spec sort_count_spec(int key_bytes, const target *chip);
ck_status sort_count_launch(stage *on, const sort_job *job, uint64_t counts, ck_error *err);
kernel_spec sort_sweep_spec(int key_bytes, int value_bytes, const target *chip);
ck_status sort_sweep_launch(stage *on, const sort_job *job, ck_error *err);

static inline unsigned sort_passes(const sort_job *job)
{
    return (job->format.bits + ABI_DIGIT_BITS - 1) / ABI_DIGIT_BITS;
}

/* The LDS of prim::sort_storage. */
static inline int sort_storage_bytes(const kernel_spec *spec, int value_bytes, const target *chip)
{
    return order_tile(spec) * (spec->detail[ORDER_WORD_BYTES] + value_bytes) +
           spec->threads / chip->wave_size * (ABI_DIGITS + 1) * (int)sizeof(uint32_t) +
           ABI_CHUNK_BYTES;
}

/* For a job of one place. */
kernel_spec nth_spec(int key_bytes);
ck_status nth_launch(stage *on, const sort_job *job, ck_error *err);

/* Compares a top-k or an nth element, which gives `count` keys of a random row, with the cpu's. */
ck_status top_k_check(trial *data, const ir_op *op, int key_bytes, int64_t length, int64_t count,
                      ck_error *err);

kernel_spec search_spec(int key_bytes);
/* Fills in args->blocks. */
ck_status search_launch(stage *on, abi_search *args, ck_error *err);
