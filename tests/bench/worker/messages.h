/* What the harness says to a worker process, over the socket that is its standard input.
 *
 * ckd and its peers run in workers built from one source, so both are timed and checked alike, the
 * harness outlives a crash or a hang of either, and no client of ckd ever loads a GPU library. */
#pragma once

#include <ckclient.h>

typedef enum residency {
    ALL_ON_DEVICE,    /* operands stay on the device */
    ALL_ON_HOST,      /* a and b come from host memory, and d returns to it */
    WEIGHT_ON_DEVICE, /* b is a constant there, equal in every worker */
} residency;

typedef enum scaling {
    UNSCALED,
    PER_TENSOR, /* one f32 for a, and one for b */
    PER_GROUP,  /* an f16 for every GROUP_LENGTH elements of each column of b */
} scaling;

enum { GROUP_LENGTH = 128, MAX_LAUNCHES = 1000 };

/* d = a b, all dense and row-major. */
typedef struct problem {
    int64_t m, n, k;
    ck_type type;      /* of a */
    bool b_transposed; /* stored as [n, k] */
    residency residency;
    uint64_t seed; /* of a, if it comes from the host */
    bool graph;    /* a peer replays a graph instead of making plain calls */
    int candidate; /* a peer's kernel, as an earlier TUNE chose it */

    /* Only for ALL_ON_DEVICE. */
    ck_type b_type, d_type; /* 0 means a's */
    ck_precision precision;
    scaling scaling;
    size_t circle_bytes; /* the least length of each pool that operands rotate through */
} problem;

static inline ck_type b_type_of(const problem *job)
{
    return job->b_type ? job->b_type : job->type;
}

static inline ck_type d_type_of(const problem *job)
{
    return job->d_type ? job->d_type : job->type;
}

typedef enum verb {
    OPEN,   /* takes up `problem`; one that is ALL_ON_DEVICE may follow another */
    TUNE,   /* settles on the side's best kernel; a peer times each for `seconds` at a stretch */
    QUEUE,  /* times `count` launches and one wait; the sample is the time of each */
    LOOP,   /* one request at a time for `seconds`; a sample for each, and each result probed */
    CHECK,  /* judges the latest result by the oracle */
    STATUS, /* only the reply */
} verb;

typedef struct request {
    verb verb;
    problem problem;
    double seconds;
    uint32_t count, warm_ups; /* launches that QUEUE times, and that it makes before those */
    bool poison;              /* QUEUE first spoils what CHECK will read */
} request;

typedef struct side_status {
    char kernel[160], device[160], backend[16], target[64], driver[64];
    char warning[CK_MESSAGE_SIZE];
    uint64_t runs, batches, memory_free, pool_used; /* ckd's */
    bool under_mps;                                 /* a peer's */
    int candidate;                                  /* likewise */
    double error; /* after CHECK on the device: RMS error over RMS value, against fp64 or better */
} side_status;

/* `sample_count` floats follow it, in microseconds. */
typedef struct reply {
    ck_error error;
    side_status status; /* after TUNE, CHECK and STATUS */
    double seconds;     /* that a LOOP took */
    uint32_t sample_count;
} reply;
