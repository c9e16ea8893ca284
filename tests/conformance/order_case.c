#include "tests/conformance/order_case.h"

#include "client/check/random.h"
#include "proto/ir/tensor.h"

#include <stdio.h>
#include <stdlib.h>

const ck_type order_key_types[] = {CK_U8,        CK_I8,   CK_U16, CK_I16,  CK_U32,  CK_I32,
                                   CK_F16,       CK_BF16, CK_F32, CK_E4M3, CK_E5M2, CK_E4M3_FNUZ,
                                   CK_E5M2_FNUZ, CK_U64,  CK_I64, CK_F64,  0};

static uint64_t draw(const op_array *keys, uint64_t index)
{
    return random_at(random_at(suite_seed(), keys->count + keys->type), index);
}

static void put(const op_array *keys, size_t index, uint64_t bits)
{
    const size_t size = ck_type_size(keys->type);
    memcpy((char *)keys->data + index * size, &bits, size);
}

void order_any_bits(const op_array *keys)
{
    const uint64_t sign = UINT64_C(1) << (ck_type_bits(keys->type) - 1);
    for (size_t i = 0; i < keys->count; i++) {
        const uint64_t choice = draw(keys, 2 * i), bits = draw(keys, 2 * i + 1);
        /* Leading ones, then zeros: the extremes, and for some count of them, infinity. */
        const uint64_t edge = (sign - (sign >> choice / 8 % 13)) | (bits & sign);
        const uint64_t options[] = {edge, edge - 1, edge + 1, draw(keys, bits % 40)};
        put(keys, i, choice % 8 < CK_COUNTOF(options) ? options[choice % 8] : bits);
    }
}

void order_few_values(const op_array *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        put(keys, i, draw(keys, draw(keys, i) % 3));
}

static void judge_bits(const op_outcome *outcome)
{
    for (size_t i = 0; i < outcome->result_count; i++) {
        const op_array *got = &outcome->got[i];
        const unsigned failures = suite.failures;
        op_compare(outcome, i, 0, got->count);
        const bool is_known = outcome->is->results[i].list || outcome->is->results[i].values;
        if (suite.failures == failures && !is_known && got->count &&
            memcmp(got->data, outcome->want[i].data, got->count * ck_type_size(got->type)) != 0)
            suite_wrong("result %zu has the right values in the wrong bits", i);
    }
}

void order_case_run(op_case is)
{
    char name[sizeof suite.case_name];
    const op_tensor *first = is.operands;
    snprintf(name, sizeof name, "%s, %s %.64s", is.name, ck_type_name(first->type),
             tensor_format(first->rank, first->shape).text);
    is.name = name;
    is.judge = is.judge ? is.judge : judge_bits;
    op_case_run(&is);
}

void order_cases_run(const op_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        order_case_run(cases[i]);
}
