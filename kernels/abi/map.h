/* Maps. */
#pragma once
#include "abi/walk.h"

#define ABI_MAP_NODES 24

/* As ck_function. */
enum { ABI_FN_OPERAND, ABI_FN_CONSTANT, ABI_FN_INDEX, ABI_FN_CAST };
enum {
    ABI_FN_NEGATE = 16,
    ABI_FN_ABS,
    ABI_FN_SIGN,
    ABI_FN_RECIPROCAL,
    ABI_FN_SQRT,
    ABI_FN_RSQRT,
    ABI_FN_EXP,
    ABI_FN_LOG,
    ABI_FN_SIN,
    ABI_FN_COS,
    ABI_FN_ERF,
    ABI_FN_FLOOR,
    ABI_FN_CEIL,
    ABI_FN_ROUND,
    ABI_FN_RELU,
    ABI_FN_GELU,
    ABI_FN_GELU_TANH,
    ABI_FN_SILU,
    ABI_FN_SIGMOID,
    ABI_FN_TANH,
    ABI_FN_SOFTPLUS,
    ABI_FN_NOT,
    ABI_FN_IS_NAN,
    ABI_FN_IS_INFINITE
};
enum {
    ABI_FN_ADD = 64,
    ABI_FN_SUBTRACT,
    ABI_FN_MULTIPLY,
    ABI_FN_DIVIDE,
    ABI_FN_REMAINDER,
    ABI_FN_MODULO,
    ABI_FN_POWER,
    ABI_FN_MIN,
    ABI_FN_MAX,
    ABI_FN_EQUAL,
    ABI_FN_NOT_EQUAL,
    ABI_FN_LESS,
    ABI_FN_LESS_EQUAL,
    ABI_FN_AND,
    ABI_FN_OR,
    ABI_FN_XOR,
    ABI_FN_WHERE = 128
};

/* How an item's elements lie in a tensor. */
enum {
    ABI_MAP_STRIDED,
    ABI_MAP_DENSE,   /* and aligned */
    ABI_MAP_UNIFORM, /* they are one */
    ABI_MAP_TURNED   /* in a square, whose columns are dense */
};

/* A *square* is as many items as each has elements, all for one thread. The walk's axis of this
 * number has one place, and its strides lead from item to item, or from column to column. */
#define ABI_MAP_SQUARE_AXIS 1

typedef struct abi_map_node {
    unsigned char function, type, computes; /* see ir_typing */
    unsigned char a, b, c;                  /* `a` is the tensor of an operand or an index */
} abi_map_node;

/* A kernel reads it at run time, or has it compiled in. Tensor 0 is the result. */
typedef struct abi_map_form {
    unsigned char count, result;
    abi_map_node nodes[ABI_MAP_NODES];
    unsigned char layouts[ABI_WALK_TENSORS];
} abi_map_form;

typedef struct abi_map {
    abi_walk walk;
    unsigned long long constants[ABI_MAP_NODES]; /* by node: an f32, an f64 or an integer */
    abi_map_form form;
    abi_signal signal;
} abi_map;
