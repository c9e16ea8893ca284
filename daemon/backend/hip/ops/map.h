/* What the map's runner and its family of kernels share. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "daemon/backend/loops.h"
#include "kernels/abi/map.h"

/* A spec's `detail`. The general kernel's is zeros. */
typedef struct map_detail {
    abi_map_form form;
    unsigned char rank, width, items; /* of the walk, of an item, and for each thread */
    bool is_square;
} map_detail;

kernel_spec map_general_spec(void);
kernel_spec map_spec(const step *work);

/* For a step of one part. False unless it has transposed operands, and squares suit it. */
bool map_square_spec(const step *work, kernel_spec *out);

/* Recasts the loops so that each item is a square. Gives a bit for each tensor that is turned, or
 * 0 if squares do not suit. */
unsigned map_cut_squares(loops *nest, const abi_map_form *form);

static inline map_detail map_detail_of(const kernel_spec *spec)
{
    _Static_assert(sizeof(map_detail) <= sizeof spec->detail, "it fits a spec");
    map_detail detail;
    memcpy(&detail, spec->detail, sizeof detail);
    return detail;
}

/* `code` is the general kernel, or one whose layouts hold for the step. */
ck_status map_launch(stage *on, const kernel *code, const step *work, ck_error *err);

/* Copies aligned rows, if they are such and the kernel is ready. */
ck_status map_copy(stage *on, view from, view to, bool *done, ck_error *err);
