/* The layout that a GEMM reads a constant b fastest in. */
#pragma once

#include "daemon/plan/rewrite/graph.h"

/* The matrices side by side, with k contiguous and aligned. */
edge *weights_joined(graph *g, edge *const *matrices, unsigned count);
