/* Turns a program into a quicker one with the same inputs, outputs and sizes. docs/programs.md says
 * what it recognises and fuses. */
#pragma once

#include "proto/ir/program.h"

#define REWRITE_DERIVED UINT64_MAX

typedef struct rewritten {
    /* NULL if the original should run as it is. A constant's `buffer` is REWRITE_DERIVED, or else
     * the index of a constant of the original that lies in the same buffer. */
    ir_program *program;
    int derived_fd; /* a memfd that can be sealed, or -1 */
    uint64_t derived_bytes;
} rewritten;

/* A single op is left alone: its constants are the caller's own choice of layout. */
static inline bool rewrite_is_worthwhile(const ir_program *original)
{
    return original->op_count > 1;
}

/* buffers[i] is the host's copy of the buffer of constant i, which has been checked to lie in it.
 * The time and memory spent on constants are bounded by a multiple of `constant_bytes`, the size of
 * the distinct buffers.
 *
 * The result agrees with the original for all sizes that the original accepts. It may accept more,
 * so check a run's sizes against the original. The caller owns the program and the descriptor. */
ck_status rewrite_program(const ir_program *original, const void *const *buffers,
                          uint64_t constant_bytes, rewritten *out, ck_error *err);
