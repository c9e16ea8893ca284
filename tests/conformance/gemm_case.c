#include "tests/conformance/gemm_case.h"

#include "proto/number.h"

#include <inttypes.h>

static specimen operand(const gemm_trial *trial, ck_type type, int64_t rows, int64_t columns,
                        form how)
{
    return specimen_batch(trial->client, type, trial->is.batch, rows, columns, how);
}

/* Of d, c, the biases and the extras. */
static ck_type wide_type(const gemm_case *is)
{
    return ck_type_bits(is->type) > 8 ? is->type : is->d.type == CK_I32 ? CK_I32 : CK_F32;
}

static void place_output(gemm_trial *trial)
{
    const gemm_case *is = &trial->is;
    specimen *const holders[] = {
        [APART] = &trial->own_d,
        [D_IS_C] = &trial->c,
        [D_IS_A] = &trial->a,
        [D_IS_B] = &trial->b,
        [D_OVERLAPS_A] = &trial->a,
        [D_IS_C_TRANSPOSED] = &trial->c,
        [D_IS_EXTRA] = &trial->extras[0],
    };
    trial->holder = holders[is->aliasing];
    if (is->aliasing == APART) {
        trial->own_d = operand(trial, wide_type(is), is->m, is->n, is->d);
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

/* Also states the block's lengths, where they cannot be inferred. */
static specimen scale_of(const gemm_trial *trial, scaling by, int64_t rows, int64_t columns,
                         int64_t stated[2])
{
    if (!by.rows)
        return (specimen){0};
    const int64_t lengths[] = {rows, columns}, blocks[] = {by.rows, by.columns};
    int64_t counts[] = {1, 1};
    for (int axis = 0; axis < 2; axis++) {
        if (blocks[axis] == WHOLE)
            continue;
        counts[axis] = (lengths[axis] + blocks[axis] - 1) / blocks[axis];
        stated[axis] = lengths[axis] % blocks[axis] ? blocks[axis] : 0;
    }
    return operand(trial, CK_F32, counts[0], counts[1], by.form);
}

/* The same, with other values. */
static form sibling(form how)
{
    how.seed += how.seed != 0;
    return how;
}

static void open_gate(gemm_trial *trial)
{
    const gemm_case *is = &trial->is;
    const scaling by = {is->b_scale.rows, is->b_scale.columns, sibling(is->b_scale.form)};
    trial->gate = operand(trial, is->type, is->k, is->n, sibling(is->b));
    trial->gate_scale = scale_of(trial, by, is->k, is->n, trial->desc.b_block);
    if (is->has_bias)
        trial->gate_bias = specimen_vector(trial->client, wide_type(is), is->n, sibling(is->bias));
}

static const ck_tensor *tensor_of(const specimen *held)
{
    return held->before ? &held->tensor : NULL;
}

static void describe(gemm_trial *trial)
{
    const gemm_case *is = &trial->is;
    ck_gemm_desc *desc = &trial->desc;
    desc->c = tensor_of(&trial->c);
    desc->bias = tensor_of(&trial->bias);
    desc->alpha = is->alpha;
    desc->beta = is->beta;
    desc->activation = is->activation;
    desc->a_scale = tensor_of(&trial->a_scale);
    desc->b_scale = tensor_of(&trial->b_scale);
    for (size_t i = 0; is->extras[i]; i++) {
        desc->extras[i] = &trial->extras[i].tensor;
        desc->combine[i] = is->extras[i] == '*' ? CK_MULTIPLY : CK_ADD;
    }
    desc->gate = tensor_of(&trial->gate);
    desc->gate_scale = tensor_of(&trial->gate_scale);
    desc->gate_bias = tensor_of(&trial->gate_bias);
    desc->precision = is->precision;
    desc->schedule = is->schedule;
    desc->reduction = is->reduction;
    desc->splits = is->splits;
}

size_t gemm_trial_open(gemm_trial *trial, ck_client *client, const gemm_case *given)
{
    *trial = (gemm_trial){.is = *given,
                          .client = client,
                          .desc = ck_gemm_of(&trial->a.tensor, &trial->b.tensor, &trial->d)};
    gemm_case *is = &trial->is;
    is->type = is->type ? is->type : CK_F16;
    is->alpha = is->alpha != 0 ? is->alpha : 1;
    is->extras = is->extras ? is->extras : "";

    trial->a = operand(trial, is->type, is->m, is->k, is->a);
    trial->b = operand(trial, is->type, is->k, is->n, is->b);
    if (is->has_c || is->beta != 0)
        trial->c = operand(trial, wide_type(is), is->m, is->n, is->c);
    if (is->has_bias)
        trial->bias = specimen_vector(client, wide_type(is), is->n, is->bias);
    trial->a_scale = scale_of(trial, is->a_scale, is->m, is->k, trial->desc.a_block);
    trial->b_scale = scale_of(trial, is->b_scale, is->k, is->n, trial->desc.b_block);
    for (size_t i = 0; is->extras[i]; i++)
        trial->extras[i] = operand(trial, wide_type(is), is->m, is->n, is->extra[i]);
    if (is->has_gate)
        open_gate(trial);
    place_output(trial);
    describe(trial);
    return trial->a.bytes + trial->b.bytes + trial->gate.bytes +
           trial->holder->bytes * (2 + strlen(is->extras));
}

ck_status gemm_trial_submit(gemm_trial *trial, ck_ticket *out)
{
    return ck_gemm_submit(trial->client, &trial->desc, out, &suite.err);
}

static void check_answer(const gemm_trial *trial, const check_matrix *d)
{
    for (int64_t row = 0; row < trial->is.m; row++) {
        for (int64_t column = 0; column < trial->is.n; column++) {
            const double want = trial->is.answer(row, column);
            const double got =
                number_load(d->data, d->type, row * d->row_stride + column * d->column_stride);
            if (isnan(want) ? !isnan(got) : got != want) {
                suite_wrong("d[%" PRId64 ", %" PRId64 "] is %.17g, not %.17g", row, column, got,
                            want);
                return;
            }
        }
    }
}

/* The oracle takes one batch axis, the last. A piece is one index into those before it. */
static const void *piece_of(const ck_tensor *tensor, const unsigned char *copy, const ck_tensor *d,
                            int64_t piece)
{
    int64_t offset = 0;
    for (uint32_t back = 4; back <= tensor->rank; back++) {
        const uint32_t axis = tensor->rank - back;
        const int64_t length = d->shape[d->rank - back];
        offset += tensor->shape[axis] == 1 ? 0 : piece % length * tensor->strides[axis];
        piece /= length;
    }
    return copy + tensor->offset + (size_t)offset * ck_type_bits(tensor->type) / 8;
}

static check_matrix input(const gemm_trial *trial, const specimen *held, int64_t piece)
{
    if (!held->before)
        return (check_matrix){0};
    return check_matrix_of(&held->tensor, piece_of(&held->tensor, held->before, &trial->d, piece));
}

static check_gemm stated(const gemm_trial *trial, int64_t piece)
{
    const gemm_case *is = &trial->is;
    const ck_gemm_desc *desc = &trial->desc;
    const ck_tensor *d = &trial->d;
    check_gemm gemm = {
        .m = is->m,
        .n = is->n,
        .k = is->k,
        .batches = d->rank > 2 ? d->shape[d->rank - 3] : 1,
        .a = input(trial, &trial->a, piece),
        .b = input(trial, &trial->b, piece),
        .c = input(trial, &trial->c, piece),
        .bias = input(trial, &trial->bias, piece),
        .gate = input(trial, &trial->gate, piece),
        .gate_bias = input(trial, &trial->gate_bias, piece),
        .a_scale = check_scale_of(desc->a_scale, input(trial, &trial->a_scale, piece).data, is->m,
                                  is->k, desc->a_block),
        .b_scale = check_scale_of(desc->b_scale, input(trial, &trial->b_scale, piece).data, is->k,
                                  is->n, desc->b_block),
        .gate_scale = check_scale_of(desc->gate_scale, input(trial, &trial->gate_scale, piece).data,
                                     is->k, is->n, desc->b_block),
        .d = check_matrix_of(d, piece_of(d, trial->holder->after, d, piece)),
        .alpha = is->alpha,
        .beta = is->beta,
        .activation = is->activation,
        .precision = is->precision,
        .expects_nan = is->expects_nan,
    };
    for (size_t i = 0; i < CK_MAX_EXTRAS; i++) {
        gemm.extras[i] = input(trial, &trial->extras[i], piece);
        gemm.combine[i] = desc->combine[i];
    }
    return gemm;
}

void gemm_trial_judge(const gemm_trial *trial)
{
    int64_t pieces = 1;
    for (uint32_t axis = 0; axis + 3 < trial->d.rank; axis++)
        pieces *= trial->d.shape[axis];
    for (int64_t piece = 0; piece < pieces; piece++) {
        const check_gemm gemm = stated(trial, piece);
        specimen_judge(gemm, pieces);
        if (trial->is.answer)
            check_answer(trial, &gemm.d);
    }
}

bool gemm_trial_check(gemm_trial *trial)
{
    const bool differs = specimen_fetch(trial->holder, &trial->d);
    if (differs)
        gemm_trial_judge(trial);
    specimen_restore(trial->holder);
    return differs;
}

void gemm_trial_close(gemm_trial *trial)
{
    specimen *const all[] = {&trial->a,          &trial->b,        &trial->c,       &trial->bias,
                             &trial->own_d,      &trial->a_scale,  &trial->b_scale, &trial->gate,
                             &trial->gate_scale, &trial->gate_bias};
    for (size_t i = 0; i < CK_COUNTOF(all); i++)
        specimen_free(all[i]);
    for (size_t i = 0; i < CK_MAX_EXTRAS; i++)
        specimen_free(&trial->extras[i]);
}
