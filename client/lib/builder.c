#include "client/lib/builder.h"

#include "client/lib/client.h"
#include "proto/ir/einsum.h"
#include "proto/ir/rules.h"

#include <stdlib.h>
#include <sys/param.h>

/* The user's values count up as they are declared, in any order. A program numbers them by kind. */
typedef enum value_kind { VALUE_INPUT, VALUE_CONSTANT, VALUE_RESULT, VALUE_KINDS } value_kind;

typedef struct value_place {
    value_kind kind;
    uint32_t index; /* among its kind */
} value_place;

struct ck_builder {
    ir_program draft;
    ck_error mistake; /* the first */

    /* For each value. Ops are checked as they come. */
    value_place *places;
    ir_shape *shapes;
    uint32_t room, counts[VALUE_KINDS];

    /* For each size. One that no product of earlier ones describes takes the next symbol. */
    int64_t symbols[IR_MAX_SIZES];
    unsigned symbol_count;
};

ck_builder *ck_builder_create(void)
{
    return calloc(1, sizeof(ck_builder));
}

void ck_builder_free(ck_builder *builder)
{
    if (!builder)
        return;
    free(builder->draft.sizes);
    free(builder->draft.inputs);
    free(builder->draft.constants);
    free(builder->draft.ops);
    free(builder->draft.outputs);
    free(builder->places);
    free(builder->shapes);
    free(builder);
}

static bool is_sound(const ck_builder *builder)
{
    return builder && builder->mistake.status == CK_OK;
}

static ck_status report_mistake(const ck_builder *builder, ck_error *err)
{
    if (!builder)
        return ck_fail(err, CK_ERR_NO_MEMORY, "builder is NULL: there was no memory to create it");
    if (!is_sound(builder))
        return ck_fail(err, builder->mistake.status, "%s", builder->mistake.message);
    return CK_OK;
}

static bool is_given(ck_builder *builder, const void *pointer, const char *what)
{
    if (!pointer)
        error_set(&builder->mistake, CK_ERR_INVALID, "%s is NULL", what);
    return pointer != NULL;
}

/* Returns the array, perhaps moved. */
static void *resize(ck_builder *builder, void *array, size_t count, size_t size)
{
    void *grown = reallocarray(array, count, size);
    if (!grown)
        error_set(&builder->mistake, CK_ERR_NO_MEMORY, "no memory to describe the program");
    return grown ? grown : array;
}

/* The same. It doubles whenever its count reaches a power of two. */
static void *append(ck_builder *builder, void *array, uint32_t *count, const void *item,
                    size_t size)
{
    if (powerof2(*count))
        array = resize(builder, array, MAX(2 * (size_t)*count, 1), size);
    if (is_sound(builder))
        memcpy((char *)array + (*count)++ * size, item, size);
    return array;
}

/* For the shapes of one more declaration. */
static bool make_room(ck_builder *builder)
{
    if (builder->draft.value_count + CK_MAX_RESULTS > builder->room) {
        builder->room = MAX(2 * builder->room, 16);
        builder->places = resize(builder, builder->places, builder->room, sizeof(value_place));
        builder->shapes = resize(builder, builder->shapes, builder->room, sizeof(ir_shape));
    }
    return is_sound(builder);
}

/* Returns the first. */
static ck_value add_values(ck_builder *builder, value_kind kind, unsigned count)
{
    const ck_value first = builder->draft.value_count + 1;
    for (unsigned i = 0; i < count; i++)
        builder->places[builder->draft.value_count++] =
            (value_place){kind, builder->counts[kind]++};
    return is_sound(builder) ? first : 0;
}

static bool has_made(const ck_builder *builder, ck_value value)
{
    return value && value <= builder->draft.value_count;
}

/* The value's number in the finished program, or 0 if the builder has not made it. */
static ck_value number_of(const ck_builder *builder, ck_value value)
{
    if (!has_made(builder, value))
        return 0;
    const value_place *place = &builder->places[value - 1];
    ck_value number = place->index + 1;
    for (value_kind kind = 0; kind < place->kind; kind++)
        number += builder->counts[kind];
    return number;
}

static int64_t add_size(ck_builder *builder, const ir_size *size, int64_t symbol)
{
    ir_program *draft = &builder->draft;
    if (draft->size_count == IR_MAX_SIZES) {
        error_set(&builder->mistake, CK_ERR_LIMIT,
                  "the program has %d named sizes; the limit is %d", IR_MAX_SIZES + 1,
                  IR_MAX_SIZES);
        return 0;
    }
    builder->symbols[draft->size_count] =
        symbol == IR_UNKNOWN ? ir_symbol(builder->symbol_count++) : symbol;
    draft->sizes = append(builder, draft->sizes, &draft->size_count, size, sizeof *size);
    return -(int64_t)draft->size_count;
}

int64_t ck_builder_size(ck_builder *builder, const char *name, int64_t max)
{
    ir_size size = {.max = max};
    if (!is_sound(builder) || ir_copy_name(size.name, name, "a size", &builder->mistake) != CK_OK)
        return 0;
    return add_size(builder, &size, IR_UNKNOWN);
}

/* The size that a number or a symbol is, or else CK_SIZE_UNKNOWN. */
static int64_t find_size(const ck_builder *builder, int64_t symbol)
{
    for (uint32_t i = 0; symbol < 0 && symbol != IR_UNKNOWN && i < builder->draft.size_count; i++)
        if (builder->symbols[i] == symbol)
            return -1 - (int64_t)i;
    return symbol < 0 ? CK_SIZE_UNKNOWN : symbol;
}

int64_t ck_builder_size_of(ck_builder *builder, ck_size_function function, int64_t a, int64_t b)
{
    const ir_size size = {.function = function, .operands = {a, b}};
    int64_t symbol;
    if (!is_sound(builder) ||
        ir_size_check(&size, builder->draft.size_count, &builder->mistake) != CK_OK ||
        ir_derive_size(&size, builder->symbols, &symbol, &builder->mistake) != CK_OK)
        return 0;
    if (find_size(builder, symbol) != CK_SIZE_UNKNOWN)
        return find_size(builder, symbol);
    for (uint32_t i = 0; i < builder->draft.size_count; i++) {
        const ir_size *other = &builder->draft.sizes[i];
        if (other->function == function && other->operands[0] == a && other->operands[1] == b)
            return -1 - (int64_t)i;
    }
    return add_size(builder, &size, symbol);
}

/* Adds the products that no size stands for yet. */
static int64_t size_for(ck_builder *builder, int64_t symbol)
{
    if (symbol == IR_UNKNOWN || find_size(builder, symbol) != CK_SIZE_UNKNOWN)
        return find_size(builder, symbol);
    if (builder->draft.size_count > IR_MAX_SIZES / 2) /* the rest are kept for the user */
        return CK_SIZE_UNKNOWN;
    int64_t size = 1;
    for (unsigned i = 0; i < IR_SYMBOLS; i++)
        for (unsigned times = ir_exponent(ir_powers(symbol), i); times > 0; times--)
            size = ck_builder_size_of(builder, CK_SIZE_MULTIPLY, size,
                                      find_size(builder, ir_symbol(i)));
    return ck_builder_size_of(builder, CK_SIZE_MULTIPLY, size, ir_factor(symbol));
}

ck_status ck_builder_shape(ck_builder *builder, ck_value value, ck_tensor *out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    CK_TRY(report_mistake(builder, err));
    if (!has_made(builder, value))
        return ck_fail(err, CK_ERR_INVALID, "this builder has not made value %u", value);
    ir_shape shape = builder->shapes[value - 1];
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = size_for(builder, shape.dims[axis]);
    *out = ck_tensor_view(0, 0, shape.type, shape.rank, shape.dims);
    return report_mistake(builder, err);
}

/* A negative size that is not one of the first `size_count` is left for the parser to refuse. */
static ck_value add_leaf(ck_builder *builder, value_kind kind, ir_shape shape, uint32_t size_count)
{
    if (!make_room(builder))
        return 0;
    for (int64_t *size = shape.dims; size < shape.dims + shape.rank; size++)
        *size = *size < -(int64_t)size_count ? IR_UNKNOWN : ir_size_value(*size, builder->symbols);
    builder->shapes[builder->draft.value_count] = shape;
    return add_values(builder, kind, 1);
}

ck_value ck_builder_input(ck_builder *builder, const char *name, ck_type type, uint32_t rank,
                          const int64_t *shape)
{
    ir_input input = {.shape = {.type = type, .rank = rank}};
    if (!is_sound(builder) ||
        ir_copy_name(input.name, name, "an input", &builder->mistake) != CK_OK ||
        tensor_check_kind(type, rank, name, &builder->mistake) != CK_OK ||
        (rank && !is_given(builder, shape, "an input's shape")))
        return 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        input.shape.dims[axis] = shape[axis];
    ir_program *draft = &builder->draft;
    draft->inputs = append(builder, draft->inputs, &draft->input_count, &input, sizeof input);
    return add_leaf(builder, VALUE_INPUT, input.shape, draft->size_count);
}

ck_value ck_builder_constant(ck_builder *builder, const ck_tensor *tensor)
{
    if (!is_sound(builder) || !is_given(builder, tensor, "a constant's tensor") ||
        tensor_check_kind(tensor->type, tensor->rank, "a constant", &builder->mistake) != CK_OK)
        return 0;
    ir_program *draft = &builder->draft;
    draft->constants =
        append(builder, draft->constants, &draft->constant_count, tensor, sizeof *tensor);
    ir_shape shape = {tensor->type, tensor->rank};
    memcpy(shape.dims, tensor->shape, tensor->rank * sizeof *shape.dims);
    return add_leaf(builder, VALUE_CONSTANT, shape, 0);
}

void ck_builder_place_constants(ck_builder *builder, ck_buffer buffer)
{
    for (uint32_t i = 0; builder && i < builder->draft.constant_count; i++)
        if (!builder->draft.constants[i].buffer)
            builder->draft.constants[i].buffer = buffer;
}

void ck_builder_reproducible(ck_builder *builder)
{
    if (builder)
        builder->draft.reproducible = true;
}

static ck_status check_op(ck_builder *builder, ir_op *op, ck_error *err)
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (op->operands[i] && !has_made(builder, op->operands[i]))
            return ck_fail(err, CK_ERR_INVALID, "it uses value %u, which this builder has not made",
                           op->operands[i]);
    CK_TRY(ir_op_settle(op, builder->shapes, builder->draft.size_count, err));
    return ir_op_infer(op, builder->symbols, builder->shapes, NULL, err);
}

static ck_value add_op(ck_builder *builder, ir_op *op)
{
    if (!is_sound(builder) || !make_room(builder))
        return 0;
    ir_program *draft = &builder->draft;
    op->result = draft->value_count + 1;
    if (check_op(builder, op, &builder->mistake) != CK_OK) {
        error_prefix(&builder->mistake, "op %u (%s)", draft->op_count, ir_rules_of(op->kind)->name);
        return 0;
    }
    draft->ops = append(builder, draft->ops, &draft->op_count, op, sizeof *op);
    return add_values(builder, VALUE_RESULT, ir_op_result_count(op));
}

ck_status builder_translate(const ck_op *op, size_t operand_count, ir_op *out, ck_error *err)
{
    CLIENT_REQUIRE(op, err);
    if (!ir_has_words(op->kind) || !ir_rules_of(op->kind))
        return ck_fail(err, CK_ERR_INVALID, "op has the unknown kind %u: start from ck_op_of()",
                       (unsigned)op->kind);
    if (operand_count > CK_MAX_OPERANDS)
        return ck_fail(err, CK_ERR_LIMIT, "%s has %zu operands; the limit is %d",
                       ir_rules_of(op->kind)->name, operand_count, CK_MAX_OPERANDS);
    *out = (ir_op){.kind = op->kind, .type = op->type, .with = op->with};
    return CK_OK;
}

ck_value ck_builder_op(ck_builder *builder, const ck_op *op, const ck_value *operands,
                       size_t operand_count)
{
    ir_op added;
    if (!is_sound(builder) ||
        builder_translate(op, operand_count, &added, &builder->mistake) != CK_OK ||
        (operand_count && !is_given(builder, operands, "operands")))
        return 0;
    for (size_t i = 0; i < operand_count; i++)
        added.operands[i] = operands[i];
    return add_op(builder, &added);
}

ck_status builder_split_gate(ir_op *op, const ck_value *gate, ck_type a_type, ir_op *gating,
                             ck_error *err)
{
    if (!gate[GATE_WEIGHT] && (gate[GATE_SCALE] || gate[GATE_BIAS]))
        return ck_fail(err, CK_ERR_INVALID, "%s is given, but gate is absent",
                       gate[GATE_SCALE] ? "gate_scale" : "gate_bias");
    if (!gate[GATE_WEIGHT])
        return CK_OK;
    if (op->operands[IR_MAX_OPERANDS - 1])
        return ck_fail(err, CK_ERR_LIMIT, "with a gate, the limit is %d extras", CK_MAX_EXTRAS - 1);

    *gating = (ir_op){.kind = IR_GEMM,
                      .operands = {[IR_GEMM_A] = op->operands[IR_GEMM_A],
                                   [IR_GEMM_B] = gate[GATE_WEIGHT],
                                   [IR_GEMM_BIAS] = gate[GATE_BIAS],
                                   [IR_GEMM_A_SCALE] = op->operands[IR_GEMM_A_SCALE],
                                   [IR_GEMM_B_SCALE] = gate[GATE_SCALE]},
                      .type = a_type == CK_F64                        ? CK_F64
                              : a_type == CK_I8 && op->type == CK_I32 ? CK_I32
                                                                      : CK_F32,
                      .gemm = op->gemm};
    gating->gemm.beta = 0;
    op->gemm.activation = CK_IDENTITY;
    for (unsigned i = CK_MAX_EXTRAS - 1; i > 0; i--) {
        op->operands[IR_GEMM_EXTRA + i] = op->operands[IR_GEMM_EXTRA + i - 1];
        op->gemm.combine[i] = op->gemm.combine[i - 1];
    }
    op->gemm.combine[0] = CK_MULTIPLY;
    return CK_OK;
}

ck_value builder_add_gated(ck_builder *builder, const ir_op *op, const ck_value *gate)
{
    if (!is_sound(builder))
        return 0;
    ir_op gated = *op, gating;
    const ck_value a = op->operands[IR_GEMM_A];
    const ck_type a_type = has_made(builder, a) ? builder->shapes[a - 1].type : 0;
    if (builder_split_gate(&gated, gate, a_type, &gating, &builder->mistake) != CK_OK)
        return 0;
    if (gate[GATE_WEIGHT])
        gated.operands[IR_GEMM_EXTRA] = add_op(builder, &gating);
    return add_op(builder, &gated);
}

ck_value ck_builder_gemm(ck_builder *builder, const ck_gemm_op *op)
{
    if (!is_sound(builder) || !is_given(builder, op, "op") ||
        client_check_size(op->size, sizeof *op, "ck_gemm_op_of", &builder->mistake) != CK_OK)
        return 0;
    ir_op gemm = {.kind = IR_GEMM,
                  .operands = {op->a, op->b, op->c, op->bias, op->a_scale, op->b_scale},
                  .type = op->type,
                  .gemm = GEMM_ATTRIBUTES(op)};
    for (unsigned i = 0; i < CK_MAX_EXTRAS && op->extras[i]; i++) {
        gemm.operands[IR_GEMM_EXTRA + i] = op->extras[i];
        gemm.gemm.combine[i] = op->combine[i];
    }
    return builder_add_gated(builder, &gemm, (ck_value[]){op->gate, op->gate_scale, op->gate_bias});
}

ck_value ck_builder_einsum(ck_builder *builder, const ck_einsum_op *op)
{
    if (!is_sound(builder) || !is_given(builder, op, "op") ||
        client_check_size(op->size, sizeof *op, "ck_einsum_op_of", &builder->mistake) != CK_OK)
        return 0;
    ir_op einsum = {.kind = IR_EINSUM,
                    .operands = {op->a, op->b},
                    .type = op->type,
                    .einsum.precision = op->precision};
    if (ir_einsum_parse(op->subscripts, &einsum.einsum, &builder->mistake) != CK_OK)
        return 0;
    return add_op(builder, &einsum);
}

ck_value ck_builder_copy(ck_builder *builder, ck_value from)
{
    return add_op(builder, &(ir_op){.kind = IR_COPY, .operands = {from}});
}

void ck_builder_output(ck_builder *builder, const char *name, ck_value value)
{
    ir_output output = {.value = value};
    if (!is_sound(builder) ||
        ir_copy_name(output.name, name, "an output", &builder->mistake) != CK_OK)
        return;
    ir_program *draft = &builder->draft;
    draft->outputs = append(builder, draft->outputs, &draft->output_count, &output, sizeof output);
}

/* The draft goes through its wire form, so that it meets the very checks that the daemon makes. */
static ck_status parse_draft(const ck_builder *builder, const ir_program *draft, ir_program **out,
                             ck_error *err)
{
    Wire__CreateProgram *message;
    CK_TRY(ir_program_encode(draft, &message, err));
    for (uint32_t i = 0; i < draft->op_count; i++)
        for (unsigned operand = 0; operand < IR_MAX_OPERANDS; operand++)
            draft->ops[i].operands[operand] = number_of(builder, draft->ops[i].operands[operand]);
    for (uint32_t i = 0; i < draft->output_count; i++)
        message->outputs[i]->value = number_of(builder, draft->outputs[i].value);
    const ck_status status = ir_program_parse(message, out, err);
    free(message);
    return status;
}

ck_status builder_finish(const ck_builder *builder, ir_program **out, ck_error *err)
{
    CK_TRY(report_mistake(builder, err));

    /* The ops are renumbered in a copy: the builder stays the user's. */
    ir_program draft = builder->draft;
    if (!(draft.ops = calloc(draft.op_count + 1, sizeof *draft.ops)))
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %u ops", draft.op_count);
    for (uint32_t i = 0; i < draft.op_count; i++)
        draft.ops[i] = builder->draft.ops[i];
    const ck_status status = parse_draft(builder, &draft, out, err);
    free(draft.ops);
    return status;
}
