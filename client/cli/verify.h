/* Checks of one run's result. A wrong one is counted in `report`, and described in `fault`. */
#pragma once

#include "client/check/check.h"
#include "client/cli/form.h"

typedef struct verify_input {
    const gemm_form *form;
    ck_tensor tensors[FORM_OPERANDS];
    const char *data[FORM_OPERANDS]; /* the operands before the run, and d after it */
} verify_input;

void verify_copy(const verify_input *run, check_report *report, ck_error *fault);

/* With the oracle and its strict bounds, on a sample if the GEMM is large. */
void verify_on_cpu(const verify_input *run, check_report *report, ck_error *fault);

/* Every element, against the same GEMM in f64 on the client's device. */
ck_status verify_on_device(ck_client *client, const verify_input *run, check_report *report,
                           ck_error *fault, ck_error *err);
