/* The names, source and checks of the map kernels. */
#include "daemon/backend/hip/ops/map.h"
#include "proto/error.h"
#include "proto/ir/expression.h"
#include "proto/number.h"

#include <sys/param.h>

#define NAMED_FUNCTIONS 6

static void name(const kernel_spec *spec, FILE *out)
{
    const map_detail detail = map_detail_of(spec);
    if (!detail.rank) {
        fputs("map_general", out);
        return;
    }
    fprintf(out, "map_%s", ck_type_name(detail.form.result));
    for (unsigned i = 0, named = 0; i < detail.form.count && named < NAMED_FUNCTIONS; i++) {
        const abi_map_node *node = &detail.form.nodes[i];
        if (node->function >= CK_FN_INDEX) {
            fprintf(out, "_%s", ir_function_name(node->function));
            named++;
        }
    }
    fprintf(out, "_rank%d_%s%d", detail.rank,
            detail.is_square                          ? "square"
            : detail.form.layouts[0] == ABI_MAP_DENSE ? "dense"
                                                      : "spread",
            detail.width);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    const map_detail detail = map_detail_of(spec);
    source_constant(out, "threads", spec->threads);
    source_constant(out, "rank", detail.rank);
    if (!detail.rank)
        return;
    source_constant(out, "width", detail.width);
    source_constant(out, "items", detail.items);
    source_constant(out, "is_square", detail.is_square);
    fprintf(out, "    static CKD_INLINE constexpr abi_map_form form() { return {%d, %d, {\n",
            detail.form.count, detail.form.result);
    for (const abi_map_node *node = detail.form.nodes; node < detail.form.nodes + detail.form.count;
         node++)
        fprintf(out, "        {%d, %d, %d, %d, %d, %d}, // %s %s\n", node->function, node->type,
                node->computes, node->a, node->b, node->c, ck_type_name(node->type),
                ir_function_name(node->function));
    fputs("    }, {", out);
    for (int i = 0; i < ABI_WALK_TENSORS; i++)
        fprintf(out, "%d, ", detail.form.layouts[i]);
    fputs("}}; }\n", out);
}

/* A map with all that its step points to. */
typedef struct example {
    ir_op op; /* first, so that the step leads back here */
    const kernel_spec *spec;
    view operands[IR_MAX_OPERANDS], result;
    step work;
} example;

static void begin_example(example *self, view result)
{
    *self = (example){.op = {.kind = CK_OP_MAP, .type = result.type}, .result = result};
    self->work = (step){.op = &self->op, .result = {&self->result, 1}};
}

static void add_operand(example *self, unsigned position, view tensor)
{
    self->operands[position] = tensor;
    self->work.operands[position] = (operand){&self->operands[position], 1};
}

/* activation(a) * b + 1, and the like. */
static kernel_spec sample(ck_type from, ck_type to, ck_function unary, ck_function binary,
                          int64_t length)
{
    example made;
    begin_example(&made,
                  (view){.type = to, .rank = 2, .shape = {3, length}, .strides = {length, 1}});
    add_operand(&made, 0,
                (view){.type = from, .rank = 2, .shape = {3, length}, .strides = {length, 1}});
    add_operand(&made, 1, (view){.type = from, .rank = 1, .shape = {length}, .strides = {1}});
    ck_map_attributes *map = &made.op.with.map;
    const int first = ck_map_append(map, unary, ck_map_operand(map, 0), 0, 0);
    const int second = ck_map_append(map, binary, first, ck_map_operand(map, 1), 0);
    ck_map_append(map, CK_FN_ADD, second, ck_map_append(map, CK_FN_INDEX, 0, 0, 0), 0);
    return map_spec(&made.work);
}

/* a + b.T */
static kernel_spec square_sample(void)
{
    example made;
    view matrix = {.type = CK_F16, .rank = 2, .shape = {8, 8}, .strides = {8, 1}};
    begin_example(&made, matrix);
    add_operand(&made, 0, matrix);
    matrix.strides[0] = 1, matrix.strides[1] = 8;
    add_operand(&made, 1, matrix);
    ck_map_attributes *map = &made.op.with.map;
    const int first = ck_map_operand(map, 0);
    ck_map_append(map, CK_FN_ADD, first, ck_map_operand(map, 1), 0);
    kernel_spec spec;
    map_square_spec(&made.work, &spec);
    return spec;
}

static size_t samples(const target *arch, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)arch;
    out[0] = map_general_spec();
    out[1] = sample(CK_BF16, CK_BF16, CK_FN_SILU, CK_FN_MULTIPLY, 64);
    out[2] = sample(CK_F32, CK_E4M3, CK_FN_SIN, CK_FN_POWER, 63);
    out[3] = sample(CK_I64, CK_BOOL, CK_FN_ABS, CK_FN_MODULO, 64);
    out[4] = square_sample();
    return 5;
}

static ck_status run_example(stage *on, const step *work, ck_error *err)
{
    const kernel_spec *spec = ((const example *)work->op)->spec;
    const kernel *code = NULL;
    if (map_detail_of(spec).rank)
        code = stage_specialised(on, spec);
    else
        CK_TRY(stage_general(on, spec, &code, err));
    return map_launch(on, code, work, err);
}

/* Two results that are nearly equal may round apart, by a unit of the last place. */
static double tolerance_of(ck_type type)
{
    return number_is_fp8(type) ? 0.26 : type == CK_BF16 ? 0.02 : type == CK_F16 ? 0.004 : 1e-4;
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    map_detail detail = map_detail_of(&code->spec);
    if (!detail.rank) {
        const kernel_spec like = sample(CK_F16, CK_F32, CK_FN_GELU, CK_FN_MULTIPLY, 8);
        detail = map_detail_of(&like);
        detail.rank = 2;
    }
    /* Only rows that end the tensor can end inside an item, if the next is to be aligned. */
    const int64_t rows = detail.is_square ? 24 : detail.rank > 1 ? 3 : 1;
    const int64_t shape[CK_MAX_RANK] = {1, 1, 1, 1, 1, 1, rows, rows > 1 ? 400 : 1203};
    static const uint8_t by_columns[CK_MAX_RANK] = {0, 1, 2, 3, 4, 5, 7, 6};
    const int64_t column[] = {shape[CK_MAX_RANK - 2], 1};
    example made;
    begin_example(&made, trial_tensor(data, detail.form.result, CK_MAX_RANK, shape, NULL));
    made.spec = &code->spec;

    ck_map_attributes *map = &made.op.with.map;
    double tolerance = tolerance_of(detail.form.result);
    uint8_t own[ABI_WALK_TENSORS] = {0}, operands = 0, axes = 0; /* each tensor's number, from 1 */
    for (; map->count < detail.form.count; map->count++) {
        const abi_map_node *from = &detail.form.nodes[map->count];
        ck_map_node *node = &map->nodes[map->count];
        *node = (ck_map_node){from->function, from->type, from->a, from->b, from->c};
        if (from->function == CK_FN_OPERAND && !own[from->a]) {
            const int layout = detail.form.layouts[from->a];
            add_operand(&made, operands,
                        layout == ABI_MAP_UNIFORM
                            ? trial_tensor(data, from->type, 2, column, NULL)
                            : trial_tensor(data, from->type, CK_MAX_RANK, shape,
                                           layout == ABI_MAP_TURNED ? by_columns : NULL));
            own[from->a] = ++operands;
        }
        if (from->function == CK_FN_INDEX && !own[from->a])
            own[from->a] = ++axes;
        if (from->function == CK_FN_OPERAND || from->function == CK_FN_INDEX)
            node->a = own[from->a] - 1;
        else if (from->function == CK_FN_CONSTANT && number_is_float(from->type))
            node->real = (double)(1 + map->count % 2);
        else if (from->function == CK_FN_CONSTANT)
            node->integer = ir_wrapped(1 + map->count % 2, from->type);
        else if (from->function == CK_FN_CAST)
            tolerance = MAX(tolerance, tolerance_of(from->type));
    }
    return trial_compare(data, &made.work, run_example, tolerance, err);
}

const kernel_family map_family = {
    .header = "map",
    FAMILY_ARGUMENTS(abi_map),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = samples,
};
