/* The cpu backend: the default without a GPU, and the reference that GPU kernels must match. */
#pragma once

#include "daemon/backend/backend.h"

ck_status cpu_open(device **out, ck_error *err);

/* Computes one step whose addresses are host pointers. Any thread may call it. */
ck_status cpu_compute(const step *work, ck_error *err);

/* For a daemon that serves GPUs, where the cpu only checks kernels and folds constants: it leaves
 * the cores to the threads that poll. */
void cpu_stand_back(void);
