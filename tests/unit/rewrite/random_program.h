/* Random valid programs, written as the sketch. A small change in a value makes only a small one in
 * the outputs, so two ways of computing them can be compared. */
#pragma once

#include "tests/unit/rewrite/sketch.h"

#define RANDOM_MOST_STEPS 24

/* A step is an op, or a pattern of several. Its ops are those that rewrites look for, unless it
 * `has_every_kind`. */
void random_program(unsigned seed, ck_type type, unsigned steps, bool has_every_kind);

/* Applies an op of any kind to x, and gives a value of x's type, or 0. What takes decisions, as a
 * histogram does, takes them on `exact`, which no rounding has touched. */
ck_value random_op(ck_value x, ck_value exact);
