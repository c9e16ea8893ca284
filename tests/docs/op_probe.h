/* Finds out which types an op takes, and what each backend does with them. */
#pragma once

#include "proto/ir/op.h"

typedef struct op_verdict {
    ck_type result;   /* the default; 0 if the op refuses the types */
    bool on_cpu;      /* it ran */
    bool on_hip;      /* there are kernels for it */
    uint64_t kernels; /* bit i: some of the general ones are of the family that is spec kind i */
} op_verdict;

/* Tries a small instance of the op, whose data have these types. Only a product uses `second`.
 * `client` is on the cpu backend. */
op_verdict op_probe(ck_client *client, ir_kind kind, ck_type first, ck_type second);
