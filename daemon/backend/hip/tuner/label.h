/* Problems and choices as text. Labels are compared and shown, but never parsed, so nothing that
 * was stored or imported can put a number into a launch. */
#pragma once

#include "daemon/backend/hip/choice.h"

#define LABEL_SIZE 160

typedef struct problem_label {
    char text[LABEL_SIZE];
} problem_label;

typedef struct choice_label {
    char kernel[SPEC_NAME_SIZE], schedule[LABEL_SIZE];
} choice_label;

problem_label label_problem(const gemm_problem *problem);
choice_label label_choice(const gemm_choice *choice);

static inline bool label_equal(const choice_label *one, const choice_label *other)
{
    return strcmp(one->schedule, other->schedule) == 0 && strcmp(one->kernel, other->kernel) == 0;
}
