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

/* d = a b, all dense and row-major. */
typedef struct problem {
    int64_t m, n, k;
    ck_type type;
    bool b_transposed; /* stored as [n, k] */
    residency residency;
    uint32_t sets; /* of operands, used in turn; 1 unless ALL_ON_DEVICE */
    uint64_t seed; /* of a */
    bool graph;    /* a peer replays a graph instead of making plain calls */
} problem;

#define MAX_SETS 64

typedef enum verb {
    OPEN,   /* creates the operands of `problem` */
    TUNE,   /* runs it until the side has settled on its best kernel */
    QUEUE,  /* times `count` launches and one wait; the sample is the time of each */
    LOOP,   /* one request at a time for `seconds`; a sample for each, and each result probed */
    CHECK,  /* judges the latest results by the oracle */
    STATUS, /* only the reply */
} verb;

typedef struct request {
    verb verb;
    problem problem;
    uint32_t count;
    double seconds;
} request;

typedef struct side_status {
    char kernel[160], device[160], backend[16], target[64], driver[64];
    char warning[CK_MESSAGE_SIZE];
    uint64_t runs, batches, memory_free, pool_used; /* ckd's */
    bool under_mps;                                 /* a peer's */
} side_status;

/* `sample_count` floats follow it, in microseconds. */
typedef struct reply {
    ck_error error;
    side_status status; /* after TUNE, CHECK and STATUS */
    double seconds;     /* that a LOOP took */
    uint32_t sample_count;
} reply;
