/* The cache of programs behind ck_gemm() and the other single operations. */
#pragma once

#include "client/lib/buffer.h"
#include "client/lib/call.h"

/* Makes every check that a submission would, and queues nothing. */
ck_status single_check(ck_client *client, const call *one, ck_error *err);

/* Submits calls that have results as one run, whose limits they must fit. May wait. */
ck_status single_submit(ck_client *client, const call *calls, size_t count, ck_ticket *out,
                        ck_error *err);

/* Drops the programs over `constant`, or all of them if it is NULL. */
void single_forget(ck_client *client, const buffer *constant);
