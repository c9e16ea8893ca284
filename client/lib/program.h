/* Programs, and submitting their runs. */
#pragma once

#include "client/lib/buffer.h"
#include "proto/ir/program.h"

/* The published version that a program is. The reference is empty for one that was built. */
typedef struct program_origin {
    ck_reference reference;
    uint32_t owner;
} program_origin;

typedef struct program {
    object object;
    ir_program *ir;
    buffer **constants; /* retained; one for each of ir's, unless it was opened */
    program_origin origin;

    /* The last binding that passed, which most runs repeat. */
    bool bound;
    int64_t sizes[IR_MAX_SIZES];
    ir_shape shapes[];
} program;

static inline bool program_was_opened(const program *self)
{
    return *self->origin.reference.text != 0;
}

/* `tensor` counts a run's inputs, then its outputs. */
static inline bool program_writes(const program *self, uint32_t tensor)
{
    return tensor >= self->ir->input_count || self->ir->inputs[tensor].written;
}

static inline const char *program_tensor_name(const program *self, uint32_t tensor)
{
    const ir_program *ir = self->ir;
    return tensor < ir->input_count ? ir->inputs[tensor].name
                                    : ir->outputs[tensor - ir->input_count].name;
}

/* Checks a description. The daemon hears of it when it is first run. The caller releases *out. */
ck_status program_build(ck_client *client, const ck_builder *builder, program **out, ck_error *err);

/* A program without constant buffers. It takes `ir`, even if it fails. */
ck_status program_wrap(ir_program *ir, program **out, ck_error *err);

/* Borrows the program behind a user's handle. */
ck_status program_find(ck_client *client, ck_program id, program **out, ck_error *err);

/* Has the daemon make or open it, unless it has. May wait. */
ck_status program_send(ck_client *client, program *self, ck_error *err);

/* As ck_submit(). May wait. */
ck_status program_submit(ck_client *client, program *self, const ck_tensor *tensors, size_t count,
                         ck_ticket *out, ck_error *err);
