/* The hip backend: finds the machine's GPUs, and opens them. */
#pragma once

#include "daemon/backend/backend.h"

/* Appends to `out`, which the caller closes after a failure too. Finding no GPU is not a failure,
 * unless the options name one. */
ck_status hip_open(const backend_options *options, device_list *out, ck_error *err);
