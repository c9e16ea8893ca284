/* Arrays in ordinary memory: moving them, and BLAS's GEMM on them. */
#include "tests/system/client/fixture.h"

#include <math.h>

static void an_address_leads_to_its_shared_buffer(void **state)
{
    (void)state;
    const ck_tensor first = matrix_in(CK_SHARED, CK_U8, 1, 10);
    const ck_tensor second = matrix_in(CK_SHARED, CK_U8, 1, 10);
    char *data = ck_tensor_data(client, &second);
    uint64_t offset;
    assert_int_equal(ck_buffer_at(client, data + 9, &offset), second.buffer);
    assert_int_equal(offset, 9);
    assert_int_equal(ck_buffer_at(client, data + 10, &offset), 0);
    assert_int_equal(ck_buffer_at(client, &offset, &offset), 0);
    assert_int_equal(ck_buffer_at(client, ck_tensor_data(client, &first), &offset), first.buffer);
    EXPECT_OK(ck_buffer_free(client, second.buffer, &last_error));
    assert_int_equal(ck_buffer_at(client, data, &offset), 0);
}

/* Writes an unaligned array with its axes reversed in order, and the middle one backwards. */
static void round_trip(ck_memory memory, const int64_t *shape)
{
    const int64_t count = shape[0] * shape[1] * shape[2];
    char *bytes = malloc((size_t)count * 4 + 1);
    int32_t *back = malloc((size_t)count * 4);
    assert_true(bytes && back);
    for (int32_t i = 0; i < count; i++)
        memcpy(bytes + 1 + (size_t)i * 4, &i, 4);
    const int64_t strides[] = {4, -4 * shape[0], 4 * shape[0] * shape[1]};
    char *start = bytes + 1 - strides[1] * (shape[1] - 1);

    ck_tensor tensor;
    EXPECT_OK(ck_tensor_create(client, memory, CK_I32, 3, shape, &tensor, &last_error));
    EXPECT_OK(ck_tensor_write(client, &tensor, start, strides, &last_error));
    EXPECT_OK(ck_tensor_read(client, &tensor, back, NULL, &last_error));
    for (int64_t at = 0; at < count; at++) {
        const int64_t i = at / shape[2] / shape[1], j = at / shape[2] % shape[1], k = at % shape[2];
        if (back[at] != i + shape[0] * (shape[1] - 1 - j + shape[1] * k))
            fail_msg("element %d is %d", (int)at, back[at]);
    }
    memset(bytes, 0, (size_t)count * 4 + 1);
    EXPECT_OK(ck_tensor_read(client, &tensor, start, strides, &last_error));
    for (int32_t i = 0; i < count; i++)
        if (memcmp(bytes + 1 + (size_t)i * 4, &i, 4) != 0)
            fail_msg("element %d did not come back", i);
    EXPECT_OK(ck_buffer_free(client, tensor.buffer, &last_error));
    free(bytes);
    free(back);
}

static void strided_arrays_move_both_ways(void **state)
{
    (void)state;
    static const int64_t shapes[][3] = {{1, 1, 1}, {37, 3, 70}, {2, 1100, 1001}, {2, 1, 1100000}};
    for (size_t i = 0; i < CK_COUNTOF(shapes); i++) {
        round_trip(CK_SHARED, shapes[i]);
        round_trip(CK_DEVICE, shapes[i]);
    }
    ck_tensor constant;
    int8_t back[4];
    EXPECT_OK(ck_tensor_create_constant(client, (int8_t[]){1, 2, 3, 4}, CK_I8, 2, (int64_t[]){2, 2},
                                        &constant, &last_error));
    constant = ck_tensor_transposed(&constant);
    EXPECT_OK(ck_tensor_read(client, &constant, back, NULL, &last_error));
    assert_memory_equal(back, ((int8_t[]){1, 3, 2, 4}), 4);
    EXPECT(ck_tensor_write(client, &constant, back, NULL, &last_error), CK_ERR_INVALID,
           "read-only");
    EXPECT(ck_tensor_read(client, &constant, NULL, NULL, &last_error), CK_ERR_INVALID,
           "data is NULL");
}

static void xgemm_writes_only_its_part_of_c_wherever_that_lies(void **state)
{
    (void)state;
    const double a[] = {1, 2, NAN, 3, 4}, b[] = {5, 6, 7, 8};
    static const struct {
        ck_order order;
        ck_transpose transb;
        double alpha, beta, before, want[5];
    } cases[] = {
        {CK_ROW_MAJOR, CK_NO_TRANSPOSE, 1, 0, NAN, {19, 22, -1, 43, 50}},
        {CK_ROW_MAJOR, CK_TRANSPOSE, 2, 1, 1, {35, 47, -1, 79, 107}},
        {CK_COLUMN_MAJOR, CK_NO_TRANSPOSE, 1, 0, NAN, {23, 34, -1, 31, 46}},
        {CK_COLUMN_MAJOR, CK_NO_TRANSPOSE, 0, 2, 3, {6, 6, -1, 6, 6}},
        {CK_ROW_MAJOR, CK_NO_TRANSPOSE, 0, 0, NAN, {0, 0, -1, 0, 0}},
    };
    const ck_tensor shared = matrix_in(CK_SHARED, CK_F64, 1, 5);
    double own[5];
    for (size_t i = 0; i < 2 * CK_COUNTOF(cases); i++) {
        double *c = i % 2 ? own : ck_tensor_data(client, &shared);
        const double alpha = cases[i / 2].alpha;
        for (int at = 0; at < 5; at++)
            c[at] = at == 2 ? -1 : cases[i / 2].before;
        EXPECT_OK(ck_dgemm(client, cases[i / 2].order, CK_NO_TRANSPOSE, cases[i / 2].transb, 2, 2,
                           2, alpha, alpha != 0 ? a : NULL, 3, alpha != 0 ? b : NULL, 2,
                           cases[i / 2].beta, c, 3, &last_error));
        assert_memory_equal(c, cases[i / 2].want, sizeof own);
    }
}

static void xgemm_takes_matrices_larger_than_an_arena(void **state)
{
    (void)state;
    enum { SIDE = 1500, LEADING = SIDE + 1 };
    static float line[SIDE], c[SIDE][LEADING];
    for (int i = 0; i < SIDE; i++)
        line[i] = c[i][0] = c[i][SIDE] = (float)i;
    EXPECT_OK(ck_sgemm(client, CK_ROW_MAJOR, CK_NO_TRANSPOSE, CK_NO_TRANSPOSE, SIDE, SIDE, 1, 1,
                       line, 1, line, SIDE, 1, c[0], LEADING, &last_error));
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j <= SIDE; j++)
            if (c[i][j] != (float)(j % SIDE ? i * j : i))
                fail_msg("c[%d][%d] is %g", i, j, c[i][j]);
}

static void xgemm_names_its_first_bad_argument(void **state)
{
    (void)state;
    static const struct {
        ck_type type;
        ck_order order;
        ck_transpose transa;
        int64_t n, lda, ldc;
        const char *says;
    } cases[] = {
        {CK_F16, CK_ROW_MAJOR, CK_TRANSPOSE, 1, 2, 1, "type is f16"},
        {CK_F32, 0, CK_TRANSPOSE, 1, 2, 1, "order is 0"},
        {CK_F32, CK_ROW_MAJOR, 0, -1, 2, 1, "transa is 0"},
        {CK_F32, CK_ROW_MAJOR, CK_TRANSPOSE, -1, 0, 1, "n is -1"},
        {CK_F32, CK_ROW_MAJOR, CK_NO_TRANSPOSE, 1, 2, 1, "lda is 2; it must be at least 3"},
        {CK_F32, CK_ROW_MAJOR, CK_TRANSPOSE, 0, 2, 0, "ldc is 0; it must be at least 1"},
        {CK_F32, CK_ROW_MAJOR, CK_TRANSPOSE, 1, 2, 1, "a is NULL"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        EXPECT(ck_xgemm(client, cases[i].type, cases[i].order, cases[i].transa, CK_NO_TRANSPOSE, 2,
                        cases[i].n, 3, 1, NULL, cases[i].lda, NULL, 1, 0, NULL, cases[i].ldc,
                        &last_error),
               CK_ERR_INVALID, cases[i].says);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(an_address_leads_to_its_shared_buffer),
        DAEMON_TEST(strided_arrays_move_both_ways),
        DAEMON_TEST(xgemm_writes_only_its_part_of_c_wherever_that_lies),
        DAEMON_TEST(xgemm_takes_matrices_larger_than_an_arena),
        DAEMON_TEST(xgemm_names_its_first_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
