/* The host's side of an op_case: its operands' elements, and the results that they should give. */
#pragma once

#include "tests/conformance/op_case.h"

/* Allocates zeros. */
op_array op_array_like(const ck_tensor *tensor);

/* As a dense tensor of no buffer. */
ck_tensor op_array_tensor(const op_array *self);

/* The type and shape of `like`, with the strides that `how` describes. */
ck_tensor op_tensor_spaced(const ck_tensor *like, const op_tensor *how);

void op_array_fill(const op_array *self, const op_tensor *how, uint64_t seed);

/* Fills outcome->want. */
void op_outcome_foresee(const op_outcome *outcome);
