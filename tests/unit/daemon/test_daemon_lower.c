/* Which products become views, which loop, and which need copies. */
#include "daemon/plan/lower.h"
#include "proto/error.h"
#include "proto/ir/einsum.h"
#include "tests/unit/daemon/rig.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct layout {
    int64_t shape[4];
    int64_t strides[4]; /* dense if all 0 */
} layout;

/* Its address holds its name, far above the scratch memory. */
static view named(const layout *given, char name)
{
    view out = {(uint64_t)name << 40, RESIDES_DEVICE, CK_F16};
    while (out.rank < 4 && given->shape[out.rank])
        out.rank++;
    const ck_tensor dense = ck_tensor_view(0, 0, CK_F16, out.rank, given->shape);
    memcpy(out.shape, given->shape, sizeof given->shape);
    memcpy(out.strides, given->strides[0] ? given->strides : dense.strides, sizeof given->strides);
    return out;
}

/* "a" for a copy of a, and so on; "2*3x4x5" for a batch of two GEMMs of that m, n and k. */
static void describe(const batch *work, char *text, size_t room)
{
    FILE *out = fmemopen(text, room, "w");
    for (const step *each = work->steps; each < work->steps + work->step_count; each++) {
        const view *first = each->operands[0].parts, *result = each->result.parts;
        if (each > work->steps)
            fputc(' ', out);
        if (each->op->kind == IR_COPY)
            fputc((int)((first->address > UINT32_MAX ? first : result)->address >> 40), out);
        else
            fprintf(out, "%" PRId64 "*%" PRId64 "x%" PRId64 "x%" PRId64, each->repeats + 1,
                    result->shape[0], result->shape[1], first->shape[1]);
    }
    fclose(out);
}

static void products_are_copied_only_where_that_pays(void **state)
{
    static const struct {
        const char *subscripts; /* NULL for a GEMM */
        layout a, b, d;
        const char *want;
    } cases[] = {
        {NULL, {{5, 6, 2, 3}}, {{5, 6, 3, 4}}, {{5, 6, 2, 4}}, "30*2x4x3"},
        {NULL, {{5, 6, 2, 3}}, {{3, 4}}, {{5, 6, 2, 4}}, "1*60x4x3"},
        {NULL, {{5, 6, 2, 3}}, {{5, 1, 3, 4}}, {{5, 6, 2, 4}}, "5*12x4x3"},
        {NULL, {{5, 9, 3}, {30, 3, 1}}, {{3, 4}}, {{5, 9, 4}}, "5*9x4x3"},
        {NULL, {{2, 3}}, {{5, 6, 3, 4}}, {{5, 6, 2, 4}}, "30*2x4x3"},
        {NULL, {{2, 6, 2, 3}, {40, 6, 3, 1}}, {{2, 6, 3, 4}}, {{2, 6, 2, 4}}, "6*2x4x3 6*2x4x3"},
        {NULL, {{9, 6, 2, 3}, {40, 6, 3, 1}}, {{9, 6, 3, 4}}, {{9, 6, 2, 4}}, "a 54*2x4x3"},
        {"bik,bkj->bij", {{5, 2, 3}}, {{5, 3, 4}}, {{5, 2, 4}}, "5*2x4x3"},
        {"kib,jbk->jib", {{3, 2, 5}}, {{4, 5, 3}}, {{4, 2, 5}}, "5*2x4x3"},
        {"abcd,cdef->abef", {{2, 3, 4, 5}}, {{4, 5, 6, 7}}, {{2, 3, 6, 7}}, "1*6x42x20"},
        {"icd,dcj->ij", {{2, 4, 5}, {20, 1, 4}}, {{5, 4, 3}}, {{2, 3}}, "1*2x3x20"},
        {"icd,dcj->ij", {{2, 4, 5}}, {{5, 4, 300}}, {{2, 300}}, "a 1*2x300x20"},
        {"icd,dcj->ij", {{300, 4, 5}}, {{5, 4, 2}}, {{300, 2}}, "b 1*300x2x20"},
        {"akb,kj->ajb", {{5, 3, 64}}, {{3, 4}}, {{5, 4, 64}}, "5*64x4x3"},
        {"abik,abkj->baij", {{9, 6, 2, 3}}, {{9, 6, 3, 4}}, {{6, 9, 2, 4}}, "54*2x4x3 d"},
        {"ii,ij->j", {{3, 3}}, {{3, 4}}, {{4}}, "1*1x4x3"},
        {"ik,j->ij", {{2, 3}}, {{4}}, {{2, 4}}, "1*2x4x3"},
        {"ab,cd->abcd", {{2, 3}}, {{4, 5}}, {{2, 3, 4, 5}}, "1*6x20x1"},
    };
    draft plan;
    draft_init(&plan, &((rig *)*state)->memory.pool);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        ir_op op = {cases[i].subscripts ? IR_EINSUM : IR_GEMM, {1, 2}, 3, CK_F16};
        if (cases[i].subscripts)
            assert_int_equal(ir_einsum_parse(cases[i].subscripts, &op.einsum, NULL), CK_OK);
        const view a = named(&cases[i].a, 'a'), b = named(&cases[i].b, 'b');
        const view d = named(&cases[i].d, 'd');
        draft_restart(&plan);
        plan.op_number = 1;
        assert_int_equal(
            lower_step(&plan, &(step){&op, {{&a, 1}, {&b, 1}}, .result = {&d, 1}}, NULL), CK_OK);
        draft_free_scratch(&plan, draft_take_scratch(&plan));
        char got[128];
        describe(&plan.work, got, sizeof got);
        if (strcmp(got, cases[i].want) != 0)
            fail_msg("case %zu: wanted \"%s\", got \"%s\"", i, cases[i].want, got);
    }
    draft_destroy(&plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(products_are_copied_only_where_that_pays)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
