/* The policy under which a run is submitted. */
#pragma once

#include "proto/ring.h"

/* The calling thread's, or else the client's. */
const ck_policy *policy_of(const ck_client *client);

/* Gives an entry that is about to be pushed its priority and deadline. */
void policy_apply(const ck_client *client, ring_entry *entry);
