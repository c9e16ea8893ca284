/* A program as a graph that passes sweep from first op to last.
 *
 * A rule never edits a node. It adds new ones, which go just before the node that it is visiting,
 * and names the value that replaces that node's. Whatever nobody uses then goes away. A function
 * that gives a value gives NULL if the op is invalid, or if memory or a budget has run out, and the
 * rule then leaves its node alone. */
#pragma once

#include "daemon/plan/batch.h"
#include "proto/error.h"
#include "proto/ir/rules.h"
#include "proto/table.h"

typedef struct node node;

/* A value of the program. */
typedef struct edge {
    ir_shape shape;            /* with symbols */
    node *producer;            /* NULL for an input or a constant */
    struct constant *constant; /* NULL unless its elements are known */
    struct edge *replacement;
    uint32_t uses; /* as an operand or as an output */
    bool is_output;
    bool needs_input;  /* otherwise it follows from constants and sizes */
    bool is_mutable;   /* an append may write it */
    node *last_reader; /* for siblings_merge() */
    ck_value number;   /* in the program that is being stored */
} edge;

typedef struct recipe {
    ir_op op; /* its sizes refer to the program's; `in` stands for its operands */
    edge *in[IR_MAX_OPERANDS];
} recipe;

struct node {
    /* Nodes that agree in these two are one. */
    recipe is;
    uint64_t epoch; /* if it reads a mutable value, 1 + the appends before it; else 0 */

    edge out[CK_MAX_RESULTS];
    unsigned result_count;
    uint32_t origin;
    bool has_effect; /* it writes an input, or may fail the run */
    bool is_dead;
    node *partner; /* a pass's own note, which lasts for one sweep */
    node *prev, *next, *next_dying;
    UT_hash_handle hh;
};

typedef struct graph {
    const ir_program *original;
    int64_t symbols[IR_MAX_SIZES]; /* what each of its sizes is */
    edge *inputs, **outputs;
    node *nodes, *visited, *seen;
    uint64_t epoch;
    unsigned nesting; /* of simplifications */

    struct constant *constants;
    struct block *blocks;
    uint64_t bytes_left, reads_left, products_left; /* for deriving constants */
} graph;

/* Gives what replaces the first result of a node that has no other, or NULL. */
typedef edge *graph_rule(graph *g, node *visited);

/* Visits every node, and merges those that are equal. */
void graph_sweep(graph *g, graph_rule *rule);

/* Adds a node that is distinct from all others. */
node *graph_insert(graph *g, const recipe *wanted);

/* Adds a node, or finds an equal one. `simplify`, which may be NULL, is tried on a new one. */
edge *graph_add(graph *g, const recipe *wanted, graph_rule *simplify);

/* For a rule that replaces more than its own result. Every user of `old` must be unvisited. */
bool graph_replace(graph *g, edge *old, edge *better);

/* Drops a node if nothing needs it, and then whatever only it needed. */
void graph_release(node *first);

/* Removes the nodes that lead to no output and have no effect. */
void graph_prune(graph *g);

/* The node of this kind that gives `result`, if the visited node may do its work instead. */
node *graph_producer(const graph *g, const edge *result, ir_kind kind);

/* The same, if `result` has one use. */
static inline node *graph_sole_producer(const graph *g, const edge *result, ir_kind kind)
{
    return result->uses == 1 ? graph_producer(g, result, kind) : NULL;
}

/* How an attribute names this size. False if none of the program's sizes is known to equal it. */
bool graph_name_size(const graph *g, int64_t symbol, int64_t *out);

static inline recipe graph_recipe(ir_kind kind, edge *first)
{
    return (recipe){.op = {.kind = kind, .with = ir_rules_of(kind)->defaults}, .in = {first}};
}

/* Bit i is set if operand i is present. */
static inline unsigned graph_operands(const recipe *self)
{
    unsigned present = 0;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        present |= (unsigned)(self->in[i] != NULL) << i;
    return present;
}
