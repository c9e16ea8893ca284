/* What the map's runner and its family of kernels share. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "kernels/abi/map.h"

/* A spec's `detail`. The general kernel's is zeros. */
typedef struct map_detail {
    abi_map_form form;
    unsigned char rank, width, items; /* of the walk, of an item, and for each thread */
} map_detail;

kernel_spec map_general_spec(void);
kernel_spec map_spec(const step *work);

static inline map_detail map_detail_of(const kernel_spec *spec)
{
    _Static_assert(sizeof(map_detail) <= sizeof spec->detail, "it fits a spec");
    map_detail detail;
    memcpy(&detail, spec->detail, sizeof detail);
    return detail;
}

/* `code` is the general kernel, or one whose layouts hold for the step. */
ck_status map_launch(stage *on, const kernel *code, const step *work, ck_error *err);
