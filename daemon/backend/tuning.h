/* What a backend that chooses among kernels offers besides backend_ops. */
#pragma once

#include "daemon/bundle.h"
#include "daemon/plan/batch.h"
#include "proto/ckd.pb-c.h"

#include <sys/types.h>

#define TUNING_NEVER UINT64_MAX

typedef struct loan {
    uint64_t address; /* aligned to 256 bytes */
    void *receipt;
} loan;

/* Device memory for the tuner's data, so that it counts against the pool's cap. */
typedef struct lender {
    void *owner;
    uint64_t (*spare_bytes)(void *owner);
    ck_status (*lend)(void *owner, uint64_t bytes, loan *out, ck_error *err);
    void (*take_back)(void *owner, loan lent);
} lender;

typedef struct tuning_order {
    uid_t user; /* who alone may ask about the job */
    uint32_t budget_ms;
    bool deterministic, dry_run;
} tuning_order;

struct device;

/* Any thread may call these, between `start` and `stop`. None waits for the device or a compiler.
 * Replies point into `room`. */
typedef struct tuning_ops {
    /* A problem is tuned unasked once its runs have been predicted to take `after_ns` in all.
     * It comes before the first launch. */
    ck_status (*start)(struct device *dev, const lender *loans, uint64_t after_ns, ck_error *err);
    /* Drops unfinished jobs, and returns every loan. Also after a `start` that failed. */
    void (*stop)(struct device *dev);

    /* Queues a job on a copy of the step's geometry. *job is 0 if there is nothing to choose. */
    ck_status (*tune)(struct device *dev, const step *work, const tuning_order *order,
                      uint64_t *job, ck_error *err);
    /* A failure, the job's own included, or a finished report ends the job. So does not asking. */
    ck_status (*report)(struct device *dev, uid_t user, uint64_t job, bundle *room,
                        Wire__Tuning *out, ck_error *err);

    ck_status (*export_choices)(struct device *dev, bundle *room, Wire__Choices *out,
                                ck_error *err);
    ck_status (*import_choices)(struct device *dev, const Wire__Choices *choices,
                                uint64_t *accepted, ck_error *err);
} tuning_ops;
