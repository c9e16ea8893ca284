#include "daemon/bundle.h"

#include <stdlib.h>
#include <string.h>

typedef struct bundle_piece {
    struct bundle_piece *next;
    max_align_t data[];
} bundle_piece;

void *bundle_take(bundle *self, size_t bytes)
{
    bundle_piece *piece = calloc(1, sizeof *piece + bytes);
    if (!piece) {
        self->exhausted = true;
        return NULL;
    }
    piece->next = self->pieces;
    self->pieces = piece;
    return piece->data;
}

void *bundle_copy(bundle *self, const void *from, size_t bytes)
{
    void *to = bundle_take(self, bytes);
    return to ? memcpy(to, from, bytes) : NULL;
}

char *bundle_text(bundle *self, const char *text)
{
    return bundle_copy(self, text, strlen(text) + 1);
}

void *bundle_list(bundle *self, size_t count, const void *initial, size_t bytes)
{
    void **list = bundle_take(self, count * (sizeof *list + bytes));
    for (size_t i = 0; list && i < count; i++)
        list[i] = memcpy((char *)(list + count) + i * bytes, initial, bytes);
    return list;
}

void bundle_clear(bundle *self)
{
    for (bundle_piece *next; self->pieces; self->pieces = next) {
        next = self->pieces->next;
        free(self->pieces);
    }
    self->exhausted = false;
}
