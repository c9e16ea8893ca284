#include "tests/conformance/gemm_case.h"

#include "proto/number.h"

#include <inttypes.h>

static void place_output(gemm_trial *trial)
{
    const gemm_case *is = &trial->is;
    specimen *const holders[] = {
        [APART] = &trial->own_d, [D_IS_C] = &trial->c,       [D_IS_A] = &trial->a,
        [D_IS_B] = &trial->b,    [D_OVERLAPS_A] = &trial->a, [D_IS_C_TRANSPOSED] = &trial->c,
    };
    trial->holder = holders[is->aliasing];
    if (is->aliasing == APART) {
        trial->own_d = specimen_matrix(trial->client, is->type, is->m, is->n, is->d);
        specimen_poison(&trial->own_d);
        specimen_restore(&trial->own_d);
    }
    trial->d = trial->holder->tensor;
    if (is->aliasing == D_IS_C_TRANSPOSED)
        trial->d = ck_tensor_transposed(&trial->d);
    if (is->aliasing == D_OVERLAPS_A) { /* a's last n columns */
        trial->d.offset +=
            (uint64_t)((is->k - is->n) * trial->d.strides[1]) * ck_type_size(is->type);
        trial->d.shape[1] = is->n;
    }
}

void gemm_trial_open(gemm_trial *trial, ck_client *client, const gemm_case *given)
{
    *trial = (gemm_trial){.is = *given, .client = client};
    gemm_case *is = &trial->is;
    is->type = is->type ? is->type : CK_F16;
    is->alpha = is->alpha != 0 ? is->alpha : 1;
    is->has_c = is->has_c || is->beta != 0;

    trial->a = specimen_matrix(client, is->type, is->m, is->k, is->a);
    trial->b = specimen_matrix(client, is->type, is->k, is->n, is->b);
    if (is->has_c)
        trial->c = specimen_matrix(client, is->type, is->m, is->n, is->c);
    if (is->has_bias)
        trial->bias = specimen_vector(client, is->type, is->n, is->bias);
    place_output(trial);
}

ck_ticket gemm_trial_submit(gemm_trial *trial)
{
    const gemm_case *is = &trial->is;
    ck_gemm_desc desc = ck_gemm_of(&trial->a.tensor, &trial->b.tensor, &trial->d);
    desc.c = is->has_c ? &trial->c.tensor : NULL;
    desc.bias = is->has_bias ? &trial->bias.tensor : NULL;
    desc.alpha = is->alpha;
    desc.beta = is->beta;
    desc.activation = is->activation;
    ck_ticket ticket = 0;
    suite_must(ck_gemm_submit(trial->client, &desc, &ticket, &suite.err));
    return ticket;
}

static void check_answer(const gemm_trial *trial, const check_matrix *d)
{
    for (int64_t row = 0; row < trial->is.m; row++) {
        for (int64_t column = 0; column < trial->is.n; column++) {
            const float want = trial->is.answer(row, column);
            const float got =
                number_load(d->data, d->type, row * d->row_stride + column * d->column_stride);
            if (got != want) {
                suite_wrong("d[%" PRId64 ", %" PRId64 "] is %g, not %g", row, column, got, want);
                return;
            }
        }
    }
}

static check_matrix input(const specimen *operand)
{
    return operand->before ? specimen_view(&operand->tensor, operand->before) : (check_matrix){0};
}

void gemm_trial_check(gemm_trial *trial)
{
    const gemm_case *is = &trial->is;
    specimen_fetch(trial->holder, &trial->d);
    const check_gemm gemm = {
        .m = is->m,
        .n = is->n,
        .k = is->k,
        .a = input(&trial->a),
        .b = input(&trial->b),
        .c = is->beta != 0 ? input(&trial->c) : (check_matrix){0},
        .bias = input(&trial->bias),
        .d = specimen_view(&trial->d, trial->holder->after),
        .alpha = is->alpha,
        .beta = is->beta,
        .activation = is->activation,
    };
    if (is->a.values != formula_nan) /* such a run is there only to endanger its neighbours */
        specimen_judge(gemm);
    if (is->answer)
        check_answer(trial, &gemm.d);
    specimen_restore(trial->holder);
}

void gemm_trial_close(gemm_trial *trial)
{
    specimen *const all[] = {&trial->a, &trial->b, &trial->c, &trial->bias, &trial->own_d};
    for (size_t i = 0; i < CK_COUNTOF(all); i++)
        specimen_free(all[i]);
}

static void attempt(void *context)
{
    gemm_trial *trial = context;
    suite_wait(trial->client, gemm_trial_submit(trial));
    gemm_trial_check(trial);
}

void gemm_run_cases(const gemm_case *cases, size_t count)
{
    for (const gemm_case *is = cases; is < cases + count; is++) {
        if (is->from > suite.scale)
            continue;
        suite_begin("%s (%s %" PRId64 "x%" PRId64 "x%" PRId64 ")", is->name,
                    ck_type_name(is->type ? is->type : CK_F16), is->m, is->n, is->k);
        gemm_trial trial;
        gemm_trial_open(&trial, suite.client, is);
        suite_on_each_kernel(attempt, &trial);
        gemm_trial_close(&trial);
    }
}
