/* What is stored of a program: its client's description, and the buffers of its constants. */
#pragma once

#include "daemon/bundle.h"
#include "daemon/plan/program.h"

/* Fills in the manifest's description and the buffers' sizes, and gives a descriptor for each
 * buffer. They last as long as `room` and the program. */
ck_status contents_of(const program *code, bundle *room, Wire__Manifest *manifest, int **sources,
                      ck_error *err);

/* The buffer of the description's constant `index`. */
static inline buffer *contents_buffer(const program *code, size_t index)
{
    return (code->original ? code->original_constants : code->constants)[index].buffer;
}
