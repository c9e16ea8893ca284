/* uthash, with a function that is quick on short keys. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH64((key), (length), 0))
#include "proto/table.h"
