/* The values of a graph whose elements are known, and the host memory that holds them. */
#pragma once

#include "daemon/plan/rewrite/graph.h"
#include "daemon/plan/rewrite/rewrite.h"

typedef struct block {
    char *data;
    uint64_t source; /* an original constant in this buffer, or REWRITE_DERIVED */
    uint64_t bytes;  /* if derived */
    uint64_t offset; /* in the memfd, once it has been written there */
    bool is_used;
    struct block *next;
} block;

typedef enum verdict { VERDICT_UNSEEN, VERDICT_NO, VERDICT_YES } verdict;

/* The numbers on and below the diagonal of a matrix, and above it, if there are only two. */
typedef struct triangle {
    verdict verdict;
    double lower, upper;
} triangle;

typedef struct constant {
    view view; /* over host memory; equal views are one constant */
    block *block;
    edge value;
    triangle triangle;
    verdict halves; /* whether those of each row are equal */
    edge *packed;   /* as a GEMM's b, for one sweep */
    UT_hash_handle hh;
} constant;

edge *known_of_original(graph *g, uint32_t index, const void *buffer);

/* Another view of the memory of `of`. */
edge *known_view(graph *g, const edge *of, const view *wanted);

/* Zeros for the caller to fill in. Rows along the last axis are `pitch` elements apart, or dense if
 * that is 0. */
edge *known_create(graph *g, const ir_shape *shape, int64_t pitch);

edge *known_scalar(graph *g, ck_type type, double number);

/* Copies between views of one type and shape. */
bool known_copy(const view *from, const view *to);

/* A dense copy. */
edge *known_dense(graph *g, const edge *of);

/* With size 1 on the axes along which it only repeats. */
edge *known_shrunk(graph *g, edge *of);

/* Whether it is a constant with one element, which a double holds exactly. */
bool known_number(const edge *self, double *out);

/* From the first element to the end of the last. */
uint64_t known_extent(const edge *self);

/* Takes elements read and multiply-adds from their budgets, if that much is left. */
bool known_spend(graph *g, uint64_t reads, uint64_t products);

/* Frees what has no use. */
void known_prune(graph *g);
