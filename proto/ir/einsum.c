/* Einsum of two operands. Integers: the three terms, then the precision. A term has seven bits for
 * each symbol, with the first in the lowest. */
#include "proto/ir/einsum.h"

#include "proto/error.h"
#include "proto/ir/product.h"

#include <stdio.h>

enum { AT_PRECISION = IR_EINSUM_TERMS, SYMBOL_BITS = 7 };

static void encode(const ir_op *op, ir_attributes *out)
{
    *out = (ir_attributes){.integers[AT_PRECISION] = op->einsum.precision};
    for (unsigned term = 0; term < IR_EINSUM_TERMS; term++)
        for (unsigned i = 0; op->einsum.terms[term][i]; i++)
            out->integers[term] |= (int64_t)op->einsum.terms[term][i] << i * SYMBOL_BITS;
}

static ck_status decode(const ir_attributes *from, ir_op *op, ck_error *err)
{
    CK_TRY(ir_check_choice(from->integers[AT_PRECISION], CK_PRECISION_SPLIT, "precision", err));
    op->einsum = (ir_einsum){.precision = (ck_precision)from->integers[AT_PRECISION]};
    for (unsigned term = 0; term < IR_EINSUM_TERMS; term++)
        for (uint64_t rest = (uint64_t)from->integers[term]; rest; rest >>= SYMBOL_BITS)
            CK_TRY(ir_einsum_append(&op->einsum, term, (char)(rest % (1u << SYMBOL_BITS)), err));
    return CK_OK;
}

static ck_status check_diagonals(const ir_shape *operand, const uint8_t *labels, const char *name,
                                 ck_error *err)
{
    for (uint32_t axis = 0; axis < operand->rank; axis++)
        for (uint32_t other = 0; other < axis; other++)
            if (labels[axis] == labels[other] &&
                ir_sizes_differ(operand->dims[axis], operand->dims[other]))
                return ck_fail(err, CK_ERR_INVALID,
                               "%s is %s: its axes %u and %u share the label %c, so must be equal",
                               name, ir_format(operand).text, other, axis, labels[axis]);
    return CK_OK;
}

/* Only the entries of labels in use are written. */
static ck_status find_sizes(const ir_shape *const *operands, const ir_labels *labels,
                            int64_t *sizes, ck_error *err)
{
    for (unsigned i = IR_EINSUM_A; i <= IR_EINSUM_B; i++)
        for (uint32_t axis = 0; axis < labels->ranks[i]; axis++)
            sizes[labels->of[i][axis]] = 1;
    for (unsigned i = IR_EINSUM_A; i <= IR_EINSUM_B; i++) {
        CK_TRY(check_diagonals(operands[i], labels->of[i], ir_einsum_rules.operand_names[i], err));
        for (uint32_t axis = 0; axis < labels->ranks[i]; axis++) {
            const uint8_t label = labels->of[i][axis];
            if (ir_broadcast(&sizes[label], operands[i]->dims[axis]))
                continue;
            char name[16] = "the ellipsis";
            if (label > CK_MAX_RANK)
                snprintf(name, sizeof name, "label %c", label);
            return ck_fail(err, CK_ERR_INVALID, "a is %s and b is %s: they disagree on %s",
                           ir_format(operands[IR_EINSUM_A]).text,
                           ir_format(operands[IR_EINSUM_B]).text, name);
        }
    }
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *a = operands[IR_EINSUM_A], *b = operands[IR_EINSUM_B];
    if (b->type == CK_I4)
        return ck_fail(err, CK_ERR_INVALID, "b is i4, which only a GEMM takes");
    CK_TRY(ir_check_factors(a->type, b->type, err));
    *result = (ir_shape){.type = op->type ? op->type : ir_default_product(a->type, true)};
    CK_TRY(ir_check_product(a->type, result->type, err));

    ir_labels labels;
    int64_t sizes[IR_EINSUM_LABELS];
    CK_TRY(ir_einsum_label(&op->einsum, a->rank, b->rank, &labels, err));
    CK_TRY(find_sizes(operands, &labels, sizes, err));

    /* Each label's size is taken once: by the result, or else by the sum. */
    result->rank = labels.ranks[IR_EINSUM_RESULT];
    for (uint32_t axis = 0; axis < result->rank; axis++) {
        result->dims[axis] = sizes[labels.of[IR_EINSUM_RESULT][axis]];
        sizes[labels.of[IR_EINSUM_RESULT][axis]] = 1;
    }
    *depth = 1;
    for (unsigned i = IR_EINSUM_A; i <= IR_EINSUM_B; i++) {
        for (uint32_t axis = 0; axis < labels.ranks[i]; axis++) {
            if (__builtin_mul_overflow(*depth, sizes[labels.of[i][axis]], depth))
                *depth = INT64_MAX;
            sizes[labels.of[i][axis]] = 1;
        }
    }
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    ir_labels labels;
    if (ir_einsum_label(&op->einsum, operands[IR_EINSUM_A]->rank, operands[IR_EINSUM_B]->rank,
                        &labels, NULL) != CK_OK)
        return false;
    for (unsigned i = IR_EINSUM_A; i <= IR_EINSUM_B; i++) {
        unsigned uses = 0;
        for (uint32_t own = 0; own < labels.ranks[i]; own++) {
            if (labels.of[i][own] != labels.of[IR_EINSUM_RESULT][axis])
                continue;
            if (uses++) /* a diagonal */
                return false;
            if (operands[i]->dims[own] != 1 || result->dims[axis] == 1)
                along[i] = (int)own;
        }
    }
    return true;
}

const ir_rules ir_einsum_rules = {
    .name = "einsum",
    .operand_names = {"a", "b"},
    .operand_count = 2,
    .required_count = 2,
    .integer_count = AT_PRECISION + 1,
    .encode = encode,
    .decode = decode,
    .infer = infer,
    .splits = splits,
};
