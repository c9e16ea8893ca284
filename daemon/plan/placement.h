/* The constant buffers that a program's ops read, and where its views last found them. */
#pragma once

#include "daemon/memory/residency.h"

struct program;

typedef struct placement {
    buffer **buffers; /* each once; borrowed from the program */
    uint64_t *bases;  /* of each buffer; 0 before the first run */
    size_t count;
    uint64_t *offsets;  /* of each of the program's constants */
    uint64_t read_cost; /* the part of any run's cost that is reading them */
} placement;

/* Requires that the program has been analysed. */
ck_status placement_create(struct program *code, ck_error *err);
void placement_destroy(placement *self);

static inline constant_list placement_constants(const placement *self)
{
    return (constant_list){self->buffers, self->count};
}

/* Points the program's views at its constants, which must be pinned. For the device's thread. */
void placement_refresh(struct program *code);
