#include "proto/ir/expression.h"

#include "proto/error.h"
#include "proto/number.h"

#include <inttypes.h>

typedef enum domain {
    ANY,
    NUMBERS, /* all but bool */
    FLOATS,  /* others become f32 */
    BITS     /* integers and bool */
} domain;

static const struct {
    const char *name;
    domain takes;
    bool gives_bool;
} functions[] = {
    [CK_FN_OPERAND] = {"operand"},
    [CK_FN_CONSTANT] = {"constant"},
    [CK_FN_INDEX] = {"index"},
    [CK_FN_CAST] = {"cast"},
    [CK_FN_NEGATE] = {"negate", NUMBERS},
    [CK_FN_ABS] = {"abs"},
    [CK_FN_SIGN] = {"sign"},
    [CK_FN_RECIPROCAL] = {"reciprocal", FLOATS},
    [CK_FN_SQRT] = {"sqrt", FLOATS},
    [CK_FN_RSQRT] = {"rsqrt", FLOATS},
    [CK_FN_EXP] = {"exp", FLOATS},
    [CK_FN_LOG] = {"log", FLOATS},
    [CK_FN_SIN] = {"sin", FLOATS},
    [CK_FN_COS] = {"cos", FLOATS},
    [CK_FN_ERF] = {"erf", FLOATS},
    [CK_FN_FLOOR] = {"floor"},
    [CK_FN_CEIL] = {"ceil"},
    [CK_FN_ROUND] = {"round"},
    [CK_FN_RELU] = {"relu"},
    [CK_FN_GELU] = {"gelu", FLOATS},
    [CK_FN_GELU_TANH] = {"gelu_tanh", FLOATS},
    [CK_FN_SILU] = {"silu", FLOATS},
    [CK_FN_SIGMOID] = {"sigmoid", FLOATS},
    [CK_FN_TANH] = {"tanh", FLOATS},
    [CK_FN_SOFTPLUS] = {"softplus", FLOATS},
    [CK_FN_NOT] = {"not", BITS},
    [CK_FN_IS_NAN] = {"is_nan", FLOATS, true},
    [CK_FN_IS_INFINITE] = {"is_infinite", FLOATS, true},
    [CK_FN_ADD] = {"add"},
    [CK_FN_SUBTRACT] = {"subtract", NUMBERS},
    [CK_FN_MULTIPLY] = {"multiply"},
    [CK_FN_DIVIDE] = {"divide", NUMBERS},
    [CK_FN_REMAINDER] = {"remainder", NUMBERS},
    [CK_FN_MODULO] = {"modulo", NUMBERS},
    [CK_FN_POWER] = {"power", NUMBERS},
    [CK_FN_MIN] = {"min"},
    [CK_FN_MAX] = {"max"},
    [CK_FN_EQUAL] = {"equal", ANY, true},
    [CK_FN_NOT_EQUAL] = {"not_equal", ANY, true},
    [CK_FN_LESS] = {"less", ANY, true},
    [CK_FN_LESS_EQUAL] = {"less_equal", ANY, true},
    [CK_FN_AND] = {"and", BITS},
    [CK_FN_OR] = {"or", BITS},
    [CK_FN_XOR] = {"xor", BITS},
    [CK_FN_WHERE] = {"where"},
};

const char *ir_function_name(ck_function function)
{
    return (size_t)function < CK_COUNTOF(functions) ? functions[function].name : NULL;
}

/* The type in which two meet: NumPy's, except that any float outranks any integer. */
static ck_type common_type(ck_type one, ck_type other)
{
    if (one == other || other == CK_BOOL)
        return one;
    if (one == CK_BOOL)
        return other;
    if (number_is_float(one) != number_is_float(other))
        return number_is_float(one) ? one : other;
    const ck_type wider = ck_type_size(one) > ck_type_size(other) ? one : other;
    const size_t size = ck_type_size(wider);
    const bool tie = ck_type_size(one) == ck_type_size(other);
    if (number_is_float(one))
        return tie ? CK_F32 : wider;
    if (!tie && (ir_type_is_signed(wider) || ir_type_is_signed(one) == ir_type_is_signed(other)))
        return wider;
    return size == 1 ? CK_I16 : size == 2 ? CK_I32 : size == 4 ? CK_I64 : CK_F64;
}

/* The two arguments that meet in one type. They are the same for a function of one. */
static void meeting(const ck_map_node *node, unsigned *one, unsigned *other)
{
    const int arity = ck_function_arity(node->function);
    *one = arity == 3 ? node->c : node->a;
    *other = arity == 1 ? node->a : node->b;
}

static void type_node(const ck_map_attributes *map, const ck_type *operands, int64_t at,
                      ir_typing *out)
{
    const ck_map_node *node = &map->nodes[at];
    ck_type type = node->function == CK_FN_OPERAND ? operands[node->a]
                   : node->function == CK_FN_INDEX ? CK_I64
                                                   : (ck_type)node->type;
    if (node->function > CK_FN_CAST) {
        unsigned one, other;
        meeting(node, &one, &other);
        type = common_type(out->types[one], out->types[other]);
        if (functions[node->function].takes == FLOATS && !number_is_float(type))
            type = CK_F32;
    }
    out->computes[at] = type;
    out->types[at] = functions[node->function].gives_bool ? CK_BOOL : type;
}

ir_typing ir_expression_typing(const ck_map_attributes *map,
                               const ck_type operands[CK_MAX_OPERANDS])
{
    ir_typing typing = {0};
    for (int64_t i = 0; i < map->count; i++)
        type_node(map, operands, i, &typing);
    return typing;
}

static void adapt(ck_map_attributes *map, unsigned at, ck_type to, ir_typing *typing)
{
    ck_map_node *node = &map->nodes[at];
    const bool is_float = number_is_float(node->type);
    const bool fits = !is_float && to != CK_BOOL && node->type != CK_BOOL &&
                      ir_wrapped(node->integer, to) == node->integer &&
                      (node->integer >= 0 || to != CK_U64);
    if (node->adapts && (number_is_float(to) || fits)) {
        if (!is_float && number_is_float(to))
            node->real = (double)node->integer;
        node->type = (uint8_t)to;
        typing->types[at] = typing->computes[at] = to;
    }
    node->adapts = 0;
}

static void adapt_arguments(ck_map_attributes *map, const ck_map_node *node, ir_typing *typing)
{
    unsigned one, other;
    meeting(node, &one, &other);
    if (node->function == CK_FN_CAST) {
        adapt(map, one, node->type, typing);
    } else {
        const ck_type common = common_type(typing->types[one], typing->types[other]);
        const bool both = map->nodes[one].adapts && map->nodes[other].adapts;
        adapt(map, one, both ? common : typing->types[other], typing);
        adapt(map, other, typing->types[one], typing);
    }
    map->nodes[node->a].adapts = 0;
}

static ck_status check_node(ck_map_node *node, int64_t at, const ck_type *operands, ck_error *err)
{
    const ck_function function = node->function;
    const int arity = ck_function_arity(function);
    const bool is_constant = function == CK_FN_CONSTANT;
    const bool is_typed = is_constant || function == CK_FN_CAST;
    *node = (ck_map_node){.function = node->function,
                          .type = is_typed ? node->type : 0,
                          .a = is_constant ? 0 : node->a,
                          .b = arity > 1 ? node->b : 0,
                          .c = arity > 2 ? node->c : 0,
                          .adapts = is_constant && node->adapts,
                          .integer = is_constant ? node->integer : 0};
    if (is_typed && ck_type_size(node->type) == 0)
        return ck_fail(err, CK_ERR_INVALID, "a map cannot compute in %s", ck_type_name(node->type));
    if (is_constant && !number_is_float(node->type))
        node->integer = ir_wrapped(node->integer, node->type);
    if (function == CK_FN_OPERAND && (node->a >= CK_MAX_OPERANDS || !operands[node->a]))
        return ck_fail(err, CK_ERR_INVALID, "operand %u is absent", node->a);
    const unsigned arguments[] = {node->a, node->b, node->c};
    for (int i = 0; i < arity; i++)
        if (arguments[i] >= at)
            return ck_fail(err, CK_ERR_INVALID, "it takes node %u, which does not come before it",
                           arguments[i]);
    return CK_OK;
}

static ck_status settle_node(ck_map_attributes *map, const ck_type *operands, int64_t at,
                             ir_typing *typing, ck_error *err)
{
    ck_map_node *node = &map->nodes[at];
    CK_TRY(check_node(node, at, operands, err));
    if (ck_function_arity(node->function))
        adapt_arguments(map, node, typing);
    type_node(map, operands, at, typing);
    const domain takes = functions[node->function].takes;
    const ck_type type = typing->computes[at];
    if ((takes == NUMBERS && type == CK_BOOL) || (takes == BITS && number_is_float(type)))
        return ck_fail(err, CK_ERR_INVALID, "it does not take %s: cast first", ck_type_name(type));
    return CK_OK;
}

ck_status ir_expression_settle(ck_map_attributes *map, const ck_type operands[CK_MAX_OPERANDS],
                               ir_typing *out, ck_error *err)
{
    if (map->count < 1 || map->count > CK_MAP_NODES)
        return ck_fail(err, CK_ERR_INVALID,
                       "the expression has %" PRId64 " nodes: it may have 1 to %d", map->count,
                       CK_MAP_NODES);
    *out = (ir_typing){0};
    for (int64_t i = 0; i < map->count; i++) {
        const char *name = ir_function_name(map->nodes[i].function);
        if (!name)
            return ck_fail(err, CK_ERR_INVALID, "node %" PRId64 " has the unknown function %u", i,
                           map->nodes[i].function);
        const ck_status status = settle_node(map, operands, i, out, err);
        if (status != CK_OK) {
            error_prefix(err, "node %" PRId64 " (%s)", i, name);
            return status;
        }
    }
    for (int64_t i = 0; i < CK_MAP_NODES; i++) {
        map->nodes[i].adapts = 0;
        if (i >= map->count)
            map->nodes[i] = (ck_map_node){0};
    }
    return CK_OK;
}
