/* The cache of one-op programs behind ck_gemm() and ck_copy(). */
#pragma once

#include "client/lib/buffer.h"

/* Drops the programs over `constant`, or all of them if it is NULL. */
void single_forget(ck_client *client, const buffer *constant);
