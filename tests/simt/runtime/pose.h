/* The GPUs that the emulator can pose as. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct pose {
    const char *target;
    uint32_t wave_size;
    uint32_t lds_bytes;         /* the most that a block can have */
    uint32_t default_lds_bytes; /* without asking for more */
    bool hopper;                /* it has clusters, early launches and tensor maps */
    const char *macros[4];      /* that its compiler defines, as options; then NULL */
} pose;

/* NULL if there is none. */
const pose *pose_find(const char *target);
