#include "client/cli/verify.h"

#include "proto/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define VERIFIED_PRODUCTS (INT64_C(1) << 26) /* a larger GEMM is sampled */
#define LEAST_SAMPLES 1024

void verify_copy(const verify_input *run, check_report *report, ck_error *fault)
{
    const ck_tensor *a = &run->tensors[FORM_A];
    const int64_t size = (int64_t)ck_type_size(a->type), width = a->shape[1];
    for (int64_t row = 0; row < a->shape[0]; row++)
        for (int64_t column = 0; column < width; column++, report->checked++)
            report->wrong +=
                memcmp(run->data[FORM_A] + (row * a->strides[0] + column * a->strides[1]) * size,
                       run->data[FORM_D] + (row * width + column) * size, (size_t)size) != 0;
    if (report->wrong)
        error_set(fault, CK_ERR_DEVICE, "%" PRIu64 " of %" PRIu64 " copied elements are wrong",
                  report->wrong, report->checked);
}

static check_gemm describe(const verify_input *run)
{
    const gemm_form *form = run->form;
    const ck_gemm_desc desc = form_describe(form, run->tensors);
    const char *const *data = run->data;
    return (check_gemm){
        .m = form->m,
        .n = form->n,
        .k = form->k,
        .batches = MAX(form->batch, 1),
        .a = check_matrix_of(desc.a, data[FORM_A]),
        .b = check_matrix_of(desc.b, data[FORM_B]),
        .c = check_matrix_of(desc.c, data[FORM_C]),
        .bias = check_matrix_of(desc.bias, data[FORM_BIAS]),
        .d = check_matrix_of(desc.d, data[FORM_D]),
        .a_scale = check_scale_of(desc.a_scale, data[FORM_A_SCALE], form->m, form->k, desc.a_block),
        .b_scale = check_scale_of(desc.b_scale, data[FORM_B_SCALE], form->k, form->n, desc.b_block),
        .alpha = form->alpha,
        .beta = form->beta,
        .activation = form->activation,
        .precision = form->precision,
        .samples = (uint64_t)MAX(VERIFIED_PRODUCTS / MAX(form->k, 1), LEAST_SAMPLES),
    };
}

void verify_on_cpu(const verify_input *run, check_report *report, ck_error *fault)
{
    const check_gemm gemm = describe(run);
    check_gemm_result(&gemm, report, fault);
}

static double element(const check_matrix *matrix, int64_t batch, int64_t row, int64_t column)
{
    return number_load(matrix->data, matrix->type,
                       (size_t)(batch * matrix->batch_stride + row * matrix->row_stride +
                                column * matrix->column_stride));
}

/* An operand of the reference: dense f64 in shared memory, with its scales applied. */
typedef struct wide {
    ck_tensor tensor;
    double largest;
} wide;

static ck_status widen(ck_client *client, const check_matrix *from, const check_scale *scale,
                       const int64_t shape[3], wide *out, ck_error *err)
{
    if (!from->type)
        return CK_OK;
    CK_TRY(ck_tensor_create(client, CK_SHARED, CK_F64, 3, shape, &out->tensor, err));
    double *to = ck_tensor_data(client, &out->tensor);
    for (int64_t batch = 0; batch < shape[0]; batch++) {
        for (int64_t row = 0; row < shape[1]; row++) {
            for (int64_t column = 0; column < shape[2]; column++, to++) {
                *to = element(from, batch, row, column);
                if (scale && scale->values.type)
                    *to *= element(&scale->values, batch, row / scale->block_rows,
                                   column / scale->block_columns);
                out->largest = fmax(out->largest, fabs(*to));
            }
        }
    }
    return CK_OK;
}

/* The error to allow, as a fraction of a typical sum. */
static double tolerance(const check_gemm *gemm)
{
    if (gemm->d.type == CK_I32)
        return 0;
    if (gemm->d.type == CK_F64)
        return 0x1p-40;
    const bool rounds = gemm->precision == CK_PRECISION_TF32 || number_is_fp8(gemm->a.type) ||
                        gemm->a_scale.values.type || gemm->b_scale.values.type;
    /* Matrix units truncate as they add, so the error grows with k. */
    return (rounds ? 0x1p-7 : 0x1p-16) + 0x1p-26 * (double)gemm->k;
}

static double rounded(double value, ck_type type)
{
    double room = 0;
    if (type == CK_I32) /* It wraps. */
        return (int32_t)(uint32_t)(int64_t)fmod(value, 0x1p32);
    number_store(&room, type, 0, value);
    return number_load(&room, type, 0);
}

static void compare(const check_gemm *gemm, const double *expected, double typical,
                    check_report *report, ck_error *fault)
{
    const int64_t area = gemm->m * gemm->n;
    const double fraction = tolerance(gemm);
    for (int64_t i = 0; i < gemm->batches * area; i++, report->checked++) {
        const int64_t batch = i / area, row = i % area / gemm->n, column = i % gemm->n;
        const double got = element(&gemm->d, batch, row, column), want = expected[i];
        const double slack = fraction * (typical + fabs(want));
        if (got >= rounded(want - slack, gemm->d.type) &&
            got <= rounded(want + slack, gemm->d.type))
            continue;
        if (report->wrong++ == 0)
            error_set(fault, CK_ERR_DEVICE,
                      "d[%" PRId64 ", %" PRId64 "] of matrix %" PRId64 " is %g, but %g in f64", row,
                      column, batch, got, want);
    }
}

static ck_status run_reference(ck_client *client, const check_gemm *gemm, wide *operands,
                               ck_error *err)
{
    const int64_t m = gemm->m, n = gemm->n, k = gemm->k, batches = gemm->batches;
    CK_TRY(widen(client, &gemm->a, &gemm->a_scale, (int64_t[]){batches, m, k}, &operands[FORM_A],
                 err));
    CK_TRY(widen(client, &gemm->b, &gemm->b_scale, (int64_t[]){batches, k, n}, &operands[FORM_B],
                 err));
    CK_TRY(widen(client, &gemm->c, NULL, (int64_t[]){batches, m, n}, &operands[FORM_C], err));
    CK_TRY(widen(client, &gemm->bias, NULL, (int64_t[]){1, 1, n}, &operands[FORM_BIAS], err));
    ck_tensor *d = &operands[FORM_D].tensor;
    CK_TRY(ck_tensor_create(client, CK_SHARED, CK_F64, 3, (int64_t[]){batches, m, n}, d, err));

    const ck_tensor bias = ck_tensor_view(operands[FORM_BIAS].tensor.buffer, 0, CK_F64, 1, &n);
    ck_gemm_desc desc = ck_gemm_of(&operands[FORM_A].tensor, &operands[FORM_B].tensor, d);
    desc.c = gemm->c.type ? &operands[FORM_C].tensor : NULL;
    desc.bias = gemm->bias.type ? &bias : NULL;
    desc.alpha = gemm->alpha;
    desc.beta = gemm->beta;
    desc.activation = gemm->activation;
    desc.schedule = CK_SCHEDULE_DATA_PARALLEL;
    return ck_gemm(client, &desc, err);
}

ck_status verify_on_device(ck_client *client, const verify_input *run, check_report *report,
                           ck_error *fault, ck_error *err)
{
    const check_gemm gemm = describe(run);
    wide operands[FORM_OPERANDS] = {0};
    const ck_status status = run_reference(client, &gemm, operands, err);
    const double typical = fabs(gemm.alpha) * sqrt((double)gemm.k) * operands[FORM_A].largest *
                               operands[FORM_B].largest +
                           fabs(gemm.beta) * operands[FORM_C].largest + operands[FORM_BIAS].largest;
    if (status == CK_OK)
        compare(&gemm, ck_tensor_data(client, &operands[FORM_D].tensor), typical, report, fault);
    else
        error_prefix(err, "the f64 reference");
    for (int which = 0; which < FORM_OPERANDS; which++)
        if (operands[which].tensor.buffer)
            ck_buffer_free(client, operands[which].tensor.buffer, NULL);
    return status;
}
