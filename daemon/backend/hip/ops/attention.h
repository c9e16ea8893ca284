/* The attention kernels, and how a step is described to them.
 *
 * In their specs `tile.rows` are the rows of a tile, `tile.cols` the keys of a step, and
 * detail[ATTENTION_WIDTH] the columns of the values that a block takes. */
#pragma once

#include "daemon/backend/hip/ops/heads.h"
#include "kernels/abi/attention.h"

enum {
    ATTENTION_WIDTH,
    /* What a kernel of attention_waves() has compiled in. */
    ATTENTION_MASK_TYPE,
    ATTENTION_MASKS_EACH_ROW,
    ATTENTION_PLAIN,    /* no groups, causality, lengths or offsets: as an encoder has it */
    ATTENTION_BY_GROUP, /* its waves multiply together, with wgmma */
};

/* The portable kernel, which takes everything. */
kernel_spec attention_general(const target *chip, ck_type type);

/* For 16-bit types with aligned rows, on GPUs whose atom is mma. A thin tile has few rows, whose
 * keys the waves share out; a broad one has 16 rows for each wave. */
typedef enum attention_tile { ATTENTION_THIN, ATTENTION_BROAD, ATTENTION_TILES } attention_tile;
kernel_spec attention_waves(const target *chip, ck_type type, const abi_attention *args,
                            uint32_t count, attention_tile tile);

/* Whether blocks can share a tile's keys. */
static inline bool attention_may_split(const kernel_spec *spec)
{
    return !spec->tile.stages || spec->tile.waves_across > 1;
}

#define ATTENTION_ALL_ALIGNED ((1u << ABI_MASK) - 1)

/* Describes a part that is not empty, but for its tiles and splits. */
abi_attention_form attention_describe(const step *work, uint32_t index, abi_attention_part *part);

/* Launches `count` parts of one form on a kernel of this family. */
ck_status attention_launch(stage *on, const kernel *code, abi_attention *args, uint32_t count,
                           ck_error *err);

/* For sm_90a, and dims up to 128. */
kernel_spec long_attention_spec(ck_type type, int dim);
/* Whether the kernel can take the part, which suits attention_waves(), if it is on the device. */
bool long_attention_accepts(const abi_attention_form *form, const abi_attention_part *part);
ck_status long_attention_launch(stage *on, const kernel *code, const abi_attention_form *form,
                                const abi_attention_part *part, ck_error *err);

/* Compares a kernel of either family with the cpu. */
ck_status attention_check(trial *data, const kernel *code, ck_error *err);
