/* Loops over several tensors, for each of several parts. The host cuts a part until all that
 * follows fits 32 bits.
 *
 * An *item* is up to a kernel's `width` elements along axis 0, the fastest. A part's record is the
 * words below; then each axis's length, in items for axis 0, and the multiplier that divides by it;
 * then for each tensor a 64-bit address and each axis's stride in bytes; then the op's own words.
 */
#pragma once
#include "abi.h"

#define ABI_WALK_WORDS 576
#define ABI_WALK_TENSORS 19

enum { ABI_WALK_FIRST_BLOCK, ABI_WALK_ITEMS, ABI_WALK_LENGTH /* of axis 0 */, ABI_WALK_AXES };

#define ABI_WALK_TENSOR(rank, tensor) (ABI_WALK_AXES + 2 * (rank) + (tensor) * (2 + (rank)))

typedef struct abi_walk {
    unsigned parts, rank, tensors, record_words;
    unsigned records[ABI_WALK_WORDS];
    unsigned first_blocks[ABI_MAX_PARTS];
} abi_walk;
