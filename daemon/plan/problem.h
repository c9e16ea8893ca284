/* An op that a client has described without data, checked and planned as a run of it would be. */
#pragma once

#include "daemon/memory/memory.h"
#include "proto/ckd.pb-c.h"

typedef struct problem problem;

/* `message` may be NULL, which is refused. */
ck_status problem_create(memory *home, const Wire__CreateProgram *message, problem **out,
                         ck_error *err);
void problem_free(problem *self);

/* NULL if the result is empty. Each operand lies in an imaginary buffer of its own. */
const step *problem_step(const problem *self);

/* Those buffers' names: the operands', and at IR_MAX_OPERANDS the result's. */
const char *const *problem_names(const problem *self);
