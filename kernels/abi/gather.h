/* Gather and pad. They move *units* of 1 to 16 bytes, and an item's units lie far apart in a row.
 */
#pragma once
#include "abi/walk.h"

#define ABI_MOVE_WIDTH 4

/* The walk's tensors. In a pad, each from the third on counts along one padded axis. */
enum { ABI_MOVE_RESULT, ABI_MOVE_X, ABI_MOVE_INDICES, ABI_MOVE_FIRST_PADDED = ABI_MOVE_INDICES };

/* A part's own 64-bit values: these two for the gathered axis, or for each padded one. */
enum { ABI_SOURCE_LENGTH, ABI_SOURCE_STRIDE, ABI_SOURCE_VALUES };
/* Those of a gather go on with these. */
enum { ABI_FAULT_ADDRESS = ABI_SOURCE_VALUES, ABI_FAULT_VALUE };

typedef struct abi_gather {
    int unit_bytes, index_type;
    int by_rows; /* one index serves all of axis 0 */
    abi_walk walk;
    abi_signal signal;
} abi_gather;

/* As ck_pad_mode. */
enum { ABI_PAD_CONSTANT, ABI_PAD_REFLECT, ABI_PAD_EDGE, ABI_PAD_WRAP };

/* A pad of *planes*: the result is dense, and its slowest axis is not padded. A thread makes one
 * word in each of this many periods of a few planes, so that it works out their sources once. */
#define ABI_PAD_PERIODS 32
#define ABI_PAD_RANK 5 /* of its walk: up to three axes of a plane, then two for the planes */

typedef struct abi_pad {
    int unit_bytes, mode;
    unsigned filling[ABI_CHUNK_BYTES / 4]; /* the constant, repeated */
    unsigned result_period, x_period;      /* in bytes */
    abi_address result_end;
    abi_walk walk;
    abi_signal signal;
} abi_pad;
