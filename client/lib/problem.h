/* An operation without data, ready to be sent. */
#pragma once

#include "proto/ir/program.h"

struct ck_problem {
    ir_program *program;
    Wire__CreateProgram *message; /* points into the program */
};
