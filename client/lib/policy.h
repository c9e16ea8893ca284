/* The policy under which a run is submitted. */
#pragma once

#include "proto/ring.h"

/* The calling thread's, or else the client's. */
const ck_policy *policy_of(const ck_client *client);

/* Gives an entry that is about to be pushed its priority and deadline. */
void policy_apply(const ck_client *client, ring_entry *entry);

/* As ck_submit(), with RING_PRIORITY_TIMED. For a caller without the lock. */
ck_status policy_submit_timed(ck_client *client, ck_program program, const ck_tensor *tensors,
                              size_t count, ck_ticket *out, ck_error *err);
