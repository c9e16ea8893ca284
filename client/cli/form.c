#include "client/cli/form.h"

#include "proto/ir/tensor.h"
#include "proto/number.h"

#include <inttypes.h>
#include <sys/param.h>

static ck_type a_type(const gemm_form *form)
{
    return form->a.type == CK_I4 ? CK_F16 : form->a.type;
}

static ck_type b_type(const gemm_form *form)
{
    return form->b.type ? form->b.type : form->a.type;
}

static ck_type d_type(const gemm_form *form)
{
    if (form->d.type)
        return form->d.type;
    if (form->a.type == CK_I8)
        return form->a.block[0] || form->b.block[0] ? CK_F32 : CK_I32;
    return number_is_fp8(form->a.type) ? CK_BF16 : a_type(form);
}

static ck_status measure(form_tensors *out, int which, ck_error *err)
{
    static const char *const names[] = {"a", "b", "c", "bias", "a_scale", "b_scale", "d"};
    return tensor_check(&out->items[which], names[which], INT64_MAX, &out->bytes[which], err);
}

static ck_status lay_out_matrix(const gemm_form *form, const form_matrix *matrix, const char *name,
                                ck_type type, int64_t rows, int64_t columns, ck_tensor *out,
                                ck_error *err)
{
    const bool by_columns = matrix->layout ? matrix->layout == FORM_BY_COLUMNS : type == CK_I4;
    const int64_t length = by_columns ? rows : columns, lines = by_columns ? columns : rows;
    if (matrix->pitch && matrix->pitch < length)
        return ck_fail(err, CK_ERR_INVALID,
                       "%s's leading dimension is %" PRId64 ", but its %s have %" PRId64
                       " elements",
                       name, matrix->pitch, by_columns ? "columns" : "rows", length);
    const int64_t dense = length + (type == CK_I4 && length % 2 && length < INT64_MAX);
    const int64_t padded[] = {MAX(form->batch, 1), lines, matrix->pitch ? matrix->pitch : dense};
    uint64_t bytes;
    CK_TRY(tensor_dense_bytes(type, 3, padded, name, &bytes, err));

    const uint32_t rank = form->batch ? 3 : 2;
    *out = ck_tensor_view(0, 0, type, rank, padded + 3 - rank);
    out->shape[rank - 1] = length;
    if (form->batch && matrix->has_batch_stride)
        out->strides[0] = matrix->batch_stride;
    if (by_columns)
        *out = ck_tensor_transposed(out);
    return CK_OK;
}

static int64_t count_blocks(int64_t length, int64_t block)
{
    return block == FORM_WHOLE ? 1 : length / block + (length % block != 0);
}

static ck_tensor lay_out_scale(const form_matrix *matrix, int64_t rows, int64_t columns)
{
    if (!matrix->block[0])
        return (ck_tensor){0};
    const int64_t shape[] = {count_blocks(rows, matrix->block[0]),
                             count_blocks(columns, matrix->block[1])};
    return ck_tensor_view(0, 0, CK_F32, 2, shape);
}

ck_status form_lay_out(const gemm_form *form, form_tensors *out, ck_error *err)
{
    const int64_t m = form->m, n = form->n, k = form->k;
    const ck_type result = d_type(form);
    const ck_type addend = result == CK_I8 || number_is_fp8(result) ? CK_F32 : result;
    *out = (form_tensors){0};
    ck_tensor *items = out->items;
    CK_TRY(lay_out_matrix(form, &form->a, "a", a_type(form), m, k, &items[FORM_A], err));
    CK_TRY(lay_out_matrix(form, &form->b, "b", b_type(form), k, n, &items[FORM_B], err));
    CK_TRY(lay_out_matrix(form, &form->d, "d", result, m, n, &items[FORM_D], err));
    if (form->beta != 0)
        CK_TRY(lay_out_matrix(form, &form->d, "c", addend, m, n, &items[FORM_C], err));
    if (form->bias)
        items[FORM_BIAS] = ck_tensor_view(0, 0, addend, 1, &n);
    items[FORM_A_SCALE] = lay_out_scale(&form->a, m, k);
    items[FORM_B_SCALE] = lay_out_scale(&form->b, k, n);
    for (int which = 0; which < FORM_OPERANDS; which++)
        if (items[which].rank)
            CK_TRY(measure(out, which, err));
    return CK_OK;
}

static const ck_tensor *if_present(const ck_tensor *tensor)
{
    return tensor->rank ? tensor : NULL;
}

ck_gemm_desc form_describe(const gemm_form *form, const ck_tensor tensors[FORM_OPERANDS])
{
    ck_gemm_desc desc = ck_gemm_of(&tensors[FORM_A], &tensors[FORM_B], &tensors[FORM_D]);
    desc.c = if_present(&tensors[FORM_C]);
    desc.bias = if_present(&tensors[FORM_BIAS]);
    desc.a_scale = if_present(&tensors[FORM_A_SCALE]);
    desc.b_scale = if_present(&tensors[FORM_B_SCALE]);
    for (int axis = 0; axis < 2; axis++) {
        desc.a_block[axis] = form->a.block[axis] == FORM_WHOLE ? 0 : form->a.block[axis];
        desc.b_block[axis] = form->b.block[axis] == FORM_WHOLE ? 0 : form->b.block[axis];
    }
    desc.alpha = form->alpha;
    desc.beta = form->beta;
    desc.activation = form->activation;
    desc.precision = form->precision;
    desc.schedule = form->schedule;
    desc.reduction = form->reduction;
    desc.splits = form->splits;
    return desc;
}

ck_status form_create_problem(const gemm_form *form, ck_problem **out, ck_error *err)
{
    form_tensors tensors;
    CK_TRY(form_lay_out(form, &tensors, err));
    const ck_gemm_desc desc = form_describe(form, tensors.items);
    return ck_problem_create_gemm(&desc, out, err);
}

cli_text form_types(const gemm_form *form)
{
    const ck_type a = a_type(form), b = b_type(form), d = d_type(form);
    cli_text out;
    snprintf(out.text, sizeof out.text, "%s%s%s%s%s", ck_type_name(a), b == a ? "" : " x ",
             b == a ? "" : ck_type_name(b), d == a ? "" : " -> ", d == a ? "" : ck_type_name(d));
    return out;
}

json_t *form_json(const gemm_form *form)
{
    return json_pack("{s:I, s:I, s:I, s:I, s:s, s:s, s:s}", "m", (json_int_t)form->m, "n",
                     (json_int_t)form->n, "k", (json_int_t)form->k, "batch",
                     (json_int_t)MAX(form->batch, 1), "type", ck_type_name(a_type(form)), "b_type",
                     ck_type_name(b_type(form)), "d_type", ck_type_name(d_type(form)));
}
