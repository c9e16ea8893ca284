/* Elementwise expressions, softmax, norms, gather and pad. Part of ckclient.h. */
#ifndef CKCLIENT_OPS_ROWS_H
#define CKCLIENT_OPS_ROWS_H

/* What a node of an expression computes from the earlier nodes a, b and c. */
typedef enum ck_function {
    CK_FN_OPERAND = 0,  /* the op's operand number a */
    CK_FN_CONSTANT = 1, /* `real` or `integer`, as `type` says */
    CK_FN_INDEX = 2,    /* the result's i64 index along its axis a, where 0 is the last */
    CK_FN_CAST = 3,     /* a as `type`: integers wrap; floats round, or truncate and saturate */
    /* Of a. */
    CK_FN_NEGATE = 16,
    CK_FN_ABS,
    CK_FN_SIGN,
    CK_FN_RECIPROCAL,
    CK_FN_SQRT,
    CK_FN_RSQRT,
    CK_FN_EXP,
    CK_FN_LOG,
    CK_FN_SIN,
    CK_FN_COS,
    CK_FN_ERF,
    CK_FN_FLOOR,
    CK_FN_CEIL,
    CK_FN_ROUND, /* to nearest even */
    CK_FN_RELU,
    CK_FN_GELU,
    CK_FN_GELU_TANH,
    CK_FN_SILU,
    CK_FN_SIGMOID,
    CK_FN_TANH,
    CK_FN_SOFTPLUS,
    CK_FN_NOT,
    CK_FN_IS_NAN,
    CK_FN_IS_INFINITE,
    /* Of a and b. */
    CK_FN_ADD = 64,
    CK_FN_SUBTRACT,
    CK_FN_MULTIPLY,
    CK_FN_DIVIDE,    /* integers round toward zero, and give 0 for a b of 0 */
    CK_FN_REMAINDER, /* with a's sign, as C's */
    CK_FN_MODULO,    /* with b's sign, as Python's */
    CK_FN_POWER,
    CK_FN_MIN, /* NaN if either is */
    CK_FN_MAX,
    CK_FN_EQUAL,
    CK_FN_NOT_EQUAL,
    CK_FN_LESS,
    CK_FN_LESS_EQUAL,
    CK_FN_AND, /* these three and NOT are logical on bool, and bitwise on integers */
    CK_FN_OR,
    CK_FN_XOR,
    /* Of all three. */
    CK_FN_WHERE = 128 /* b where a is not zero, else c */
} ck_function;

#define CK_MAP_NODES 24

typedef struct ck_map_node {
    uint8_t function; /* a ck_function */
    uint8_t type;     /* a ck_type, for a constant or a cast; otherwise 0 */
    uint8_t a, b, c;
    /* A constant that adapts takes the type of the other argument of the first node that uses it,
     * where that can hold it, as Python's numbers do in NumPy. */
    uint8_t adapts;
    uint8_t unused[2];
    union {
        double real;
        int64_t integer;
    };
} ck_map_node;

/* CK_OP_MAP (up to CK_MAX_OPERANDS tensors): the last node's value for each element. The operands
 * broadcast against one another and against `shape`, which may have the builder's sizes. Floats are
 * computed in fp32, or in fp64 where an f64 takes part, and rounded only by a cast and at the end,
 * which is a cast to the result's type. docs/rows.md says how types combine. */
typedef struct ck_map_attributes {
    int64_t rank;
    int64_t shape[CK_MAX_RANK];
    int64_t count;
    ck_map_node nodes[CK_MAP_NODES];
} ck_map_attributes;

/* These append a node, and return its number. An expression that outgrows CK_MAP_NODES is refused
 * when it is used. Arguments that a function does not take are ignored. */
static inline int ck_map_append(ck_map_attributes *map, ck_function function, int a, int b, int c)
{
    if (map->count >= 0 && map->count < CK_MAP_NODES) {
        ck_map_node *node = &map->nodes[map->count];
        memset(node, 0, sizeof *node);
        node->function = (uint8_t)function;
        node->a = (uint8_t)a, node->b = (uint8_t)b, node->c = (uint8_t)c;
    }
    return (int)map->count++;
}

static inline int ck_map_operand(ck_map_attributes *map, int position)
{
    return ck_map_append(map, CK_FN_OPERAND, position, 0, 0);
}

static inline int ck_map_cast(ck_map_attributes *map, int a, ck_type type)
{
    const int added = ck_map_append(map, CK_FN_CAST, a, 0, 0);
    if (added >= 0 && added < CK_MAP_NODES)
        map->nodes[added].type = (uint8_t)type;
    return added;
}

/* Constants that adapt. Where they cannot, they are an i64 and an f32. */
static inline int ck_map_integer(ck_map_attributes *map, int64_t value)
{
    const int added = ck_map_append(map, CK_FN_CONSTANT, 0, 0, 0);
    if (added >= 0 && added < CK_MAP_NODES) {
        ck_map_node *node = &map->nodes[added];
        node->type = CK_I64, node->adapts = 1, node->integer = value;
    }
    return added;
}

static inline int ck_map_real(ck_map_attributes *map, double value)
{
    const int added = ck_map_integer(map, 0);
    if (added >= 0 && added < CK_MAP_NODES)
        map->nodes[added].type = CK_F32, map->nodes[added].real = value;
    return added;
}

/* How many earlier nodes a function takes. */
static inline int ck_function_arity(ck_function function)
{
    return function >= CK_FN_WHERE ? 3 : function >= CK_FN_ADD ? 2 : function >= CK_FN_CAST;
}

/* A map that applies one function to its one, two or three operands, and one that casts. */
struct ck_op;
CK_API struct ck_op ck_op_map(ck_function function);
CK_API struct ck_op ck_op_cast(ck_type type);

/* CK_OP_SOFTMAX (x). It and the norms take f16, bf16, f32 and f64, and give any float type. */
typedef struct ck_softmax_attributes {
    int64_t axis; /* by default the last */
    int64_t logarithm;
} ck_softmax_attributes;

typedef enum ck_norm_kind {
    CK_NORM_LAYER = 0,
    CK_NORM_RMS = 1,
    CK_NORM_GROUP = 2, /* x is [n, channels, ...], and scale and bias are [channels] */
    CK_NORM_BATCH = 3  /* the same, with a given mean and variance */
} ck_norm_kind;

enum { CK_NORM_X, CK_NORM_SCALE, CK_NORM_BIAS, CK_NORM_RESIDUAL, CK_NORM_MEAN, CK_NORM_VARIANCE };

/* CK_OP_NORM: activation(normalised(x + residual) * scale + bias). Only x is required. The
 * residual broadcasts to x, as do the scale and bias of a layer or RMS norm. */
typedef struct ck_norm_attributes {
    int64_t kind;       /* a ck_norm_kind */
    int64_t axis;       /* the first that a layer or RMS norm covers; by default the last */
    int64_t groups;     /* of a group norm */
    double epsilon;     /* by default 1e-5 */
    int64_t activation; /* a ck_activation */
    int64_t keeps_sum;  /* x + residual is a second result, of x's type */
} ck_norm_attributes;

/* CK_OP_GATHER (x, indices): as NumPy's take, so a negative index counts from the end. An index
 * outside the axis fails the run with CK_ERR_RANGE. */
typedef struct ck_gather_attributes {
    int64_t axis;
    int64_t by_element; /* as ONNX's GatherElements instead; x's other axes may also be 1 */
} ck_gather_attributes;

typedef enum ck_pad_mode {
    CK_PAD_CONSTANT = 0,
    CK_PAD_REFLECT = 1,
    CK_PAD_EDGE = 2,
    CK_PAD_WRAP = 3
} ck_pad_mode;

/* CK_OP_PAD (x): as NumPy's pad. A negative amount crops, before any padding. */
typedef struct ck_pad_attributes {
    int64_t before[CK_MAX_RANK], after[CK_MAX_RANK];
    int64_t mode; /* a ck_pad_mode */
    double value;
} ck_pad_attributes;

#endif
