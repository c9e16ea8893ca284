/* Pieces of memory that are freed together, such as those of a reply. It starts as all zeros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct bundle {
    struct bundle_piece *pieces;
    bool exhausted; /* some call has returned NULL, so that one test at the end can serve many */
} bundle;

/* Zeros, or NULL. */
void *bundle_take(bundle *self, size_t bytes);

void *bundle_copy(bundle *self, const void *from, size_t bytes);
char *bundle_text(bundle *self, const char *text);

/* `count` pointers, each to its own copy of `initial`, as protobuf-c has repeated messages. */
void *bundle_list(bundle *self, size_t count, const void *initial, size_t bytes);

void bundle_clear(bundle *self);
