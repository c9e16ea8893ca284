/* A ck_op as a trial takes it, with an oracle of its own. */
#pragma once

#include "client/check/check.h"
#include "client/cli/form.h"

enum { TRIAL_OP_OPERANDS = FORM_D, TRIAL_OP_RESULT = FORM_D };

/* How a tensor's axes lie in memory. */
typedef enum trial_order {
    TRIAL_ROW_MAJOR,
    TRIAL_SECOND_LAST, /* axis 1 is innermost, as in channels-last images */
    TRIAL_SWAPPED      /* axes 1 and 2 change places, as do the heads of a projection's result */
} trial_order;

typedef struct trial_op trial_op;

/* A finished run: the operands before it, and the result after it. */
typedef struct trial_op_run {
    const trial_op *op;
    const char *data[FORM_OPERANDS];
} trial_op_run;

typedef struct trial_due {
    double value;
    double slack; /* the error allowed before the result is rounded */
} trial_due;

struct trial_op {
    ck_op op;
    ck_tensor tensors[FORM_OPERANDS]; /* of no buffer; of rank 0 where absent */
    trial_order order;                /* of the result */
    unsigned weights;                 /* bit i: operand i is one */
    double (*flops)(const trial_op *self);
    trial_due (*expect)(const trial_op_run *run, const int64_t *index); /* of the result */
    double oracle_cost; /* how many times the op's flops `expect` takes, if that is over 1 */
};

ck_tensor trial_op_tensor(ck_type type, uint32_t rank, const int64_t *shape, trial_order order);

double trial_op_load(const trial_op_run *run, int which, const int64_t *index);

/* Half the gap between 1 and the next number of a type: f16, bf16, f32, or 0 for integers. */
double trial_op_rounding(ck_type type);

/* Checks every element, or of a large op the first, the last and a random sample. */
void trial_op_verify(const trial_op_run *run, check_report *report, ck_error *fault);
