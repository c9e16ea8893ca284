/* Masks that hold one number on and below the diagonal, and another above it. */
#pragma once

#include "daemon/plan/rewrite/known.h"

/* The diagonal starts at the top left corner of the last two axes. */
triangle triangle_of(graph *g, edge *mask);
