/* Copies whose two sides are contiguous along different axes. A *line* runs along the source's, and
 * a *column* along the destination's. The walk goes from tile to tile. */
#pragma once
#include "abi/walk.h"

#define ABI_TRANSPOSE_LOADS 8 /* of a chunk, by each thread */
#define ABI_SECTOR_BYTES 32   /* which are best written all at once */

/* The walk's tensors. The last two count. */
enum { ABI_TILE_TO, ABI_TILE_FROM, ABI_TILE_LINE, ABI_TILE_COLUMN };

/* With no padding, so that equal tilings have equal bytes. An *inverse* is 2^31 over a count,
 * rounded up. */
typedef struct abi_tiling {
    abi_size line_stride, column_stride; /* in bytes */
    int all_lines, all_columns, lines, columns;
    /* Each column's stretch starts on a sector, and so up to this many lines before the tile. */
    int halo;
    /* From line to line in LDS. It equals their stride modulo a chunk, so chunks stay aligned. */
    unsigned pitch;
    int joins_lines; /* they follow one another in memory, and are read as one */
    unsigned line_chunks, column_chunks;
    unsigned lines_inverse, line_chunks_inverse, column_chunks_inverse;
} abi_tiling;

typedef struct abi_transpose {
    abi_tiling tiling;
    abi_walk walk;
    abi_signal signal;
} abi_transpose;
