/* Matrix products and contractions. */
#include "client/onnx/operators.h"

static onnx_value *multiply(onnx_importer *self, onnx_value *a, onnx_value *b, ck_gemm_op *op)
{
    onnx_value *factors[] = {a, b};
    onnx_unify(self, factors, 2);
    op->a = onnx_use(self, factors[0]);
    op->b = onnx_use(self, factors[1]);
    onnx_shape rows = a->shape, columns = b->shape;
    rows.dims[onnx_axis(self, -1, rows.rank)] = onnx_number(1);
    columns.dims[onnx_axis(self, -2, columns.rank)] = onnx_number(1);
    const onnx_shape shape = onnx_broadcast(self, &rows, &columns);
    return onnx_result(self, ck_builder_gemm(self->builder, op), &shape);
}

static void matmul(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *a = onnx_input(self, 0), *b = onnx_input(self, 1);
    const uint32_t is_row = a->shape.rank == 1, is_column = b->shape.rank == 1;
    ck_gemm_op op = ck_gemm_op_of(0, 0);
    a = onnx_unsqueeze(self, a, is_row);
    onnx_value *d = multiply(self, a, onnx_unsqueeze(self, b, is_column << 1), &op);
    onnx_give(self, 0, onnx_squeeze(self, d, (is_row | is_column << 1) << (d->shape.rank - 2)));
}

static void gemm(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *a = onnx_input(self, 0), *b = onnx_input(self, 1), *c = onnx_optional(self, 2);
    const uint32_t is_row = a->shape.rank == 1;
    a = onnx_int(self, "transA", 0) && !is_row ? onnx_transposed(self, a)
                                               : onnx_unsqueeze(self, a, is_row);
    b = onnx_int(self, "transB", 0) ? onnx_transposed(self, b) : b;
    ck_gemm_op op = ck_gemm_op_of(0, 0);
    op.alpha = onnx_float(self, "alpha", 1);
    const double beta = onnx_float(self, "beta", 1);
    if (c && beta == 1 && c->shape.rank == 1 &&
        onnx_same(c->shape.dims[0], onnx_from_end(&b->shape, 1))) {
        op.bias = onnx_use(self, c);
    } else if (c) {
        op.c = onnx_use(self, c);
        op.beta = beta;
    }
    onnx_give(self, 0, onnx_squeeze(self, multiply(self, a, b, &op), is_row));
}

typedef struct subscript_sizes {
    onnx_shape letters[128], ellipsis; /* a letter's has rank 1, once it has been seen */
    unsigned uses[128];
} subscript_sizes;

static void note_letter(onnx_importer *self, subscript_sizes *sizes, char letter, onnx_size size)
{
    onnx_shape *known = &sizes->letters[letter & 127];
    *known = onnx_broadcast(self, known, &(onnx_shape){1, {size}});
    sizes->uses[letter & 127]++;
}

/* The builder has checked the subscripts. Returns what follows this operand's. */
static const char *note_operand(onnx_importer *self, subscript_sizes *sizes, const char *text,
                                const onnx_shape *shape)
{
    const size_t length = strcspn(text, ",-");
    for (uint32_t at = 0, axis = 0; at < length; at++) {
        if (text[at] != '.') {
            note_letter(self, sizes, text[at], shape->dims[axis++]);
            continue;
        }
        onnx_shape covered = {0};
        while (covered.rank + length - 3 < shape->rank)
            onnx_append(self, &covered, shape->dims[axis++]);
        sizes->ellipsis = onnx_broadcast(self, &sizes->ellipsis, &covered);
        at += 2;
    }
    return text + length + (text[length] == ',');
}

static onnx_shape contracted_shape(onnx_importer *self, const char *text, onnx_value **operands)
{
    subscript_sizes *sizes = onnx_allocate(self, 1, sizeof *sizes);
    text = note_operand(self, sizes, text, &operands[0]->shape);
    text = note_operand(self, sizes, text, &operands[1]->shape);
    onnx_shape shape = *text ? (onnx_shape){0} : sizes->ellipsis;
    for (unsigned letter = 0; !*text && letter < CK_COUNTOF(sizes->uses); letter++)
        if (sizes->uses[letter] == 1)
            onnx_append(self, &shape, sizes->letters[letter].dims[0]);
    for (const char *at = *text ? text + 2 : text; *at; at += *at == '.' ? 3 : 1) {
        const onnx_shape *part = *at == '.' ? &sizes->ellipsis : &sizes->letters[*at & 127];
        for (uint32_t axis = 0; axis < part->rank; axis++)
            onnx_append(self, &shape, part->dims[axis]);
    }
    return shape;
}

static void einsum(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    const Onnx__AttributeProto *equation = onnx_attribute(self, "equation");
    if (!equation)
        onnx_invalid(self, "it has no equation");
    if (self->node->n_input > 2)
        onnx_unsupported(self, "more than two operands are not supported");
    /* One operand is contracted with a scalar 1. */
    onnx_value *operands[] = {onnx_input(self, 0), onnx_optional(self, 1)};
    char *text = onnx_allocate(self, equation->s.len + 2, 1), *end = text;
    bool lacks_comma = !operands[1];
    for (size_t i = 0; i <= equation->s.len; i++) {
        const char next = (char)(i < equation->s.len ? equation->s.data[i] : 0);
        if (lacks_comma && (next == '-' || !next))
            *end++ = ',', lacks_comma = false;
        if (next != ' ')
            *end++ = next;
    }
    operands[1] = operands[1] ? operands[1] : onnx_scalar(self, operands[0]->type, 1);
    onnx_unify(self, operands, 2);
    ck_einsum_op op = ck_einsum_op_of(text, onnx_use(self, operands[0]), 0);
    op.b = onnx_use(self, operands[1]);
    const ck_value made = ck_builder_einsum(self->builder, &op);
    const onnx_shape shape = made ? contracted_shape(self, text, operands) : (onnx_shape){0};
    onnx_give(self, 0, onnx_result(self, made, &shape));
}

const onnx_operator onnx_product_operators[] = {
    {"Einsum", einsum},
    {"Gemm", gemm},
    {"MatMul", matmul},
    {0},
};
