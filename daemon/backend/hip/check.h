/* Runs a newly compiled kernel on scratch data and compares it with the cpu backend, so that a GPU
 * or a compiler that we have never seen cannot be silently wrong. */
#pragma once

#include "daemon/backend/hip/trial.h"

/* Where a check runs. */
typedef struct check_room {
    queue *queue;
    uint64_t scratch; /* device memory of TRIAL_BYTES */
    const target *target;
    /* Gives another kernel that a check needs, which stays loaded until the check has ended. */
    ck_status (*lend)(struct check_room *room, const kernel_spec *spec, const kernel **out,
                      ck_error *err);
} check_room;

ck_status check_kernel(check_room *room, const kernel *code, ck_error *err);

/* For the kernels that belong to no family. */
ck_status check_copy(trial *data, const kernel *code, ck_error *err);
ck_status check_convert(trial *data, const kernel *code, ck_error *err);
ck_status check_gemm(trial *data, const kernel *code, ck_error *err);
