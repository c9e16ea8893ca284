/* The inference GEMMs of Baidu's DeepBench. */
#pragma once

#include "tests/bench/shapes.h"

/* As column-major BLAS takes them. No operand is transposed. */
extern const shape deepbench_shapes[];
extern const size_t deepbench_count;
