/* Batched GEMMs and einsums of random shapes and layouts, against plain loops. */
#include "tests/system/client/arrays.h"

#include <stdio.h>

#define TRIALS 2000

static int64_t any_size(void)
{
    return below(30) ? 1 + below(4) : 0;
}

enum { A, B, D, C, BIAS, A_SCALE, B_SCALE, EXTRA, GATE, PARTS };

typedef struct problem {
    uint32_t batch_rank;
    int64_t batch[3], k;
    array parts[PARTS];
    ck_gemm_desc desc;
} problem;

/* With some of the batch's axes, and size 1 on some of those. */
static array batched(const problem *self, ck_type type, int64_t rows, int64_t columns)
{
    int64_t shape[CK_MAX_RANK];
    uint32_t rank = 0;
    for (uint32_t axis = below(2) ? 0 : below(self->batch_rank + 1); axis < self->batch_rank;
         axis++)
        shape[rank++] = below(4) ? self->batch[axis] : 1;
    shape[rank++] = rows;
    shape[rank++] = columns;
    return array_create(type, rank, shape);
}

static array scale_for(const problem *self, int64_t rows, int64_t columns, int64_t *block)
{
    int64_t shape[] = {rows, columns};
    for (int side = 0; side < 2; side++) {
        block[side] = below(2) ? 0 : 1 + below(3);
        if (block[side])
            shape[side] = (shape[side] + block[side] - 1) / block[side];
        else if (below(2))
            shape[side] = 1;
    }
    return batched(self, CK_F32, shape[0], shape[1]);
}

static void draw(problem *self)
{
    *self = (problem){below(4), {any_size(), any_size(), any_size()}, any_size()};
    const int64_t m = any_size(), n = any_size(), k = self->k;
    array *parts = self->parts;
    ck_gemm_desc *desc = &self->desc;
    *desc = ck_gemm_of(&parts[A].tensor, &parts[B].tensor, &parts[D].tensor);
    parts[A] = batched(self, CK_F16, m, k);
    parts[B] = batched(self, below(3) ? CK_F16 : CK_I4, k, n);
    if (below(3) == 0)
        parts[C] = batched(self, CK_BF16, below(2) ? m : 1, below(2) ? n : 1);
    if (below(3) == 0)
        parts[BIAS] = array_create(CK_F32, 1, &n);
    if (below(3) == 0)
        parts[A_SCALE] = scale_for(self, m, k, desc->a_block);
    if (below(3) == 0)
        parts[B_SCALE] = scale_for(self, k, n, desc->b_block);
    if (below(3) == 0)
        parts[EXTRA] = below(2) ? batched(self, CK_F32, m, n) : array_create(CK_F32, below(2), &n);
    if (below(5) == 0)
        parts[GATE] = array_create(CK_F16, parts[B].tensor.rank, parts[B].tensor.shape);
    desc->c = given(&parts[C]);
    desc->beta = desc->c ? 2 : 0;
    desc->bias = given(&parts[BIAS]);
    desc->a_scale = given(&parts[A_SCALE]);
    desc->b_scale = given(&parts[B_SCALE]);
    desc->extras[0] = given(&parts[EXTRA]);
    desc->gate = given(&parts[GATE]);
    desc->activation = desc->gate ? CK_RELU : CK_IDENTITY;

    ck_tensor result;
    EXPECT_OK(ck_gemm_result(desc, &result, &last_error));
    parts[D] = array_create(CK_F32, result.rank, result.shape);
}

/* `index` is the result's. An absent array reads as `otherwise`. */
static double element(const problem *self, int part, const int64_t *index, int64_t row,
                      int64_t column, double otherwise)
{
    const uint32_t rank = self->parts[D].tensor.rank;
    int64_t own[CK_MAX_RANK];
    memcpy(own, index, sizeof own);
    own[rank - 2] = row;
    own[rank - 1] = column;
    return given(&self->parts[part]) ? array_at(&self->parts[part], rank, own) : otherwise;
}

static double scale(const problem *self, int part, const int64_t *block, const int64_t *index,
                    int64_t row, int64_t column)
{
    return element(self, part, index, block[0] ? row / block[0] : row,
                   block[1] ? column / block[1] : column, 1);
}

static double expected(const problem *self, const int64_t *index)
{
    const uint32_t rank = self->parts[D].tensor.rank;
    const int64_t i = index[rank - 2], j = index[rank - 1];
    double sum = 2 * element(self, C, index, i, j, 0) + element(self, BIAS, index, i, j, 0);
    double gate = 0;
    for (int64_t k = 0; k < self->k; k++) {
        const double a = element(self, A, index, i, k, 0) *
                         scale(self, A_SCALE, self->desc.a_block, index, i, k);
        sum += a * element(self, B, index, k, j, 0) *
               scale(self, B_SCALE, self->desc.b_block, index, k, j);
        gate += a * element(self, GATE, index, k, j, 0);
    }
    if (self->desc.gate)
        sum *= gate > 0 ? gate : 0;
    return sum + element(self, EXTRA, index, i, j, 0);
}

static void batched_gemms_match_loops(void **state)
{
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        problem self;
        draw(&self);
        EXPECT_OK(ck_gemm(client, &self.desc, &last_error));
        const ck_tensor *d = self.desc.d;
        for (uint64_t at = 0; at < tensor_elements(d->rank, d->shape); at++) {
            int64_t index[CK_MAX_RANK] = {0};
            unravel(at, d->rank, d->shape, index);
            const double got = array_at(&self.parts[D], d->rank, index);
            if (got != expected(&self, index))
                fail_msg("trial %d, %s: element %d is %g, not %g", trial,
                         tensor_format(d->rank, d->shape).text, (int)at, got,
                         expected(&self, index));
        }
        for (int i = 0; i < PARTS; i++)
            array_free(&self.parts[i]);
    }
}

#define LABELS 12

/* Each term is letters from 'a'. */
static void check_einsum(char terms[3][CK_MAX_RANK + 1], const array *arrays)
{
    int64_t sizes[LABELS], values[LABELS];
    for (int label = 0; label < LABELS; label++)
        sizes[label] = 1;
    for (int term = 0; term < 2; term++)
        for (uint32_t axis = 0; terms[term][axis]; axis++)
            if (arrays[term].tensor.shape[axis] != 1)
                sizes[terms[term][axis] - 'a'] = arrays[term].tensor.shape[axis];

    const ck_tensor *d = &arrays[2].tensor;
    const ck_tensor dense = ck_tensor_view(0, 0, d->type, d->rank, d->shape);
    const uint64_t count = tensor_elements(d->rank, d->shape);
    double *sums = calloc(count + 1, sizeof *sums);
    assert_non_null(sums);
    int64_t index[3][CK_MAX_RANK] = {{0}};
    for (uint64_t at = 0; at < tensor_elements(LABELS, sizes); at++) {
        unravel(at, LABELS, sizes, values);
        for (int term = 0; term < 3; term++)
            for (uint32_t axis = 0; terms[term][axis]; axis++)
                index[term][axis] = values[terms[term][axis] - 'a'];
        int64_t position = 0;
        for (uint32_t axis = 0; axis < d->rank; axis++)
            position += index[2][axis] * dense.strides[axis];
        sums[position] += array_at(&arrays[0], arrays[0].tensor.rank, index[0]) *
                          array_at(&arrays[1], arrays[1].tensor.rank, index[1]);
    }
    for (uint64_t at = 0; at < count; at++) {
        unravel(at, d->rank, d->shape, index[2]);
        if (array_at(&arrays[2], d->rank, index[2]) != sums[at])
            fail_msg("%s,%s->%s: element %d is %g, not %g", terms[0], terms[1], terms[2], (int)at,
                     array_at(&arrays[2], d->rank, index[2]), sums[at]);
    }
    free(sums);
}

static void run_einsum(char terms[3][CK_MAX_RANK + 1], const int64_t *sizes, ck_type type,
                       bool broadcasts)
{
    array arrays[3];
    for (int term = 0; term < 2; term++) {
        const int single = broadcasts ? (int)below(2 * LABELS) : -1;
        int64_t shape[CK_MAX_RANK];
        for (uint32_t axis = 0; terms[term][axis]; axis++)
            shape[axis] = terms[term][axis] - 'a' == single ? 1 : sizes[terms[term][axis] - 'a'];
        arrays[term] = array_create(type, (uint32_t)strlen(terms[term]), shape);
    }
    char subscripts[32];
    snprintf(subscripts, sizeof subscripts, "%s,%s->%s", terms[0], terms[1], terms[2]);
    const ck_einsum_desc desc =
        ck_einsum_of(subscripts, &arrays[0].tensor, &arrays[1].tensor, &arrays[2].tensor);
    ck_tensor result;
    arrays[2] = (array){0};
    EXPECT_OK(ck_einsum_result(&desc, &result, &last_error));
    arrays[2] = array_create(result.type, result.rank, result.shape);
    EXPECT_OK(ck_einsum(client, &desc, &last_error));
    check_einsum(terms, arrays);
    for (int term = 0; term < 3; term++)
        array_free(&arrays[term]);
}

static void einsums_match_loops(void **state)
{
    (void)state;
    static const ck_type types[] = {CK_F32, CK_F64, CK_I8};
    for (int trial = 0; trial < TRIALS; trial++) {
        char terms[3][CK_MAX_RANK + 1] = {""};
        int64_t sizes[LABELS];
        for (int label = 0; label < LABELS; label++)
            sizes[label] = any_size();
        for (int term = 0; term < 2; term++)
            for (uint32_t axis = 0, rank = below(7); axis < rank; axis++)
                terms[term][axis] = (char)('a' + below(7));
        for (int tries = 0; tries < 7; tries++) {
            const char label = (char)('a' + below(7));
            if ((strchr(terms[0], label) || strchr(terms[1], label)) && !strchr(terms[2], label))
                terms[2][strlen(terms[2])] = label;
        }
        run_einsum(terms, sizes, types[trial % 3], true);
    }
}

static void a_copy_of_more_axes_than_a_view_has_is_split(void **state)
{
    (void)state;
    char terms[3][CK_MAX_RANK + 1] = {"hgfedcba", "aibjckdl", ""};
    for (int trial = 0; trial < 20; trial++)
        run_einsum(terms, (int64_t[]){2, 2, 3, 2, 2, 2, 2, 2, 2, 3, 2, 2}, CK_F32, false);
}

static void a_program_chains_a_gate_and_an_einsum(void **state)
{
    (void)state;
    ck_builder *builder = ck_builder_create();
    const int64_t shape[] = {2, 2};
    const ck_value x = ck_builder_input(builder, "x", CK_F64, 2, shape);
    const ck_value w = ck_builder_input(builder, "w", CK_F64, 2, shape);
    ck_gemm_op gated = ck_gemm_op_of(ck_builder_copy(builder, x), w);
    gated.gate = x;
    gated.activation = CK_RELU;
    const ck_einsum_op trace = ck_einsum_op_of("ii,i...", ck_builder_gemm(builder, &gated), w);
    ck_builder_output(builder, "y", ck_builder_einsum(builder, &trace));
    ck_program program;
    EXPECT_OK(ck_program_create(client, builder, &program, &last_error));
    ck_builder_free(builder);

    ck_tensor tensors[] = {matrix_in(CK_SHARED, CK_F64, 2, 2), matrix_in(CK_SHARED, CK_F64, 2, 2),
                           matrix_in(CK_SHARED, CK_F64, 1, 2)};
    tensors[2] = ck_tensor_view(tensors[2].buffer, 0, CK_F64, 1, shape);
    EXPECT_OK(ck_tensor_write(client, &tensors[0], (double[]){1, 2, -3, 4}, NULL, &last_error));
    EXPECT_OK(ck_tensor_write(client, &tensors[1], (double[]){1, 2, 3, 4}, NULL, &last_error));
    EXPECT_OK(ck_run(client, program, tensors, 3, &last_error));
    /* The diagonals of x x and x w are -5, 10 and 7, 10. */
    assert_memory_equal(ck_tensor_data(client, &tensors[2]), ((double[]){300, 400}), 16);
}

/* Runs that queue up while the daemon is paused. */
static void gated_runs_with_scales_share_a_batch(void **state)
{
    (void)state;
    enum { RUNS = 6 };
    problem runs[RUNS] = {{0}};
    array weights[PARTS] = {{{0}}};
    for (int part = B; part < PARTS; part++) {
        if (part != B && part != B_SCALE && part != GATE)
            continue;
        weights[part] = array_create(CK_F16, 2, (int64_t[]){part == B_SCALE ? 1 : 4, 3});
        uint64_t bytes;
        EXPECT_OK(tensor_check(&weights[part].tensor, "", UINT64_MAX, &bytes, &last_error));
        EXPECT_OK(ck_buffer_create_constant(client, weights[part].data, bytes,
                                            &weights[part].tensor.buffer, &last_error));
    }
    for (int i = 0; i < RUNS; i++) {
        array *parts = memcpy(runs[i].parts, weights, sizeof weights);
        runs[i].k = 4;
        parts[A] = array_create(CK_F16, 2, (int64_t[]){i, 4});
        parts[D] = array_create(CK_F32, 2, (int64_t[]){i, 3});
        parts[A_SCALE] = array_create(CK_F32, 2, (int64_t[]){i % 2 ? i : 1, i < 4 ? 1 : 4});
        parts[EXTRA] = array_create(CK_F32, 2, (int64_t[]){i % 3 ? i : 1, 1});
        ck_gemm_desc *desc = &runs[i].desc;
        *desc = ck_gemm_of(&parts[A].tensor, &parts[B].tensor, &parts[D].tensor);
        desc->a_scale = &parts[A_SCALE].tensor;
        desc->b_scale = &parts[B_SCALE].tensor;
        desc->extras[0] = &parts[EXTRA].tensor;
        desc->gate = &parts[GATE].tensor;
        desc->activation = CK_RELU;
    }
    EXPECT_OK(ck_gemm(client, &runs[0].desc, &last_error));
    ck_ticket tickets[RUNS];
    pause_daemon();
    for (int i = 0; i < RUNS; i++)
        EXPECT_OK(ck_gemm_submit(client, &runs[i].desc, &tickets[i], &last_error));
    kill(server.pid, SIGCONT);
    for (int i = 0; i < RUNS; i++) {
        EXPECT_OK(ck_wait(client, tickets[i], CK_FOREVER, &last_error));
        for (int at = 0; at < 3 * i; at++) {
            const int64_t index[CK_MAX_RANK] = {at / 3, at % 3};
            assert_true(array_at(&runs[i].parts[D], 2, index) == expected(&runs[i], index));
        }
    }
    ck_info *info;
    EXPECT_OK(ck_info_get(client, &info, &last_error));
    assert_int_equal(info->devices[0]->batches, 1 + 2); /* scales divide k in two ways */
    ck_info_free(info);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(batched_gemms_match_loops),
        DAEMON_TEST(einsums_match_loops),
        DAEMON_TEST(a_copy_of_more_axes_than_a_view_has_is_split),
        DAEMON_TEST(a_program_chains_a_gate_and_an_einsum),
        DAEMON_TEST(gated_runs_with_scales_share_a_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
