/* A small problem on which a new kernel is compared with the cpu backend. Its tensors lie in
 * scratch memory on the device, and in an image of that on the host. */
#pragma once

#include "daemon/backend/hip/stage.h"

#define TRIAL_BYTES (16u << 20)

typedef struct trial {
    /* Its stage_general() and stage_specialised() give the new kernel for its spec. Other general
     * kernels are built on the spot, and other specialised ones are absent. */
    stage *stage;
    uint8_t *image;
    uint64_t scratch, used;
    uint64_t lent;  /* to the stage, from the end */
    bool was_asked; /* for the new kernel */
} trial;

/* Adds `count` values as trial_tensor() does, and gives their offset. */
uint64_t trial_fill(trial *data, ck_type type, size_t count);

/* Sends the image to the device, unless `needed` bytes are too many. The host may then change it.
 */
ck_status trial_upload(const trial *data, uint64_t needed, ck_error *err);
/* Launches what is held, and fetches what the device then has. The caller frees *found. */
ck_status trial_download(const trial *data, uint8_t **found, ck_error *err);

/* A tensor of whole numbers from -2 to 2 (from 0 if unsigned), whose sums and products are exact.
 * `order` lists its axes from the slowest to the fastest; NULL means row-major. It is dense. */
view trial_tensor(trial *data, ck_type type, uint32_t rank, const int64_t *shape,
                  const uint8_t *order);

/* Where the host holds a view's first element, so that a check can choose the values. */
static inline void *trial_values(const trial *data, const view *tensor)
{
    return data->image + (tensor->address - data->scratch);
}

/* Runs a step of one part over such tensors, by `run` and on the cpu, and compares every tensor.
 * Floats in results may differ by `tolerance` times the larger of 1 and their size. It fails unless
 * the new kernel was asked for. */
ck_status trial_compare(trial *data, const step *work,
                        ck_status (*run)(stage *on, const step *work, ck_error *err),
                        double tolerance, ck_error *err);
