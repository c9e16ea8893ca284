/* uthash, which would otherwise exit when memory runs out. Check each HASH_ADD. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Whether the last HASH_ADD of `item` succeeded. */
#define TABLE_ADDED(item) ((item)->hh.tbl != NULL)
