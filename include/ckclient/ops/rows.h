/* Elementwise expressions, softmax, norms, gather and pad. Part of ckclient.h. */
#ifndef CKCLIENT_OPS_ROWS_H
#define CKCLIENT_OPS_ROWS_H

/* What a node of an expression computes from the earlier nodes a, b and c. */
typedef enum ck_function {
    CK_FN_OPERAND = 0,  /* the op's operand number a */
    CK_FN_CONSTANT = 1, /* `real` or `integer`, as `type` says */
    CK_FN_INDEX = 2,    /* the result's i64 index along its axis a, where 0 is the last */
    CK_FN_CAST = 3,     /* a, rounded or wrapped to `type` */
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
    uint8_t unused[3];
    union {
        double real;
        int64_t integer;
    };
} ck_map_node;

/* CK_OP_MAP (up to CK_MAX_OPERANDS tensors): the last node's value for each element. The operands
 * broadcast against one another and against `shape`, which may have the builder's sizes. Floats are
 * computed in fp32, or in fp64 where an f64 takes part, and rounded only by a cast and at the end.
 */
typedef struct ck_map_attributes {
    int64_t rank;
    int64_t shape[CK_MAX_RANK];
    int64_t count;
    ck_map_node nodes[CK_MAP_NODES];
} ck_map_attributes;

/* CK_OP_SOFTMAX (x). */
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

/* CK_OP_NORM: activation(normalised(x + residual) * scale + bias). Only x is required. */
typedef struct ck_norm_attributes {
    int64_t kind;       /* a ck_norm_kind */
    int64_t axis;       /* the first that a layer or RMS norm covers; by default the last */
    int64_t groups;     /* of a group norm */
    double epsilon;     /* by default 1e-5 */
    int64_t activation; /* a ck_activation */
    int64_t keeps_sum;  /* x + residual is a second result */
} ck_norm_attributes;

/* CK_OP_GATHER (x, indices): as NumPy's take, so a negative index counts from the end. An index
 * outside the axis fails the run with CK_ERR_RANGE. */
typedef struct ck_gather_attributes {
    int64_t axis;
    int64_t by_element; /* as NumPy's take_along_axis instead */
} ck_gather_attributes;

typedef enum ck_pad_mode {
    CK_PAD_CONSTANT = 0,
    CK_PAD_REFLECT = 1,
    CK_PAD_EDGE = 2,
    CK_PAD_WRAP = 3
} ck_pad_mode;

/* CK_OP_PAD (x). */
typedef struct ck_pad_attributes {
    int64_t before[CK_MAX_RANK], after[CK_MAX_RANK];
    int64_t mode; /* a ck_pad_mode */
    double value;
} ck_pad_attributes;

#endif
