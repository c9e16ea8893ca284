/* BLAS's interface, on the host copies of a case's operands or on their shared buffers. */
#include "tests/conformance/gemm_case.h"

static bool by_rows(layout how)
{
    return how == ROWS || how == PADDED_ROWS || how == ODD_ROWS;
}

typedef struct array {
    void *data;
    int64_t leading;
    ck_transpose transpose;
} array;

static array array_of(specimen *held, const form *how, unsigned char *copy, bool row_major)
{
    const int64_t leading = held->tensor.strides[by_rows(how->layout) ? 0 : 1];
    return (array){how->place == IN_SHARED ? ck_tensor_data(suite.client, &held->tensor)
                                           : copy + held->tensor.offset,
                   leading ? leading : 1,
                   by_rows(how->layout) == row_major ? CK_NO_TRANSPOSE : CK_TRANSPOSE};
}

/* The layout of c chooses the order. */
static bool call(gemm_trial *trial, double alpha)
{
    const gemm_case *is = &trial->is;
    const bool row_major = by_rows(is->c.layout);
    specimen *held = &trial->c;
    specimen_restore(held);
    memcpy(held->after, held->before, held->bytes);
    const array a = array_of(&trial->a, &is->a, trial->a.before, row_major);
    const array b = array_of(&trial->b, &is->b, trial->b.before, row_major);
    const array c = array_of(held, &is->c, held->after, row_major);
    const ck_status status =
        ck_xgemm(suite.client, is->type, row_major ? CK_ROW_MAJOR : CK_COLUMN_MAJOR, a.transpose,
                 b.transpose, is->m, is->n, is->k, alpha, a.data, a.leading, b.data, b.leading,
                 is->beta, c.data, c.leading, &suite.err);
    return suite_ran(suite.client, status, NULL) &&
           (is->c.place == IN_SHARED ? specimen_fetch : specimen_inspect)(held, &held->tensor);
}

static void attempt(void *context)
{
    gemm_trial *trial = context;
    if (call(trial, trial->is.alpha))
        gemm_trial_judge(trial);
}

/* What a product of no depth gives is right. */
static void attempt_without_alpha(void *context)
{
    gemm_trial *trial = context;
    if (!call(trial, 0))
        return;
    gemm_trial shallow = *trial;
    shallow.is.k = 0;
    gemm_trial_judge(&shallow);
}

static void start(gemm_case is, void (*how)(void *trial))
{
    is.has_c = true;
    is.aliasing = D_IS_C;
    for (int i = 0; i < 2; i++) {
        is.type = i ? CK_F64 : CK_F32;
        gemm_start(&is, how);
    }
}

void test_xgemm(void)
{
    static const char *const names[] = {"row-major NN",    "row-major TN",    "row-major NT",
                                        "row-major TT",    "column-major TT", "column-major NT",
                                        "column-major TN", "column-major NN"};
    for (size_t i = 0; i < CK_COUNTOF(names); i++)
        start((gemm_case){names[i], 37, 45, 51, SCALE_NORMAL, .a = {i & 1 ? ODD_COLUMNS : ODD_ROWS},
                          .b = {i & 2 ? PADDED_COLUMNS : PADDED_ROWS},
                          .c = {i & 4 ? ODD_COLUMNS : ODD_ROWS}, .alpha = 0.7, .beta = 1.3},
              attempt);

    static const gemm_case cases[] = {
        {"beta 0 never reads c", 37, 45, 51, SCALE_NORMAL,
         .c = {PADDED_ROWS, .values = formula_nan}},
        {"no depth", 37, 45, 0, SCALE_NORMAL, .c = {ODD_COLUMNS}, .beta = 3},
        {"no rows", 0, 45, 51, SCALE_NORMAL, .beta = 3},
        {"shared", 67, 69, 71, SCALE_NORMAL, .a = {ODD_ROWS, IN_SHARED}, .b = {COLUMNS, IN_SHARED},
         .c = {ODD_ROWS, IN_SHARED}, .beta = 1},
        {"only b is shared", 67, 69, 71, SCALE_NORMAL, .b = {ROWS, IN_SHARED}, .c = {COLUMNS}},
        {"large", 1031, 1033, 520, SCALE_LARGE, .a = {COLUMNS}, .b = {COLUMNS},
         .c = {PADDED_COLUMNS}, .beta = -1},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        start(cases[i], attempt);

    const form unread = {.values = formula_nan};
    start((gemm_case){"alpha 0 never reads a or b", 37, 45, 51, SCALE_NORMAL, .a = unread,
                      .b = unread, .c = {ODD_ROWS}, .beta = 2},
          attempt_without_alpha);
    start((gemm_case){"alpha and beta 0 read nothing", 37, 45, 51, SCALE_NORMAL, .a = unread,
                      .b = unread, .c = unread},
          attempt_without_alpha);
}
