/* uthash, set up for a library: it is quick on short keys, and running out of memory is no exit. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH64((key), (length), 0))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Whether the last HASH_ADD of `item` succeeded. */
#define TABLE_ADDED(item) ((item)->hh.tbl != NULL)
