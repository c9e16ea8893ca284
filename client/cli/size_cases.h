/* The sizes at which ckctl tune tries a program: every combination of each size's values. */
#pragma once

#include "client/cli/run_tensors.h"
#include "proto/ir/program.h"

#define SIZE_CASES_MAX 64

typedef struct size_cases {
    size_t count;
    struct size_values {
        int64_t items[SIZE_CASES_MAX];
        size_t count;
    } of[IR_MAX_SIZES];
} size_cases;

/* `given` has lists such as "1,8". A size that it lacks gets typical values. */
ck_status size_cases_choose(const ck_signature *signature, const run_settings *given,
                            size_cases *out, ck_error *err);

/* Gives a value for each of the signature's sizes. */
void size_cases_get(const size_cases *self, size_t size_count, size_t index, int64_t *sizes);
