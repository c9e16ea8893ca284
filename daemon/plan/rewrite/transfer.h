/* Between a program and its graph. */
#pragma once

#include "daemon/plan/rewrite/graph.h"
#include "daemon/plan/rewrite/rewrite.h"

/* `g` starts with only its program and its budgets. Free it even if this fails. */
ck_status transfer_load(graph *g, const void *const *buffers, ck_error *err);

/* Leaves *out without a program if the graph has outgrown a program's limits. */
ck_status transfer_store(graph *g, rewritten *out, ck_error *err);

void transfer_free(graph *g);
