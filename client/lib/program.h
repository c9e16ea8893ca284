/* Programs, and submitting their runs. */
#pragma once

#include "client/lib/buffer.h"
#include "proto/ir/program.h"

typedef struct program {
    object object;
    ir_program *ir;
    buffer **constants; /* retained; one for each of ir's */

    /* The last binding that passed, which most runs repeat. */
    bool bound;
    int64_t sizes[IR_MAX_SIZES];
    ir_shape shapes[];
} program;

/* Checks a description. The daemon hears of it when it is first run. The caller releases *out. */
ck_status program_build(ck_client *client, const ck_builder *builder, program **out, ck_error *err);

/* As ck_submit(). May wait. */
ck_status program_submit(ck_client *client, program *self, const ck_tensor *tensors, size_t count,
                         ck_ticket *out, ck_error *err);
